//! A blob's id is the microsecond when it was begun, a random part, and the branch of the database that began it.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use uuid::Uuid;

/// This server's blobs in progress, and the watermark and the branch as it last saw them.
#[derive(Default)]
pub(crate) struct BlobTracker(Mutex<State>);

#[derive(Default)]
struct State {
    in_progress: BTreeSet<String>,
    watermark: i64,
    version: i64,
    branch: u64,
}

impl BlobTracker {
    pub fn begin(&self) -> String {
        let mut state = self.state();
        let time = Timestamp::now().as_microsecond().max(state.watermark);
        let id = format!("{time}-{}-{:016x}", Uuid::new_v4().simple(), state.branch);
        state.in_progress.insert(id.clone());
        id
    }

    pub fn follow(&self, branch: u64) {
        self.state().branch = branch;
    }

    pub fn end(&self, id: &str) {
        self.state().in_progress.remove(id);
    }

    /// When the oldest blob in progress was begun.
    pub fn oldest(&self) -> Option<i64> {
        self.state().in_progress.first().and_then(|id| begun(id))
    }

    /// The watermark's microsecond, and the version of its document.
    pub fn watermark(&self) -> (i64, i64) {
        let state = self.state();
        (state.watermark, state.version)
    }

    pub fn set_watermark(&self, microsecond: i64, version: i64) {
        let mut state = self.state();
        (state.watermark, state.version) = (state.watermark.max(microsecond), version);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The microsecond in a blob's id, or `None` for any other name.
pub(crate) fn begun(id: &str) -> Option<i64> {
    let is_hex = |text: &str, length| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let mut parts = id.splitn(3, '-');
    let time = parts.next()?.parse().ok()?;
    (is_hex(parts.next()?, 32) && parts.next().is_none_or(|branch| is_hex(branch, 16))).then_some(time)
}

/// The branch of the database that began the blob. One from a store of format 1 has none.
pub(crate) fn branch(id: &str) -> Option<u64> {
    u64::from_str_radix(id.split('-').nth(2)?, 16).ok()
}
