//! Serverless batches.

mod handlers;

use hearth_aip::message::{pack, unpack};
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::{self, BatchOperationMetadata};
use hearth_model::batch::{Batch, State};
use hearth_model::run::{Driver, Run};
use hearth_store::Write;

pub(crate) use handlers::{cancel, create, delete, get, list};

use crate::operations::Operation;
use crate::records::{self, Record, Tags, tag};
use crate::{Control, runs};

impl Record for Batch {
    const KIND: &str = runs::BATCH;
    const TITLE: &str = "Batch";
    records::parts!(dataproc::Batch, Driver);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let others = [
            (tag::STATE, self.public.state().as_str_name()),
            ("batch_id", self.id()),
            ("batch_uuid", &self.public.uuid),
            ("create_time", &self.public.create_time.unwrap_or_default().to_string()),
            (handlers::COHORT, self.public.runtime_config.as_ref().map_or("", |runtime| &runtime.cohort)),
        ];
        let mut tags = records::tags(&self.public.labels, !self.has_ended(), &others);
        tags.extend(runs::tags(self));
        tags
    }
}

impl runs::Reported for Batch {
    /// The batch's operation ends when the batch does. A cancelled batch is a result, not an error.
    async fn report(&self, control: &Control) -> Result<Vec<Write>> {
        let mut operation = control.get::<Operation>(&self.public.operation).await?;
        let metadata: BatchOperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
        let done_time = self.public.state_time.filter(|_| self.has_ended());
        operation.report(&BatchOperationMetadata { done_time, ..metadata });
        match self.public.state() {
            State::Succeeded | State::Cancelled => operation.finish(Ok(pack(&self.public))),
            State::Failed => operation.finish(Err(Error::new(Code::Aborted, &self.public.state_message))),
            _ => {}
        }
        Ok(vec![operation.save()?])
    }
}
