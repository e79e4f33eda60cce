//! Creating, listing and removing local files.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use tokio::fs::{self, File};

use crate::error::{Error, Result};

pub(crate) async fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder).await?.sync_all().await
}

pub(crate) async fn create_folder(parent: &Path, name: &str) -> Result<Arc<Path>> {
    let folder: PathBuf = parent.join(name);
    let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).await;
    created.map_err(|error| Error::internal(format!("cannot create {}: {error}", folder.display())))?;
    sync_folder(parent).await?;
    Ok(folder.into())
}

pub(crate) async fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let mut entries = fs::read_dir(folder).await?;
    let mut names = Vec::new();
    while let Some(entry) = entries.next_entry().await? {
        names.extend(entry.file_name().into_string());
    }
    Ok(names)
}

pub(crate) async fn discard_file(file: &Path) {
    note_removal(fs::remove_file(file).await);
}

pub(crate) async fn discard_if_older(file: &Path, than: Timestamp) {
    let modified = fs::symlink_metadata(file).await.and_then(|metadata| metadata.modified());
    if modified.is_ok_and(|modified| Timestamp::try_from(modified).is_ok_and(|modified| modified < than)) {
        discard_file(file).await;
    }
}

/// A failure costs only space, and the next sweep tries again.
pub(crate) fn note_removal(outcome: io::Result<()>) {
    if let Err(error) = outcome
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, "could not remove bytes that storage no longer needs");
    }
}
