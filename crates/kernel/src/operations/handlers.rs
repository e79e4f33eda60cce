//! The `google.longrunning.Operations` service.

use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_api::longrunning::{
    self, CancelOperationRequest, DeleteOperationRequest, GetOperationRequest, ListOperationsRequest,
    ListOperationsResponse,
};
use hearth_api::methods::{CancelOperation, DeleteOperation, GetOperation, ListOperations};
use hearth_record::{Record, tag};
use hearth_store::Order;
use serde::Deserialize;

use super::{Operation, Private, canonical_name};
use crate::{Listing, Profile, Registry, RequestContext, Resource, equals};

const DIALECT: Dialect =
    Dialect { fields: &["operationType", tag::CLUSTER_NAME, "labels.", tag::STATE], allows_or: false };

/// What gcloud sends as the filter when the user gave no `--filter`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonFilter {
    operation_state_matcher: Option<String>,
    cluster_name: Option<String>,
}

pub(crate) struct Operations;

impl Resource for Operations {
    type Record = Operation;

    const PROFILE: Profile =
        Profile { iam_collection: Some("operations"), creator_may_edit: true, expires: true, ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("GetOperationRequest CancelOperationRequest DeleteOperationRequest", "name", Honoured),
        ("ListOperationsRequest", "name filter pageSize pageToken returnPartialSuccess", Honoured),
    ];

    fn register(registry: &mut Registry) {
        registry.method(GetOperation, get);
        registry.method(ListOperations, list);
        registry.method(CancelOperation, cancel);
        registry.method(DeleteOperation, delete);
    }
}

async fn get(ctx: RequestContext, request: GetOperationRequest) -> Result<longrunning::Operation> {
    Ok(ctx.get::<Operation>(&canonical_name(&request.name)?).await?.record.public)
}

async fn list(ctx: RequestContext, request: ListOperationsRequest) -> Result<ListOperationsResponse> {
    let location = Location::parse(request.name.trim_end_matches("/operations"))?;
    let listing = Listing {
        filter: filter(&request.filter)?,
        is_state: |state| ["PENDING", "RUNNING", "DONE"].contains(&state),
        order: Order::NewestFirst,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (operations, next_page_token) = listing.page::<Operation>(&ctx).await?;
    Ok(ListOperationsResponse { operations, next_page_token, unreachable: Vec::new() })
}

fn filter(text: &str) -> Result<Filter> {
    if !text.trim_start().starts_with('{') {
        return Filter::parse(text, &DIALECT);
    }
    let json: JsonFilter =
        serde_json::from_str(text).map_err(|error| Error::invalid(format!("Invalid filter: {error}")))?;
    let state = json.operation_state_matcher.filter(|state| state != "ALL").map(|state| equals(tag::STATE, &state));
    Ok(Filter::All(json.cluster_name.map(|name| equals(tag::CLUSTER_NAME, &name)).into_iter().chain(state).collect()))
}

async fn cancel(ctx: RequestContext, request: CancelOperationRequest) -> Result<()> {
    let operation = ctx.get::<Operation>(&canonical_name(&request.name)?).await?;
    if operation.public.done {
        return Err(Error::precondition(format!("Operation {} is already done", operation.name())));
    }
    let Private { owner_kind, owner, .. } = &operation.private;
    let kind = ctx.kernel.registered.kind(owner_kind);
    kind.ok_or_else(|| Error::internal(format!("no service has the kind {owner_kind}")))?
        .hooks
        .cancel_operation(&ctx, owner)
        .await
}

async fn delete(ctx: RequestContext, request: DeleteOperationRequest) -> Result<()> {
    let operation = ctx.get::<Operation>(&canonical_name(&request.name)?).await?;
    if !operation.public.done {
        return Err(Error::precondition(format!("Cannot delete operation {}, which is not done", operation.name())));
    }
    ctx.commit(vec![operation.delete()]).await
}
