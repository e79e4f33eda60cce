//! The one list of services.

use hearth_execution::Execution;
use hearth_gateway::HostNames;
use hearth_kernel::Service;

/// Each comes after those whose resources its own may have to be beside.
pub const SERVICES: &[&dyn Service<Execution>] = &[
    &hearth_execution::Processes,
    &hearth_storage::CloudStorage,
    &hearth_azure::Azure,
    &hearth_dataproc::Dataproc,
    &hearth_gdc::Gdc,
];

/// Whether the proxy answers for this host of Google's.
pub fn is_served(host: &str) -> bool {
    HostNames::find(&Vec::from_iter(SERVICES.iter().map(|service| service.hosts())), host).is_some()
}
