//! The operations of this API's resources.

use std::time::SystemTime;

use hearth_aip::location::Location;
use hearth_aip::message::unpack;
use hearth_aip::{Code, Error, Result};
use hearth_api::multicloud::OperationMetadata;
use hearth_kernel::operations::Operation;
use hearth_kernel::{Context, Storable};
use hearth_model::azure::ControlPlane;
use hearth_model::time;
use hearth_model::unit::with_wait;
use hearth_record::Record;
use hearth_store::Write;
use prost_types::Any;

pub(crate) fn uncancellable() -> Error {
    Error::precondition("An operation on a cluster cannot be cancelled. Delete the cluster instead.")
}

/// This API's operations have no field for warnings, so those are its status.
pub(crate) fn operation<R: Record>(
    ctx: &Context,
    location: &Location,
    target: &R,
    verb: &str,
    warnings: &[String],
) -> Operation {
    let metadata = OperationMetadata {
        create_time: time::stamp(ctx.now()),
        target: target.name(),
        verb: verb.to_owned(),
        status_detail: warnings.join("\n"),
        ..OperationMetadata::default()
    };
    Operation::new(location.located("operations", &ctx.new_uuid()), target, &verb.to_uppercase(), &metadata)
}

/// In the status of the cluster's operation, if it has one in progress.
pub(crate) async fn show_wait(ctx: &Context, cluster: &ControlPlane, what: Option<&str>) -> Result<()> {
    let Some(name) = &cluster.private.operation else { return Ok(()) };
    let mut operation = ctx.get::<Operation>(name).await?;
    let metadata: OperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    let status_detail = with_wait(&metadata.status_detail, what);
    if status_detail != metadata.status_detail {
        operation.report(&OperationMetadata { status_detail, ..metadata });
    }
    ctx.save(&mut operation, Vec::new()).await
}

pub(crate) fn finish(operation: &mut Operation, result: Result<Any>, now: SystemTime) {
    let metadata: OperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    let error_detail = result.as_ref().err().map(|error| error.message.clone()).unwrap_or_default();
    let status_detail = with_wait(&metadata.status_detail, None);
    operation.report(&OperationMetadata { end_time: time::stamp(now), error_detail, status_detail, ..metadata });
    operation.finish(result);
}

/// Makes a deletion the resource's `current` operation, and cancels the one that it had.
pub(crate) async fn supersede(ctx: &Context, current: &mut Option<String>, deletion: &Operation) -> Result<Vec<Write>> {
    let mut writes = vec![deletion.create()?];
    if let Some(name) = current.replace(deletion.name()) {
        let mut earlier = ctx.get::<Operation>(&name).await?;
        let cause = Error::new(Code::Cancelled, "The resource was deleted before the operation finished");
        finish(&mut earlier, Err(cause), ctx.now());
        writes.push(earlier.save()?);
    }
    Ok(writes)
}

/// The answer to a request that has nothing to wait for. It is stored too, since gcloud asks for it again.
pub(crate) async fn done(
    ctx: &Context,
    mut operation: Operation,
    response: Any,
    mut writes: Vec<Write>,
) -> Result<hearth_api::longrunning::Operation> {
    finish(&mut operation, Ok(response), ctx.now());
    writes.push(operation.create()?);
    ctx.commit(writes).await.map(|()| operation.public)
}
