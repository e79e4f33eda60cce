//! Dataproc's API, with a folder for each resource. Its rules are in `hearth-model`, and its processes are started by
//! `hearth-execution`.

mod autoscaling_policies;
mod batches;
mod clusters;
mod data_folder;
mod jobs;
mod metastores;
mod peripherals;
#[cfg(test)]
mod simulation;
mod templates;
mod workflows;

use hearth_execution::Execution;
use hearth_gateway::HostNames;
use hearth_kernel::{Registry, Service};

pub use workflows::{Abandoned, cancel_abandoned};

pub struct Dataproc;

impl Service<Execution> for Dataproc {
    fn hosts(&self) -> HostNames {
        HostNames { service: "dataproc", labels: &["dataproc", "*-dataproc"], is_exclusive: false }
    }

    fn register(&self, registry: &mut Registry<Execution>) {
        registry.resource::<autoscaling_policies::Policies>();
        registry.resource::<templates::Templates>();
        registry.resource::<metastores::Metastores>();
        registry.resource::<clusters::Clusters>();
        registry.resource::<workflows::Workflows>();
        registry.resource::<jobs::Jobs>();
        registry.resource::<batches::Batches>();
    }
}
