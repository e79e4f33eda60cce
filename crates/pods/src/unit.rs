//! A unit in memory: its record, and the latest sight of its pod.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hearth_runtime::Observation;
use tokio::sync::{Notify, broadcast, watch};
use tokio_util::sync::CancellationToken;

use crate::Ledger;
use crate::folder::{Cursor, Record, UnitFolder};
use crate::kubernetes::object::Object;
use crate::status::{self, Ending, Outcome, Phase, STOPPED_FIRST};

/// The shortest grace that waits for the node. With 0, Kubernetes forgets a pod whose processes may still run.
pub const SHORTEST_GRACE: u64 = 1;
/// With more, publishing is far behind, and the oldest goes. A successor then repeats more of the log.
const MAX_UNPUBLISHED: usize = 1024;

/// The cursor after each write to the output that has not been published yet.
#[derive(Default)]
pub struct Unpublished(Mutex<VecDeque<Cursor>>);

impl Unpublished {
    pub fn add(&self, cursor: Cursor) {
        let mut cursors = locked(&self.0);
        if cursors.len() == MAX_UNPUBLISHED {
            cursors.pop_front();
        }
        cursors.push_back(cursor);
    }

    pub fn take_last_within(&self, len: u64) -> Option<Cursor> {
        let mut cursors = locked(&self.0);
        let count = cursors.partition_point(|cursor| cursor.len <= len);
        cursors.drain(..count).next_back()
    }
}

pub struct Unit {
    pub id: String,
    pub state: watch::Sender<State>,
    /// Held by whoever starts, stops or removes the unit.
    pub lock: Arc<tokio::sync::Mutex<()>>,
    /// Cancelled once the unit is removed or its runtime is dropped. Nothing writes to its folder after that.
    pub closed: CancellationToken,
    pub has_new_output: Notify,
    pub unpublished: Unpublished,
    folder: Mutex<UnitFolder>,
    /// Locked for the whole of each write.
    ledger: Option<tokio::sync::Mutex<Arc<dyn Ledger>>>,
    changes: broadcast::Sender<String>,
}

#[derive(Clone)]
pub struct State {
    /// Always as on the disk.
    pub record: Record,
    pub pod: Option<Arc<Object>>,
    /// How often the watch has missed the pod. A list may be older than the pod, so that alone proves nothing.
    pub misses: u64,
    pub has_vanished: bool,
}

impl State {
    /// `None` until the pod is on record and has been seen.
    pub fn phase(&self) -> Option<Phase> {
        self.record.uid.as_ref()?;
        match self.pod.as_ref().map(|pod| status::phase(pod, &self.record.history)) {
            ended @ Some(Phase::Ended(_)) => ended,
            _ if self.has_vanished => Some(Phase::Ended(status::vanished())),
            other => other,
        }
    }

