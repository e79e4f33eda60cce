//! One pass over a job.

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_engines::{ClusterContext, JobContext};
use hearth_model::cluster::Cluster;
use hearth_model::job::{self, Job, Seen, State};
use hearth_model::unit::{Action, Readiness, Unit};
use hearth_model::workflow::Workflow;
use hearth_store::{Key, Write};

use crate::operations::Operation;
use crate::reconcile::Next;
use crate::records::Record;
use crate::{Control, admission, clusters};

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut job) = control.find::<Job>(&key.name).await? else { return Ok(None) };
    let (location, unit) = (job.private.location.clone(), job.unit());

    let cluster = control.find::<Cluster>(&location.member("clusters", job.cluster_name())).await?;
    let (mut driver, mut next) = (Unit::Absent, None);
    if !job.public.done {
        control.watch_units(&job.public.job_uuid, key);
        driver = control.observe(&unit).await?;
        // Before the commit, so that a client that sees the job end finds all of its output.
        next = control
            .publish_output(&unit, &location, &job.public.driver_output_resource_uri, driver.has_ended())
            .await?;
    }

    let (mut context, mut room, mut deciding) = (None, None, None);
    if let Some(cluster) = cluster.as_ref().filter(|_| driver == Unit::Absent && !job.public.done) {
        match control.engine(key) {
            Ok(install) => context = Some(clusters::context(control, cluster, install)),
            Err(Readiness::Failed(cause)) => job.abort(cause),
            Err(_) => {}
        }
        if let Some(context) = context.as_ref().filter(|_| job.private.admitted_mb.is_none()) {
            let memory_mb = hearth_engines::driver_memory_mb(context, &job::workload(&job.public)?);
            let (occupancy, guard) = control.occupancy(job.cluster_uuid()).await?;
            let is_first = control.is_first(admission::first_waiting_job(&location, job.cluster_uuid()), key).await?;
            // A job that is behind another, where there is room, is about to have its turn.
            room = occupancy.obstacle(cluster, memory_mb).map(Err).or(is_first.then_some(Ok(memory_mb)));
            deciding = Some(guard);
        }
    }

    let action = job.plan(&Seen { cluster: cluster.as_deref(), driver, room }, control.clock.now());
    if job.is_changed() {
        let operation = report(control, &job).await?;
        control.save(&mut job, Vec::from_iter(operation)).await?;
        control.wake_waiting().await?;
        job.private.workflow.iter().for_each(|name| control.queue.wake(Workflow::key_of(name)));
    }
    drop(deciding);
    if job.public.done {
        control.unwatch_units(&job.public.job_uuid);
    }

    match (action, cluster.zip(context)) {
        (Action::Start, Some((cluster, context))) => {
            if let Err(error) = start(control, &job, &cluster, &context).await {
                job.abort(format!("The driver could not be started: {error}"));
                control.save(&mut job, Vec::new()).await?;
            }
        }
        (Action::Stop, _) => control.stop_unit(&unit).await?,
        (Action::Remove(unit), _) => control.remove_unit(&unit).await?,
        (Action::Wait | Action::Start, _) => {}
    }
    Ok(next)
}

async fn start(control: &Control, job: &Job, cluster: &Cluster, context: &ClusterContext) -> Result<()> {
    let unit = job.unit();
    let own = JobContext {
        id: job.id().to_owned(),
        work_dir: control.config.runtime.work_dir(&unit),
        master_url: job.private.master_url.clone(),
        metastore_port: cluster.private.metastore_port,
        storage: control.storage_access(&job.private.credential),
    };
    let spec = hearth_engines::driver(context, &own, &job::workload(&job.public)?);
    control.config.runtime.ensure(&unit, &spec).await.map_err(Error::internal)
}

/// Brings the job's operation, if it has one, up to date.
async fn report(control: &Control, job: &Job) -> Result<Option<Write>> {
    let Some(name) = &job.private.operation else { return Ok(None) };
    let mut operation = control.get::<Operation>(name).await?;
    operation.report(&super::metadata(job));
    match job.state() {
        State::Done => operation.finish(Ok(pack(&job.public))),
        State::Cancelled => operation.finish(Err(Error::new(Code::Cancelled, "Job was cancelled"))),
        State::Error => {
            operation.finish(Err(Error::new(Code::Aborted, format!("Job failed with message [{}]", job.details()))))
        }
        _ => {}
    }
    operation.save().map(Some)
}
