//! The one supervisor of daemons: a cluster's, a shared metastore, a control plane's and warm JVMs.
//!
//! A pass observes, has its planner decide, commits, and then has the supervisor remove and start what the plan names.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hearth_aip::{Error, Result};
use hearth_kernel::disk_error;
use hearth_model::unit::Unit;
use hearth_runtime::UnitSpec;
use hearth_store::{Key, Write};
use tokio::sync::MutexGuard;

use crate::units::{self, owner_uuid};
use crate::{Pass, files};

/// How much of the end of a unit's output is kept once the unit is gone.
pub const KEPT_LOG_BYTES: usize = 1 << 20;

pub struct Supervisor<'a> {
    pass: &'a Pass,
    /// What the ids of its units start with, which starts with their owner's UUID.
    prefix: String,
    /// The owner's, where their last output is kept.
    folder: PathBuf,
}

impl<'a> Supervisor<'a> {
    pub fn new(pass: &'a Pass, prefix: String, folder: PathBuf) -> Self {
        Self { pass, prefix, folder }
    }

    /// Has `owner` woken whenever one of the units changes. Call it before observing, or a change is missed.
    #[must_use]
    pub fn waking(self, owner: &Key) -> Self {
        self.pass.state.units.watch(owner_uuid(&self.prefix), self.pass.waker(owner));
        self
    }

    /// To hold while supervising daemons that other resources' passes supervise too.
    pub async fn lock_shared(pass: &'a Pass) -> MutexGuard<'a, ()> {
        pass.state.shared_daemons.lock().await
    }

    pub async fn observe(&self) -> Result<BTreeMap<String, Unit>> {
        self.pass.state.units.observe_all(&self.prefix).await
    }

    /// Does nothing for a unit that has been started before.
    pub async fn start(&self, id: &str, spec: &UnitSpec) -> Result<()> {
        self.pass.state.units.runtime.ensure(id, spec).await.map_err(|error| disk_error(error.source.kind(), error))
    }

    /// Ends the unit. With a `log` name, the end of its output stays in the folder.
    pub async fn remove(&self, id: &str, log: Option<&str>) -> Result<()> {
        let units = &self.pass.state.units;
        // A log that cannot be kept is no reason to leave its process running.
        if let Some(name) = log
            && let Ok(output) = units.output_tail(id, KEPT_LOG_BYTES).await
        {
            let _ = files::write(&self.folder.join(format!("logs/{name}.log")), &output).await;
        }
        units::remove(self.pass, &*units.runtime, id).await
    }

    /// For an owner that has no units left: deletes its folder, and then commits `writes`, which delete its record.
    pub async fn retire(&self, writes: Vec<Write>) -> Result<()> {
        files::delete(&self.folder).await.map_err(Error::internal)?;
        self.pass.commit(writes).await.map(|()| self.pass.state.units.unwatch(owner_uuid(&self.prefix)))
    }
}
