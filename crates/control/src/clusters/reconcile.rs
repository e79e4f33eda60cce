//! One pass over a cluster.

use hearth_aip::{Code, Error, Result};
use hearth_engines::Install;
use hearth_images::Addon;
use hearth_model::cluster::timeline::Decision;
use hearth_model::cluster::{Cluster, Plan, Seen};
use hearth_model::machine::Machine;
use hearth_model::run::Placement;
use hearth_model::unit::{Readiness, Unit};
use hearth_model::workflow::Workflow;
use hearth_store::{Key, Query, Write};

use super::{active_jobs, changes, context, custom, diagnose, launch, operation, timeline};
use crate::faults::{Fault, with_settings_read};
use crate::policies::{self, Policy};
use crate::reconcile::Next;
use crate::records::{Record, Stored, tag};
use crate::{Control, admission};

/// How much of the end of a unit's output is kept once the unit is gone.
pub(super) const KEPT_LOG_BYTES: usize = 1 << 20;

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut cluster) = control.find::<Cluster>(&key.name).await? else { return Ok(None) };
    control.watch_units(&cluster.public.cluster_uuid, key);
    let mut seen = observe(control, &cluster).await?;
    diagnose::carry_out(control, &mut cluster, seen.units.keys().cloned().collect()).await?;

    let policy = match policies::name_for(&cluster)? {
        Some(name) => control.find::<Policy>(&name).await?.map(|policy| policy.record.0),
        None => None,
    };
    let (change, decision) = hearth_model::cluster::assess(&mut cluster, &seen, policy.as_ref(), control.clock.now());
    if let Some(change) = change {
        let entry = timeline::entry(control, &cluster, decision).await?;
        let (_, mut writes) = changes::begin_automatic(control, cluster, change).await?;
        writes.extend(entry);
        return control.commit(writes).await.map(|()| None);
    }

    let mut install = engine(control, key, &cluster).map_err(|readiness| seen.engine = readiness).ok().flatten();
    if seen.engine == Readiness::Ready
        && cluster.has_daemons()
        && !cluster.private.prepared
        && let Err(error) = prepare(control, key, &mut cluster, install.clone()).await
    {
        let cause = Fault::from(error).final_cause()?;
        (install, seen.engine) = (None, Readiness::Failed(format!("The cluster could not be set up: {cause}")));
    }
    if let Some(placement) = &cluster.private.placement
        && let Some(cause) = control.target_deleted(placement).await?
    {
        seen.engine = Readiness::Failed(cause);
    }
    let metastore = cluster.private.metastore_service.clone();
    let mut wait = install_addons(control, key, &cluster, &mut seen);
    if install.is_some() {
        match control.use_metastore(metastore.as_deref(), cluster.spark(), key).await? {
            Ok(shared) => seen.shared_metastore = shared,
            Err(Readiness::Failed(cause)) => seen.engine = Readiness::Failed(cause),
            Err(Readiness::Waiting(what)) => wait = Some(what),
            Err(Readiness::Ready) => {}
        }
    } else {
        // Before the cluster's end is committed, which may be the end of the server too.
        control.review_metastore(metastore.as_deref()).await?;
    }
    if let Readiness::Waiting(what) = &seen.engine {
        wait = Some(what.clone());
    }
    cluster.show_wait(control.wait_to_show(key, wait).as_deref());
    hearth_model::cluster::show_web_pages(
        &mut cluster,
        control.config.advertised.as_ref().map_or(&control.config.endpoint, |it| &it.url),
    );
    let plan = decide(control, &mut cluster, &seen, decision).await?;
    if plan.gone {
        control.review_metastore(metastore.as_deref()).await?;
    }
    for id in &plan.remove {
        keep_log(control, id, &context::folder(control, &cluster), id.trim_start_matches(&cluster.unit_prefix())).await;
        control.remove_unit(id).await?;
        control.queue.wake(key.clone());
    }
    let context =
        install.map(|install| with_settings_read(context::context(control, &cluster, install))).transpose()?;
    let has_jobs = seen.has_jobs;
    if let Some(context) = &context {
        launch::announce_nodes(control, &cluster).await?;
        if let Err(error) = launch::start(control, &cluster, context, &plan.start).await {
            let engine = Readiness::Failed(Fault::from(error).final_cause()?);
            decide(control, &mut cluster, &Seen { engine, ..seen }, None).await?;
        }
    }
    wake_dependants(control, &cluster).await?;
    let next = control.tend_warm(&cluster, context.as_ref(), has_jobs).await?;
    Ok(next.into_iter().chain(hearth_model::cluster::next_deadline(&cluster, policy.as_ref())).min())
}

async fn observe(control: &Control, cluster: &Cluster) -> Result<Seen> {
    let has_jobs = !control.documents(Query { limit: Some(1), ..active_jobs(cluster) }).await?.is_empty();
    let mut units = control.observe_all(&cluster.unit_prefix()).await?;
    if cluster.has_daemons() {
        // Warm JVMs have a planner of their own, until the cluster's units are all to go.
        let warm = hearth_model::warm::prefix(&cluster.unit_prefix());
        units.retain(|id, _| !id.starts_with(&warm));
    }
    Ok(Seen { has_jobs, units, endpoint: control.config.endpoint.clone(), ..Seen::default() })
}

