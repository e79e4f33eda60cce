//! The `BatchController` service.

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::batch_operation_metadata::BatchOperationType;
use hearth_api::dataproc::{
    self, BatchOperationMetadata, CreateBatchRequest, DeleteBatchRequest, GetBatchRequest, ListBatchesRequest,
    ListBatchesResponse,
};
use hearth_api::longrunning;
use hearth_engines::ToWorkload;
use hearth_execution::{Request, Site, bucket_and_name, choose};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Context, Listing, Storable, Stored, new_credential, operations};
use hearth_model::batch::{self, Batch, COHORT, State};
use hearth_model::peripherals::Peripherals;
use hearth_model::run::Run;
use hearth_record::Record;
use hearth_store::Order;

use crate::peripherals;

const DIALECT: Dialect =
    Dialect { fields: &["batch_id", "batch_uuid", "state", "create_time", "labels.", COHORT], allows_or: true };

pub(super) async fn create(ctx: Request, request: CreateBatchRequest) -> Result<longrunning::Operation> {
    let location = Location::parse(&request.parent)?;
    let begin = async {
        let requested = request.batch.unwrap_or_default();
        let (mut batch, mut warnings) =
            batch::accept(location.clone(), &request.batch_id, &requested, &ctx.new_uuid(), ctx.now())?;
        let workload = batch.workload()?;
        batch.private.placement = choose::for_batch(&ctx, &location).await?;
        let site = Site::of(&batch.private.placement);
        site.check_workload(&workload)?;
        let attached =
            peripherals::attach(&ctx, &Peripherals::of_batch(&batch.public), &location, &batch.public.uuid, site)
                .await?;
        (batch.private.metastore, batch.private.history_folder) = (attached.metastore, attached.event_log_folder);
        batch.public.runtime_info.get_or_insert_default().endpoints.extend(attached.history_page);
        warnings.extend(attached.warnings);
        ctx.require_queue_room::<Batch>(&location.to_string()).await?;
        ctx.require_absent::<Batch>(&batch.name()).await?;
        ctx.state.buckets.check(&ctx, &location, bucket_and_name(batch.output_uri()).0).await?;
        batch.private.credential = new_credential(Batch::KIND);
        batch.public.operation = Operation::new_name(&ctx, &location);
        ctx.caller_name().clone_into(&mut batch.public.creator);

        let metadata = BatchOperationMetadata {
            batch: batch.name(),
            batch_uuid: batch.public.uuid.clone(),
            create_time: batch.public.create_time,
            done_time: None,
            operation_type: BatchOperationType::Batch.into(),
            description: "Batch".to_owned(),
            labels: batch.public.labels.clone(),
            warnings,
        };
        let mut operation = Operation::new(batch.public.operation.clone(), &batch, "BATCH", &metadata);
        operation.private.labels = metadata.labels;
        Ok((operation.public.clone(), vec![batch.create()?, operation.create()?]))
    };
    operations::once(&ctx, &location, ("createBatch", &request.request_id), begin).await
}

async fn named(ctx: &Context, name: &str) -> Result<Stored<Batch>> {
    let (location, id) = Location::parse_member(name, "batches")?;
    ctx.get(&batch::name(&location, id)).await
}

pub(super) async fn get(ctx: Request, request: GetBatchRequest) -> Result<dataproc::Batch> {
    Ok(named(&ctx, &request.name).await?.record.public)
}

pub(super) async fn list(ctx: Request, request: ListBatchesRequest) -> Result<ListBatchesResponse> {
    let location = Location::parse(&request.parent)?;
    if !matches!(request.order_by.split_whitespace().collect::<Vec<_>>()[..], [] | ["create_time", "desc"]) {
        return Err(Error::invalid(format!("order_by must be 'create_time desc', not '{}'", request.order_by)));
    }
    let listing = Listing {
        filter: Filter::parse(&request.filter, &DIALECT)?,
        is_state: |state| State::from_str_name(state).is_some(),
        order: Order::NewestFirst,
        default_page_size: 20,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (batches, next_page_token) = listing.page::<Batch>(&ctx).await?;
    Ok(ListBatchesResponse { batches, next_page_token, unreachable: Vec::new() })
}

pub(super) async fn cancel(ctx: &Context, name: &str) -> Result<()> {
    let mut batch = named(ctx, name).await?;
    batch.cancel("", ctx.now());
    ctx.save(&mut batch, Vec::new()).await
}

pub(super) async fn delete(ctx: Request, request: DeleteBatchRequest) -> Result<()> {
    let batch = named(&ctx, &request.name).await?;
    if !batch.has_ended() {
        let state = batch.public.state().as_str_name();
        return Err(Error::precondition(format!(
            "Cannot delete non-terminal batch '{}'; current state: '{state}'",
            batch.id()
        )));
    }
    ctx.commit(vec![batch.delete()]).await
}
