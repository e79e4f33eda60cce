//! A cluster as the engines see it.

use std::path::PathBuf;

use hearth_engines::{ClusterContext, Install, RequestedSize, Sizing, StorageAccess, size_cluster};
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_model::machine::{self, Machine};
use hearth_model::peripherals::event_log_properties;
use hearth_model::run::Run;

use super::custom;
use crate::Control;

/// What the cluster gets of this host, with a warning for each thing that is scaled down.
pub(super) fn sizing(control: &Control, cluster: &Cluster) -> (Sizing, Vec<String>) {
    let machine = cluster.worker_machine();
    let demand = RequestedSize {
        workers: cluster.requested_workers(),
        worker_cores: machine.cores,
        worker_memory_mb: machine.memory_mb,
    };
    size_cluster(&demand, &cluster.properties(), &control.config.host)
}

pub(super) fn folder(control: &Control, cluster: &Cluster) -> PathBuf {
    control.config.clusters_folder.join(&cluster.public.cluster_uuid)
}

/// A runtime gives folders to valid ids alone, so one stands in for the mark.
fn work_dirs(control: &Control) -> PathBuf {
    const STAND_IN: &str = "any-unit-of-hearth";
    let folder = control.config.runtime.work_dir(STAND_IN);
    folder.iter().map(|part| if part == STAND_IN { "{}".as_ref() } else { part }).collect()
}

pub(super) fn catalog_folder(control: &Control, cluster: &Cluster) -> PathBuf {
    cluster
        .private
        .metastore_service
        .as_ref()
        .map_or_else(|| folder(control, cluster), |name| control.metastore_folder(name))
}

pub(crate) fn context(control: &Control, cluster: &Cluster, install: Install) -> ClusterContext {
    let mut properties = cluster.properties();
    ClusterContext {
        customization: custom::customization(control, cluster, &mut properties),
        name: cluster.public.cluster_name.clone(),
        project: cluster.private.location.project.clone(),
        folder: folder(control, cluster),
        catalog_folder: catalog_folder(control, cluster),
        ports: cluster.ports(),
        work_dirs: work_dirs(control),
        secret: cluster.private.secret.clone(),
        install,
        host: control.config.host,
        sizing: sizing(control, cluster).0,
        properties,
        inherited_env: control.config.inherited_env.clone(),
    }
}

/// A batch or an application runs as the one job of a single-node cluster that is nothing but its driver.
pub(crate) fn run_context(
    control: &Control,
    run: &impl Run,
    install: Install,
    metastore_port: Option<u16>,
) -> ClusterContext {
    let (driver, folder) = (run.driver(), control.config.runtime.work_dir(&run.unit()));
    let mut context = lone_context(control, run.id(), &driver.location.project, folder, install);
    context.properties.extend(driver.history_folder.iter().flat_map(|folder| event_log_properties(folder)));
    if let Some((name, port)) = driver.metastore.as_ref().zip(metastore_port) {
        (context.catalog_folder, context.ports) =
            (control.metastore_folder(name), [(OnDemandDaemon::Metastore, port)].into());
    }
    context
}

/// For a process that belongs to no cluster.
pub(crate) fn lone_context(
    control: &Control,
    name: &str,
    project: &str,
    folder: PathBuf,
    install: Install,
) -> ClusterContext {
    let machine = Machine::of(machine::DEFAULT_TYPE);
    let demand = RequestedSize { workers: 0, worker_cores: machine.cores, worker_memory_mb: machine.memory_mb };
    ClusterContext {
        name: name.to_owned(),
        project: project.to_owned(),
        catalog_folder: folder.clone(),
        folder,
        ports: Default::default(),
        work_dirs: work_dirs(control),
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
