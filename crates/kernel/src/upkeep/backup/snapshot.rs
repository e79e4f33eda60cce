//! The data in a resource's folder as it was at one instant, taken while its daemons run.
//!
//! Each round brings the snapshot up to date. When one finds nothing to do, every file has stayed as it is since the
//! round before, so the snapshot is what killing all the daemons between the two would have left. Databases and file
//! systems each recover from that by their logs, and agree with each other, which their own online backups would not.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::DataFolder;

/// How long after the first round a quiet moment may take to come.
const QUIET_TIMEOUT: Duration = Duration::from_secs(120);
/// Two writes that are closer than this may leave a file with the same time.
const COARSEST_CLOCK: Duration = Duration::from_secs(2);
const BUFFER_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
enum Held {
    Folder,
    /// With its inode, which no other file can get while the link lasts.
    Link(u64),
    Copy {
        stamp: Stamp,
        /// Whether a change could have left the stamp as it is.
        is_recent: bool,
    },
    /// A symbolic link or a device, which is left out.
    Other,
}

/// A file's inode, length and time of change.
type Stamp = (u64, u64, SystemTime);

struct Snapshot<'a> {
    source: &'a Path,
    target: &'a Path,
    data: DataFolder,
    held: HashMap<PathBuf, Held>,
}

/// Makes `target`, and returns the paths that are left out for being neither files nor folders. It blocks.
pub(super) fn take(source: &Path, target: &Path, data: DataFolder) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(target)?;
    let mut snapshot = Snapshot { source, target, data, held: HashMap::new() };
    snapshot.round()?;
    let started = Instant::now();
    while let Some(changed) = snapshot.round()? {
        if started.elapsed() > QUIET_TIMEOUT {
            let (changed, seconds) = (changed.display(), QUIET_TIMEOUT.as_secs());
            let problem = format!("its files, such as {changed}, changed for {seconds} s with no pause; try again");
            return Err(io::Error::new(ErrorKind::TimedOut, problem));
        }
    }
    Ok(snapshot.held.into_iter().filter(|(_, held)| *held == Held::Other).map(|(path, _)| path).collect())
}

