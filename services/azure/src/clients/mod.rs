//! Azure clients. One has a certificate for its user to register in Azure, which Hearth never calls.

use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::location::Location;
use hearth_aip::message::pack;
use hearth_aip::{Error, Result};
use hearth_api::multicloud::{
    AzureClient, CreateAzureClientRequest, DeleteAzureClientRequest, GetAzureClientRequest, ListAzureClientsRequest,
    ListAzureClientsResponse,
};
use hearth_api::{longrunning, methods};
use hearth_execution::{Execution, Request};
use hearth_kernel::{Context, Listing, Overview, Profile, Registry, Resource, Storable, operations};
use hearth_model::azure::{self, CLIENT_TAG, ControlPlane};
use hearth_record::Record;
use hearth_store::{Query, Write};

use crate::progress::{done, operation};
use crate::{DEFAULT_PAGE_SIZE, pki};

#[derive(Clone, PartialEq)]
pub(crate) struct Client(AzureClient);

impl Record for Client {
    const KIND: &str = "azure-client";
    const TITLE: &str = "Azure Client";
    hearth_record::parts!(AzureClient);

    fn name(&self) -> String {
        self.0.name.clone()
    }
}

pub(crate) struct Clients;

impl Resource<Execution> for Clients {
    type Record = Client;

    const PROFILE: Profile = Profile { overview: Overview::Nothing, ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("CreateAzureClientRequest", "parent azureClient azureClientId validateOnly", Honoured),
        ("DeleteAzureClientRequest", "name allowMissing validateOnly", Honoured),
        ("GetAzureClientRequest", "name", Honoured),
        ("ListAzureClientsRequest", "parent pageSize pageToken", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateAzureClient, create);
        registry.method(methods::GetAzureClient, get);
        registry.method(methods::ListAzureClients, list);
        registry.method(methods::DeleteAzureClient, delete);
    }
}

/// To commit with a cluster that refers to a client. Writing the client again makes a deletion that raced it fail.
pub(crate) async fn claim(ctx: &Context, cluster: &ControlPlane) -> Result<Option<Write>> {
    let Some(name) = azure::client_name(&cluster.public, &cluster.private.location)? else { return Ok(None) };
    ctx.get::<Client>(&name).await?.save().map(Some)
}

async fn create(ctx: Request, request: CreateAzureClientRequest) -> Result<longrunning::Operation> {
    let (location, now) = (Location::parse(&request.parent)?, ctx.now());
    let requested = request.azure_client.unwrap_or_default();
    let mut client =
        Client(azure::accept_client(&location, &request.azure_client_id, &requested, &ctx.new_uuid(), now)?);
    ctx.require_absent::<Client>(&client.name()).await?;
    let name = client.name();
    let certificate =
        tokio::task::spawn_blocking(move || pki::client_certificate(&name)).await.map_err(Error::internal)?;
    client.0.pem_certificate = certificate.map_err(Error::internal)?;
    let writes = if request.validate_only { Vec::new() } else { vec![client.create()?] };
    done(&ctx, operation(&ctx, &location, &client, "create", &[]), pack(&client.0), writes).await
}

async fn get(ctx: Request, request: GetAzureClientRequest) -> Result<AzureClient> {
    let (location, id) = Location::parse_member(&request.name, "azureClients")?;
    Ok(ctx.get::<Client>(&location.located("azureClients", id)).await?.record.0)
}

async fn list(ctx: Request, request: ListAzureClientsRequest) -> Result<ListAzureClientsResponse> {
    let location = Location::parse(&request.parent)?;
    let listing = Listing {
        default_page_size: DEFAULT_PAGE_SIZE,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (azure_clients, next_page_token) = listing.page::<Client>(&ctx).await?;
    Ok(ListAzureClientsResponse { azure_clients, next_page_token })
}

async fn delete(ctx: Request, request: DeleteAzureClientRequest) -> Result<longrunning::Operation> {
    let (location, id) = Location::parse_member(&request.name, "azureClients")?;
    let name = location.located("azureClients", id);
    let client = ctx.find::<Client>(&name).await?;
    if client.is_none() && !request.allow_missing {
        return Err(Error::not_found(Client::TITLE, &name));
    }
    if let Some(user) = ctx.documents(Query::of(ControlPlane::KIND).tagged(CLIENT_TAG, &name)).await?.first() {
        return Err(Error::precondition(format!("Azure client '{id}' is in use by {}", user.name)));
    }
    let writes = client.iter().filter(|_| !request.validate_only).map(|client| client.delete()).collect();
    let target = Client(AzureClient { name, ..AzureClient::default() });
    done(&ctx, operation(&ctx, &location, &target, "delete", &[]), operations::empty(), writes).await
}
