//! A local folder as objects.
//!
//! Every path is walked from the root one part at a time, by descriptor and without following symbolic links, so
//! neither a name nor a link that appears meanwhile can lead outside. An empty folder is the placeholder object
//! `NAME/`, and a folder goes with its last file, as a prefix does.

use std::fs::{File, FileTimes};
use std::io;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use rustix::fs::{self, AtFlags, Dir, FileType, Mode, OFlags, RenameFlags, Stat};
use rustix::io::Errno;
use uuid::Uuid;

use super::entry::{Entry, ListRange, Row, TEMPORARY, is_file_name};
use crate::backend::files;
use crate::backend::stream::{self, Outgoing};
use crate::error::{Error, Result};

/// Another request may remove a folder as empty just before a file is put in it.
const PLACING_ATTEMPTS: usize = 100;
const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

#[derive(Clone)]
pub(crate) struct Folder {
    pub root: Arc<Path>,
}

/// Removed when dropped.
pub(crate) struct Temporary {
    folder: Folder,
    name: String,
    file: File,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let root = path.canonicalize().and_then(|root| root.read_dir().map(|_| root));
        let root =
            root.map_err(|error| Error::invalid(format!("cannot read the folder {}: {error}", path.display())))?;
        Ok(Self { root: root.into() })
    }

    pub async fn entry(&self, name: &str) -> io::Result<Option<Entry>> {
        self.blocking(name, |folder, name| {
            let (parent, last) = split(name);
            let Some(parent) = folder.enter(parent)? else { return Ok(None) };
            if !last.is_empty() {
                return file_entry(&parent, last);
            }
            let is_empty = children(&parent, name)?.next().transpose()?.is_none();
            is_empty.then(|| placeholder(&parent)).transpose()
        })
        .await
    }

    pub async fn read(&self, name: &str, entry: Entry, range: Range<u64>) -> io::Result<Outgoing> {
        let open = move |folder: &Self, name: &str| {
            let (parent, last) = split(name);
            let parent = folder.enter(parent)?.ok_or(io::ErrorKind::NotFound)?;
            // Without NONBLOCK, a pipe that has just taken the name would hold the thread.
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file =
                absent_as_none(fs::openat(parent, last, flags, Mode::empty()))?.ok_or(io::ErrorKind::NotFound)?;
            let stat = fs::fstat(&file)?;
            let is_same = is_file(&stat) && describe(&stat).identity == entry.identity;
            if is_same { Ok(File::from(file)) } else { Err(io::ErrorKind::NotFound.into()) }
        };
        stream::from_file(self.blocking(name, open).await?.into(), Some(range)).await
    }

    pub async fn list(&self, span: ListRange) -> io::Result<Vec<Row>> {
        self.blocking(split(&span.prefix.clone()).0, move |folder, start| {
            let mut rows = Vec::new();
            if start.is_empty() || is_file_name(start) {
                folder.walk(start, &span, &mut rows)?;
            }
            Ok(rows)
        })
        .await
    }

    fn walk(&self, name: &str, span: &ListRange, rows: &mut Vec<Row>) -> io::Result<()> {
        let ListRange { prefix, from, is_shallow, limit } = span;
        let Some(mut folder) = self.enter(name)? else { return Ok(()) };
        let mut names = children(&folder, name)?.collect::<io::Result<Vec<_>>>()?;
        if names.is_empty() && !name.is_empty() && name >= from.as_str() && name.starts_with(prefix) {
            rows.push((name.into(), Some(placeholder(&folder)?)));
        }
        names
            .retain(|name| name.starts_with(prefix) && (name >= from || name.ends_with('/') && from.starts_with(name)));
        names.sort_unstable();
        for child in names {
            if rows.len() >= *limit {
                break;
            }
            if !child.ends_with('/') {
                rows.extend(file_entry(&folder, split(&child).1)?.map(|entry| (child, Some(entry))));
            } else if *is_shallow && &child >= from {
                rows.push((child, None));
            } else {
                // Closed meanwhile, or a deep tree would use up the process's descriptors.
                drop(folder);
                self.walk(&child, span, rows)?;
                let Some(again) = self.enter(name)? else { break };
                folder = again;
            }
        }
        Ok(())
    }

    pub async fn temporary(&self) -> io::Result<(Temporary, tokio::fs::File)> {
        self.blocking(&format!("{TEMPORARY}{}", Uuid::new_v4().simple()), |folder, name| {
            let file = File::create_new(folder.root.join(name))?;
            let temporary = Temporary { folder: folder.clone(), name: name.into(), file };
            let writer = temporary.file.try_clone()?.into();
            Ok((temporary, writer))
        })
        .await
    }

    pub async fn make_folder(&self, name: &str) -> io::Result<Entry> {
        self.blocking(name, |folder, name| folder.within_new(name, |made| Ok(placeholder(made)))?).await
    }

    pub async fn delete(&self, name: &str) -> io::Result<()> {
        self.blocking(name, |folder, name| {
            let (parent, last) = split(name);
            if let Some(parent) = folder.enter(parent)?.filter(|_| !last.is_empty()) {
                fs::unlinkat(&parent, last, AtFlags::empty())?;
                fs::fsync(parent)?;
            }
            folder.prune(parent)
        })
        .await
    }

    pub async fn rename(&self, from: &str, to: &str, only_new: bool) -> io::Result<()> {
        let to = to.to_owned();
        self.blocking(from, move |folder, from| {
            let ((above, old), (parent, new)) = (split(from), split(&to));
            let source = folder.enter(above)?.ok_or_else(removed)?;
            folder.within_new(parent, |parent| {
                let own = fs::statat(&source, old, AtFlags::SYMLINK_NOFOLLOW)?;
                match fs::statat(parent, new, AtFlags::SYMLINK_NOFOLLOW) {
                    Ok(other) if !is_file(&other) => return Err(Errno::ISDIR),
                    Ok(_) if only_new => return Err(Errno::EXIST),
                    // Renaming one hard link onto another would leave both.
                    Ok(other) if own.st_nlink > 1 && (other.st_dev, other.st_ino) == (own.st_dev, own.st_ino) => {
                        fs::unlinkat(&source, old, AtFlags::empty())?;
                    }
                    _ => match only_new.then(|| fs::renameat_with(&source, old, parent, new, RenameFlags::NOREPLACE)) {
                        // Some file systems lack the flag.
                        None | Some(Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP)) => {
                            fs::renameat(&source, old, parent, new)?;
                        }
                        Some(renamed) => renamed?,
                    },
                }
                fs::fsync(parent)
            })?;
            fs::fsync(source)?;
            folder.prune(above)
        })
        .await
    }

    pub async fn sweep(&self, before: Timestamp) -> io::Result<()> {
        for name in files::file_names(&self.root).await?.iter().filter(|name| name.starts_with(TEMPORARY)) {
            files::discard_if_older(&self.root.join(name), before).await;
        }
        Ok(())
    }

    /// Removes the folder and those above it, for as long as they are empty.
    fn prune(&self, mut name: &str) -> io::Result<()> {
        while let Some((above, last)) = name.strip_suffix('/').map(split)
            && let Some(parent) = self.enter(above)?
            && fs::unlinkat(parent, last, AtFlags::REMOVEDIR).is_ok()
        {
            name = above;
        }
        Ok(())
    }

    fn open_root(&self) -> io::Result<OwnedFd> {
        let gone =
            |error| io::Error::other(Error::unavailable(format!("The bucket's folder cannot be opened: {error}.")));
        fs::open(&*self.root, FOLDER, Mode::empty()).map_err(gone)
    }

    /// Opens the folder `a/b/`, if each part is a real folder.
    fn enter(&self, name: &str) -> io::Result<Option<OwnedFd>> {
        let root = self.open_root()?;
        absent_as_none(name.split_terminator('/').try_fold(root, |folder, part| step(&folder, part)))
    }

    /// Acts in a folder, which is made if it is absent.
    fn within_new<T>(&self, name: &str, act: impl Fn(&OwnedFd) -> rustix::io::Result<T>) -> io::Result<T> {
        let make = |folder: OwnedFd, part: &str| {
            match fs::mkdirat(&folder, part, Mode::from_raw_mode(0o777)) {
                Ok(()) => fs::fsync(&folder)?,
                Err(Errno::EXIST) => {}
                Err(error) => return Err(error),
            }
            step(&folder, part)
        };
        for _ in 0..PLACING_ATTEMPTS {
            let refusal = match name.split_terminator('/').try_fold(self.open_root()?, make).and_then(|made| act(&made))
            {
                Ok(done) => return Ok(done),
                Err(Errno::NOENT) => continue,
                Err(Errno::NOTDIR | Errno::LOOP | Errno::ISDIR) => io::Error::other(Error::conflict(
                    "In a mounted folder, a name cannot be both a file and a folder, or pass through a symbolic link.",
                )),
                Err(Errno::NAMETOOLONG) => {
                    io::Error::other(Error::invalid("A part of the name is too long for the bucket's file system."))
                }
                Err(error) => error.into(),
            };
            self.prune(name)?;
            return Err(refusal);
        }
        self.prune(name).and(Err(removed()))
    }

    async fn blocking<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Self, &str) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let (folder, name) = (self.clone(), name.to_owned());
        tokio::task::spawn_blocking(move || work(&folder, &name)).await?.map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                io::Error::other(Error::forbidden(format!("The bucket's folder refuses the server: {error}.")))
            }
            _ => error,
        })
    }
}