impl Snapshot<'_> {
    /// Returns a path that had changed, if any had.
    fn round(&mut self) -> io::Result<Option<PathBuf>> {
        let (mut before, mut changed) = (std::mem::take(&mut self.held), None);
        let mut paths = Vec::from_iter(self.data.kept.iter().map(PathBuf::from));
        while let Some(path) = paths.pop() {
            let was = before.remove(&path);
            match self.visit(&path, was, &mut paths) {
                Ok((held, is_new)) => {
                    changed = is_new.then(|| path.clone()).or(changed);
                    self.held.insert(path, held);
                }
                // It was listed a moment ago, unless it is one of those that a resource need not have.
                Err(error) if is_gone(&error) => {
                    self.discard(&path)?;
                    let is_listed = path.components().count() > 1;
                    changed = (is_listed || was.is_some()).then_some(path).or(changed);
                }
                Err(error) => return Err(io::Error::new(error.kind(), format!("{}: {error}", path.display()))),
            }
        }
        for path in before.into_keys() {
            self.discard(&path)?;
            changed = Some(path);
        }
        Ok(changed)
    }

    /// How the path is held now, and whether it had to be taken anew. A folder's entries are added to `paths`.
    fn visit(&self, path: &Path, was: Option<Held>, paths: &mut Vec<PathBuf>) -> io::Result<(Held, bool)> {
        let (source, target, now) = (self.source.join(path), self.target.join(path), SystemTime::now());
        let metadata = fs::symlink_metadata(&source)?;
        let stamp = stamp(&metadata)?;
        let copy = Held::Copy { stamp, is_recent: now < stamp.2 + COARSEST_CLOCK };
        if metadata.is_dir() {
            let inner = fs::read_dir(&source)?.map(|entry| Ok(path.join(entry?.file_name())));
            paths.extend(
                inner.collect::<io::Result<Vec<_>>>()?.into_iter().filter(|path| !(self.data.is_scratch)(path)),
            );
        }
        match was {
            Some(Held::Folder) if metadata.is_dir() => return Ok((Held::Folder, false)),
            Some(Held::Other) if !metadata.is_dir() && !metadata.is_file() => return Ok((Held::Other, false)),
            Some(Held::Link(inode)) if inode == metadata.ino() => return Ok((Held::Link(inode), false)),
            Some(Held::Copy { stamp: then, is_recent })
                if then == stamp && (!is_recent || are_equal(&source, &target)?) =>
            {
                return Ok((copy, false));
            }
            Some(_) => self.discard(path)?,
            None => {}
        }
        let held = if metadata.is_dir() {
            fs::create_dir(&target).map(|()| Held::Folder)?
        } else if !metadata.is_file() {
            Held::Other
        } else if (self.data.only_grows)(path) && fs::hard_link(&source, &target).is_ok() {
            Held::Link(fs::symlink_metadata(&target)?.ino())
        } else {
            let mut file = File::create(&target)?;
            io::copy(&mut File::open(&source)?, &mut file)?;
            file.set_modified(stamp.2).map(|()| copy)?
        };
        Ok((held, true))
    }

    fn discard(&self, path: &Path) -> io::Result<()> {
        let target = self.target.join(path);
        match fs::symlink_metadata(&target) {
            Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(target),
            Ok(_) => fs::remove_file(target),
            Err(error) if is_gone(&error) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn stamp(metadata: &Metadata) -> io::Result<Stamp> {
    Ok((metadata.ino(), metadata.len(), metadata.modified()?))
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn are_equal(one: &Path, other: &Path) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(BUFFER_BYTES, file));
    let (mut one, mut other) = (open(one)?, open(other)?);
    loop {
        let (first, second) = (one.fill_buf()?, other.fill_buf()?);
        let length = first.len().min(second.len());
        if length == 0 || first[..length] != second[..length] {
            return Ok(first.is_empty() && second.is_empty());
        }
        one.consume(length);
        other.consume(length);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{FileExt, symlink};
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    const DATA: DataFolder = DataFolder {
        name: |_| None,
        contents: "tables",
        kept: &["absent", "metastore", "warehouse"],
        only_grows: |path| path.starts_with("warehouse"),
        is_scratch: |path| path.ends_with("_temporary"),
    };

    /// The writer keeps a log ahead of its pages, and makes a table's file before it logs it and removes the last after.
    #[test]
    fn a_snapshot_is_of_one_instant_while_a_daemon_writes() {
        let folder = tempfile::tempdir().unwrap();
        let (source, enough) = (folder.path().join("source"), AtomicBool::new(false));
        for inner in ["metastore", "warehouse/table/_temporary", "conf"] {
            fs::create_dir_all(source.join(inner)).unwrap();
        }
        symlink("/etc", source.join("warehouse/link")).unwrap();
        let files = ["log", "first", "second"].map(|name| File::create(source.join("metastore").join(name)).unwrap());
        let part = |root: &Path, count: u64| root.join(format!("warehouse/table/part-{count}"));
        let step = |count: u64| {
            fs::write(part(&source, count), "rows").unwrap();
            files.iter().for_each(|file| file.write_all_at(&count.to_le_bytes(), 0).unwrap());
            let _ = fs::remove_file(part(&source, count - 1));
        };
        step(1);
        let snapshots = std::thread::scope(|scope| {
            scope.spawn(|| {
                for count in (2..).take_while(|_| !enough.load(Ordering::Relaxed)) {
                    step(count);
                    std::thread::sleep(Duration::from_micros(if count % 20 == 0 { 20_000 } else { 50 }));
                }
            });
            let targets = (0..30).map(|number| folder.path().join(number.to_string()));
            let snapshots = Vec::from_iter(targets.map(|target| (take(&source, &target, DATA), target)));
            enough.store(true, Ordering::Relaxed);
            snapshots
        });
        for (left_out, target) in snapshots {
            assert_eq!(left_out.unwrap(), [Path::new("warehouse/link")]);
            let read = |name| fs::read(target.join("metastore").join(name)).unwrap().try_into().unwrap();
            let [log, first, second] = ["log", "first", "second"].map(read).map(u64::from_le_bytes);
            assert!(log >= first && first >= second && log - second <= 1, "{log} {first} {second}");
            assert!(part(&target, log).exists() && !part(&target, log + 2).exists());
            assert!(!target.join("conf").exists() && !target.join("warehouse/table/_temporary").exists());
        }
    }
}
