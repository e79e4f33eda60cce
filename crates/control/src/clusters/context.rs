//! A cluster as the engines see it.

use std::path::PathBuf;

use hearth_engines::{ClusterContext, Demand, Install, Sizing, StorageAccess, size_cluster};
use hearth_model::cluster::Cluster;
use hearth_model::machine::{self, Machine};
use hearth_model::run::Run;

use super::custom;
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
    let mut properties = cluster.properties();
    ClusterContext {
        customization: custom::customization(control, cluster, &mut properties),
        name: cluster.public.cluster_name.clone(),
        project: cluster.private.location.project.clone(),
        folder: folder(control, cluster),
        secret: cluster.private.secret.clone(),
        install,
        host: control.config.host,
        sizing: sizing(control, cluster).0,
        properties,
        inherited_env: control.config.inherited_env.clone(),
    }
}

/// A batch or an application runs as the one job of a single-node cluster that is nothing but its driver.
pub(crate) fn run_context(control: &Control, run: &impl Run, install: Install) -> ClusterContext {
    let machine = Machine::of(machine::DEFAULT_TYPE);
    let demand = Demand { workers: 0, worker_cores: machine.cores, worker_memory_mb: machine.memory_mb };
    ClusterContext {
        name: run.id().to_owned(),
        project: run.driver().location.project.clone(),
        folder: control.config.runtime.work_dir(&run.unit()),
        secret: crate::new_secret(),
        install,
        host: control.config.host,
        sizing: size_cluster(&demand, &Default::default(), &control.config.host).0,
        properties: Default::default(),
        customization: None,
        inherited_env: control.config.inherited_env.clone(),
    }
}

impl Control {
    pub(crate) fn storage_access(&self, credential: &str) -> StorageAccess {
        StorageAccess { endpoint: self.config.endpoint.clone(), token: credential.to_owned(), authority: None }
    }
}
