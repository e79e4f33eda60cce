//! This host as the engines see it.

use std::path::PathBuf;

use hearth_engines::{ClusterContext, Install, RequestedSize, size_cluster};
use hearth_kernel::new_secret;
use hearth_model::machine::{self, Machine};

use crate::Execution;

/// For a process that belongs to no cluster. A cluster's own context starts from this.
pub fn single_node(
    execution: &Execution,
    name: &str,
    project: &str,
    folder: PathBuf,
    install: Install,
) -> ClusterContext {
    let (settings, machine) = (&execution.settings, Machine::of(machine::DEFAULT_TYPE));
    let size = RequestedSize { workers: 0, worker_cores: machine.cores, worker_memory_mb: machine.memory_mb };
    ClusterContext {
        name: name.to_owned(),
        project: project.to_owned(),
        catalog_folder: folder.clone(),
        folder,
        ports: Default::default(),
        work_dirs: work_dirs(execution),
        secret: new_secret(),
        install,
        host: settings.host,
        sizing: size_cluster(&size, &Default::default(), &settings.host).0,
        quick_compiler: settings.quick_compiler,
        properties: Default::default(),
        customization: None,
        inherited_env: settings.inherited_env.clone(),
    }
}

/// A runtime gives folders to valid ids alone, so one stands in for the mark.
fn work_dirs(execution: &Execution) -> PathBuf {
    const STAND_IN: &str = "any-unit-of-hearth";
    let folder = execution.units.work_dir(STAND_IN);
    folder.iter().map(|part| if part == STAND_IN { "{}".as_ref() } else { part }).collect()
}
