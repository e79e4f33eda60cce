//! The `BatchController` service.

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::{Error, Result};
use hearth_api::dataproc::batch_operation_metadata::BatchOperationType;
use hearth_api::dataproc::{
    self, BatchOperationMetadata, CreateBatchRequest, DeleteBatchRequest, GetBatchRequest, ListBatchesRequest,
    ListBatchesResponse,
};
use hearth_api::longrunning;
use hearth_engines::ToWorkload;
use hearth_model::batch::{self, Batch, State};
use hearth_model::location::Location;
use hearth_model::peripherals::Peripherals;
use hearth_model::run::Run;
use hearth_store::Order;

use crate::auth::new_credential;
use crate::listing::Listing;
use crate::operations::Operation;
use crate::records::{Record, Stored};
use crate::{Control, new_uuid};

pub(super) const COHORT: &str = "runtime_info.cohort_info.cohort";
const DIALECT: Dialect =
    Dialect { fields: &["batch_id", "batch_uuid", "state", "create_time", "labels.", COHORT], allows_or: true };

pub(crate) async fn create(control: Control, request: CreateBatchRequest) -> Result<longrunning::Operation> {
    let location = Location::parse(&request.parent)?;
    let begin = async {
        let requested = request.batch.unwrap_or_default();
        let (mut batch, mut warnings) =
            batch::accept(location.clone(), &request.batch_id, &requested, &new_uuid(), control.clock.now())?;
        let workload = batch.workload()?;
        batch.private.placement = control.batch_placement(&location).await?;
        control.check_workload(&workload, batch.private.placement.as_ref())?;
        let (peripherals, on_host) = (Peripherals::of_batch(&batch.public), batch.private.placement.is_none());
        let attached = control.attach(&peripherals, &location, &batch.public.uuid, on_host).await?;
        (batch.private.metastore, batch.private.history_folder) = (attached.metastore, attached.event_log_folder);
        batch.public.runtime_info.get_or_insert_default().endpoints.extend(attached.history_page);
        warnings.extend(attached.warnings);
        control.require_queue_room::<Batch>(&location.to_string()).await?;
        control.require_absent::<Batch>(&batch.name()).await?;
        control.check_bucket(&location, batch.output_uri().split('/').nth(2).unwrap_or_default()).await?;
        batch.private.credential = new_credential(Batch::KIND);
        batch.public.operation = Operation::new_name(&location);
        control.caller_name().clone_into(&mut batch.public.creator);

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
    control.operate(&location, ("createBatch", &request.request_id), begin).await
}

async fn named(control: &Control, name: &str) -> Result<Stored<Batch>> {
    let (location, id) = Location::parse_member(name, "batches")?;
    control.get(&batch::name(&location, id)).await
}

pub(crate) async fn get(control: Control, request: GetBatchRequest) -> Result<dataproc::Batch> {
    Ok(named(&control, &request.name).await?.record.public)
}

pub(crate) async fn list(control: Control, request: ListBatchesRequest) -> Result<ListBatchesResponse> {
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
    let (batches, next_page_token) = listing.page::<Batch>(&control).await?;
    Ok(ListBatchesResponse { batches, next_page_token, unreachable: Vec::new() })
}

pub(crate) async fn cancel(control: &Control, name: &str) -> Result<()> {
    let mut batch = named(control, name).await?;
    batch.cancel("", control.clock.now());
    control.save(&mut batch, Vec::new()).await
}

pub(crate) async fn delete(control: Control, request: DeleteBatchRequest) -> Result<()> {
    let batch = named(&control, &request.name).await?;
    if !batch.has_ended() {
        let state = batch.public.state().as_str_name();
        return Err(Error::precondition(format!(
            "Cannot delete non-terminal batch '{}'; current state: '{state}'",
            batch.id()
        )));
    }
    control.commit(vec![batch.delete()]).await
}
