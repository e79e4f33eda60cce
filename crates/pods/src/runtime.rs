//! The Kubernetes back end.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hearth_runtime::{Error, Observation, Runtime, UnitSpec, pod, validate};
use tokio::runtime::Handle;
use tokio::sync::broadcast;
use tokio::task::AbortHandle;

use crate::folder::{self, UnitFolder};
use crate::kubernetes::account::Account;
use crate::kubernetes::manifest;
use crate::shared::Shared;
use crate::unit::{SHORTEST_GRACE, blocking, locked};
use crate::{Succession, Target, handover, remove, start, watch};

const CHANGES_CAPACITY: usize = 1024;
/// A year. Kubernetes counts a grace in nanoseconds, which a much longer one would overflow.
const LONGEST_GRACE: u64 = 365 * 24 * 3600;

/// Units as pods of one namespace. Dropping it leaves them running, for the next one to adopt.
pub struct PodRuntime {
    shared: Arc<Shared>,
    watcher: AbortHandle,
}

impl PodRuntime {
    /// Opens or creates `folder`, which the runtime then owns, and adopts the units in it. It needs a Tokio runtime,
    /// and does not wait for Kubernetes.
    pub fn open(target: Target, namespace: &str, folder: &Path) -> Result<Self, Error> {
        Self::start(target, namespace, folder, None)
    }

    /// As [`Self::open`], with the units of a ledger. Their output goes on from what has been published.
    pub fn take_over(target: Target, namespace: &str, folder: &Path, succession: Succession) -> Result<Self, Error> {
        Self::start(target, namespace, folder, Some(succession))
    }

    fn start(target: Target, namespace: &str, folder: &Path, succession: Option<Succession>) -> Result<Self, Error> {
        let failed = |source| Error { action: "open", id: format!("records in {}", folder.display()), source };
        let api = target.api(namespace).map_err(|error| failed(io::Error::new(io::ErrorKind::InvalidInput, error)))?;
        let tasks = Handle::try_current().map_err(|error| failed(io::Error::other(error)))?;
        let ((identity, records), ledger) = match succession {
            Some(Succession { identity, records, ledger }) => {
                ((identity, folder::take_over(folder, &records).map_err(failed)?), Some(ledger))
            }
            None => (folder::open(folder).map_err(failed)?, None),
        };
        let shared = Arc::new(Shared {
            api,
            account: Account::default(),
            identity,
            ledger,
            health: tokio::sync::watch::Sender::new(None),
            root: folder.to_owned(),
            units: Mutex::default(),
            changes: broadcast::Sender::new(CHANGES_CAPACITY),
            tasks,
        });
        for (id, record) in records {
            shared.find_or_add(&id, || record);
        }
        let watched = Arc::clone(&shared);
        let watcher = shared.tasks.spawn(async move { watch::watch(&watched).await }).abort_handle();
        Ok(Self { shared, watcher })
    }

    fn folder(&self, id: &str) -> UnitFolder {
        UnitFolder::new(&self.shared.root, id)
    }
}

impl Drop for PodRuntime {
    fn drop(&mut self) {
        self.watcher.abort();
        self.shared.all().iter().for_each(|unit| unit.close());
    }
}

async fn attempt<T>(action: &'static str, id: &str, work: impl Future<Output = io::Result<T>>) -> Result<T, Error> {
    let failed = |source| Error { action, id: id.to_owned(), source };
    validate::id(id).map_err(failed)?;
    work.await.map_err(failed)
}

#[async_trait::async_trait]
impl Runtime for PodRuntime {
    async fn ensure(&self, id: &str, spec: &UnitSpec) -> Result<(), Error> {
        attempt("start", id, async {
            manifest::check(spec)?;
            let (unit, _turn) = self.shared.lock_unit(id).await;
            Ok(start::start(&self.shared, &unit, spec).await?)
        })
        .await
    }

    async fn observe(&self, id: &str) -> Result<Observation, Error> {
        attempt("observe", id, async {
            let Some(unit) = self.shared.find(id) else { return Ok(Observation::Absent) };
            let record = unit.snapshot().record;
            if record.uid.is_some() && record.outcome.is_none() {
                let mut health = self.shared.health.subscribe();
                health.wait_for(Option::is_some).await.map_err(io::Error::other)?.clone().transpose()?;
            }
            Ok(unit.snapshot().observation())
        })
        .await
    }

    /// The request is recorded, and is then carried out as soon as Kubernetes can be reached.
    async fn stop(&self, id: &str, grace: Duration) -> Result<(), Error> {
        attempt("stop", id, async {
            let seconds = grace.as_secs().saturating_add((grace.subsec_nanos() > 0).into());
            let (unit, _turn) = self.shared.lock_unit(id).await;
            unit.record_stop(seconds.clamp(SHORTEST_GRACE, LONGEST_GRACE)).await
        })
        .await
    }

    async fn remove(&self, id: &str) -> Result<(), Error> {
        attempt("remove", id, async {
            let Some(unit) = self.shared.find(id) else { return Ok(()) };
            let lock = Arc::clone(&unit.lock).lock_owned().await;
            if unit.closed.is_cancelled() {
                return Ok(());
            }
            remove::remove(&self.shared.api, &unit).await?;
            let (shared, _struck_off) = (Arc::clone(&self.shared), unit.strike_off().await?);
            unit.with_folder(move |unit, folder| {
                folder.delete()?;
                locked(&shared.units).remove(&unit.id);
                unit.closed.cancel();
                drop(lock);
                unit.announce();
                Ok(())
            })
            .await
        })
        .await
    }

    async fn list(&self) -> Result<Vec<String>, Error> {
        Ok(locked(&self.shared.units).keys().cloned().collect())
    }

    async fn output_len(&self, id: &str) -> Result<u64, Error> {
        let folder = self.folder(id);
        attempt("measure the output of", id, blocking(move || folder.output_len())).await
    }

    async fn output(&self, id: &str, offset: u64, limit: usize) -> Result<Vec<u8>, Error> {
        let folder = self.folder(id);
        attempt("read the output of", id, blocking(move || folder.read_output(offset, limit))).await
    }

    async fn output_published(&self, id: &str, uri: &str, len: u64) -> Result<(), Error> {
        let Some(unit) = self.shared.find(id).filter(|_| self.shared.ledger.is_some()) else { return Ok(()) };
        attempt("record the output of", id, handover::note_published(&unit, uri, len)).await
    }

    /// A path inside the pod.
    fn work_dir(&self, _id: &str) -> PathBuf {
        pod::WORK_DIR.into()
    }

    fn changes(&self) -> broadcast::Receiver<String> {
        self.shared.changes.subscribe()
    }
}
