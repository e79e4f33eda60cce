//! A unit's folder, which is all that the server and the shim share.
//!
//! There are two locks. The *gate*, on the folder itself, is held by whoever decides the unit's fate: starting it,
//! leaving a tombstone, declaring it lost or removing it. The *life lock* is held exclusively by the shim, from before
//! the start record until it dies. Everyone else takes that one shared, so a probe is never mistaken for a shim.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const SPEC: &str = "spec.json";
pub const LOCK: &str = "lock";
/// The start record: the id of the shim's session.
pub const STARTED: &str = "started.json";
/// The runtime's part of the report, written once the files are in place and the port is open.
pub const RUNNING: &str = "running.json";
pub const REPORT: &str = "report.json";
pub const OUTPUT: &str = "output";
/// A named pipe that the shim reads. A request is the grace in milliseconds, as a little-endian `u64`.
pub const STOP: &str = "stop";
pub const EXIT: &str = "exit.json";
/// Made once the survivors of a dead shim are gone, so that they are looked for only once. It is empty, and so fits on
/// a full disk.
pub const LOST: &str = "lost.json";
/// Where a warm unit listens.
pub const SOCKET: &str = "socket";
pub const WORK: &str = "work";

/// Its value differs for every unit, so it also marks the unit's processes.
pub const REPORT_VARIABLE: &str = "HEARTH_REPORT_FILE";
pub const STOPPED_FIRST: &str = "stopped before it started";

pub struct UnitFolder(pub PathBuf);

/// Unlocks explicitly, because a child that another thread is spawning shares the descriptor for a moment.
pub struct Held(File);

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl UnitFolder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn has(&self, name: &str) -> io::Result<bool> {
        self.path(name).try_exists()
    }

    pub fn open(&self, name: &str) -> io::Result<Option<File>> {
        if_found(File::open(self.path(name)))
    }

    /// Whether the unit was ever started or stopped.
    pub fn is_claimed(&self) -> io::Result<bool> {
        Ok(self.has(STARTED)? || self.has(EXIT)?)
    }

    /// Waits for the gate. `None` if there is no folder.
    pub fn gate(&self) -> io::Result<Option<Held>> {
        while let Some(folder) = if_found(File::open(&self.0))? {
            folder.lock()?;
            let held = Held(folder);
            // The previous holder may have removed the folder, and someone may have made another.
            let locked = held.0.metadata()?.ino();
            if if_found(fs::metadata(&self.0))?.is_some_and(|current| current.ino() == locked) {
                return Ok(Some(held));
            }
        }
        Ok(None)
    }

    pub fn create_and_gate(&self) -> io::Result<Held> {
        loop {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            if let Some(gate) = self.gate()? {
                gate.0.set_permissions(Permissions::from_mode(0o700))?;
                return Ok(gate);
            }
        }
    }

    pub fn shim_is_alive(&self) -> io::Result<bool> {
        let Some(lock) = self.open(LOCK)?.map(Held) else { return Ok(false) };
        match lock.0.try_lock_shared() {
            Ok(()) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        let Some(bytes) = if_found(fs::read(self.path(name)))? else { return Ok(None) };
        serde_json::from_slice(&bytes).map_err(|error| io::Error::other(format!("{name} is damaged: {error}")))
    }

    /// Sets disk space aside, so that a short record can still be written after a job has filled the disk.
    pub fn reserve(&self, name: &str) -> io::Result<()> {
        private_file().open(self.draft(name))?.write_all(&[b' '; 4096])
    }

    /// Replaces a record atomically and durably. Each record has one writer at a time.
    pub fn write(&self, name: &str, record: &impl Serialize) -> io::Result<()> {
        self.write_draft(name, record)?;
        self.adopt_draft(name)
    }

    pub fn write_draft(&self, name: &str, record: &impl Serialize) -> io::Result<()> {
        let bytes = serde_json::to_vec(record)?;
        let mut file = private_file().open(self.draft(name))?;
        file.write_all(&bytes)?;
        file.set_len(bytes.len() as u64)?;
        file.sync_all()
    }

    /// Whether the record's writer got as far as a whole draft.
    pub fn has_draft<T: DeserializeOwned>(&self, name: &str) -> io::Result<bool> {
        Ok(if_found(fs::read(self.draft(name)))?.is_some_and(|bytes| serde_json::from_slice::<T>(&bytes).is_ok()))
    }

    pub fn adopt_draft(&self, name: &str) -> io::Result<()> {
        fs::rename(self.draft(name), self.path(name))?;
        sync_folder(&self.0)
    }

    /// It becomes the record by a rename, so whoever has it open can read the record even once the folder is gone.
    pub fn draft(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.draft"))
    }

    /// Once the request is in the pipe the shim has it, whatever becomes of the server.
    pub fn request_stop(&self, grace: Duration) -> io::Result<()> {
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let pipe = match rustix::fs::open(self.path(STOP), flags, Mode::empty()) {
            Err(Errno::NOENT | Errno::NXIO) => return Ok(()),
            other => other?,
        };
        match File::from(pipe).write_all(&u64::try_from(grace.as_millis()).unwrap_or(u64::MAX).to_le_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            other => other,
        }
    }
}

pub fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    if fs::symlink_metadata(path)?.is_symlink() {
        return Err(io::Error::other(format!("{} is a symbolic link", path.display())));
    }
    fs::set_permissions(path, Permissions::from_mode(0o700))
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
