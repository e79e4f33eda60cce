//! Takes a unit from the creation of its pod to its recorded outcome. It acts only when the unit's state changes.

use std::sync::Arc;
use std::time::Duration;

use hearth_runtime::{Exit, pod};

use crate::Error;
use crate::kubernetes::api::{Api, Backoff, Kind};
use crate::kubernetes::object::Object;
use crate::logs;
use crate::status::{Outcome, Phase};
use crate::unit::{SHORTEST_GRACE, State, Unit};

/// How long after its grace a deleted pod's node may take to report its end.
const NODE_TIMEOUT: Duration = Duration::from_secs(60);
/// Kubernetes' own, for a pod that someone else deletes.
const DEFAULT_GRACE: u64 = 30;

/// Never ends, since the pod of an attempt that was given up may appear at any time.
pub async fn keep(api: &Api, unit: &Arc<Unit>) {
    tokio::join!(steer(api, unit), conclude(api, unit), outwait_node(unit), logs::announce_output(unit));
}

/// A dead node never reports the end of its pods, and the finalizer would keep a deleted one for ever.
async fn outwait_node(unit: &Arc<Unit>) {
    let grace_once_deleted = |state: &State| {
        let is_awaited = state.pod.as_ref()?.is_deleted() && state.ending().is_none() && state.record.outcome.is_none();
        is_awaited.then(|| state.record.history.stop_grace.unwrap_or(DEFAULT_GRACE))
    };
    loop {
        let grace = unit.until(grace_once_deleted).await;
        let changed = unit.until(|state| (grace_once_deleted(state) != Some(grace)).then_some(()));
        if tokio::time::timeout(Duration::from_secs(grace) + NODE_TIMEOUT, changed).await.is_err()
            && let Err(error) = unit.record_outcome(Outcome::Lost).await
        {
            tracing::warn!(unit = unit.id, %error, "could not give up on a pod");
        }
    }
}

async fn conclude(api: &Api, unit: &Arc<Unit>) {
    let is_open = |state: &State| match (&state.record.outcome, &state.record.uid) {
        (None, None) => None,
        (outcome, _) => Some(outcome.is_none()),
    };
    if !unit.until(is_open).await {
        return;
    }
    let mut backoff = Backoff::default();
    while let Err(error) = record_end(api, unit).await {
        tracing::warn!(unit = unit.id, %error, "could not record a pod's output and end");
        backoff.pause().await;
    }
}

async fn record_end(api: &Api, unit: &Arc<Unit>) -> Result<(), Error> {
    let mut ending = logs::copy_to_the_end(api, unit).await?;
    if let (Some(init), Outcome::Exited(Exit::NotStarted(cause))) = (&ending.failed_init, &mut ending.outcome) {
        match logs::last_lines(api, &pod::name(&unit.id), init).await {
            Ok(lines) if lines.is_empty() => {}
            Ok(lines) => *cause = format!("{cause}. Its log ends with: {lines}"),
            Err(error) => *cause = format!("{cause}. Its log could not be read: {error}"),
        }
    }
    Ok(unit.record_outcome(ending.outcome).await?)
}

async fn steer(api: &Api, unit: &Arc<Unit>) {
    let mut states = unit.state.subscribe();
    let mut done = Done::default();
    let mut backoff = Backoff::default();
    loop {
        let state = states.borrow_and_update().clone();
        if let Err(error) = step(api, unit, &state, &mut done).await {
            tracing::warn!(unit = unit.id, %error, "could not act on a pod");
            backoff.pause().await;
        } else {
            backoff = Backoff::default();
            let _ = states.changed().await;
        }
    }
}

/// Requests that have succeeded, and that the watch may not show yet.
#[derive(Default)]
struct Done {
    misses_checked: u64,
    is_gate_lifted: bool,
    deleted_with: Option<u64>,
    is_released: bool,
}

async fn step(api: &Api, unit: &Arc<Unit>, state: &State, done: &mut Done) -> Result<(), Error> {
    let State { record, pod, .. } = state;
    if record.outcome.is_some() {
        if let Some(pod) = pod.as_ref().filter(|pod| pod.has_finalizer() && !done.is_released) {
            release(api, pod).await?;
            done.is_released = true;
        }
        return Ok(());
    }
    if record.uid.is_none() || state.has_vanished {
        return Ok(());
    }
    if state.misses > done.misses_checked {
        match api.get(Kind::Pod, &pod::name(&unit.id)).await?.filter(|pod| unit.owns(pod)) {
            Some(pod) => unit.introduce(pod),
            None => unit.change(|state| state.has_vanished = true),
        }
        done.misses_checked = state.misses;
        return Ok(());
    }
    let Some(pod) = pod else { return Ok(()) };
    match state.phase() {
        Some(Phase::Running) if !record.history.was_seen_running => {
            unit.record(|record| record.history.was_seen_running = true).await?;
        }
        Some(Phase::Hopeless(cause)) if record.history.stop_grace.is_none() => {
            unit.record(|record| {
                record.history.obstacle = Some(cause);
                record.history.stop_grace = Some(SHORTEST_GRACE);
            })
            .await?;
        }
        _ => {}
    }
    match record.history.stop_grace {
        Some(grace) if done.deleted_with != Some(grace) && state.ending().is_none() => {
            api.delete(Kind::Pod, pod, grace).await?;
            done.deleted_with = Some(grace);
        }
        None if pod.is_gated() && !pod.is_deleted() && !done.is_gate_lifted => {
            api.lift_gate(pod).await?;
            done.is_gate_lifted = true;
        }
        _ => {}
    }
    Ok(())
}

/// A pod stays for people to look at, unless it has other containers, which may still run, or was never let start.
async fn release(api: &Api, pod: &Object) -> Result<(), Error> {
    if !pod.is_over() && (pod.spec.containers.len() > 1 || pod.is_gated()) {
        api.delete(Kind::Pod, pod, SHORTEST_GRACE).await?;
    }
    api.drop_finalizer(pod).await
}
