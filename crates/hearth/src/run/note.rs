//! What a run leaves in the state folder, so that the server can tell when the run has gone and its workflow has not.
//!
//! The run keeps its note locked, and the lock ends with the process, however that ends.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use hearth_aip::location::Location;
use hearth_dataproc::Abandoned;
use hearth_execution::Request;

use super::staging;
use crate::folders::Folders;
use crate::say;
use crate::status::short_id;

const FOLDER: &str = "locks/workflows";
/// A run may be killed while its request is on the way, so a note outlives it by this long if it has no workflow.
const REQUEST_LIMIT: Duration = Duration::from_secs(3600);

/// It is named for the run's request id. Dropping it leaves the workflow to be cancelled.
pub struct Note {
    path: PathBuf,
    _locked: File,
}

impl Note {
    pub fn write(folders: &Folders, id: &str, location: &Location, bucket: &str) -> Result<Self> {
        let folder = folders.private_folder(FOLDER)?;
        let path = folder.join(id);
        let write = || -> io::Result<File> {
            // No server may see it unlocked, and it must outlast a power cut as the workflow does.
            let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
            draft.as_file().lock()?;
            write!(draft, "{location} {bucket}")?;
            draft.as_file().sync_all()?;
            let file = draft.persist(&path)?;
            File::open(&folder)?.sync_all().map(|()| file)
        };
        let locked = write().with_context(|| format!("could not write {}", path.display()))?;
        Ok(Self { path, _locked: locked })
    }

    /// The server removes one that stays.
    pub fn remove(self) {
        let _ = fs::remove_file(self.path);
    }
}

/// Cancels the workflows of runs that have gone, and then deletes their files. Says whether any has yet to end.
pub async fn cancel_abandoned(owner: &Request, state_folder: &Path) -> bool {
    let mut is_busy = false;
    for entry in fs::read_dir(state_folder.join(FOLDER)).into_iter().flatten().flatten() {
        let id = entry.file_name().to_string_lossy().into_owned();
        let Ok(file) = File::open(entry.path()) else { continue };
        if id.starts_with('.') || file.try_lock_shared().is_err() {
            continue;
        }
        is_busy |= settle(owner, &entry.path(), &id).await.unwrap_or_else(|error| {
            tracing::debug!("{}: {error:#}; trying again", entry.path().display());
            true
        });
    }
    is_busy
}

async fn settle(owner: &Request, note: &Path, id: &str) -> Result<bool> {
    let text = fs::read_to_string(note)?;
    if let Some((Ok(location), bucket)) = text.split_once(' ').map(|(place, bucket)| (Location::parse(place), bucket)) {
        match hearth_dataproc::cancel_abandoned(owner, &location, id).await? {
            Abandoned::Cancelled(name) => {
                say(format_args!("Cancelling workflow {}, since its `hearth run` has gone.", short_id(&name)));
                return Ok(true);
            }
            Abandoned::Ending => return Ok(true),
            Abandoned::Unknown if note.metadata()?.modified()?.elapsed().unwrap_or_default() < REQUEST_LIMIT => {
                return Ok(false);
            }
            Abandoned::Unknown | Abandoned::Ended => {
                let staged = format!("gs://{bucket}/{}", staging::prefix(id));
                if let Err(error) = owner.state.buckets.delete_prefix(owner, &staged).await {
                    tracing::warn!("{staged} could not be deleted: {error}");
                }
            }
        }
    }
    fs::remove_file(note)?;
    Ok(false)
}