/// A service that has had its first connection waits for its add-on, and fails if that cannot be had. Returns what is
/// waited for.
fn install_addons(control: &Control, key: &Key, cluster: &Cluster, seen: &mut Seen) -> Option<String> {
    let mut wait = None;
    for unit in seen.units.values_mut() {
        let Some(addon) = unit.reported("needs").and_then(Addon::named) else { continue };
        match control.engine(cluster.spark(), key).and_then(|install| control.addon(&install, addon, key)) {
            Err(Readiness::Failed(cause)) => *unit = Unit::Failed(cause),
            Err(Readiness::Waiting(what)) => wait = Some(what),
            _ => {}
        }
    }
    wait
}

/// The engine, for a cluster that needs one.
fn engine(control: &Control, key: &Key, cluster: &Stored<Cluster>) -> std::result::Result<Option<Install>, Readiness> {
    if !cluster.has_daemons() {
        return Ok(None);
    }
    if let Some(cause) = cluster.stamps.get(tag::LOST) {
        return Err(Readiness::Failed(cause.clone()));
    }
    let install = cluster.private.placement.is_none().then(|| control.engine(cluster.spark(), key)).transpose()?;
    custom::await_tools(control, key, cluster).map(|()| install)
}

/// Makes the cluster's buckets, and its folder or its namespace.
async fn prepare(control: &Control, key: &Key, cluster: &mut Stored<Cluster>, install: Option<Install>) -> Result<()> {
    let mut _turn = None;
    if let Some(Placement { target, .. }) = cluster.private.placement.clone() {
        control.queue.leave_slot(key);
        // Committed first, since a silent API server keeps the pass from its end.
        let name = target.split_once('@').map_or(target.as_str(), |(name, _)| name);
        cluster.show_wait(control.wait_to_show(key, Some(format!("the Kubernetes API server of {name}"))).as_deref());
        let started = operation::advance(control, cluster, None, &[]).await?;
        control.save(cluster, Vec::from_iter(started)).await?;
        _turn = Some(control.turns.take(&target).await?);
    }
    launch::prepare(control, cluster, install).await.map(|()| cluster.private.prepared = true)
}

/// Plans, and commits the result with the cluster's operation.
async fn decide(
    control: &Control,
    cluster: &mut Stored<Cluster>,
    seen: &Seen,
    decision: Option<Decision>,
) -> Result<Plan> {
    let metrics = cluster.public.metrics.clone();
    let plan = hearth_model::cluster::plan(cluster, seen, control.clock.now());
    let sizing = context::sizing(control, cluster).0;
    hearth_model::cluster::show_metrics(
        cluster,
        seen,
        Machine { cores: sizing.worker_cores, memory_mb: sizing.worker_memory_mb },
    );
    for (unit, uri) in &plan.logs {
        control
            .put_object(&cluster.private.location, uri, control.output_tail(unit, KEPT_LOG_BYTES).await?.into())
            .await?;
    }
    let ended = plan.finished.clone().map(|result| result.map_err(|cause| Error::new(Code::Aborted, cause)));
    let mut writes = Vec::from_iter(operation::advance(control, cluster, ended, &plan.warnings).await?);
    if !plan.gone {
        if decision.is_some() || cluster.public.metrics != metrics {
            writes.extend(timeline::entry(control, cluster, decision).await?);
        }
        return control.save(cluster, writes).await.map(|()| plan);
    }
    writes.extend(timeline::deletion(control, cluster).await?);
    writes.push(cluster.delete());
    control.forget_cluster(&cluster.public.cluster_uuid, writes).await.map(|()| plan)
}

impl Control {
    /// Deletes the folder of a cluster that has no units left, and then commits `writes`, which delete its record.
    pub(crate) async fn forget_cluster(&self, uuid: &str, writes: Vec<Write>) -> Result<()> {
        self.delete_cluster_folder(uuid).await?;
        self.commit(writes).await.map(|()| self.unwatch_units(uuid))
    }

    pub(crate) async fn delete_cluster_folder(&self, uuid: &str) -> Result<()> {
        custom::delete(&self.config.clusters_folder.join(uuid)).await.map_err(Error::internal)
    }
}

/// Of the jobs that wait for room, only the first can have anything to do, unless the cluster will run none of them.
async fn wake_dependants(control: &Control, cluster: &Cluster) -> Result<()> {
    if let Some(name) = &cluster.private.workflow {
        control.wake_anywhere(Workflow::key_of(name)).await?;
    }
    if !cluster.accepts_jobs() {
        return control.wake_all(active_jobs(cluster)).await;
    }
    let uuid = &cluster.public.cluster_uuid;
    control.wake_all(admission::admitted_jobs().tagged(tag::CLUSTER_UUID, uuid)).await?;
    control.wake_all(admission::first_waiting_job(&cluster.private.location, uuid)).await
}

/// A log that cannot be kept is no reason to leave its process running.
pub(crate) async fn keep_log(control: &Control, id: &str, folder: &std::path::Path, name: &str) {
    if let Ok(log) = control.output_tail(id, KEPT_LOG_BYTES).await {
        let _ = launch::write(&folder.join(format!("logs/{name}.log")), &log).await;
    }
}
