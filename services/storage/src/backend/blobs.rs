//! Immutable blobs, in a folder or an object store. No name that a client chose is ever in a path.

use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use tokio::fs::{self, File};
use tokio::runtime::Handle;

use crate::backend::appender::{Appender, Sink};
use crate::backend::blob_id::BlobTracker;
use crate::backend::files::{create_folder, discard_file, file_names, note_removal, sync_folder};
use crate::backend::remote::Remote;
use crate::backend::stream::{self, Incoming, Outgoing, Source};
use crate::error::Result;
use crate::model::checksum::Checksums;

const BLOBS: &str = "blobs";
pub(crate) const MARKER: &str = "hearth-place";
const BRANCHES: &str = "branches";

#[derive(Clone)]
enum Root {
    /// The folder of the blobs themselves.
    Folder(Arc<Path>),
    Remote(Remote),
}

impl Root {
    /// Removes a file of one of the place's folders, without waiting for an object store.
    fn remove_soon(&self, folder: &str, name: &str) {
        match (self, Handle::try_current()) {
            (Self::Folder(blobs), _) => drop(std::fs::remove_file(blobs.with_file_name(folder).join(name))),
            (Self::Remote(remote), Ok(runtime)) => {
                let (remote, key) = (remote.clone(), format!("{folder}/{name}"));
                runtime.spawn(async move { remote.delete(&key).await });
            }
            (Self::Remote(_), Err(_)) => {}
        }
    }
}

#[derive(Clone)]
pub(crate) struct Blobs {
    root: Root,
    pub tracker: Arc<BlobTracker>,
}

impl Blobs {
    pub async fn in_folder(folder: &Path) -> Result<Self> {
        Ok(Self { root: Root::Folder(create_folder(folder, BLOBS).await?), tracker: Arc::default() })
    }

    pub fn in_remote(remote: Remote) -> Self {
        Self { root: Root::Remote(remote), tracker: Arc::default() }
    }

    /// Streams the source into a new, durable blob.
    pub async fn write(&self, source: &mut impl Source) -> Result<(NewBlob, Checksums)> {
        let blob = self.name();
        let checksums = Appender::fill(self.create(&blob.id).await?, source).await?.finish().await?;
        Ok((blob, checksums))
    }

    pub fn name(&self) -> NewBlob {
        NewBlob { id: self.tracker.begin(), kept: false, blobs: self.clone() }
    }

    pub async fn create(&self, id: &str) -> io::Result<Sink> {
        Ok(match &self.root {
            Root::Folder(folder) => Sink::file(File::create_new(folder.join(id)).await?, Some(folder.clone())),
            Root::Remote(remote) => Sink::Remote(remote.writer(&key(id), None)?),
        })
    }

    pub async fn read(&self, id: &str, range: Option<Range<u64>>) -> io::Result<Outgoing> {
        match &self.root {
            Root::Folder(folder) => stream::from_file(File::open(folder.join(id)).await?, range).await,
            Root::Remote(remote) => remote.read(&key(id), range, None).await,
        }
    }

    /// Each blob is opened when its turn comes.
    pub fn read_chained(&self, ids: Vec<String>) -> Outgoing {
        let blobs = self.clone();
        let open = move |id: String| {
            let blobs = blobs.clone();
            async move { blobs.read(&id, None).await }
        };
        futures::stream::iter(ids).then(open).try_flatten().boxed()
    }

    /// Joins blobs into a new, durable one.
    pub async fn concatenate(&self, ids: Vec<String>) -> io::Result<NewBlob> {
        let blob = self.name();
        let Root::Folder(folder) = &self.root else {
            let (mut sink, mut bytes) = (self.create(&blob.id).await?, self.read_chained(ids));
            while let Some(piece) = bytes.try_next().await? {
                sink.write(&piece).await?;
            }
            return sink.finish().await.map(|()| blob);
        };
        let (sources, target) = (Vec::from_iter(ids.iter().map(|id| folder.join(id))), folder.join(&blob.id));
        let copy = move || {
            let mut joined = std::fs::File::create_new(target)?;
            sources.iter().try_for_each(|source| io::copy(&mut std::fs::File::open(source)?, &mut joined).map(drop))?;
            joined.sync_all()
        };
        tokio::task::spawn_blocking(copy).await??;
        sync_folder(folder).await.map(|()| blob)
    }

