//! What a pod's status says about its unit.

use hearth_runtime::{Exit, Observation};
use serde::{Deserialize, Serialize};

use crate::kubernetes::object::{Container, Detail, Object};

pub const STOPPED_FIRST: &str = "stopped before it started";
/// The kubelet makes up an exit code, with this reason, for a container that it cannot find or never made.
const UNKNOWN: &str = "ContainerStatusUnknown";
const IMAGE_FAILURES: [&str; 3] = ["ErrImageNeverPull", "InvalidImageName", "ImagePullBackOff"];
const START_FAILURES: [&str; 2] = ["StartError", "ContainerCannotRun"];
const SIGKILL: i32 = 9;
const SIGTERM: i32 = 15;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Exited(Exit),
    Lost,
}

impl Outcome {
    pub fn not_started(cause: impl Into<String>) -> Self {
        Self::Exited(Exit::NotStarted(cause.into()))
    }
}

impl From<Outcome> for Observation {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Exited(exit) => Self::Exited(exit),
            Outcome::Lost => Self::Lost,
        }
    }
}

/// What is known of a unit that its pod does not show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct History {
    pub was_seen_running: bool,
    /// The shortest grace, in seconds, with which Hearth has been asked to end it.
    pub stop_grace: Option<u64>,
    /// Why Hearth gave up on starting it.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Held(String),
    /// The kubelet would try for ever, and might succeed, so the pod has to be deleted before the unit can end.
    Hopeless(String),
    Running,
    Ended(Ending),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ending {
    pub outcome: Outcome,
    /// A last line for the output, when something outside the program ended it.
    pub note: Option<String>,
    /// The init container whose log explains the outcome.
    pub failed_init: Option<String>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, note: None, failed_init: None }
    }
}

pub fn phase(pod: &Object, history: &History) -> Phase {
    let state = pod.main().map(|main| &main.state);
    if let Some(end) = state.and_then(|state| state.terminated.as_ref()).filter(|end| end.reason != UNKNOWN) {
        return Phase::Ended(exited(pod, end, history));
    }
    let has_run = history.was_seen_running
        || pod.main().is_some_and(|main| main.state.running.is_some() || main.last_state.terminated.is_some());
    match (pod.is_over(), has_run) {
        (true, true) => Phase::Ended(Ending { note: interference(pod, history), ..Outcome::Lost.into() }),
        (true, false) => Phase::Ended(never_started(pod, history)),
        (false, true) => Phase::Running,
        (false, false) => pending(pod),
    }
}

/// How a unit ends whose pod is gone with no sign of an end.
pub fn vanished() -> Ending {
    Ending { note: Some("The pod vanished from Kubernetes before its end was known.".into()), ..Outcome::Lost.into() }
}

fn exited(pod: &Object, end: &Detail, history: &History) -> Ending {
    if START_FAILURES.contains(&end.reason.as_str()) {
        return Outcome::not_started(explained("its program could not be started", &end.message)).into();
    }
    let out_of_memory = (end.reason == "OOMKilled" && end.exit_code != 0)
        .then(|| "Kubernetes killed the pod for passing its memory limit (OOMKilled).".to_owned());
    // A program that has succeeded was not cut short by what happened to its pod afterwards.
    let note = out_of_memory.or_else(|| interference(pod, history).filter(|_| end.exit_code != 0));
    // A death by signal n is given as code 128 + n, which a program can also choose. Only a known sender tells.
    let was_signalled = note.is_some() || pod.is_deleted();
    let exit = match end.exit_code.saturating_sub(128) {
        _ if end.signal != 0 => Exit::Signal(end.signal),
        signal @ (SIGKILL | SIGTERM) if was_signalled => Exit::Signal(signal),
        _ => Exit::Code(end.exit_code),
    };
    Ending { note, ..Outcome::Exited(exit).into() }
}

/// Says who ended the pod, unless that was Hearth or its own program.
fn interference(pod: &Object, history: &History) -> Option<String> {
    let ended = |reason: &str, message: &str| explained(&format!("Kubernetes ended the pod ({reason})"), message);
    if !pod.status.reason.is_empty() {
        Some(ended(&pod.status.reason, &pod.status.message))
    } else if let Some(disruption) = pod.condition("DisruptionTarget", "True") {
        Some(ended(&disruption.reason, &disruption.message))
    } else {
        (pod.is_deleted() && history.stop_grace.is_none()).then(|| "The pod was deleted, and not by Hearth.".into())
    }
}

fn never_started(pod: &Object, history: &History) -> Ending {
    let stopped = history.stop_grace.map(|_| STOPPED_FIRST.to_owned());
    if let Some(cause) = history.obstacle.clone().or(stopped).or_else(|| interference(pod, history)) {
        return Outcome::not_started(cause).into();
    }
    let failed = pod.status.init_container_statuses.iter().find_map(|init| {
        Some((init, init.state.terminated.as_ref().filter(|end| end.exit_code != 0 && end.reason != UNKNOWN)?))
    });
    let Some((Container { name, image, .. }, end)) = failed else {
        return Outcome::not_started(explained("its pod ended before its program began", &pod.status.message)).into();
    };
    let cause = format!("the init container {name}, of image {image}, failed with code {}", end.exit_code);
    Ending { failed_init: Some(name.clone()), ..Outcome::not_started(explained(&cause, &end.message)).into() }
}

fn pending(pod: &Object) -> Phase {
    let inits = &pod.status.init_container_statuses;
    let waits = || inits.iter().chain(pod.main()).filter_map(|it| Some((it, it.state.waiting.as_ref()?)));
    if let Some((container, wait)) = waits().find(|(_, wait)| IMAGE_FAILURES.contains(&wait.reason.as_str())) {
        let cause = format!("the image {} cannot be had ({})", container.image, wait.reason);
        return Phase::Hopeless(explained(&cause, &wait.message));
    }
    let is_ordinary = |wait: &Detail| matches!(wait.reason.as_str(), "" | "PodInitializing" | "ContainerCreating");
    Phase::Held(if pod.is_deleted() {
        "its pod is being deleted".into()
    } else if pod.spec.node_name.is_empty() {
        let refusal = pod.condition("PodScheduled", "False").filter(|_| !pod.is_gated());
        explained("waiting for a node", refusal.map_or("", |condition| &condition.message))
    } else if let Some((container, wait)) = waits().find(|(_, wait)| !is_ordinary(wait)) {
        explained(&format!("the container {} is waiting ({})", container.name, wait.reason), &wait.message)
    } else if let Some(init) = inits.iter().rfind(|init| init.state.running.is_some()) {
        format!("running the init container {}", init.name)
    } else if let Some((container, _)) = waits().next() {
        format!("pulling the image {} and creating the container {}", container.image, container.name)
    } else {
        format!("waiting for the node {} to start its pod", pod.spec.node_name)
    })
}

fn explained(what: &str, detail: &str) -> String {
    match detail.trim() {
        "" => what.to_owned(),
        detail => format!("{what}: {detail}"),
    }
}

#[cfg(test)]
mod tests;
