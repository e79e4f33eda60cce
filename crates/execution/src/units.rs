//! The runtime's units, in the terms of the planners.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hearth_aip::{Error, Result};
use hearth_kernel::{Waker, lock};
use hearth_model::unit::Unit;
use hearth_runtime::{Exit, Observation, Runtime};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

use crate::Pass;

/// How much of the end of a failed unit's output is searched for the cause.
const TAIL_BYTES: usize = 64 << 10;
const LAST_LINES: usize = 5;
/// How long a unit has to end by itself once it is told to.
const STOP_GRACE: Duration = Duration::from_secs(5);
const REMOVAL_RETRY: Duration = Duration::from_secs(20);

/// Every unit's id starts with the UUID of the resource that owns it.
pub(crate) fn owner_uuid(unit: &str) -> &str {
    unit.get(..uuid::fmt::Hyphenated::LENGTH).unwrap_or(unit)
}

/// This host's processes, and who is to hear of a change to a unit at any site.
pub struct Units {
    pub(crate) runtime: Arc<dyn Runtime>,
    /// By the UUID that a unit's id starts with.
    owners: Mutex<HashMap<String, Waker>>,
}

impl Units {
    pub(crate) fn new(runtime: Arc<dyn Runtime>) -> Self {
        Self { runtime, owners: Mutex::default() }
    }

    pub fn work_dir(&self, id: &str) -> PathBuf {
        self.runtime.work_dir(id)
    }

    pub async fn observe(&self, id: &str) -> Result<Unit> {
        observe(&*self.runtime, id).await
    }

    /// Every unit whose id starts with `prefix`.
    pub async fn observe_all(&self, prefix: &str) -> Result<BTreeMap<String, Unit>> {
        let mut units = BTreeMap::new();
        for id in self.runtime.list_under(prefix).await.map_err(Error::internal)? {
            units.insert(id.clone(), self.observe(&id).await?);
        }
        Ok(units)
    }

    pub async fn output_tail(&self, id: &str, bytes: usize) -> Result<Vec<u8>> {
        output_tail(&*self.runtime, id, bytes).await
    }

    /// Call it before observing, or a change is missed.
    pub(crate) fn watch(&self, uuid: &str, owner: Waker) {
        lock(&self.owners).insert(uuid.to_owned(), owner);
    }

    pub(crate) fn unwatch(&self, uuid: &str) {
        lock(&self.owners).remove(uuid);
    }

    pub fn wake_owner(&self, unit: &str) {
        lock(&self.owners).get(owner_uuid(unit)).into_iter().for_each(Waker::wake);
    }

    /// Until the runtime is closed.
    pub(crate) async fn follow(&self, mut changes: Receiver<String>) {
        loop {
            match changes.recv().await {
                Ok(unit) => self.wake_owner(&unit),
                Err(RecvError::Lagged(_)) => lock(&self.owners).values().for_each(Waker::wake),
                Err(RecvError::Closed) => return,
            }
        }
    }
}

pub(crate) async fn remove(pass: &Pass, runtime: &dyn Runtime, id: &str) -> Result<()> {
    pass.state.output.forget(id);
    runtime.remove(id).await.map_err(Error::internal)
}

pub(crate) async fn observe(runtime: &dyn Runtime, id: &str) -> Result<Unit> {
    let ending = match runtime.observe(id).await.map_err(|error| Error::internal(error.source))? {
        Observation::Absent => return Ok(Unit::Absent),
        Observation::Pending => return Ok(Unit::Starting),
        Observation::Held(reason) => return Ok(Unit::Held(reason)),
        Observation::Running { report } => return Ok(Unit::Running(report)),
        Observation::Exited(Exit::Code(0)) => return Ok(Unit::Succeeded),
        Observation::Exited(Exit::NotStarted(why)) => {
            return Ok(Unit::Failed(format!("The process did not start: {why}")));
        }
        Observation::Exited(Exit::Signal(signal)) => {
            return Ok(Unit::Failed(format!("The process was killed by signal {signal}.")));
        }
        Observation::Lost => {
            return Ok(Unit::Failed(
                "The process was lost: its supervisor was killed, its host restarted or its pod was removed."
                    .to_owned(),
            ));
        }
        Observation::Exited(Exit::Code(code)) => format!("The process exited with code {code}."),
    };
    let tail = String::from_utf8_lossy(&output_tail(runtime, id, TAIL_BYTES).await?).into_owned();
    Ok(Unit::Failed(hearth_engines::failure_cause(&tail).unwrap_or_else(|| with_last_lines(ending, &tail))))
}

pub(crate) async fn stop(runtime: &dyn Runtime, id: &str) -> Result<()> {
    runtime.stop(id, STOP_GRACE).await.map_err(Error::internal)
}

/// Keeps trying, in the background, for as long as the runtime is in use.
pub(crate) fn remove_in_time(runtime: &Arc<dyn Runtime>, id: String) {
    let runtime = Arc::downgrade(runtime);
    tokio::spawn(async move {
        while let Some(runtime) = runtime.upgrade() {
            let Err(error) = runtime.remove(&id).await else { return };
            drop(runtime);
            tracing::warn!("{error}; trying again");
            tokio::time::sleep(REMOVAL_RETRY).await;
        }
    });
}

async fn output_tail(runtime: &dyn Runtime, id: &str, bytes: usize) -> Result<Vec<u8>> {
    let length = runtime.output_len(id).await.map_err(Error::internal)?;
    runtime.output(id, length.saturating_sub(bytes as u64), bytes).await.map_err(Error::internal)
}

fn with_last_lines(ending: String, output: &str) -> String {
    let lines: Vec<String> =
        output.lines().filter(|line| !line.trim().is_empty()).map(|line| line.chars().take(300).collect()).collect();
    match &lines[lines.len().saturating_sub(LAST_LINES)..] {
        [] => ending,
        last => format!("{ending} Its last output:\n{}", last.join("\n")),
    }
}
