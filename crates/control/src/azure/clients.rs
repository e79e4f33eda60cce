//! Azure clients. One has a certificate for its user to register in Azure, which Hearth never calls.

use hearth_aip::message::pack;
use hearth_aip::{Error, Result};
use hearth_api::longrunning;
use hearth_api::multicloud::{
    AzureClient, CreateAzureClientRequest, DeleteAzureClientRequest, GetAzureClientRequest, ListAzureClientsRequest,
    ListAzureClientsResponse,
};
use hearth_model::azure::{self, ControlPlane};
use hearth_model::location::Location;
use hearth_store::{Query, Write};

use super::{CLIENT, DEFAULT_PAGE_SIZE, done, operation, pki};
use crate::listing::Listing;
use crate::records::{self, Record};
use crate::{Control, new_uuid, operations};

#[derive(Clone, PartialEq)]
struct Client(AzureClient);

impl Record for Client {
    const KIND: &str = "azure-client";
    const TITLE: &str = "Azure Client";
    records::parts!(AzureClient);

    fn name(&self) -> String {
        self.0.name.clone()
    }
}

/// To commit with a cluster that refers to a client. Writing the client again makes a deletion that raced it fail.
pub(super) async fn claim(control: &Control, cluster: &ControlPlane) -> Result<Option<Write>> {
    let Some(name) = azure::client_name(&cluster.public, &cluster.private.location)? else { return Ok(None) };
    control.get::<Client>(&name).await?.save().map(Some)
}

pub(crate) async fn create(control: Control, request: CreateAzureClientRequest) -> Result<longrunning::Operation> {
    let (location, now) = (Location::parse(&request.parent)?, control.clock.now());
    let requested = request.azure_client.unwrap_or_default();
    let mut client = Client(azure::accept_client(&location, &request.azure_client_id, &requested, &new_uuid(), now)?);
    control.require_absent::<Client>(&client.name()).await?;
    let name = client.name();
    let certificate =
        tokio::task::spawn_blocking(move || pki::client_certificate(&name)).await.map_err(Error::internal)?;
    client.0.pem_certificate = certificate.map_err(Error::internal)?;
    let writes = if request.validate_only { Vec::new() } else { vec![client.create()?] };
    done(&control, operation(&location, &client, "create", &[], now), pack(&client.0), writes).await
}

pub(crate) async fn get(control: Control, request: GetAzureClientRequest) -> Result<AzureClient> {
    let (location, id) = Location::parse_member(&request.name, "azureClients")?;
    Ok(control.get::<Client>(&location.located("azureClients", id)).await?.record.0)
}

pub(crate) async fn list(control: Control, request: ListAzureClientsRequest) -> Result<ListAzureClientsResponse> {
    let location = Location::parse(&request.parent)?;
    let listing = Listing {
        default_page_size: DEFAULT_PAGE_SIZE,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (azure_clients, next_page_token) = listing.page::<Client>(&control).await?;
    Ok(ListAzureClientsResponse { azure_clients, next_page_token })
}

pub(crate) async fn delete(control: Control, request: DeleteAzureClientRequest) -> Result<longrunning::Operation> {
    let (location, id) = Location::parse_member(&request.name, "azureClients")?;
    let name = location.located("azureClients", id);
    let client = control.find::<Client>(&name).await?;
    if client.is_none() && !request.allow_missing {
        return Err(Error::not_found(Client::TITLE, &name));
    }
    if let Some(user) = control.documents(Query::of(ControlPlane::KIND).tagged(CLIENT, &name)).await?.first() {
        return Err(Error::precondition(format!("Azure client '{id}' is in use by {}", user.name)));
    }
    let writes = client.iter().filter(|_| !request.validate_only).map(|client| client.delete()).collect();
    let target = Client(AzureClient { name, ..AzureClient::default() });
    done(&control, operation(&location, &target, "delete", &[], control.clock.now()), operations::empty(), writes).await
}