    pub fn ending(&self) -> Option<Ending> {
        match self.phase()? {
            Phase::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    /// An end shows only once it is recorded.
    pub fn observation(&self) -> Observation {
        let running = Observation::Running { report: BTreeMap::new() };
        match (&self.record.outcome, self.phase()) {
            (Some(outcome), _) => outcome.clone().into(),
            _ if self.record.uid.is_none() => Observation::Absent,
            (_, Some(Phase::Held(reason) | Phase::Hopeless(reason))) => Observation::Held(reason),
            (_, Some(Phase::Running)) => running,
            _ if self.record.history.was_seen_running => running,
            _ => Observation::Pending,
        }
    }
}

impl Unit {
    pub fn new(
        id: &str,
        record: Record,
        (folder, ledger): (UnitFolder, Option<Arc<dyn Ledger>>),
        changes: broadcast::Sender<String>,
    ) -> Self {
        Self {
            id: id.to_owned(),
            state: watch::Sender::new(State { record, pod: None, misses: 0, has_vanished: false }),
            lock: Arc::default(),
            has_new_output: Notify::new(),
            unpublished: Unpublished::default(),
            closed: CancellationToken::new(),
            folder: Mutex::new(folder),
            ledger: ledger.map(tokio::sync::Mutex::new),
            changes,
        }
    }

    pub fn snapshot(&self) -> State {
        self.state.borrow().clone()
    }

    pub async fn ledger(&self) -> Option<Arc<dyn Ledger>> {
        Some(Arc::clone(&*self.ledger.as_ref()?.lock().await))
    }

    pub fn announce(&self) {
        let _ = self.changes.send(self.id.clone());
    }

    pub fn change(&self, change: impl FnOnce(&mut State)) {
        let mut is_visible = false;
        self.state.send_modify(|state| {
            let before = state.observation();
            change(state);
            is_visible = state.observation() != before;
        });
        if is_visible {
            self.announce();
        }
    }

    /// Waits until `find` finds something in the state.
    pub async fn until<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        let mut states = self.state.subscribe();
        loop {
            if let Some(found) = find(&states.borrow_and_update()) {
                return found;
            }
            // This cannot fail while `self` has the sender.
            let _ = states.changed().await;
        }
    }

    /// Whether this is the unit's own pod. A copy that someone made of it has its claim, and another uid.
    pub fn owns(&self, pod: &Object) -> bool {
        let Record { claim, uid, .. } = &self.state.borrow().record;
        pod.claim() == Some(claim) && uid.as_ref().is_none_or(|uid| *uid == pod.metadata.uid)
    }

    /// Takes in a pod from the answer to a request, unless the watch, which is in order, has shown one.
    pub fn introduce(&self, pod: Object) {
        self.change(|state| {
            if state.pod.as_ref().is_none_or(|known| known.metadata.uid != pod.metadata.uid) {
                state.pod = Some(Arc::new(pod));
            }
        });
    }

    /// The work goes on if the caller is cancelled, so no step is left half done.
    pub async fn with_folder<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self, &UnitFolder) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let unit = Arc::clone(self);
        blocking(move || {
            let folder = locked(&unit.folder);
            if unit.closed.is_cancelled() {
                return Err(io::Error::other("it is being removed"));
            }
            work(&unit, &folder)
        })
        .await
    }

    /// Changes the record on the disk or in the ledger, and then in memory. It goes on if the caller is cancelled.
    pub async fn record(self: &Arc<Self>, change: impl FnOnce(&mut Record) + Send + 'static) -> io::Result<()> {
        let unit = Arc::clone(self);
        let work = async move {
            let Some(ledger) = &unit.ledger else {
                return unit
                    .with_folder(|unit, folder| {
                        let Some(record) = unit.changed(change) else { return Ok(()) };
                        folder.save(&record).map(|()| unit.change(|state| state.record = record))
                    })
                    .await;
            };
            let ledger = ledger.lock().await;
            let Some(record) = unit.changed(change) else { return Ok(()) };
            unit.with_folder(|_, folder| folder.create()).await?;
            ledger.write(&unit.id, Some(serde_json::to_string(&record)?)).await?;
            unit.change(|state| state.record = record);
            Ok(())
        };
        tokio::spawn(work).await.map_err(io::Error::other)?
    }

    /// `None` if nothing changes. The first outcome is final.
    fn changed(&self, change: impl FnOnce(&mut Record)) -> Option<Record> {
        let before = self.snapshot().record;
        let mut record = before.clone();
        change(&mut record);
        (before.outcome.is_none() && record != before).then_some(record)
    }

    pub async fn record_outcome(self: &Arc<Self>, outcome: Outcome) -> io::Result<()> {
        self.record(|record| record.outcome = record.inherited.take().or(Some(outcome))).await
    }

    /// Takes the unit off its ledger, if it has one. Nothing is written there until the guard is dropped.
    pub async fn strike_off(&self) -> io::Result<Option<tokio::sync::MutexGuard<'_, Arc<dyn Ledger>>>> {
        let Some(ledger) = &self.ledger else { return Ok(None) };
        let ledger = ledger.lock().await;
        ledger.write(&self.id, None).await.map(|()| Some(ledger))
    }

    /// Records that the pod is to be deleted, or a tombstone if there is none that could start.
    pub async fn record_stop(self: &Arc<Self>, grace: u64) -> io::Result<()> {
        self.record(move |record| match record.uid {
            None => record.outcome = Some(Outcome::not_started(STOPPED_FIRST)),
            Some(_) => record.history.stop_grace = Some(record.history.stop_grace.unwrap_or(grace).min(grace)),
        })
        .await
    }

    /// Waits for a write that is under way, so that the next runtime finds the folder at rest.
    pub fn close(&self) {
        let _folder = locked(&self.folder);
        self.closed.cancel();
    }
}

pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
