//! The runtime's units, in the terms of the planners.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hearth_aip::{Error, Result};
use hearth_model::unit::Unit;
use hearth_runtime::{Exit, Observation, Runtime};
use hearth_store::Key;

use crate::{Control, lock};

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

impl Control {
    /// Has the resource woken whenever a unit of this UUID changes. Call it before observing, or a change is missed.
    pub(crate) fn watch_units(&self, uuid: &str, owner: &Key) {
        lock(&self.owners).insert(uuid.to_owned(), owner.clone());
    }

    pub(crate) fn unwatch_units(&self, uuid: &str) {
        lock(&self.owners).remove(uuid);
    }

    pub(crate) fn unit_changed(&self, unit: &str) {
        if let Some(key) = lock(&self.owners).get(owner_uuid(unit)) {
            self.queue.wake(key.clone());
        }
    }

    pub(crate) fn wake_unit_owners(&self) {
        lock(&self.owners).values().for_each(|key| self.queue.wake(key.clone()));
    }

    /// Every local unit whose id starts with `prefix`.
    pub(crate) async fn observe_all(&self, prefix: &str) -> Result<BTreeMap<String, Unit>> {
        let mut units = BTreeMap::new();
        for id in self.config.runtime.list_under(prefix).await.map_err(Error::internal)? {
            units.insert(id.clone(), observe(&*self.config.runtime, &id).await?);
        }
        Ok(units)
    }

    pub(crate) async fn output_tail(&self, id: &str, bytes: usize) -> Result<Vec<u8>> {
        output_tail(&*self.config.runtime, id, bytes).await
    }

    pub(crate) async fn remove_unit(&self, id: &str) -> Result<()> {
        self.remove_from(&*self.config.runtime, id).await
    }

    pub(crate) async fn remove_from(&self, runtime: &dyn Runtime, id: &str) -> Result<()> {
        self.output.forget(id);
        runtime.remove(id).await.map_err(Error::internal)
    }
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
