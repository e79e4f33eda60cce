//! Dataproc on Google Distributed Cloud, with a folder for each resource. The same handlers answer v1 and v1alpha1.

mod applications;
mod environments;
mod instances;
mod locations;
mod requests;

use hearth_aip::fields::Class::{Honoured, Recorded};
use hearth_aip::fields::Row;
use hearth_api::methods;
use hearth_execution::Execution;
use hearth_gateway::HostNames;
use hearth_kernel::{Registry, Service};

/// Of the requests that belong to no one resource.
const FIELDS: &[Row] = &[
    ("GetGdcResourceRequest", "name", Honoured),
    ("ListGdcResourcesRequest", "parent pageSize pageToken filter orderBy", Honoured),
    ("ListLocationsRequest", "name filter pageSize pageToken", Honoured),
    ("ListLocationsRequest", "extraLocationTypes", Recorded),
];

pub struct Gdc;

impl Service<Execution> for Gdc {
    fn hosts(&self) -> HostNames {
        HostNames { service: "dataprocgdc", labels: &["dataprocgdc"], is_exclusive: false }
    }

    fn register(&self, registry: &mut Registry<Execution>) {
        registry.resource::<instances::Instances>();
        registry.resource::<environments::Environments>();
        registry.resource::<applications::Applications>();
        registry.fields(FIELDS);
        registry.method(methods::GetLocation, locations::get);
        registry.method(methods::ListLocations, locations::list);
    }
}