    /// Makes a new blob that shares the bytes of a file that will not change again.
    pub async fn link(&self, file: &Path) -> io::Result<NewBlob> {
        let Root::Folder(folder) = &self.root else { return Err(io::ErrorKind::CrossesDevices.into()) };
        let blob = self.name();
        fs::hard_link(file, folder.join(&blob.id)).await?;
        sync_folder(folder).await.map(|()| blob)
    }

    pub async fn exists(&self, id: &str) -> io::Result<bool> {
        match &self.root {
            Root::Folder(folder) => fs::try_exists(folder.join(id)).await,
            Root::Remote(remote) => Ok(remote.head(&key(id)).await?.is_some()),
        }
    }

    pub async fn ids(&self) -> io::Result<Vec<String>> {
        match &self.root {
            Root::Folder(folder) => file_names(folder).await,
            Root::Remote(remote) => remote.names(BLOBS).await,
        }
    }

    /// Removes a blob that nothing names any more.
    pub async fn discard(&self, id: &str) {
        match &self.root {
            Root::Folder(folder) => discard_file(&folder.join(id)).await,
            Root::Remote(remote) => note_removal(remote.delete(&key(id)).await),
        }
    }

    /// The names of the marks that say how far each branch of the database is.
    pub async fn marks(&self) -> io::Result<Vec<String>> {
        match &self.root {
            Root::Folder(folder) => match file_names(&folder.with_file_name(BRANCHES)).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
                listed => listed,
            },
            Root::Remote(remote) => remote.names(BRANCHES).await,
        }
    }

    pub async fn add_mark(&self, name: &str) -> io::Result<()> {
        match &self.root {
            Root::Folder(folder) => {
                let marks = folder.with_file_name(BRANCHES);
                fs::create_dir_all(&marks).await?;
                File::create(marks.join(name)).await?;
                sync_folder(&marks).await
            }
            Root::Remote(remote) => remote.writer(&format!("{BRANCHES}/{name}"), None)?.finish(false).await.map(drop),
        }
    }

    pub fn remove_mark(&self, name: &str) {
        self.root.remove_soon(BRANCHES, name);
    }

    /// The id of the database that this place belongs to.
    pub async fn marker(&self) -> io::Result<Option<String>> {
        let read = async {
            match &self.root {
                Root::Folder(folder) => stream::from_file(File::open(folder.with_file_name(MARKER)).await?, None).await,
                Root::Remote(remote) => remote.read(MARKER, None, None).await,
            }
        };
        let mut content = match read.await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let text = content.read_all("The place's marker", 1024).await.map_err(io::Error::other)?;
        Ok(Some(String::from_utf8_lossy(&text).trim().to_owned()))
    }

    /// Writes the marker whole, unless there is one.
    pub async fn mark(&self, id: &str) -> Result<()> {
        let marked = match &self.root {
            Root::Folder(folder) => {
                let (blob, _) = self.write(&mut Incoming::plain(format!("{id}\n"))).await?;
                let linked = fs::hard_link(folder.join(&blob.id), folder.with_file_name(MARKER)).await;
                sync_folder(&folder.join("..")).await.and(linked)
            }
            Root::Remote(remote) => {
                let mut writer = remote.writer(MARKER, Some("text/plain"))?;
                writer.write(format!("{id}\n").as_bytes()).await?;
                writer.finish(true).await.map(drop)
            }
        };
        match marked {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error.into()),
            _ => Ok(()),
        }
    }
}

/// A blob that no record names yet. It is removed when dropped, unless it is kept.
pub(crate) struct NewBlob {
    pub id: String,
    pub kept: bool,
    blobs: Blobs,
}

impl Drop for NewBlob {
    fn drop(&mut self) {
        self.blobs.tracker.end(&self.id);
        if !self.kept {
            self.blobs.root.remove_soon(BLOBS, &self.id);
        }
    }
}

fn key(id: &str) -> String {
    format!("{BLOBS}/{id}")
}
