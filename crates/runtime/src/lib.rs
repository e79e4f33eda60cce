//! Run-once units. A unit runs at most once, outlives the server, and never loses its exit code.
//! Restart policy belongs to the caller, which gives each attempt an id of its own.

pub mod fault;
mod folder;
mod local;
mod os;
pub mod pod;
pub mod shim;
mod tree;
mod unit;
pub mod validate;
pub mod warm;

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::broadcast;

pub use local::LocalRuntime;
pub use os::{end_deleted_units, end_holder_of_deleted};
pub use tree::delete_tree;
pub use unit::{Exit, Observation, Start, UnitSpec};

/// Why the back end could not answer. An unreachable back end is an error, and never reads as an absent unit.
#[derive(Debug, thiserror::Error)]
#[error("could not {action} unit {id}: {source}")]
pub struct Error {
    pub action: &'static str,
    pub id: String,
    pub source: std::io::Error,
}

/// A place where units run. Every method is idempotent. An id is 1 to 128 of `[a-z0-9-]`.
#[async_trait::async_trait]
pub trait Runtime: Send + Sync {
    /// Starts the unit, unless it was ever started or stopped. Once this returns, the unit is not `Absent`.
    async fn ensure(&self, id: &str, spec: &UnitSpec) -> Result<(), Error>;

    async fn observe(&self, id: &str) -> Result<Observation, Error>;

    /// Asks the unit to end, kills it after `grace`, and returns without waiting. A unit that has not started never
    /// will, and reads as `Exited`.
    async fn stop(&self, id: &str, grace: Duration) -> Result<(), Error>;

    /// Kills what is left of the unit, waits until it is gone, and forgets it, with its output and working folder.
    async fn remove(&self, id: &str) -> Result<(), Error>;

    async fn list(&self) -> Result<Vec<String>, Error>;

    /// Those of [`Self::list`] that start with `prefix`.
    async fn list_under(&self, prefix: &str) -> Result<Vec<String>, Error> {
        Ok(self.list().await?.into_iter().filter(|id| id.starts_with(prefix)).collect())
    }

    /// Those of [`Self::list`] that have a process. A copied folder has none, since the locks that show them alive are not copied.
    async fn live(&self) -> Result<Vec<String>, Error> {
        let mut live = Vec::new();
        for id in self.list().await? {
            if matches!(self.observe(&id).await?, Observation::Pending | Observation::Running { .. }) {
                live.push(id);
            }
        }
        Ok(live)
    }

    /// The size so far of the unit's output: its standard output and error, as one stream.
    async fn output_len(&self, id: &str) -> Result<u64, Error>;

    /// Up to `limit` bytes of output from `offset`. Empty for an absent unit.
    async fn output(&self, id: &str, offset: u64, limit: usize) -> Result<Vec<u8>, Error>;

    /// Says that the first `len` bytes of output are kept at `uri`, for a runtime that another server may take over.
    async fn output_published(&self, _id: &str, _uri: &str, _len: u64) -> Result<(), Error> {
        Ok(())
    }

    /// The unit's current folder, where [`UnitSpec::files`] are written. Known before the unit exists.
    fn work_dir(&self, id: &str) -> PathBuf;

    /// The ids of units whose observation or output may have changed. A receiver that lags must observe all again.
    fn changes(&self) -> broadcast::Receiver<String>;
}
