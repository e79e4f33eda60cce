//! Starts and releases warm JVMs. Jobs find them by themselves, so nothing here can fail a job.

use std::path::Path;

use hearth_aip::{Error, Result};
use hearth_engines::{ClusterContext, JobContext, warm};
use hearth_kernel::Next;
use hearth_model::cluster::Cluster;
use hearth_model::warm::{Demand, Kind, Pool, Role, prefix};
use hearth_runtime::UnitSpec;
use hearth_runtime::warm::WarmUnit;
use tokio::sync::Mutex;

use crate::drivers::Launch;
use crate::{Execution, Pass, Supervisor, WarmStarts};

pub(crate) struct WarmPool {
    settings: WarmStarts,
    /// Held from looking at the units until those that are lacking have started.
    pool: Mutex<Pool>,
}

impl WarmPool {
    pub fn new(settings: WarmStarts) -> Self {
        Self { pool: Mutex::new(Pool::new(settings.budget_mb)), settings }
    }

    /// The command that finds a cluster's warm JVMs, up to Java's own.
    fn dispatcher(&self, cluster: &str, role: Role) -> Vec<String> {
        let [program, units] = [&self.settings.program, &self.settings.units].map(|path| path.display().to_string());
        vec![program, "java".into(), units, role.prefix(cluster), "--".into()]
    }
}

/// What a cluster's workers start executors through, on a server that has warm starts.
pub fn executor_dispatcher(execution: &Execution, cluster: &Cluster) -> Option<Vec<String>> {
    execution.warm.as_ref().map(|warm| warm.dispatcher(&cluster.unit_prefix(), Role::Executor))
}

/// Turns a driver's `spec` into one that uses warm JVMs, if it can. A job that will leave its JVMs fit for another has
/// them started now, where there are too few.
pub(crate) async fn driver(pass: &Pass, launch: &Launch, job: &JobContext, spec: UnitSpec) -> UnitSpec {
    let Launch { cluster: context, cluster_units: Some(cluster), workload } = launch else { return spec };
    let Some(warm) = pass.state.warm.as_ref().filter(|warm| warm.settings.budget_mb > 0) else { return spec };
    let roles = hearth_engines::warm_roles(context, job, workload);
    if roles.is_empty() {
        return spec;
    }
    let (mut pool, supervisor) =
        (warm.pool.lock().await, Supervisor::new(pass, prefix(cluster), context.folder.clone()));
    let start_lacking = async {
        pool.observe(cluster, &supervisor.observe().await?, pass.now());
        let lacking = pool.job_starts(cluster, &job.unit, &demand(context, |role| roles.contains(&role)));
        for kind in lacking.into_iter().filter(|_| warm::brings_no_code(workload)) {
            let spec = |folder: &Path| warm::unit(context, kind.role, folder, None);
            start(pass, (&supervisor, &mut pool), kind.prefix(cluster), spec).await?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = start_lacking.await {
        tracing::warn!("the job may start cold: {error}");
    }
    warm::hand_over(spec, warm.dispatcher(cluster, Role::Driver))
}

pub(crate) async fn driver_ended(pass: &Pass, unit: &str) {
    if let Some(warm) = &pass.state.warm {
        warm.pool.lock().await.job_ended(unit);
    }
}

/// The warm JVMs' part of a pass over a cluster. One with no `context` has lost them with its other units.
pub async fn reconcile(
    pass: &Pass,
    cluster: &Cluster,
    context: Option<&ClusterContext>,
    has_jobs: bool,
) -> Result<Next> {
    let Some(warm) = &pass.state.warm else { return Ok(None) };
    let mut pool = warm.pool.lock().await;
    let next = match context.filter(|_| cluster.has_daemons()) {
        Some(context) => keep(pass, (&warm.settings, &mut pool), cluster, context, has_jobs).await?,
        None => {
            pool.forget(&cluster.unit_prefix());
            None
        }
    };
    pool.take_deferred().iter().for_each(|units| pass.state.units.wake_owner(units));
    Ok(next)
}

async fn keep(
    pass: &Pass,
    (settings, pool): (&WarmStarts, &mut Pool),
    cluster: &Cluster,
    context: &ClusterContext,
    has_jobs: bool,
) -> Result<Next> {
    let own = cluster.unit_prefix();
    let supervisor = Supervisor::new(pass, prefix(&own), context.folder.clone());
    let units = supervisor.observe().await?;
    pool.observe(&own, &units, pass.now());
    for (id, _) in units.iter().filter(|(_, unit)| unit.has_ended()) {
        let role = if id.starts_with(&Role::Driver.prefix(&own)) { "warm-driver" } else { "warm-executor" };
        supervisor.remove(id, Some(role)).await?;
    }
    // A workflow's cluster has jobs from its start to its end.
    let wants_spares = settings.spares && cluster.private.workflow.is_none();
    let is_occupied = has_jobs || !cluster.accepts_jobs();
    let plan = pool.plan(&own, &demand(context, |_| wants_spares), is_occupied, pass.now());
    for id in &plan.dismiss {
        // One that cannot be reached has ended.
        let _ = WarmUnit::at(&settings.units, id).dismiss();
    }
    let storage = pass.state.settings.storage_access(&cluster.private.credential);
    let warm_up = Some((&storage, cluster.config().config_bucket.as_str()));
    for kind in plan.spares {
        let spec = |folder: &Path| warm::unit(context, kind.role, folder, warm_up);
        start(pass, (&supervisor, pool), kind.prefix(&own), spec).await?;
    }
    Ok(plan.next)
}

async fn start(
    pass: &Pass,
    (supervisor, pool): (&Supervisor<'_>, &mut Pool),
    prefix: String,
    spec: impl FnOnce(&Path) -> Option<UnitSpec>,
) -> Result<()> {
    let id = prefix + &pass.new_uuid();
    let Some(spec) = spec(&pass.state.units.work_dir(&id)) else { return Ok(()) };
    supervisor.start(&id, &spec).await.map(|()| pool.started(id))
}

/// The JVMs of one job, with none of a role that is not `wanted`.
fn demand(cluster: &ClusterContext, wanted: impl Fn(Role) -> bool) -> Demand {
    let count = |kind: Kind| if kind.role == Role::Driver { 1 } else { cluster.sizing.workers as usize };
    warm::kinds(cluster).into_iter().map(|kind| (kind, if wanted(kind.role) { count(kind) } else { 0 })).collect()
}
