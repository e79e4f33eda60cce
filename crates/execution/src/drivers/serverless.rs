//! Work that is nothing but its driver, with no cluster: a batch or a GDC application.

use std::marker::PhantomData;
use std::path::PathBuf;
use std::time::SystemTime;

use hearth_aip::Result;
use hearth_engines::ToWorkload;
use hearth_kernel::{Next, Relocation, Stored};
use hearth_model::cluster::OnDemandDaemon;
use hearth_model::job::Occupancy;
use hearth_model::peripherals::event_log_properties;
use hearth_model::run::{Phase, Run};
use hearth_model::unit::{Action, Readiness};
use hearth_record::Record;
use hearth_store::Write;

use super::{AdmissionQueue, Attempt, Capacity, DriverOwner, DriverProcess, Launch, PODS_STAY, Seen};
use crate::{Pass, Site, engine_context};

/// The folder and the port of the shared metastore that a run uses, if it uses one, or why it cannot yet.
pub type SharedMetastore = std::result::Result<Option<(PathBuf, u16)>, Readiness>;

/// What one kind of run has beyond the others.
pub trait Serverless {
    type Run: Run + ToWorkload + Record;

    fn metastore(_pass: &Pass, _run: &Self::Run) -> impl Future<Output = Result<SharedMetastore>> + Send {
        async { Ok(Ok(None)) }
    }

    /// What is to be committed with a change to the run, such as its operation.
    fn report(_pass: &Pass, _run: &Self::Run) -> impl Future<Output = Result<Vec<Write>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Lets go of what a run that has ended was using.
    fn release_ended(_pass: &Pass, _run: &Self::Run) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
}

pub async fn reconcile<K: Serverless>(pass: &Pass) -> Result<Next> {
    let Some(run) = pass.find(&pass.key().name).await? else { return Ok(None) };
    super::reconcile(pass, &mut RunPass::<K> { pass, run, kind: PhantomData }).await
}

/// A run whose passes fail says so, and keeps no later one from starting.
pub async fn show_fault<R: Run + Record>(pass: &Pass, what: Option<&str>) -> Result<()> {
    let show = |run: &mut R| {
        run.show_wait(what, pass.now());
        run.driver_mut().stands_aside |= run.phase() == Phase::Pending;
    };
    pass.amend(&pass.key().name, show).await?;
    AdmissionQueue::of_host(pass, R::KIND).advance(pass).await
}

pub fn relocate(run: &mut impl Run, relocation: Relocation) {
    if relocation.is_copy && !run.has_ended() && !Site::of(&run.driver().placement).is_host() {
        run.abort(PODS_STAY.to_owned());
    }
}

struct RunPass<'a, K: Serverless> {
    pass: &'a Pass,
    run: Stored<K::Run>,
    kind: PhantomData<fn() -> K>,
}

impl<K: Serverless> DriverOwner for RunPass<'_, K> {
    type Record = K::Run;

    fn stored(&mut self) -> &mut Stored<K::Run> {
        &mut self.run
    }

    fn attempt(&self) -> Attempt {
        let (run, driver) = (&self.run, self.run.driver());
        Attempt {
            id: run.id().to_owned(),
            unit: run.unit(),
            previous_unit: None,
            location: driver.location.clone(),
            placement: driver.placement.clone(),
            credential: driver.credential.clone(),
            output_uri: run.output_uri().to_owned(),
            master_url: None,
            is_running: run.phase() == Phase::Running,
            is_stopping: driver.stopping,
            has_ended: run.has_ended(),
            // Kubernetes has a scheduler of its own.
            queue: Site::of(&driver.placement).is_host().then(|| AdmissionQueue::of_host(self.pass, K::Run::KIND)),
            admitted_mb: driver.admitted_mb,
            stands_aside: driver.stands_aside,
        }
    }

    /// It runs as the one job of a single-node cluster.
    async fn prepare(
        &mut self,
        pass: &Pass,
        driver: &DriverProcess<'_>,
    ) -> Result<std::result::Result<Launch, Readiness>> {
        let (run, own) = (&self.run.record, self.run.driver());
        let (workload, metastore) = (run.workload()?, K::metastore(pass, run).await?);
        Ok(driver.engine(own.spark, &workload).and_then(|install| {
            let folder = pass.state.units.work_dir(&run.unit());
            let mut cluster =
                engine_context::single_node(&pass.state, run.id(), &own.location.project, folder, install);
            cluster.properties.extend(own.history_folder.iter().flat_map(|folder| event_log_properties(folder)));
            if let Some((folder, port)) = metastore? {
                (cluster.catalog_folder, cluster.ports) = (folder, [(OnDemandDaemon::Metastore, port)].into());
            }
            Ok(Launch { cluster, cluster_units: None, workload })
        }))
    }

    fn stand_aside(&mut self, pass: &Pass, wait: Option<&str>) {
        self.run.driver_mut().stands_aside = wait.is_some() || pass.wait_to_show(None).is_some();
    }

    fn obstacle(&self, occupancy: &Occupancy, memory_mb: u64) -> Option<String> {
        (!occupancy.has_memory_for(memory_mb)).then(|| "free memory on the host".to_owned())
    }

    async fn plan(&mut self, pass: &Pass, seen: Seen) -> Result<Action> {
        let (room, wait) = match seen.room {
            Some(Capacity::Granted(memory_mb)) => (Some(memory_mb), None),
            Some(Capacity::Lacking(obstacle)) => (None, Some(obstacle)),
            Some(Capacity::Behind) | None => (None, seen.wait),
        };
        self.run.show_wait(pass.wait_to_show(wait).as_deref(), pass.now());
        Ok(self.run.plan(&seen.unit, room, pass.now()))
    }

    async fn report(&self, pass: &Pass) -> Result<Vec<Write>> {
        K::report(pass, &self.run).await
    }

    async fn release(&self, pass: &Pass) -> Result<()> {
        if self.run.has_ended() { K::release_ended(pass, &self.run).await } else { Ok(()) }
    }

    fn abort(&mut self, cause: String) {
        self.run.abort(cause);
    }

    fn deadline(&self) -> Option<SystemTime> {
        self.run.deadline()
    }
}
