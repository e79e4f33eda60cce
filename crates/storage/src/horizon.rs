//! What keeps the sweep from removing a blob that is about to be committed, on any server and whatever the clocks say.
//!
//! A blob's id starts with the time when it was begun. The horizon is a time in the store that only rises. A commit
//! that names a new blob expects the horizon's version, and is not tried for a blob from before the horizon. So once
//! the sweep has raised the horizon, an older blob that has no record can never gain one.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hearth_store::{Key, Write};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::catalog::{Catalog, Record, Stored};
use crate::{Error, Result};

pub(crate) const HORIZON: &str = "storage.horizon";
const NAME: &str = "blobs";

#[derive(Serialize, Deserialize)]
struct Horizon {
    microsecond: i64,
}

impl Record for Horizon {
    fn key(&self) -> Key {
        Key::new(HORIZON, NAME)
    }

    fn parent(&self) -> &str {
        ""
    }
}

/// This server's blobs in progress, and the horizon and the branch as it last saw them.
#[derive(Default)]
pub(crate) struct Ledger(Mutex<State>);

#[derive(Default)]
struct State {
    in_progress: BTreeSet<String>,
    horizon: i64,
    version: i64,
    branch: u64,
}

impl Ledger {
    pub fn begin(&self) -> String {
        let mut state = self.state();
        let time = Timestamp::now().as_microsecond().max(state.horizon);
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

    /// The expectation that must go with the commit that first names this blob.
    pub fn fence(&self, id: &str) -> Result<Write> {
        let state = self.state();
        if begun(id) < Some(state.horizon) {
            return Err(Error::unavailable("The write was held up for so long that its bytes were swept. Try again."));
        }
        Ok(Write::Expect(Key::new(HORIZON, NAME), state.version))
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

impl Catalog {
    pub async fn read_horizon(&self) -> Result<(i64, i64)> {
        let found = self.find::<Horizon>(HORIZON, NAME).await?;
        let (horizon, version) = found.map_or((0, 0), |found| (found.microsecond, found.version));
        let mut state = self.blobs.ledger.state();
        (state.horizon, state.version) = (state.horizon.max(horizon), version);
        Ok((horizon, version))
    }

    pub async fn raise_horizon(&self, microsecond: i64) -> Result<()> {
        loop {
            let (horizon, version) = self.read_horizon().await?;
            if horizon >= microsecond {
                return Ok(());
            }
            self.try_commit(vec![Stored { record: Horizon { microsecond }, version }.put()?]).await?;
        }
    }
}
