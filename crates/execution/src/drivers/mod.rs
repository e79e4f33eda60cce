//! One pass over anything that has a driver: a job, a batch or a GDC application.

mod admission;
mod driver;
pub mod output;
pub mod serverless;

use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::location::Location;
use hearth_engines::{ClusterContext, Workload};
use hearth_kernel::{Next, Stored};
use hearth_model::job::Occupancy;
use hearth_model::run::Placement;
use hearth_model::unit::{Action, Readiness, Unit};
use hearth_record::Record;
use hearth_store::Write;

use crate::units::owner_uuid;
use crate::{Pass, Site};
pub(crate) use admission::Admission;
pub use admission::{AdmissionQueue, Capacity, admitted_jobs};
pub use driver::DriverProcess;
pub(crate) use output::Published;

/// Why work fails that was on Kubernetes when its state folder was copied. That includes work with no pod yet, which
/// would take the name that the original is about to.
pub const PODS_STAY: &str = "The state folder was copied before it ended, and its pods stay with the original.";

/// The present try at running a resource's driver.
pub struct Attempt {
    pub id: String,
    pub unit: String,
    pub previous_unit: Option<String>,
    pub location: Location,
    pub placement: Option<Placement>,
    pub credential: String,
    pub output_uri: String,
    pub master_url: Option<String>,
    pub is_running: bool,
    pub is_stopping: bool,
    /// Of the resource, which then makes no other attempt.
    pub has_ended: bool,
    /// Where it waits for room, unless it needs none.
    pub queue: Option<AdmissionQueue>,
    pub admitted_mb: Option<u64>,
    pub stands_aside: bool,
}

/// What a driver is started with.
pub struct Launch {
    pub cluster: ClusterContext,
    /// What the ids of its cluster's units start with, if it has a cluster.
    pub cluster_units: Option<String>,
    pub workload: Workload,
}

/// A resource that has a driver, during one pass.
pub trait DriverOwner: Send + Sync {
    type Record: Record;

    fn stored(&mut self) -> &mut Stored<Self::Record>;

    fn attempt(&self) -> Attempt;

    /// For a driver that has not started: what to start it with, or why there is nothing yet.
    fn prepare(
        &mut self,
        pass: &Pass,
        driver: &DriverProcess,
    ) -> impl Future<Output = Result<std::result::Result<Launch, Readiness>>> + Send;

    /// Decides whether later work may go first, given what else than room this waits for.
    fn stand_aside(&mut self, pass: &Pass, wait: Option<&str>);

    /// Why there is no room for a driver of this size, if there is none.
    fn obstacle(&self, occupancy: &Occupancy, memory_mb: u64) -> Option<String>;

    fn plan(&mut self, pass: &Pass, seen: Seen) -> impl Future<Output = Result<Action>> + Send;

    /// What is to be committed with a change, such as its operation.
    fn report(&self, pass: &Pass) -> impl Future<Output = Result<Vec<Write>>> + Send;

    /// Tells others of a change that has been committed. One that `has_moved` has ended, or has a new place in its queue.
    fn announce(&self, _pass: &Pass, _has_moved: bool) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Lets go of what its present state no longer needs. It comes in every pass, after the commit.
    fn release(&self, pass: &Pass) -> impl Future<Output = Result<()>> + Send;

    /// Ends it in failure, as soon as its driver has stopped.
    fn abort(&mut self, cause: String);

    fn deadline(&self) -> Option<SystemTime>;
}

pub struct Seen {
    pub unit: Unit,
    /// `None` unless the driver is ready to start, and has yet to be let in.
    pub room: Option<Capacity>,
    /// What else it waits for.
    pub wait: Option<String>,
}

/// Once this has returned, work that has ended has nothing left of its driver, unless its API server is out of reach.
pub async fn reconcile(pass: &Pass, work: &mut impl DriverOwner) -> Result<Next> {
    let before = work.attempt();
    let driver = DriverProcess::connect(pass, &before).await?;
    let (unit, next) = if before.has_ended { (Unit::Absent, None) } else { driver.observe().await? };
    if let (Unit::Absent, Some(previous)) = (&unit, &before.previous_unit) {
        // The pass that committed its failure may have ended before it had removed it.
        driver.remove(previous.clone()).await?;
    }

    let (mut launch, mut wait) = (None, driver::awaited_by(&unit).filter(|_| before.is_running));
    if unit == Unit::Absent && !before.has_ended {
        match work.prepare(pass, &driver).await? {
            Ok(ready) => launch = Some(ready),
            Err(Readiness::Failed(cause)) => work.abort(cause),
            Err(Readiness::Waiting(what)) => wait = Some(what),
            Err(Readiness::Ready) => {}
        }
        work.stand_aside(pass, wait.as_deref());
    }
    let (mut room, mut deciding) = (None, None);
    if let (Some(launch), Some(queue), None) = (&launch, &before.queue, before.admitted_mb) {
        let on_host = Site::of(&before.placement).is_host();
        let memory_mb = if on_host { hearth_engines::driver_memory_mb(&launch.cluster, &launch.workload) } else { 0 };
        (room, deciding) =
            Some(queue.ask(pass, memory_mb, |occupancy| work.obstacle(occupancy, memory_mb)).await?).unzip();
    }

    let action = work.plan(pass, Seen { unit, room, wait }).await?;
    let after = work.attempt();
    if work.stored().is_changed() {
        let others = work.report(pass).await?;
        pass.save(work.stored(), others).await?;
        let has_moved =
            after.has_ended || (after.admitted_mb, after.stands_aside) != (before.admitted_mb, before.stands_aside);
        if let Some(queue) = before.queue.as_ref().filter(|_| has_moved) {
            queue.advance(pass).await?;
        }
        work.announce(pass, has_moved).await?;
    }
    drop(deciding);
    if after.has_ended {
        pass.state.units.unwatch(owner_uuid(&after.unit));
    }
    work.release(pass).await?;

    match (action, launch) {
        (Action::Start, Some(launch)) => {
            if let Some(cause) = driver.start(after, launch).await? {
                work.abort(cause);
                pass.save(work.stored(), Vec::new()).await?;
            }
        }
        (Action::Stop, _) => driver.stop().await?,
        (Action::Remove(unit), _) => driver.remove(unit).await?,
        (Action::Wait | Action::Start, _) => {}
    }
    Ok(next.into_iter().chain(work.deadline()).min())
}
