//! The workflow of a `hearth run` that has gone without seeing it end.

use hearth_aip::Result;
use hearth_model::location::Location;
use hearth_model::workflow::Workflow;

use super::handlers::INLINE;
use crate::Control;
use crate::operations::Operation;
use crate::records::{Record, storage_error};
use crate::requests::RequestId;

pub enum Abandoned {
    /// The request has not come, and may never.
    Unknown,
    /// By this call. It has the name of the workflow's operation.
    Cancelled(String),
    Ending,
    Ended,
}

impl Control {
    /// Cancels the inline workflow that was asked for with this request id.
    pub async fn cancel_abandoned(&self, location: &Location, request_id: &str) -> Result<Abandoned> {
        let request = RequestId::read(self, location, INLINE, request_id).await?;
        let Some(operation) = request.earlier::<Operation>(self).await? else { return Ok(Abandoned::Unknown) };
        let Some(mut workflow) = self.find::<Workflow>(&operation.name()).await? else { return Ok(Abandoned::Ended) };
        workflow.cancel();
        if !workflow.is_changed() {
            return Ok(Abandoned::Ending);
        }
        self.save(&mut workflow, Vec::new()).await.map(|()| Abandoned::Cancelled(operation.name()))
    }

    /// Deletes the files that such a run has left in a bucket.
    pub async fn delete_staged(&self, bucket: &str, prefix: &str) -> Result<()> {
        self.storage().delete_prefix(bucket, prefix).await.map_err(storage_error)
    }
}
