//! The Azure cluster API of GKE Multi-Cloud.

pub(crate) mod access;
mod api_server;
pub(crate) mod clients;
pub(crate) mod clusters;
mod joining;
mod kubelets;
mod pki;
mod pools;
mod ports;
mod reconcile;

use std::path::PathBuf;
use std::time::SystemTime;

use hearth_aip::message::unpack;
use hearth_aip::{Code, Error, Result};
use hearth_api::methods::*;
use hearth_api::multicloud::{AzureCluster, OperationMetadata};
use hearth_model::azure::{self, ControlPlane, NodePool, Private};
use hearth_model::location::Location;
use hearth_model::time;
use hearth_model::unit::with_wait;
use hearth_store::{Key, Write};
use prost_types::Any;

use crate::Control;
use crate::methods::Table;
use crate::operations::Operation;
use crate::reconcile::Next;
use crate::records::{self, Record, Tags, tag};

/// The tag that names a cluster's client.
const CLIENT: &str = "azureClient";
const DEFAULT_PAGE_SIZE: usize = 50;

/// The kinds that [`reconcile`] makes passes over.
pub(crate) const RECONCILED: &[&str] = &[ControlPlane::KIND, NodePool::KIND];

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    if key.kind == NodePool::KIND {
        return joining::reconcile(control, key).await;
    }
    reconcile::reconcile(control, key).await
}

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

    table.add(CreateAzureNodePool, pools::create);
    table.add(GetAzureNodePool, pools::get);
    table.add(ListAzureNodePools, pools::list);
    table.add(UpdateAzureNodePool, pools::update);
    table.add(DeleteAzureNodePool, pools::delete);
    table.add(GenerateAzureClusterAgentToken, joining::generate_token);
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

/// In the status of the cluster's operation, if it has one in progress.
pub(crate) async fn show_wait(control: &Control, cluster: &ControlPlane, what: Option<&str>) -> Result<()> {
    let Some(name) = &cluster.private.operation else { return Ok(()) };
    let mut operation = control.get::<Operation>(name).await?;
    let metadata: OperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    let status_detail = with_wait(&metadata.status_detail, what);
    if status_detail != metadata.status_detail {
        operation.report(&OperationMetadata { status_detail, ..metadata });
    }
    control.save(&mut operation, Vec::new()).await
}

fn finish(operation: &mut Operation, result: Result<Any>, now: SystemTime) {
    let metadata: OperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    let error_detail = result.as_ref().err().map(|error| error.message.clone()).unwrap_or_default();
    let status_detail = with_wait(&metadata.status_detail, None);
    operation.report(&OperationMetadata { end_time: time::stamp(now), error_detail, status_detail, ..metadata });
    operation.finish(result);
}

/// Makes a deletion the resource's `current` operation, and cancels the one that it had.
async fn supersede(control: &Control, current: &mut Option<String>, deletion: &Operation) -> Result<Vec<Write>> {
    let mut writes = vec![deletion.create()?];
    if let Some(name) = current.replace(deletion.name()) {
        let mut earlier = control.get::<Operation>(&name).await?;
        let cause = Error::new(Code::Cancelled, "The resource was deleted before the operation finished");
        finish(&mut earlier, Err(cause), control.clock.now());
        writes.push(earlier.save()?);
    }
    Ok(writes)
}

/// The answer to a request that has nothing to wait for. It is stored too, since gcloud asks for it again.
async fn done(
    control: &Control,
    mut operation: Operation,
    response: Any,
    mut writes: Vec<Write>,
) -> Result<hearth_api::longrunning::Operation> {
    finish(&mut operation, Ok(response), control.clock.now());
    writes.push(operation.create()?);
    control.commit(writes).await.map(|()| operation.public)
}
