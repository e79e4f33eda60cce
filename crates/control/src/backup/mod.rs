//! What a backup holds besides the store and the objects: the server's keys, and the data of this host's engines.

mod snapshot;

use std::io;
use std::path::{Path, PathBuf};

use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Code, Error, Result};
use hearth_model::azure::ControlPlane;
use hearth_model::cluster::Cluster;
use hearth_model::metastore::Metastore;
use hearth_runtime::delete_tree;
use hearth_store::Query;
use http::Response;
use http::header::CONTENT_TYPE;
use tokio::task::spawn_blocking;

use crate::Control;
use crate::audit::Deed;
use crate::records::{Record, tag};

/// The small file of a backup that names what it lacks, one thing on each line.
pub const LEFT_OUT: &str = "left-out.txt";
/// The files and folders of the state folder that hold its keys.
const KEYS: [&str; 3] = ["token", "proxy", "tls"];
/// The start of the name of a [`Stage`]. It is among the clusters' folders, so that it can link to their files.
const STAGE: &str = ".backup-";

/// The folder that has the snapshots for one backup, and goes with it.
struct Stage(PathBuf);

impl AsRef<Path> for Stage {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let folder = std::mem::take(&mut self.0);
        std::thread::spawn(move || delete_tree(&folder));
    }
}

/// It is noted although it changes nothing, since it holds every secret.
pub(crate) async fn answer(control: &Control, deed: &Deed) -> Result<Response<Body>> {
    control.note(deed, "OK").await?;
    let (folders, mut left_out) = engine_folders(control).await?;
    let state = control.options.folder.clone();
    let stage = Stage(control.config.clusters_folder.join(format!("{STAGE}{}", crate::new_uuid())));
    let gather = move || {
        for (owner, folder) in folders {
            let failed = |error| Error::new(Code::Unavailable, format!("Could not back up {owner}: {error}"));
            let target = stage.0.join(folder.file_name().unwrap_or_default());
            let others = snapshot::take(&folder, &target).map_err(failed)?;
            left_out.extend(others.iter().map(|path| format!("{:?}, which is not a plain file", folder.join(path))));
        }
        let mut files = state.map_or(Ok(Vec::new()), |state| read_keys(&state)).map_err(Error::internal)?;
        files.extend((!left_out.is_empty()).then(|| (LEFT_OUT.to_owned(), left_out.join("\n").into_bytes())));
        Ok::<_, Error>((files, stage))
    };
    let (files, stage) = spawn_blocking(gather).await.map_err(Error::internal)??;
    let bytes = Body::from_stream(control.config.storage.back_up(files, stage));
    Ok(([(CONTENT_TYPE, "application/x-tar")], bytes).into_response())
}

/// The name and the folder of each resource that has data on this host, and words for the data on other hosts.
async fn engine_folders(control: &Control) -> Result<(Vec<(String, PathBuf)>, Vec<String>)> {
    let (mut folders, mut left_out) = (Vec::new(), Vec::new());
    let kinds = [
        (ControlPlane::KIND, "Kubernetes objects and keys"),
        (Cluster::KIND, "tables and HDFS"),
        (Metastore::KIND, "tables"),
    ];
    for (kind, data) in kinds {
        for document in control.documents(Query::of(kind)).await? {
            if let Some(url) = control.elsewhere(&document.tags).await? {
                left_out.push(format!("the {data} of {}, which are on the host of the server at {url}", document.name));
            } else if kind == Metastore::KIND {
                folders.push((document.name.clone(), control.metastore_folder(&document.name)));
            } else if let Some(uuid) = document.tags.get(tag::UUID) {
                folders.push((document.name.clone(), control.config.clusters_folder.join(uuid)));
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

impl Control {
    /// Deletes the snapshots of backups that ended with an earlier server.
    pub fn discard_unfinished_backups(&self) -> io::Result<()> {
        for entry in std::fs::read_dir(&self.config.clusters_folder)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(STAGE) {
                delete_tree(&entry.path())?;
            }
        }
        Ok(())
    }
}
