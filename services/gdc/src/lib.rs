//! Dataproc on Google Distributed Cloud, with a folder for each resource. The same handlers answer v1 and v1alpha1.

mod applications;
mod environments;
mod instances;
mod locations;
mod requests;

use hearth_api::methods;
use hearth_execution::Execution;
use hearth_gateway::HostNames;
use hearth_kernel::{Registry, Service};

pub struct Gdc;

impl Service<Execution> for Gdc {
    fn hosts(&self) -> HostNames {
        HostNames { service: "dataprocgdc", labels: &["dataprocgdc"], is_exclusive: false }
    }

    fn register(&self, registry: &mut Registry<Execution>) {
        registry.resource::<instances::Instances>();
        registry.resource::<environments::Environments>();
        registry.resource::<applications::Applications>();
        registry.method(methods::GetLocation, locations::get);
        registry.method(methods::ListLocations, locations::list);
    }
}
