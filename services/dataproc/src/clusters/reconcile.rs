//! One pass over a cluster.

use hearth_aip::{Code, Error, Result};
use hearth_engines::Install;
use hearth_execution::drivers::{AdmissionQueue, admitted_jobs};
use hearth_execution::warm;
use hearth_execution::{KEPT_LOG_BYTES, Pass, Site, Supervisor};
use hearth_images::Addon;
use hearth_kernel::{Fault, Next, Storable, Stored};

use hearth_model::cluster::timeline::Decision;
use hearth_model::cluster::{self, Cluster, Plan, Seen};
use hearth_model::machine::Machine;
use hearth_model::unit::{Readiness, Unit};
use hearth_model::workflow::Workflow;
use hearth_record::tag;
use hearth_store::Query;

use super::{active_jobs, changes, context, custom, diagnose, launch, operation, timeline};
use crate::autoscaling_policies::Policy;
use crate::metastores;

pub(super) async fn reconcile(pass: &Pass) -> Result<Next> {
    let Some(mut cluster) = pass.find::<Cluster>(&pass.key().name).await? else { return Ok(None) };
    let supervisor =
        &Supervisor::new(pass, cluster.unit_prefix(), context::folder(&pass.state, &cluster)).waking(pass.key());
    let mut seen = observe(pass, supervisor, &cluster).await?;
    diagnose::carry_out(pass, &mut cluster, seen.units.keys().cloned().collect()).await?;

    let policy = match cluster.policy()? {
        Some(name) => pass.find::<Policy>(&name).await?.map(|policy| policy.record.0),
        None => None,
    };
    let (change, decision) = cluster::assess(&mut cluster, &seen, policy.as_ref(), pass.now());
    if let Some(change) = change {
        let entry = timeline::entry(pass, &cluster, decision).await?;
        let (_, mut writes) = changes::begin_automatic(pass, cluster, change).await?;
        writes.extend(entry);
        return pass.commit(writes).await.map(|()| None);
    }

    let mut install = engine(pass, &cluster).map_err(|readiness| seen.engine = readiness).ok().flatten();
    if seen.engine == Readiness::Ready
        && cluster.has_daemons()
        && !cluster.private.prepared
        && let Err(error) = prepare(pass, &mut cluster, install.clone()).await
    {
        let cause = Fault::from(error).final_cause()?;
        (install, seen.engine) = (None, Readiness::Failed(format!("The cluster could not be set up: {cause}")));
    }
    if let Some(cause) = Site::of(&cluster.private.placement).loss(pass).await? {
        seen.engine = Readiness::Failed(cause);
    }
    let metastore = cluster.private.metastore_service.clone();
    let mut wait = install_addons(pass, &cluster, &mut seen);
    if install.is_some() {
        match metastores::acquire(pass, metastore.as_deref(), cluster.spark()).await? {
            Ok(shared) => seen.shared_metastore = shared,
            Err(Readiness::Failed(cause)) => seen.engine = Readiness::Failed(cause),
            Err(Readiness::Waiting(what)) => wait = Some(what),
            Err(Readiness::Ready) => {}
        }
    } else {
        // Before the cluster's end is committed, which may be the end of the server too.
        metastores::review(pass, metastore.as_deref()).await?;
    }
    if let Readiness::Waiting(what) = &seen.engine {
        wait = Some(what.clone());
    }
    cluster.show_wait(pass.wait_to_show(wait).as_deref());
    cluster::show_web_pages(&mut cluster, pass.state.settings.public_url());
    let plan = decide(pass, supervisor, &mut cluster, &seen, decision).await?;
    if plan.gone {
        metastores::review(pass, metastore.as_deref()).await?;
    }
    for id in &plan.remove {
        supervisor.remove(id, Some(id.trim_start_matches(&cluster.unit_prefix()))).await?;
        pass.wake(pass.key().clone());
    }
    let context = install.map(|install| context::launch_context(&pass.state, &cluster, install)).transpose()?;
    let has_jobs = seen.has_jobs;
    if let Some(context) = &context {
        launch::announce_nodes(pass, &cluster).await?;
        if let Err(error) = launch::start(pass, supervisor, &cluster, context, &plan.start).await {
            let engine = Readiness::Failed(Fault::from(error).final_cause()?);
            decide(pass, supervisor, &mut cluster, &Seen { engine, ..seen }, None).await?;
        }
    }
    wake_dependants(pass, &cluster).await?;
    let next = warm::reconcile(pass, &cluster, context.as_ref(), has_jobs).await?;
    Ok(next.into_iter().chain(cluster::next_deadline(&cluster, policy.as_ref())).min())
}

