//! The Azure cluster API of GKE Multi-Cloud, with a folder for each resource. A cluster is a real control plane.

mod api_server;
mod clients;
mod clusters;
mod node_pools;
mod pki;
mod progress;

use hearth_execution::Execution;
use hearth_gateway::HostNames;
use hearth_kernel::{Registry, Service};

const DEFAULT_PAGE_SIZE: usize = 50;
/// Why some methods are for server admins alone: a cluster's admins can direct its processes.
const ON_THE_HOST: &str = "a control plane runs on the server's host";

pub struct Azure;

impl Service<Execution> for Azure {
    fn hosts(&self) -> HostNames {
        HostNames { service: "gkemulticloud", labels: &["gkemulticloud", "*-gkemulticloud"], is_exclusive: false }
    }

    fn register(&self, registry: &mut Registry<Execution>) {
        registry.resource::<clients::Clients>();
        registry.resource::<clusters::Clusters>();
        registry.resource::<node_pools::NodePools>();
    }
}
