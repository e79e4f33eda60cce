//! What a cluster does unasked: it scales, stops and deletes itself, and keeps its metrics.

use std::time::{Duration, SystemTime};

use hearth_api::dataproc::lifecycle_config::{StopTtl, Ttl};
use hearth_api::dataproc::{AutoscalingPolicy, ClusterMetrics, LifecycleConfig};

use super::plan;
use super::timeline::Decision;
use super::{Cluster, Role, Seen, State};
use crate::autoscaling::{self, Load, Size, Window};
use crate::machine::Machine;
use crate::time;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Automatic {
    Delete,
    Stop,
    Scale { size: Size, grace: Duration },
}

/// Notes how busy the cluster is. Returns what has become due, and the autoscaler's decision if a cooldown has ended.
pub fn assess(
    cluster: &mut Cluster,
    seen: &Seen,
    policy: Option<&AutoscalingPolicy>,
    now: SystemTime,
) -> (Option<Automatic>, Option<Decision>) {
    let idle = !seen.has_jobs && !matches!(cluster.state(), State::Creating | State::Starting);
    if let Some(lifecycle) = lifecycle_mut(cluster) {
        let counts = idle && lifecycle.idle_delete_ttl.or(lifecycle.idle_stop_ttl).is_some();
        lifecycle.idle_start_time = lifecycle.idle_start_time.or(time::stamp(now)).filter(|_| counts);
    }
    let has_come = |time: Option<SystemTime>| time.is_some_and(|time| time <= now);
    if has_come(deletion_time(cluster)) {
        return (Some(Automatic::Delete), None);
    }
    if has_come(stop_time(cluster)) {
        return (Some(Automatic::Stop), None);
    }
    let Some(policy) = policy.filter(|_| cluster.state() == State::Running) else {
        cluster.private.window = None;
        return (None, None);
    };
    let need = load(cluster, seen).need(worker_count(cluster));
    let window = cluster.private.window.get_or_insert(Window::new(need, now));
    window.record(need, now);
    if now < window.start + autoscaling::cooldown(policy) {
        return (None, None);
    }
    let mean = std::mem::replace(window, Window::new(need, now)).mean(now);
    let current =
        Size { primary: cluster.requested(Role::Worker), secondary: cluster.requested(Role::SecondaryWorker) };
    let size = autoscaling::recommend(policy, current, mean);
    let [from, to] = [current, size].map(|size| size.primary + size.secondary);
    let change = Automatic::Scale { size, grace: autoscaling::decommission_timeout(policy) };
    ((size != current).then_some(change), Some(Decision { need: mean, from, to }))
}

/// The next time at which something happens to the cluster by the clock alone.
pub fn next_deadline(cluster: &Cluster, policy: Option<&AutoscalingPolicy>) -> Option<SystemTime> {
    let private = &cluster.private;
    let cooldown = private.window.zip(policy).map(|(window, policy)| window.start + autoscaling::cooldown(policy));
    let step = private.initializing.as_ref().map(|step| step.deadline);
    let of_nodes = private.nodes.iter().map(|node| node.leaves_by).chain([step]).filter(|_| cluster.has_daemons());
    let own = [deletion_time(cluster), stop_time(cluster), cooldown, private.jobs_may_finish_by];
    own.into_iter().chain(of_nodes).flatten().min()
}

/// Spark's figures, under the names that Dataproc gives YARN's. `worker` is the size of one on this host.
pub fn show_metrics(cluster: &mut Cluster, seen: &Seen, worker: Machine) {
    let (load, workers) = (load(cluster, seen), worker_count(cluster).max(1));
    let mut yarn = vec![
        ("yarn-nodes-active".to_owned(), workers.into()),
        ("yarn-nodes-decommissioning".to_owned(), cluster.leaving().len() as i64),
    ];
    for (resource, each) in [("vcores", f64::from(worker.cores)), ("memory-mb", worker.memory_mb as f64)] {
        let available = (f64::from(workers) - load.allocated).max(0.0);
        let amounts = [
            ("total", workers.into()),
            ("allocated", load.allocated),
            ("pending", load.pending),
            ("available", available),
        ];
        // A single node has no master to ask for its load.
        let known = if cluster.is_single_node() { &amounts[..1] } else { &amounts[..] };
        yarn.extend(
            known.iter().map(|(name, amount)| (format!("yarn-{resource}-{name}"), (amount * each).round() as i64)),
        );
    }
    let metrics = ClusterMetrics { yarn_metrics: yarn.into_iter().collect(), ..ClusterMetrics::default() };
    cluster.public.metrics = (cluster.accepts_jobs() && !cluster.is_virtual()).then_some(metrics);
}

fn load(cluster: &Cluster, seen: &Seen) -> Load {
    let workers =
        |key| plan::reported(cluster, seen, key).and_then(|text| text.parse().ok()).filter(|it: &f64| it.is_finite());
    Load { allocated: workers("allocated").unwrap_or(0.0), pending: workers("pending").unwrap_or(0.0) }
}

fn worker_count(cluster: &Cluster) -> u32 {
    cluster.private.nodes.iter().filter(|node| node.role.is_worker() && node.leaves_by.is_none()).count() as u32
}

pub(super) fn lifecycle_mut(cluster: &mut Cluster) -> Option<&mut LifecycleConfig> {
    cluster.public.config.as_mut()?.lifecycle_config.as_mut()
}

fn deletion_time(cluster: &Cluster) -> Option<SystemTime> {
    let lifecycle = cluster.config().lifecycle_config.filter(|_| cluster.state() != State::Deleting)?;
    let scheduled = if let Some(Ttl::AutoDeleteTime(at)) = lifecycle.ttl { time::instant(Some(at)) } else { None };
    scheduled.into_iter().chain(after_idle(&lifecycle, lifecycle.idle_delete_ttl)).min()
}

fn stop_time(cluster: &Cluster) -> Option<SystemTime> {
    let can_stop = matches!(cluster.state(), State::Running | State::ErrorDueToUpdate);
    let lifecycle = cluster.config().lifecycle_config.filter(|_| can_stop)?;
    scheduled_stop(cluster).into_iter().chain(after_idle(&lifecycle, lifecycle.idle_stop_ttl)).min()
}

pub(super) fn scheduled_stop(cluster: &Cluster) -> Option<SystemTime> {
    let StopTtl::AutoStopTime(at) = cluster.config().lifecycle_config?.stop_ttl? else { return None };
    time::instant(Some(at))
}

fn after_idle(lifecycle: &LifecycleConfig, ttl: Option<prost_types::Duration>) -> Option<SystemTime> {
    time::instant(lifecycle.idle_start_time)?.checked_add(time::span(ttl)?)
}
