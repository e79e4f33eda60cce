//! One pass over a batch or a GDC application.

use hearth_aip::Result;
use hearth_engines::ToWorkload;
use hearth_model::run::{Phase, Run};
use hearth_model::unit::{Readiness, Unit};
use hearth_store::{Key, Write};

use crate::auth::digest;
use crate::drivers::{Launch, awaited_by};
use crate::reconcile::Next;
use crate::records::{Record, Tags, tag};
use crate::{Control, admission, clusters, metastores};

pub(crate) const BATCH: &str = "batch";
pub(crate) const APPLICATION: &str = "application";

pub(crate) trait Reported: Run + ToWorkload + Record + Send + Sync {
    /// What is to be committed with a change to the run, such as its operation.
    fn report(&self, control: &Control) -> impl Future<Output = Result<Vec<Write>>> + Send;
}

/// The tags that a run needs besides its own.
pub(crate) fn tags(run: &impl Run) -> Tags {
    let (driver, mut tags) = (run.driver(), Tags::new());
    if !run.has_ended() {
        tags.insert(tag::UUID.to_owned(), run.uuid().to_owned());
        tags.insert(tag::CREDENTIAL.to_owned(), digest(&driver.credential));
        tags.extend(driver.metastore.clone().map(|name| (tag::METASTORE.to_owned(), name)));
        if driver.placement.is_none() {
            tags.extend(admission::tags(driver.admitted_mb, driver.stands_aside, ""));
        }
    }
    tags
}

/// Once this has returned, a run that has ended has nothing left of its driver, unless its API server is out of reach.
pub(crate) async fn reconcile<R: Reported>(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut run) = control.find::<R>(&key.name).await? else { return Ok(None) };
    let before = run.driver().clone();
    let driver = control.driver(key, run.unit(), &before.location, run.output_uri(), before.placement.as_ref()).await?;
    let (unit, next) = if run.has_ended() { (Unit::Absent, None) } else { driver.observe(before.stopping).await? };

    let mut launch = None;
    let mut wait = awaited_by(&unit).filter(|_| run.phase() == Phase::Running);
    if unit == Unit::Absent && !run.has_ended() {
        let workload = run.workload()?;
        let metastore = control.use_metastore(before.metastore.as_deref(), before.spark, key).await?;
        let metastore = metastore.and_then(|shared| match before.metastore.is_none() || shared.is_ready() {
            true => Ok(shared.port),
            false => Err(Readiness::Waiting(metastores::AWAITED.to_owned())),
        });
        match driver.engine(before.spark, &workload).and_then(|install| Ok((install, metastore?))) {
            Ok((install, metastore_port)) => {
                launch = Some(Launch {
                    id: run.id().to_owned(),
                    credential: before.credential.clone(),
                    cluster: clusters::run_context(control, &run.record, install, metastore_port),
                    master_url: None,
                    cluster_units: None,
                    workload,
                });
            }
            Err(Readiness::Failed(cause)) => run.abort(cause),
            Err(Readiness::Waiting(what)) => wait = Some(what),
            Err(Readiness::Ready) => {}
        }
        run.driver_mut().stands_aside = control.wait_to_show(key, wait.clone()).is_some();
    }
    let (mut room, mut deciding) = (None, None);
    if let Some(launch) = launch.as_ref().filter(|_| before.admitted_mb.is_none() && before.placement.is_none()) {
        let memory_mb = hearth_engines::driver_memory_mb(&launch.cluster, &launch.workload);
        let (occupancy, guard) = control.occupancy("").await?;
        let is_first = control.is_first(control.on_this_host(admission::first_waiting(R::KIND, "")), key).await?;
        let fits = occupancy.has_memory_for(memory_mb);
        wait = (!fits).then(|| "free memory on the host".to_owned());
        (room, deciding) = ((is_first && fits).then_some(memory_mb), Some(guard));
    }

    run.show_wait(control.wait_to_show(key, wait).as_deref(), control.clock.now());
    let action = run.plan(&unit, room, control.clock.now());
    if run.is_changed() {
        let others = run.report(control).await?;
        control.save(&mut run, others).await?;
        let has_moved =
            (run.driver().admitted_mb, run.driver().stands_aside) != (before.admitted_mb, before.stands_aside);
        if before.placement.is_none() && (run.has_ended() || has_moved) {
            control.wake_waiting().await?;
        }
    }
    drop(deciding);
    if run.has_ended() {
        control.unwatch_units(run.uuid());
        control.review_metastore(before.metastore.as_deref()).await?;
    }

    if let Some(cause) = driver.act(action, launch).await? {
        run.abort(cause);
        control.save(&mut run, Vec::new()).await?;
    }
    Ok(next.into_iter().chain(run.deadline()).min())
}

/// A run whose passes fail says so, and keeps no later one from starting.
pub(crate) async fn show_fault<R: Reported>(control: &Control, key: &Key, what: Option<&str>) -> Result<()> {
    let show = |run: &mut R| {
        run.show_wait(what, control.clock.now());
        run.driver_mut().stands_aside |= run.phase() == Phase::Pending;
    };
    control.amend(key, show).await?;
    control.wake_waiting().await
}