async fn observe(pass: &Pass, supervisor: &Supervisor<'_>, cluster: &Cluster) -> Result<Seen> {
    let has_jobs = !pass.documents(Query { limit: Some(1), ..active_jobs(cluster) }).await?.is_empty();
    let mut units = supervisor.observe().await?;
    if cluster.has_daemons() {
        // Warm JVMs have a planner of their own, until the cluster's units are all to go.
        let warm = hearth_model::warm::prefix(&cluster.unit_prefix());
        units.retain(|id, _| !id.starts_with(&warm));
    }
    Ok(Seen { has_jobs, units, endpoint: pass.state.settings.endpoint.clone(), ..Seen::default() })
}

/// A daemon that has had its first connection waits for its add-on, and fails if that cannot be had. Returns what is
/// waited for.
fn install_addons(pass: &Pass, cluster: &Cluster, seen: &mut Seen) -> Option<String> {
    let mut wait = None;
    for unit in seen.units.values_mut() {
        let Some(addon) = unit.reported("needs").and_then(Addon::named) else { continue };
        match pass
            .state
            .installs
            .engine(pass, cluster.spark())
            .and_then(|install| pass.state.installs.addon(pass, &install, addon))
        {
            Err(Readiness::Failed(cause)) => *unit = Unit::Failed(cause),
            Err(Readiness::Waiting(what)) => wait = Some(what),
            _ => {}
        }
    }
    wait
}

/// The engine, for a cluster that needs one.
fn engine(pass: &Pass, cluster: &Stored<Cluster>) -> std::result::Result<Option<Install>, Readiness> {
    if !cluster.has_daemons() {
        return Ok(None);
    }
    if let Some(cause) = cluster.stamps.get(tag::LOST) {
        return Err(Readiness::Failed(cause.clone()));
    }
    let install = Site::of(&cluster.private.placement)
        .is_host()
        .then(|| pass.state.installs.engine(pass, cluster.spark()))
        .transpose()?;
    custom::await_tools(pass, cluster).map(|()| install)
}

/// Makes the cluster's buckets, and its folder or its namespace.
async fn prepare(pass: &Pass, cluster: &mut Stored<Cluster>, install: Option<Install>) -> Result<()> {
    if let Some(awaited) = Site::of(&cluster.private.placement).slow_dependency() {
        // Committed first, since a silent API server keeps the pass from its end.
        cluster.show_wait(pass.wait_to_show(Some(awaited)).as_deref());
        let started = operation::advance(pass, cluster, None, &[]).await?;
        pass.save(cluster, Vec::from_iter(started)).await?;
    }
    launch::prepare(pass, cluster, install).await.map(|()| cluster.private.prepared = true)
}

/// Plans, and commits the result with the cluster's operation.
async fn decide(
    pass: &Pass,
    supervisor: &Supervisor<'_>,
    cluster: &mut Stored<Cluster>,
    seen: &Seen,
    decision: Option<Decision>,
) -> Result<Plan> {
    let metrics = cluster.public.metrics.clone();
    let plan = cluster::plan(cluster, seen, pass.now());
    let sizing = context::sizing(&pass.state, cluster).0;
    cluster::show_metrics(cluster, seen, Machine { cores: sizing.worker_cores, memory_mb: sizing.worker_memory_mb });
    for (unit, uri) in &plan.logs {
        pass.state
            .buckets
            .put(pass, &cluster.private.location, uri, pass.state.units.output_tail(unit, KEPT_LOG_BYTES).await?.into())
            .await?;
    }
    let ended = plan.finished.clone().map(|result| result.map_err(|cause| Error::new(Code::Aborted, cause)));
    let mut writes = Vec::from_iter(operation::advance(pass, cluster, ended, &plan.warnings).await?);
    if !plan.gone {
        if decision.is_some() || cluster.public.metrics != metrics {
            writes.extend(timeline::entry(pass, cluster, decision).await?);
        }
        return pass.save(cluster, writes).await.map(|()| plan);
    }
    writes.extend(timeline::deletion(pass, cluster).await?);
    writes.push(cluster.delete());
    supervisor.retire(writes).await.map(|()| plan)
}

/// Of the jobs that wait for room, only the first can have anything to do, unless the cluster will run none of them.
async fn wake_dependants(pass: &Pass, cluster: &Cluster) -> Result<()> {
    if let Some(name) = &cluster.private.workflow {
        pass.wake_anywhere(Workflow::key_of(name)).await?;
    }
    if !cluster.accepts_jobs() {
        return pass.wake_all(active_jobs(cluster)).await;
    }
    let uuid = &cluster.public.cluster_uuid;
    pass.wake_all(admitted_jobs(uuid)).await?;
    AdmissionQueue::of_cluster(&cluster.private.location, uuid).wake_first(pass).await
}
