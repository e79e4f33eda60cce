//! The workflow of a `hearth run` that has gone without seeing it end.

use hearth_aip::Result;
use hearth_aip::location::Location;
use hearth_execution::Request;
use hearth_kernel::RequestId;
use hearth_kernel::operations::Operation;
use hearth_model::workflow::Workflow;
use hearth_record::Record;

use super::handlers::INLINE;

pub enum Abandoned {
    /// The request has not come, and may never.
    Unknown,
    /// By this call. It has the name of the workflow's operation.
    Cancelled(String),
    Ending,
    Ended,
}

/// Cancels the inline workflow that was asked for with this request id.
pub async fn cancel_abandoned(ctx: &Request, location: &Location, request_id: &str) -> Result<Abandoned> {
    let request = RequestId::read(ctx, location, INLINE, request_id).await?;
    let Some(operation) = request.earlier::<Operation>(ctx).await? else { return Ok(Abandoned::Unknown) };
    let Some(mut workflow) = ctx.find::<Workflow>(&operation.name()).await? else { return Ok(Abandoned::Ended) };
    workflow.cancel();
    if !workflow.is_changed() {
        return Ok(Abandoned::Ending);
    }
    ctx.save(&mut workflow, Vec::new()).await.map(|()| Abandoned::Cancelled(operation.name()))
}