impl Temporary {
    /// Gives the file its name in one step. Its time of change, in microseconds, is its generation.
    pub async fn place(self, name: &str, generation: u64, only_new: bool) -> io::Result<Entry> {
        let folder = self.folder.clone();
        let place = move |folder: &Folder, name: &str| {
            let modified = SystemTime::UNIX_EPOCH + Duration::from_micros(generation);
            self.file.set_times(FileTimes::new().set_modified(modified))?;
            let (root, (parent, last)) = (folder.open_root()?, split(name));
            folder.within_new(parent, |parent| {
                match fs::statat(parent, last, AtFlags::SYMLINK_NOFOLLOW) {
                    Ok(old) if !is_file(&old) => return Err(Errno::ISDIR),
                    // A private file stays private when it is replaced.
                    Ok(old) => fs::fchmod(&self.file, Mode::from_raw_mode(old.st_mode & 0o777))?,
                    Err(_) => {}
                }
                match only_new.then(|| fs::linkat(&root, &self.name, parent, last, AtFlags::empty())) {
                    // Some file systems have no hard links.
                    None | Some(Err(Errno::PERM | Errno::NOTSUP)) => fs::renameat(&root, &self.name, parent, last)?,
                    Some(linked) => linked?,
                }
                fs::fsync(parent)
            })?;
            Ok(describe(&fs::fstat(&self.file)?))
        };
        folder.blocking(name, place).await
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(self.folder.root.join(&self.name));
    }
}

