//! One pass over a batch.

use hearth_aip::message::{pack, unpack};
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::BatchOperationMetadata;
use hearth_engines::{ClusterContext, JobContext};
use hearth_model::batch::{Batch, State};
use hearth_model::unit::{Action, Readiness, Unit};
use hearth_store::{Key, Write};

use crate::operations::Operation;
use crate::reconcile::Next;
use crate::{Control, admission, clusters};

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut batch) = control.find::<Batch>(&key.name).await?.filter(|batch| !batch.has_ended()) else {
        return Ok(None);
    };
    let unit = batch.unit();
    control.watch_units(&batch.public.uuid, key);
    let driver = control.observe(&unit).await?;
    let next = control.publish_output(&unit, &batch.private.location, batch.output_uri(), driver.has_ended()).await?;

    let (mut context, mut room, mut deciding) = (None, None, None);
    if driver == Unit::Absent {
        match control.engine(key) {
            Ok(install) => context = Some(clusters::batch_context(control, &batch, install)),
            Err(Readiness::Failed(cause)) => batch.abort(cause),
            Err(_) => {}
        }
    }
    if let Some(context) = context.as_ref().filter(|_| batch.private.admitted_mb.is_none()) {
        let memory_mb = hearth_engines::driver_memory_mb(context, &batch.workload()?);
        let (occupancy, guard) = control.occupancy("").await?;
        let is_first = control.is_first(admission::first_waiting_batch(), key).await?;
        (room, deciding) = ((is_first && occupancy.has_memory_for(memory_mb)).then_some(memory_mb), Some(guard));
    }

    let action = batch.plan(&driver, room, control.clock.now());
    if batch.is_changed() {
        let operation = report(control, &batch).await?;
        control.save(&mut batch, vec![operation]).await?;
        control.wake_waiting().await?;
    }
    drop(deciding);

    match (action, context) {
        (Action::Start, Some(context)) => {
            if let Err(error) = start(control, &batch, &context).await {
                batch.abort(format!("The driver could not be started: {error}"));
                control.save(&mut batch, Vec::new()).await?;
            }
        }
        (Action::Stop, _) => control.stop_unit(&unit).await?,
        (Action::Remove(unit), _) => {
            control.unwatch_units(&batch.public.uuid);
            control.remove_unit(&unit).await?;
        }
        (Action::Wait | Action::Start, _) => {}
    }
    Ok(next.into_iter().chain(batch.deadline()).min())
}

async fn start(control: &Control, batch: &Batch, context: &ClusterContext) -> Result<()> {
    let unit = batch.unit();
    let job = JobContext {
        id: batch.id().to_owned(),
        work_dir: control.config.runtime.work_dir(&unit),
        master_url: None,
        metastore_port: None,
        storage: control.storage_access(&batch.private.credential),
    };
    let spec = hearth_engines::driver(context, &job, &batch.workload()?);
    control.config.runtime.ensure(&unit, &spec).await.map_err(Error::internal)
}

/// The batch's operation ends when the batch does. A cancelled batch is a result, not an error.
async fn report(control: &Control, batch: &Batch) -> Result<Write> {
    let mut operation = control.get::<Operation>(&batch.public.operation).await?;
    let metadata: BatchOperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    operation.report(&BatchOperationMetadata {
        done_time: batch.public.state_time.filter(|_| batch.has_ended()),
        ..metadata
    });
    match batch.public.state() {
        State::Succeeded | State::Cancelled => operation.finish(Ok(pack(&batch.public))),
        State::Failed => operation.finish(Err(Error::new(Code::Aborted, &batch.public.state_message))),
        _ => {}
    }
    operation.save()
}
