//! The part of a backup that is a tree of folders and plain files. It has no links, so nothing in it leads outside.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use tar::EntryType;
use tokio::fs::{self, DirBuilder, File};
use tokio::io::AsyncWriteExt;

use super::format::unnamed_head;

pub(super) const NAME: &str = "clusters";
pub(super) const MAX_PATH_BYTES: u64 = 4096;

/// The paths under `tree`, each after its folder's.
pub(super) async fn list(tree: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut paths, mut folders) = (Vec::new(), Vec::from_iter(fs::try_exists(tree).await?.then(PathBuf::new)));
    while let Some(folder) = folders.pop() {
        let mut entries = fs::read_dir(tree.join(&folder)).await?;
        while let Some(entry) = entries.next_entry().await? {
            let (path, kind) = (folder.join(entry.file_name()), entry.file_type().await?);
            folders.extend(kind.is_dir().then(|| path.clone()));
            paths.extend((kind.is_dir() || kind.is_file()).then_some(path));
        }
    }
    Ok(paths)
}

/// All that comes before the content. A long name takes an entry of its own, as GNU tar has it.
pub(super) fn head(path: &Path, metadata: &Metadata, size: u64) -> io::Result<Vec<u8>> {
    let kind = if metadata.is_dir() { EntryType::Directory } else { EntryType::Regular };
    let mut head = unnamed_head(kind, size, metadata.mtime().try_into().unwrap_or(0));
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_data(&mut head, Path::new(NAME).join(path), io::empty())?;
    Ok(std::mem::take(builder.get_mut()))
}

/// The paths that a reader has met, and whether each is a folder.
#[derive(Default)]
pub(super) struct Layout(HashMap<PathBuf, bool>);

impl Layout {
    /// The entry's path under the tree, if that is new, plain, and in a folder that has come before.
    pub fn admit(&mut self, name: &[u8], is_folder: bool, size: u64) -> Option<PathBuf> {
        let name = name.strip_prefix(NAME.as_bytes())?.strip_prefix(b"/")?;
        let is_plain = name.split(|byte| *byte == b'/').all(|part| !matches!(part, b"" | b"." | b".."));
        let path = PathBuf::from(OsStr::from_bytes(name));
        let has_folder = path.parent().is_some_and(|it| it.as_os_str().is_empty() || self.0.get(it) == Some(&true));
        let is_sound = is_plain && has_folder && !name.contains(&0) && !(is_folder && size > 0);
        (is_sound && self.0.insert(path.clone(), is_folder).is_none()).then_some(path)
    }
}

/// Gives the file to write, unless it is a folder. Neither may exist.
pub(super) async fn create(path: &Path, is_folder: bool) -> io::Result<Option<File>> {
    if is_folder {
        return DirBuilder::new().mode(0o700).create(path).await.map(|()| None);
    }
    File::options().write(true).create_new(true).mode(0o600).open(path).await.map(Some)
}

/// The time is kept because Spark can choose files by it, and Delta dates its versions by it.
pub(super) async fn finish(mut file: File, seconds: u64) -> io::Result<()> {
    file.flush().await?;
    let (file, time) = (file.into_std().await, UNIX_EPOCH.checked_add(Duration::from_secs(seconds)));
    tokio::task::spawn_blocking(move || {
        file.set_modified(time.unwrap_or(UNIX_EPOCH))?;
        file.sync_all()
    })
    .await?
}
