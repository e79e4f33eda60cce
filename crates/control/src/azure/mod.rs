//! The Azure cluster API of GKE Multi-Cloud.

pub(crate) mod access;
mod api_server;
pub(crate) mod clients;
pub(crate) mod clusters;
mod pki;
mod reconcile;

use std::path::PathBuf;
use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::message::unpack;
use hearth_api::methods::*;
use hearth_api::multicloud::{AzureCluster, OperationMetadata};
use hearth_model::azure::{self, ControlPlane, Private};
use hearth_model::location::Location;
use hearth_model::time;
use prost_types::Any;

pub(crate) use reconcile::reconcile;

use crate::Control;
use crate::methods::Table;
use crate::operations::Operation;
use crate::records::{self, Record, Tags, tag};

/// The tag that names a cluster's client.
const CLIENT: &str = "azureClient";
const DEFAULT_PAGE_SIZE: usize = 50;

/// The kinds that [`reconcile`] makes passes over.
pub(crate) const RECONCILED: &[&str] = &[ControlPlane::KIND];

pub(crate) fn add_methods(table: &mut Table) {
    table.add(CreateAzureClient, clients::create);
    table.add(GetAzureClient, clients::get);
    table.add(ListAzureClients, clients::list);
    table.add(DeleteAzureClient, clients::delete);

    table.add(CreateAzureCluster, clusters::create);
    table.add(GetAzureCluster, clusters::get);
    table.add(ListAzureClusters, clusters::list);
    table.add(UpdateAzureCluster, clusters::update);
    table.add(DeleteAzureCluster, clusters::delete);
    table.add(GetAzureServerConfig, clusters::server_config);
    table.add(GenerateAzureAccessToken, access::generate_token);
    table.add(GetAzureOpenIdConfig, access::openid_config);
    table.add(GetAzureJsonWebKeys, access::keys);
    table.handlers.make_public(GetAzureOpenIdConfig);
    table.handlers.make_public(GetAzureJsonWebKeys);
}

impl Record for ControlPlane {
    const KIND: &str = "azure-cluster";
    const TITLE: &str = "Azure Cluster";
    records::parts!(AzureCluster, Private);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let client = azure::client_name(&self.public, &self.private.location).ok().flatten().unwrap_or_default();
        records::tags(&Tags::new(), true, &[(tag::UUID, &self.public.uid), (CLIENT, &client)])
    }
}

fn folder(control: &Control, cluster: &ControlPlane) -> PathBuf {
    control.config.clusters_folder.join(&cluster.public.uid)
}

/// This API's operations have no field for warnings, so those are its status.
fn operation<R: Record>(
    location: &Location,
    target: &R,
    verb: &str,
    warnings: &[String],
    now: SystemTime,
) -> Operation {
    let metadata = OperationMetadata {
        create_time: time::stamp(now),
        target: target.name(),
        verb: verb.to_owned(),
        status_detail: warnings.join("\n"),
        ..OperationMetadata::default()
    };
    Operation::new(location.located("operations", &crate::new_uuid()), target, &verb.to_uppercase(), &metadata)
}

fn finish(operation: &mut Operation, result: Result<Any>, now: SystemTime) {
    let metadata: OperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    let error_detail = result.as_ref().err().map(|error| error.message.clone()).unwrap_or_default();
    operation.report(&OperationMetadata { end_time: time::stamp(now), error_detail, ..metadata });
    operation.finish(result);
}

/// The answer to a request that has nothing to wait for. It is stored too, since gcloud asks for it again.
async fn done(
    control: &Control,
    mut operation: Operation,
    response: Any,
    mut writes: Vec<hearth_store::Write>,
) -> Result<hearth_api::longrunning::Operation> {
    finish(&mut operation, Ok(response), control.clock.now());
    writes.push(operation.create()?);
    control.commit(writes).await.map(|()| operation.public)
}
