//! Serverless batches.

mod handlers;

use std::time::SystemTime;

use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::message::{pack, unpack};
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::BatchOperationMetadata;
use hearth_api::methods;
use hearth_execution::drivers::output;
use hearth_execution::drivers::serverless::{self, Serverless, SharedMetastore};
use hearth_execution::{Execution, Pass, Site};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Affinity, Context, Loss, Next, Profile, Registry, Relocation, Resource, Stored};
use hearth_model::batch::{Batch, State};
use hearth_model::run::Run;
use hearth_model::unit::Readiness;
use hearth_store::Write;

use crate::metastores;

pub(crate) struct Batches;

#[async_trait::async_trait]
impl Resource<Execution> for Batches {
    type Record = Batch;

    const PROFILE: Profile = Profile::WORK;

    const FIELDS: &[Row] = &[
        ("CreateBatchRequest", "parent batch batchId requestId", Honoured),
        ("ListBatchesRequest", "parent pageSize pageToken filter orderBy", Honoured),
        ("GetBatchRequest DeleteBatchRequest", "name", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateBatch, handlers::create);
        registry.method(methods::GetBatch, handlers::get);
        registry.method(methods::ListBatches, handlers::list);
        registry.method(methods::DeleteBatch, handlers::delete);
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        serverless::reconcile::<Self>(pass).await
    }

    async fn show_fault(pass: &Pass, what: Option<&str>) -> Result<()> {
        serverless::show_fault::<Batch>(pass, what).await
    }

    async fn affinity(ctx: &Context, Batch { private, .. }: &Batch) -> Result<Affinity> {
        metastores::affinity_of_user(ctx, Site::of(&private.placement), private.metastore.as_deref(), private.spark)
            .await
    }

    async fn cancel_operation(ctx: &Context, name: &str) -> Result<()> {
        handlers::cancel(ctx, name).await
    }

    async fn wind_down(ctx: &Context, batch: Stored<Batch>) -> Result<()> {
        handlers::cancel(ctx, &batch.public.name).await
    }

    fn abandon(batch: &mut Stored<Batch>, loss: &Loss) {
        batch.abort(loss.cause.clone());
    }

    fn relocate(_: &Execution, batch: &mut Batch, relocation: Relocation, _: SystemTime) -> Result<()> {
        serverless::relocate(batch, relocation);
        Ok(())
    }

    async fn release(pass: &Pass, batch: &Batch) -> Result<()> {
        output::delete(pass, batch.output_uri()).await
    }
}

impl Serverless for Batches {
    type Run = Batch;

    async fn metastore(pass: &Pass, batch: &Batch) -> Result<SharedMetastore> {
        let Some(name) = &batch.private.metastore else { return Ok(Ok(None)) };
        Ok(metastores::acquire(pass, Some(name), batch.private.spark).await?.and_then(|shared| {
            match shared.is_ready() {
                true => Ok(shared.port.map(|port| (metastores::folder(&pass.state, name), port))),
                false => Err(Readiness::Waiting(metastores::AWAITED.to_owned())),
            }
        }))
    }

    async fn release_ended(pass: &Pass, batch: &Batch) -> Result<()> {
        metastores::review(pass, batch.private.metastore.as_deref()).await
    }

    /// The batch's operation ends when the batch does. A cancelled batch is a result, not an error.
    async fn report(pass: &Pass, batch: &Batch) -> Result<Vec<Write>> {
        let mut operation = pass.get::<Operation>(&batch.public.operation).await?;
        let metadata: BatchOperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
        let done_time = batch.public.state_time.filter(|_| batch.has_ended());
        operation.report(&BatchOperationMetadata { done_time, ..metadata });
        match batch.public.state() {
            State::Succeeded | State::Cancelled => operation.finish(Ok(pack(&batch.public))),
            State::Failed => operation.finish(Err(Error::new(Code::Aborted, &batch.public.state_message))),
            _ => {}
        }
        Ok(vec![operation.save()?])
    }
}
