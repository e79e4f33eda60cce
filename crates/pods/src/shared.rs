//! What a runtime and its tasks share: the client, and the units in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::{OwnedMutexGuard, broadcast};

use crate::folder::{Record, UnitFolder};
use crate::kubernetes::account::Account;
use crate::kubernetes::api::Api;
use crate::unit::{Unit, locked};
use crate::{Error, Ledger, keeper};

/// Whether the units' pods are current. `None` until the first list has been tried.
pub type Health = Option<Result<(), Error>>;

pub struct Shared {
    pub api: Api,
    pub account: Account,
    /// The value of the label on this runtime's pods.
    pub identity: String,
    pub health: tokio::sync::watch::Sender<Health>,
    pub ledger: Option<Arc<dyn Ledger>>,
    pub root: PathBuf,
    pub units: Mutex<BTreeMap<String, Arc<Unit>>>,
    pub changes: broadcast::Sender<String>,
    pub tasks: Handle,
}

impl Shared {
    pub fn find(&self, id: &str) -> Option<Arc<Unit>> {
        locked(&self.units).get(id).cloned()
    }

    pub fn all(&self) -> Vec<Arc<Unit>> {
        locked(&self.units).values().cloned().collect()
    }

    pub fn find_or_add(self: &Arc<Self>, id: &str, record: impl FnOnce() -> Record) -> Arc<Unit> {
        let mut units = locked(&self.units);
        Arc::clone(units.entry(id.to_owned()).or_insert_with(|| {
            let places = (UnitFolder::new(&self.root, id), self.ledger.clone());
            let unit = Arc::new(Unit::new(id, record(), places, self.changes.clone()));
            let (shared, kept) = (Arc::clone(self), Arc::clone(&unit));
            self.tasks.spawn(async move { kept.closed.run_until_cancelled(keeper::keep(&shared.api, &kept)).await });
            unit
        }))
    }

    /// Waits for the unit's lock. If it is removed meanwhile, the id stands for a new one.
    pub async fn lock_unit(self: &Arc<Self>, id: &str) -> (Arc<Unit>, OwnedMutexGuard<()>) {
        loop {
            let unit = self.find_or_add(id, Record::unused);
            let lock = Arc::clone(&unit.lock).lock_owned().await;
            if !unit.closed.is_cancelled() {
                return (unit, lock);
            }
        }
    }
}
