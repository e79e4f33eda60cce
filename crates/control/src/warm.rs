//! Starts and releases warm JVMs. Jobs find them by themselves, so nothing here can fail a job.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hearth_aip::{Error, Result};
use hearth_engines::Workload;
use hearth_engines::{ClusterContext, JobContext, warm};
use hearth_model::cluster::Cluster;
use hearth_model::unit::Unit;
use hearth_model::warm::{Demand, Kind, Pool, Role, prefix};
use hearth_runtime::UnitSpec;
use hearth_runtime::warm::WarmUnit;
use tokio::sync::Mutex;

use crate::reconcile::Next;
use crate::{Control, clusters, new_uuid};

pub struct WarmStarts {
    /// The `hearth` program.
    pub program: PathBuf,
    /// The folder of the local runtime.
    pub units: PathBuf,
    /// For JVMs that have no job. With 0, every job is cold.
    pub budget_mb: u64,
    /// Whether an idle cluster gets JVMs before a job asks for them.
    pub spares: bool,
}

pub(crate) struct Warm {
    settings: WarmStarts,
    /// Held from looking at the units until those that are lacking have started.
    pool: Mutex<Pool>,
}

impl Warm {
    pub fn new(settings: WarmStarts) -> Self {
        Self { pool: Mutex::new(Pool::new(settings.budget_mb)), settings }
    }

    /// The command that finds a cluster's residents, up to Java's own.
    pub fn visitor(&self, cluster: &str, role: Role) -> Vec<String> {
        let [program, units] = [&self.settings.program, &self.settings.units].map(|path| path.display().to_string());
        vec![program, "java".into(), units, role.prefix(cluster), "--".into()]
    }
}

/// The JVMs of one job, with none of a role that is not `wanted`.
fn demand(cluster: &ClusterContext, wanted: impl Fn(Role) -> bool) -> Demand {
    let count = |kind: Kind| if kind.role == Role::Driver { 1 } else { cluster.sizing.workers as usize };
    warm::kinds(cluster).into_iter().map(|kind| (kind, if wanted(kind.role) { count(kind) } else { 0 })).collect()
}

impl Control {
    /// Turns a driver's `spec` into one that uses warm JVMs, if it can. A job that will leave its JVMs fit for another
    /// has them started now, where there are too few. `cluster` is the prefix of its cluster's units.
    pub(crate) async fn warm_driver(
        &self,
        (cluster, context): (&str, &ClusterContext),
        job: &JobContext,
        workload: &Workload,
        spec: UnitSpec,
    ) -> UnitSpec {
        let Some(warm) = self.warm.as_ref().filter(|warm| warm.settings.budget_mb > 0) else { return spec };
        let roles = hearth_engines::warm_roles(context, job, workload);
        if roles.is_empty() {
            return spec;
        }
        let mut pool = warm.pool.lock().await;
        let start = async {
            self.observe_warm(&mut pool, cluster).await?;
            let lacking = pool.job_starts(cluster, &job.unit, &demand(context, |role| roles.contains(&role)));
            for kind in lacking.into_iter().filter(|_| warm::brings_no_code(workload)) {
                self.start_warm(&mut pool, cluster, kind, |folder| warm::unit(context, kind.role, folder, None))
                    .await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = start.await {
            tracing::warn!("job {} may start cold: {error}", job.id);
        }
        warm::hand_over(spec, warm.visitor(cluster, Role::Driver))
    }

    pub(crate) async fn driver_ended(&self, unit: &str) {
        if let Some(warm) = &self.warm {
            warm.pool.lock().await.job_ended(unit);
        }
    }

    /// The warm JVMs' part of a pass over a cluster. One with no `context` has lost them with its other units.
    pub(crate) async fn tend_warm(
        &self,
        cluster: &Cluster,
        context: Option<&ClusterContext>,
        has_jobs: bool,
    ) -> Result<Next> {
        let Some(warm) = &self.warm else { return Ok(None) };
        let (mut pool, own) = (warm.pool.lock().await, cluster.unit_prefix());
        let next = match context.filter(|_| cluster.has_daemons()) {
            Some(context) => self.keep_warm(warm, &mut pool, cluster, context, has_jobs).await?,
            None => {
                pool.forget(&own);
                None
            }
        };
        pool.take_deferred().iter().for_each(|units| self.unit_changed(units));
        Ok(next)
    }

    async fn keep_warm(
        &self,
        warm: &Warm,
        pool: &mut Pool,
        cluster: &Cluster,
        context: &ClusterContext,
        has_jobs: bool,
    ) -> Result<Next> {
        let own = cluster.unit_prefix();
        for (id, _) in self.observe_warm(pool, &own).await?.iter().filter(|(_, unit)| unit.has_ended()) {
            let role = if id.starts_with(&Role::Driver.prefix(&own)) { "warm-driver" } else { "warm-executor" };
            clusters::keep_log(self, id, &context.folder, role).await;
            self.remove_unit(id).await?;
        }
        // A workflow's cluster has jobs from its start to its end.
        let wants_spares = warm.settings.spares && cluster.private.workflow.is_none();
        let is_occupied = has_jobs || !cluster.accepts_jobs();
        let plan = pool.plan(&own, &demand(context, |_| wants_spares), is_occupied, self.clock.now());
        for id in &plan.dismiss {
            // One that cannot be reached has ended.
            let _ = WarmUnit::at(&warm.settings.units, id).dismiss();
        }
        let storage = self.storage_access(&cluster.private.credential);
        let warm_up = Some((&storage, cluster.config().config_bucket.as_str()));
        for kind in plan.spares {
            self.start_warm(pool, &own, kind, |folder| warm::unit(context, kind.role, folder, warm_up)).await?;
        }
        Ok(plan.next)
    }

    async fn observe_warm(&self, pool: &mut Pool, cluster: &str) -> Result<BTreeMap<String, Unit>> {
        let units = self.observe_all(&prefix(cluster)).await?;
        pool.observe(cluster, &units, self.clock.now());
        Ok(units)
    }

    async fn start_warm(
        &self,
        pool: &mut Pool,
        cluster: &str,
        kind: Kind,
        spec: impl FnOnce(&std::path::Path) -> Option<UnitSpec>,
    ) -> Result<()> {
        let id = kind.prefix(cluster) + &new_uuid();
        let Some(spec) = spec(&self.config.runtime.work_dir(&id)) else { return Ok(()) };
        self.config.runtime.ensure(&id, &spec).await.map_err(Error::internal)?;
        pool.started(id);
        Ok(())
    }
}
