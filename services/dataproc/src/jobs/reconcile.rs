//! One pass over a job.

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_engines::ToWorkload;
use hearth_execution::Pass;
use hearth_execution::drivers::{self, AdmissionQueue, Attempt, Capacity, DriverOwner, DriverProcess, Launch};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Context, Next, Storable, Stored};
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_model::job::{self, Job, Occupancy, Seen, State};
use hearth_model::unit::{Action, Readiness, Unit};
use hearth_model::workflow::Workflow;
use hearth_store::Write;

use super::cluster_key;
use crate::clusters;

pub(super) async fn reconcile(pass: &Pass) -> Result<Next> {
    let Some(job) = pass.find::<Job>(&pass.key().name).await? else { return Ok(None) };
    let cluster = pass.find::<Cluster>(&cluster_key(&job).name).await?.map(|cluster| cluster.record);
    drivers::reconcile(pass, &mut JobPass { job, cluster }).await
}

struct JobPass {
    job: Stored<Job>,
    /// The one of the job's cluster name, which may be a later one.
    cluster: Option<Cluster>,
}

impl JobPass {
    fn keeps_order(&self) -> bool {
        self.cluster.as_ref().is_some_and(job::runs_one_at_a_time)
    }
}

impl DriverOwner for JobPass {
    type Record = Job;

    fn stored(&mut self) -> &mut Stored<Job> {
        &mut self.job
    }

    fn attempt(&self) -> Attempt {
        let (job, private) = (&self.job, &self.job.private);
        Attempt {
            id: job.id().to_owned(),
            unit: job.unit(),
            previous_unit: private.attempt.checked_sub(1).map(|last| super::attempt(job, last).unit()),
            location: private.location.clone(),
            placement: private.placement.clone(),
            credential: private.credential.clone(),
            output_uri: job.public.driver_output_resource_uri.clone(),
            master_url: private.master_url.clone(),
            is_running: job.state() == State::Running,
            is_stopping: job.is_being_stopped(),
            has_ended: job.public.done,
            queue: Some(AdmissionQueue::of_cluster(&private.location, job.cluster_uuid())),
            admitted_mb: private.admitted_mb,
            stands_aside: private.stands_aside,
        }
    }

    async fn prepare(
        &mut self,
        pass: &Pass,
        driver: &DriverProcess<'_>,
    ) -> Result<std::result::Result<Launch, Readiness>> {
        // The plan ends a job that has no cluster.
        let Some(cluster) = &self.cluster else { return Ok(Err(Readiness::Ready)) };
        let workload = self.job.public.workload()?;
        let install = match driver.engine(cluster.spark(), &workload) {
            Ok(install) => install,
            Err(readiness) => return Ok(Err(readiness)),
        };
        let context = clusters::launch_context(&pass.state, cluster, install)?;
        Ok(Ok(Launch { cluster: context, cluster_units: Some(cluster.unit_prefix()), workload }))
    }

    fn stand_aside(&mut self, _: &Pass, wait: Option<&str>) {
        self.job.private.stands_aside = wait.is_some() && !self.keeps_order();
    }

    fn obstacle(&self, occupancy: &Occupancy, memory_mb: u64) -> Option<String> {
        occupancy.obstacle(self.cluster.as_ref()?, memory_mb)
    }

    async fn plan(&mut self, pass: &Pass, seen: drivers::Seen) -> Result<Action> {
        let (room, wait) = match seen.room {
            Some(Capacity::Granted(memory_mb)) => (Some(Ok(memory_mb)), None),
            Some(Capacity::Lacking(obstacle)) => (Some(Err(obstacle)), None),
            Some(Capacity::Behind) => {
                (None, self.keeps_order().then(|| "an earlier job of its cluster to start".into()))
            }
            None => (None, seen.wait),
        };
        let applications = match self.cluster.as_ref().filter(|_| seen.unit != Unit::Absent) {
            Some(cluster) => yarn_applications(pass, cluster).await?,
            None => Vec::new(),
        };
        self.job.show_wait(pass.wait_to_show(wait).as_deref());
        Ok(self.job.plan(&Seen { cluster: self.cluster.as_ref(), driver: seen.unit, applications, room }, pass.now()))
    }

    async fn report(&self, pass: &Pass) -> Result<Vec<Write>> {
        report(pass, &self.job).await.map(Vec::from_iter)
    }

    async fn announce(&self, pass: &Pass, has_moved: bool) -> Result<()> {
        if has_moved {
            pass.wake(cluster_key(&self.job));
        }
        let Some(workflow) = &self.job.private.workflow else { return Ok(()) };
        pass.wake_anywhere(Workflow::key_of(workflow)).await
    }

    async fn release(&self, pass: &Pass) -> Result<()> {
        if self.job.private.drains_until.is_some() { end_lease(pass, &self.job).await } else { Ok(()) }
    }

    fn abort(&mut self, cause: String) {
        self.job.abort(cause);
    }

    fn deadline(&self) -> Next {
        self.job.private.drains_until
    }
}

async fn yarn_applications(pass: &Pass, cluster: &Cluster) -> Result<Vec<job::ReportedApplication>> {
    let Some(id) = cluster.daemon_unit(OnDemandDaemon::Yarn) else { return Ok(Vec::new()) };
    let yarn = pass.state.units.observe(&id).await?;
    Ok(yarn.reported("applications").and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default())
}

/// Has YARN kill the applications that the driver has left behind.
async fn end_lease(pass: &Pass, job: &Job) -> Result<()> {
    match tokio::fs::remove_file(hearth_engines::lease(&pass.state.units.work_dir(&job.unit()))).await {
        Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(Error::internal(error)),
        _ => Ok(()),
    }
}

/// Brings the job's operation, if it has one, up to date.
async fn report(ctx: &Context, job: &Job) -> Result<Option<Write>> {
    let Some(name) = &job.private.operation else { return Ok(None) };
    let mut operation = ctx.get::<Operation>(name).await?;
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