fn removed() -> io::Error {
    io::Error::other(Error::unavailable("The file or its folder was removed during the write. Try again."))
}

/// Splits after the last slash.
fn split(name: &str) -> (&str, &str) {
    name.split_at(name.rfind('/').map_or(0, |slash| slash + 1))
}

fn step(folder: &OwnedFd, part: &str) -> rustix::io::Result<OwnedFd> {
    fs::openat(folder, part, FOLDER | OFlags::NOFOLLOW, Mode::empty())
}

fn absent_as_none<T>(outcome: rustix::io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NAMETOOLONG) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// The full names of the files and folders in a folder. A folder's ends in a slash, and so sorts as its content does.
fn children(folder: &OwnedFd, name: &str) -> io::Result<impl Iterator<Item = io::Result<String>>> {
    let full_name = move |child: fs::DirEntry| {
        let last = child.file_name().to_str().ok()?;
        let kind = match child.file_type() {
            FileType::Unknown => {
                FileType::from_raw_mode(fs::statat(folder, last, AtFlags::SYMLINK_NOFOLLOW).ok()?.st_mode)
            }
            known => known,
        };
        let full = match kind {
            FileType::RegularFile => format!("{name}{last}"),
            FileType::Directory => format!("{name}{last}/"),
            _ => return None,
        };
        is_file_name(&full).then_some(full)
    };
    Ok(Dir::read_from(folder)?.filter_map(move |child| child.map(full_name).map_err(io::Error::from).transpose()))
}

fn is_file(stat: &Stat) -> bool {
    FileType::from_raw_mode(stat.st_mode) == FileType::RegularFile
}

fn file_entry(folder: &OwnedFd, name: &str) -> io::Result<Option<Entry>> {
    Ok(absent_as_none(fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW))?.filter(is_file).as_ref().map(describe))
}

/// Its generation is fixed, since a folder's own time changes with what passes through it.
fn placeholder(folder: &OwnedFd) -> io::Result<Entry> {
    Ok(Entry { generation: 1, size: 0, ..describe(&fs::fstat(folder)?) })
}

fn describe(stat: &Stat) -> Entry {
    let modified = Timestamp::new(stat.st_mtime, stat.st_mtime_nsec as i32).unwrap_or_default();
    Entry {
        generation: modified.as_microsecond().max(1).unsigned_abs(),
        size: stat.st_size.unsigned_abs(),
        modified,
        identity: Some(stat.st_ino.to_string()),
    }
}
