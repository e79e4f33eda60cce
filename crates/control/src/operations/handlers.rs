//! The `google.longrunning.Operations` service.

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::{Error, Result};
use hearth_api::longrunning::{
    self, CancelOperationRequest, DeleteOperationRequest, GetOperationRequest, ListOperationsRequest,
    ListOperationsResponse,
};
use hearth_model::batch::Batch;
use hearth_model::job::Job;
use hearth_model::location::Location;
use hearth_model::workflow::Workflow;
use hearth_store::Order;
use serde::Deserialize;

use super::{Operation, canonical_name};
use crate::listing::{Listing, equals};
use crate::records::{Record, tag};
use crate::{Control, batches, gdc, jobs, workflows};

const DIALECT: Dialect =
    Dialect { fields: &["operationType", tag::CLUSTER_NAME, "labels.", tag::STATE], allows_or: false };

/// What gcloud sends as the filter when the user gave no `--filter`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonFilter {
    operation_state_matcher: Option<String>,
    cluster_name: Option<String>,
}

pub(crate) async fn get(control: Control, request: GetOperationRequest) -> Result<longrunning::Operation> {
    Ok(control.get::<Operation>(&canonical_name(&request.name)?).await?.record.public)
}

pub(crate) async fn list(control: Control, request: ListOperationsRequest) -> Result<ListOperationsResponse> {
    let location = Location::parse(request.name.trim_end_matches("/operations"))?;
    let listing = Listing {
        filter: filter(&request.filter)?,
        is_state: |state| ["PENDING", "RUNNING", "DONE"].contains(&state),
        order: Order::NewestFirst,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (operations, next_page_token) = listing.page::<Operation>(&control).await?;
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

pub(crate) async fn cancel(control: Control, request: CancelOperationRequest) -> Result<()> {
    let operation = control.get::<Operation>(&canonical_name(&request.name)?).await?;
    let owner = &operation.private.owner;
    match operation.private.owner_kind.as_str() {
        _ if operation.public.done => {
            Err(Error::precondition(format!("Operation {} is already done", operation.name())))
        }
        Workflow::KIND => workflows::cancel(&control, owner).await,
        Batch::KIND => batches::cancel(&control, owner).await,
        Job::KIND => jobs::cancel_named(&control, owner).await.map(drop),
        kind if gdc::RECONCILED.contains(&kind) => Err(Error::precondition("A deletion cannot be cancelled.")),
        _ => Err(Error::precondition("An operation on a cluster cannot be cancelled. Delete the cluster instead.")),
    }
}

pub(crate) async fn delete(control: Control, request: DeleteOperationRequest) -> Result<()> {
    let operation = control.get::<Operation>(&canonical_name(&request.name)?).await?;
    if !operation.public.done {
        return Err(Error::precondition(format!("Cannot delete operation {}, which is not done", operation.name())));
    }
    control.commit(vec![operation.delete()]).await
}
