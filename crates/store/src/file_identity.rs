//! What tells a file or a folder from a copy of it, even at the same path.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, fs, io};

pub struct FileIdentity {
    pub inode: u64,
    /// Since the epoch, where the file system keeps it. Two disks can have the same inode.
    pub born: Option<Duration>,
}

impl FileIdentity {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self { inode: file.ino(), born: file.created().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()) })
    }
}

/// The form that is stored.
impl fmt::Display for FileIdentity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.inode, self.born.unwrap_or_default().as_nanos())
    }
}
