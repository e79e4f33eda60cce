//! A cluster as the engines see it.

use std::path::PathBuf;

use hearth_engines::{ClusterContext, Demand, Install, Sizing, StorageAccess, size_cluster};
use hearth_model::cluster::Cluster;

use crate::Control;

/// What the cluster gets of this host, with a warning for each thing that is scaled down.
pub(super) fn sizing(control: &Control, cluster: &Cluster) -> (Sizing, Vec<String>) {
    let machine = cluster.worker_machine();
    let demand = Demand {
        workers: cluster.requested_workers(),
        worker_cores: machine.cores,
        worker_memory_mb: machine.memory_mb,
    };
    size_cluster(&demand, &cluster.properties(), &control.config.host)
}

pub(super) fn folder(control: &Control, cluster: &Cluster) -> PathBuf {
    control.config.clusters_folder.join(&cluster.public.cluster_uuid)
}

pub(crate) fn context(control: &Control, cluster: &Cluster, install: Install) -> ClusterContext {
    ClusterContext {
        name: cluster.public.cluster_name.clone(),
        project: cluster.private.location.project.clone(),
        folder: folder(control, cluster),
        secret: cluster.private.secret.clone(),
        install,
        host: control.config.host.clone(),
        sizing: sizing(control, cluster).0,
        properties: cluster.properties(),
        inherited_env: control.config.inherited_env.clone(),
    }
}

impl Control {
    pub(crate) fn storage_access(&self, credential: &str) -> StorageAccess {
        StorageAccess { endpoint: self.config.endpoint.clone(), token: credential.to_owned() }
    }
}
