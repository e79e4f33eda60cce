//! A cluster as the engines see it.

use std::path::PathBuf;

use hearth_aip::{Code, Error, Result};
use hearth_engines::{ClusterContext, Install, RequestedSize, Sizing, size_cluster};
use hearth_execution::Execution;
use hearth_execution::engine_context;
use hearth_model::cluster::Cluster;
use hearth_runtime::fault::{may_pass, os_error_in};

use super::custom;
use crate::metastores;

/// What the cluster gets of this host, with a warning for each thing that is scaled down.
pub(super) fn sizing(execution: &Execution, cluster: &Cluster) -> (Sizing, Vec<String>) {
    let machine = cluster.worker_machine();
    let demand = RequestedSize {
        workers: cluster.requested_workers(),
        worker_cores: machine.cores,
        worker_memory_mb: machine.memory_mb,
    };
    size_cluster(&demand, &cluster.properties(), &execution.settings.host)
}

pub(super) fn folder(execution: &Execution, cluster: &Cluster) -> PathBuf {
    execution.settings.clusters_folder.join(&cluster.public.cluster_uuid)
}

pub(super) fn catalog_folder(execution: &Execution, cluster: &Cluster) -> PathBuf {
    cluster
        .private
        .metastore_service
        .as_ref()
        .map_or_else(|| folder(execution, cluster), |name| metastores::folder(execution, name))
}

pub(super) fn context(execution: &Execution, cluster: &Cluster, install: Install) -> ClusterContext {
    let (name, project) = (&cluster.public.cluster_name, &cluster.private.location.project);
    let mut properties = cluster.properties();
    ClusterContext {
        customization: custom::customization(execution, cluster, &mut properties),
        catalog_folder: catalog_folder(execution, cluster),
        ports: cluster.ports(),
        secret: cluster.private.secret.clone(),
        sizing: sizing(execution, cluster).0,
        properties,
        ..engine_context::single_node(execution, name, project, folder(execution, cluster), install)
    }
}

/// Nothing may start without the settings of a cluster's actions only because they could not be read just now.
pub(crate) fn launch_context(execution: &Execution, cluster: &Cluster, install: Install) -> Result<ClusterContext> {
    let context = context(execution, cluster, install);
    let mut warnings = context.customization.iter().flat_map(|own| &own.warnings);
    match warnings.find(|warning| os_error_in(warning).is_some_and(|cause| may_pass(cause.kind()))) {
        Some(warning) => Err(Error::new(Code::Unavailable, warning)),
        None => Ok(context),
    }
}
