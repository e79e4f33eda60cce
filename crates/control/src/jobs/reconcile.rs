//! One pass over a job.

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_engines::ToWorkload;
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_model::job::{self, Job, Seen, State};
use hearth_model::unit::{Action, Readiness, Unit};
use hearth_model::workflow::Workflow;
use hearth_store::{Key, Write};

use crate::drivers::{Launch, awaited_by};
use crate::operations::Operation;
use crate::reconcile::Next;
use crate::records::Record;
use crate::{Control, admission, clusters, faults, units};

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut job) = control.find::<Job>(&key.name).await? else { return Ok(None) };
    let before = job.private.clone();
    let (location, placement) = (&before.location, before.placement.as_ref());
    let cluster = control.find::<Cluster>(&location.member("clusters", job.cluster_name())).await?;
    let driver = control.driver(key, job.unit(), location, &job.public.driver_output_resource_uri, placement).await?;
    let (unit, next) =
        if job.public.done { (Unit::Absent, None) } else { driver.observe(job.is_being_stopped()).await? };

    if unit == Unit::Absent
        && let Some(last) = before.attempt.checked_sub(1)
    {
        // The pass that committed its failure may have ended before it had removed it.
        driver.act(Action::Remove(super::attempt(&job, last).unit()), None).await?;
    }

    let (mut ready, mut room, mut deciding) = (None, None, None);
    let mut wait = awaited_by(&unit).filter(|_| job.state() == State::Running);
    if let Some(cluster) = cluster.as_ref().filter(|_| unit == Unit::Absent && !job.public.done) {
        let workload = job.public.workload()?;
        match driver.engine(cluster.spark(), &workload) {
            Ok(install) => {
                ready = Some((faults::with_settings_read(clusters::context(control, cluster, install))?, workload));
            }
            Err(Readiness::Failed(cause)) => job.abort(cause),
            Err(Readiness::Waiting(what)) => wait = Some(what),
            Err(Readiness::Ready) => {}
        }
        let keeps_order = job::runs_one_at_a_time(cluster);
        job.private.stands_aside = wait.is_some() && !keeps_order;
        if let Some((context, workload)) = ready.as_ref().filter(|_| before.admitted_mb.is_none()) {
            let memory_mb = if placement.is_some() { 0 } else { hearth_engines::driver_memory_mb(context, workload) };
            control.set_blocked(key, true);
            let (occupancy, guard) = control.occupancy(job.cluster_uuid()).await?;
            let is_first = control.is_first(admission::first_waiting_job(location, job.cluster_uuid()), key).await?;
            // A job that is behind another, where there is room, is about to have its turn.
            room = occupancy.obstacle(cluster, memory_mb).map(Err).or(is_first.then_some(Ok(memory_mb)));
            control.set_blocked(key, is_first && matches!(room, Some(Err(_))));
            wait = (room.is_none() && keeps_order).then(|| "an earlier job of its cluster to start".to_owned());
            deciding = Some(guard);
        }
    }

    let applications = match cluster.as_ref().filter(|_| unit != Unit::Absent) {
        Some(cluster) => yarn_applications(control, cluster).await?,
        None => Vec::new(),
    };
    job.show_wait(control.wait_to_show(key, wait).as_deref());
    let action = job.plan(&Seen { cluster: cluster.as_deref(), driver: unit, applications, room }, control.clock.now());
    if job.is_changed() {
        let operation = report(control, &job).await?;
        control.save(&mut job, Vec::from_iter(operation)).await?;
        let has_moved =
            (job.private.admitted_mb, job.private.stands_aside) != (before.admitted_mb, before.stands_aside);
        if job.public.done || has_moved {
            control.queue.wake(Cluster::key_of(&location.member("clusters", job.cluster_name())));
            control.wake_all(admission::first_waiting_job(location, job.cluster_uuid())).await?;
            control.wake_waiting().await?;
        }
        if let Some(name) = &job.private.workflow {
            control.wake_anywhere(Workflow::key_of(name)).await?;
        }
    }
    drop(deciding);
    if job.private.drains_until.is_some() {
        end_lease(control, &job).await?;
    }
    if job.public.done {
        control.unwatch_units(&job.public.job_uuid);
    }

    let launch = ready.map(|(context, workload)| Launch {
        id: job.id().to_owned(),
        credential: before.credential.clone(),
        cluster: context,
        master_url: job.private.master_url.clone(),
        cluster_units: cluster.as_ref().map(|cluster| cluster.unit_prefix()),
        workload,
    });
    if let Some(cause) = driver.act(action, launch).await? {
        job.abort(cause);
        control.save(&mut job, Vec::new()).await?;
    }
    Ok(next.into_iter().chain(job.private.drains_until).min())
}

async fn yarn_applications(control: &Control, cluster: &Cluster) -> Result<Vec<job::ReportedApplication>> {
    let Some(id) = cluster.daemon_unit(OnDemandDaemon::Yarn) else { return Ok(Vec::new()) };
    let yarn = units::observe(&*control.config.runtime, &id).await?;
    Ok(yarn.reported("applications").and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default())
}

/// Has YARN kill the applications that the driver has left behind.
async fn end_lease(control: &Control, job: &Job) -> Result<()> {
    match tokio::fs::remove_file(hearth_engines::lease(&control.config.runtime.work_dir(&job.unit()))).await {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Error::internal(error)),
        _ => Ok(()),
    }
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
