//! One pass over a job.

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_engines::JobContext;
use hearth_model::cluster::Cluster;
use hearth_model::job::{self, Action, Job, Seen, State};
use hearth_model::unit::{Readiness, Unit};
use hearth_model::workflow::Workflow;
use hearth_store::{Key, Write};

use crate::operations::Operation;
use crate::reconcile::Next;
use crate::records::Record;
use crate::{Control, clusters};

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut job) = control.find::<Job>(&key.name).await? else { return Ok(None) };
    let (location, unit) = (job.private.location.clone(), job.unit());
    let cluster_name = location.member("clusters", job.cluster_name());
    let cluster = control.find::<Cluster>(&cluster_name).await?;
    let (mut driver, mut next) = (Unit::Absent, None);
    if !job.public.done {
        control.watch_units(&job.public.job_uuid, key);
        driver = control.observe(&unit).await?;
        // Before the commit, so that a client that sees the job end finds all of its output.
        next = control
            .publish_output(&unit, &location, &job.public.driver_output_resource_uri, driver.has_ended())
            .await?;
    }

    let action = job.plan(&Seen { cluster: cluster.as_deref(), driver }, control.clock.now());
    if job.is_changed() {
        let operation = report(control, &job).await?;
        control.save(&mut job, Vec::from_iter(operation)).await?;
    }
    if job.public.done {
        control.unwatch_units(&job.public.job_uuid);
        control.queue.wake(Cluster::key_of(&cluster_name));
        job.private.workflow.iter().for_each(|name| control.queue.wake(Workflow::key_of(name)));
    }

    match (action, cluster) {
        (Action::Start, Some(cluster)) => {
            if let Err(error) = start(control, key, &job, &cluster).await {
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

async fn start(control: &Control, key: &Key, job: &Job, cluster: &Cluster) -> Result<()> {
    let install = match control.engine(key) {
        Ok(install) => install,
        Err(Readiness::Failed(cause)) => return Err(Error::internal(cause)),
        Err(_) => return Ok(()),
    };
    let unit = job.unit();
    let context = JobContext {
        id: job.id().to_owned(),
        work_dir: control.config.runtime.work_dir(&unit),
        master_url: job.private.master_url.clone(),
        metastore_port: cluster.private.metastore_port,
        storage: control.storage_access(&job.private.credential),
    };
    let spec =
        hearth_engines::driver(&clusters::context(control, cluster, install), &context, &job::workload(&job.public)?);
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
