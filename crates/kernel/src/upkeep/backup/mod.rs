//! What a backup holds besides the store and the objects: the server's keys, and the data folders of this host's resources.

mod snapshot;

use std::io;
use std::path::{Path, PathBuf};

use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Code, Error, Result};
use hearth_runtime::delete_tree;
use hearth_store::{Document, Query};
use http::Response;
use http::header::CONTENT_TYPE;
use tokio::task::spawn_blocking;

use crate::{Context, RequestContext};

/// The small file of a backup that names what it lacks, one thing on each line.
pub const LEFT_OUT: &str = "left-out.txt";
/// The files and folders of the state folder that hold its keys.
const KEYS: [&str; 3] = ["token", "proxy", "tls"];
/// The start of the name of a [`StagingFolder`]. It is among the data folders, so that it can link to their files.
const STAGE: &str = ".backup-";

/// The files that a kind of resource keeps on its server's host.
#[derive(Clone, Copy)]
pub struct DataFolder {
    /// Under [`Config::data_root`](crate::Config). Retention deletes one that is named by a UUID and has lost its owner.
    pub name: fn(&Document) -> Option<String>,
    /// Such as "tables", for a backup to say what it lacks.
    pub contents: &'static str,
    /// The entries that a backup takes. The rest is made again from the record.
    pub kept: &'static [&'static str],
    /// Whether a file is only ever added to, so that a link to it is as good as a copy.
    pub only_grows: fn(&Path) -> bool,
    /// Whether a path inside a kept entry is left out.
    pub is_scratch: fn(&Path) -> bool,
}

/// Writes the archive, with the store and the objects in it.
pub trait BackupWriter: Send + Sync {
    /// `files` are small ones, by their names.
    fn write(&self, files: Vec<(String, Vec<u8>)>, stage: StagingFolder) -> Body;
}

/// The folder that has the snapshots for one backup, and goes with it.
pub struct StagingFolder(PathBuf);

impl AsRef<Path> for StagingFolder {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Drop for StagingFolder {
    fn drop(&mut self) {
        let folder = std::mem::take(&mut self.0);
        std::thread::spawn(move || delete_tree(&folder));
    }
}

/// It is noted although it changes nothing, since it holds every secret.
pub(crate) async fn answer(ctx: &RequestContext) -> Result<Response<Body>> {
    let writer = ctx.kernel.registered.backup_writer.clone();
    let writer = writer.ok_or_else(|| Error::unimplemented("No service of this server can write a backup."))?;
    ctx.note("OK").await?;
    let (folders, mut left_out) = data_folders(ctx).await?;
    let state = ctx.kernel.config.options.state_folder.clone();
    let stage = StagingFolder(ctx.kernel.config.data_root.join(format!("{STAGE}{}", ctx.new_uuid())));
    let gather = move || {
        for (owner, folder, data) in folders {
            let failed = |error| Error::new(Code::Unavailable, format!("Could not back up {owner}: {error}"));
            let target = stage.0.join(folder.file_name().unwrap_or_default());
            let others = snapshot::take(&folder, &target, data).map_err(failed)?;
            left_out.extend(others.iter().map(|path| format!("{:?}, which is not a plain file", folder.join(path))));
        }
        let mut files = state.map_or(Ok(Vec::new()), |state| read_keys(&state)).map_err(Error::internal)?;
        files.extend((!left_out.is_empty()).then(|| (LEFT_OUT.to_owned(), left_out.join("\n").into_bytes())));
        Ok::<_, Error>((files, stage))
    };
    let (files, stage) = spawn_blocking(gather).await.map_err(Error::internal)??;
    let bytes = writer.write(files, stage);
    Ok(([(CONTENT_TYPE, "application/x-tar")], bytes).into_response())
}

/// The name and the folder of each resource that has data on this host, and words for the data on other hosts.
async fn data_folders(ctx: &Context) -> Result<(Vec<(String, PathBuf, DataFolder)>, Vec<String>)> {
    let (mut folders, mut left_out) = (Vec::new(), Vec::new());
    for kind in &ctx.kernel.registered.kinds {
        let Some(data) = kind.profile.data else { continue };
        for document in ctx.documents(Query::of(kind.name)).await? {
            if let Some(url) = ctx.elsewhere(&document.tags).await? {
                let (contents, owner) = (data.contents, document.name);
                left_out.push(format!("the {contents} of {owner}, which are on the host of the server at {url}"));
            } else if let Some(folder) = (data.name)(&document) {
                folders.push((document.name, ctx.kernel.config.data_root.join(folder), data));
            }
        }
    }
    Ok((folders, left_out))
}

fn read_keys(folder: &Path) -> io::Result<Vec<(String, Vec<u8>)>> {
    let mut names = Vec::from(KEYS.map(str::to_owned));
    for inner in KEYS.into_iter().filter(|name| folder.join(name).is_dir()) {
        for entry in std::fs::read_dir(folder.join(inner))? {
            names.push(format!("{inner}/{}", entry?.file_name().display()));
        }
    }
    // The others are made from these when they are needed.
    names.retain(|name| folder.join(name).is_file() && !name.contains('-') && !name.contains("/."));
    names.into_iter().map(|name| std::fs::read(folder.join(&name)).map(|content| (name, content))).collect()
}

pub(crate) fn discard_unfinished(data_root: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(data_root)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(STAGE) {
            delete_tree(&entry.path())?;
        }
    }
    Ok(())
}
