//! Tells subscribers which units changed. Only the folders of living shims are watched, and not recursively.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;
use std::{io, mem, thread};

use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::broadcast;

use crate::folder::{LOCK, OUTPUT, REPORT, RUNNING, UnitFolder};

const CAPACITY: usize = 1024;
/// New output is announced at once, and then at most this often.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(50);

pub struct Changes {
    sender: broadcast::Sender<String>,
    /// Locked before `followed`, and never by the watcher's own thread, on which its calls wait.
    watcher: Arc<Mutex<RecommendedWatcher>>,
    followed: Followed,
}

type Followed = Arc<Mutex<HashMap<String, Watch>>>;

struct Watch {
    folder: PathBuf,
    /// Tells a unit from a later one with the same id.
    lock_inode: u64,
}

impl Changes {
    pub fn new() -> io::Result<Self> {
        let sender = broadcast::Sender::new(CAPACITY);
        let followed = Followed::default();
        let router = Router::start(sender.clone(), Arc::clone(&followed))?;
        // Leaving out opens and closes keeps an observer's reads from causing events.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let watcher = RecommendedWatcher::new(move |event| router.route(event), config).map_err(io::Error::other)?;
        Ok(Self { sender, watcher: Arc::new(Mutex::new(watcher)), followed })
    }

    pub fn subscribe(&self) -> broadcast::Receiver<String> {
        self.sender.subscribe()
    }

    pub fn announce(&self, id: &str) {
        let _ = self.sender.send(id.to_owned());
    }

    pub fn follows(&self, id: &str) -> bool {
        locked(&self.followed).contains_key(id)
    }

    /// Announces the unit's changes for as long as its shim lives. The caller holds the gate.
    pub fn follow(&self, id: &str, unit: &UnitFolder) -> io::Result<()> {
        if self.follows(id) || !unit.shim_is_alive()? {
            return Ok(());
        }
        let Some(life_lock) = unit.open(LOCK)? else { return Ok(()) };
        let lock_inode = life_lock.metadata()?.ino();
        let mut watcher = locked(&self.watcher);
        watcher.watch(&unit.0, RecursiveMode::NonRecursive).map_err(io::Error::other)?;

        let (sender, followed, own_id) = (self.sender.clone(), Arc::clone(&self.followed), id.to_owned());
        let weak_watcher = Arc::downgrade(&self.watcher);
        // Waiting for the lock sees an exit and a killed shim alike. The event for its closing would come too early:
        // the kernel sends that before it frees the lock.
        thread::Builder::new().name("shim-follower".into()).spawn(move || {
            let _ = rustix::io::retry_on_intr(|| rustix::fs::flock(&life_lock, rustix::fs::FlockOperation::LockShared));
            if let Some(watcher) = weak_watcher.upgrade() {
                unwatch(&watcher, &followed, &own_id, |watch| watch.lock_inode == lock_inode);
                let _ = sender.send(own_id);
            }
        })?;
        locked(&self.followed).insert(id.to_owned(), Watch { folder: unit.0.clone(), lock_inode });
        Ok(())
    }

    pub fn forget(&self, id: &str) {
        unwatch(&self.watcher, &self.followed, id, |_| true);
    }
}

fn unwatch(watcher: &Mutex<RecommendedWatcher>, followed: &Followed, id: &str, is_meant: impl Fn(&Watch) -> bool) {
    let mut watcher = locked(watcher);
    let mut followed = locked(followed);
    let watch = if followed.get(id).is_some_and(is_meant) { followed.remove(id) } else { None };
    drop(followed);
    if let Some(watch) = watch {
        // The watch is gone already if someone deleted the folder.
        let _ = watcher.unwatch(&watch.folder);
    }
}

/// Turns file events into announcements.
struct Router {
    sender: broadcast::Sender<String>,
    followed: Followed,
    with_new_output: Arc<Mutex<BTreeSet<String>>>,
    wake_announcer: mpsc::SyncSender<()>,
}

impl Router {
    fn start(sender: broadcast::Sender<String>, followed: Followed) -> io::Result<Self> {
        let (wake_announcer, wakes) = mpsc::sync_channel(1);
        let router = Self { sender: sender.clone(), followed, with_new_output: Arc::default(), wake_announcer };
        let with_new_output = Arc::clone(&router.with_new_output);
        thread::Builder::new().name("unit-output".into()).spawn(move || {
            for () in wakes {
                let ids = mem::take(&mut *locked(&with_new_output));
                for id in ids {
                    let _ = sender.send(id);
                }
                thread::sleep(OUTPUT_INTERVAL);
            }
        })?;
        Ok(router)
    }

    fn route(&self, event: notify::Result<Event>) {
        match event {
            Ok(event) if !event.need_rescan() => event.paths.iter().for_each(|path| self.route_path(path)),
            // Events were dropped, so any unit may have changed.
            _ => self.coalesce(locked(&self.followed).keys().cloned()),
        }
    }

    fn route_path(&self, path: &Path) {
        let mut names = path.iter().rev().map(|name| name.to_str());
        match (names.next().flatten(), names.next().flatten()) {
            (Some(OUTPUT), Some(id)) => self.coalesce([id.to_owned()]),
            (Some(REPORT | RUNNING), Some(id)) => drop(self.sender.send(id.to_owned())),
            _ => {}
        }
    }

    fn coalesce(&self, ids: impl IntoIterator<Item = String>) {
        locked(&self.with_new_output).extend(ids);
        // A full channel means that the announcer is due to run anyway.
        let _ = self.wake_announcer.try_send(());
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
