//! The files: immutable blobs, and the parts of resumable uploads. No name that a client chose is ever in a path.

use std::io::{self, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use tokio::fs::{self, File};
use tokio::io::{AsyncSeekExt, AsyncWriteExt, BufWriter};
use uuid::Uuid;

use crate::body::Source;
use crate::checksum::Checksums;
use crate::{Error, Result};

pub(crate) const BUFFER_BYTES: usize = 256 << 10;
pub(crate) const MAX_OBJECT_BYTES: u64 = 5 << 40;

#[derive(Clone)]
pub(crate) struct Blobs {
    pub blob_folder: Arc<Path>,
    pub upload_folder: Arc<Path>,
    /// When this process opened the folder. It starts each blob's name, so that the sweep spares writes in progress.
    opened: i64,
}

impl Blobs {
    pub async fn open(folder: &Path) -> Result<Self> {
        let (blobs, uploads) = (folder.join("blobs"), folder.join("uploads"));
        for inner in [&blobs, &uploads] {
            let created = fs::DirBuilder::new().recursive(true).mode(0o700).create(inner).await;
            created.map_err(|error| Error::internal(format!("cannot create {}: {error}", inner.display())))?;
        }
        sync_folder(folder).await?;
        let opened = jiff::Timestamp::now().as_microsecond();
        Ok(Self { blob_folder: blobs.into(), upload_folder: uploads.into(), opened })
    }

    pub fn path(&self, id: &str) -> PathBuf {
        self.blob_folder.join(id)
    }

    pub fn is_from_earlier_run(&self, id: &str) -> bool {
        id.split_once('-').and_then(|(opened, _)| opened.parse::<i64>().ok()).is_some_and(|run| run < self.opened)
    }

    /// Streams the source into a new, durable blob.
    pub async fn write(&self, source: &mut impl Source) -> Result<(NewBlob, Checksums)> {
        let (blob, file) = self.create().await?;
        let mut writer = Appender::new(file, Checksums::default());
        while let Some(chunk) = source.chunk().await? {
            writer.append(chunk).await?;
        }
        let checksums = writer.finish().await?;
        sync_folder(&self.blob_folder).await?;
        Ok((blob, checksums))
    }

    /// Joins the files into a new, durable blob.
    pub async fn concatenate(&self, files: Vec<File>) -> Result<NewBlob> {
        let (blob, joined) = self.create().await?;
        let mut joined = joined.into_std().await;
        let mut sources = Vec::new();
        for file in files {
            sources.push(file.into_std().await);
        }
        let copy = move || {
            sources.iter_mut().try_for_each(|source| io::copy(source, &mut joined).map(drop))?;
            joined.sync_all()
        };
        tokio::task::spawn_blocking(copy).await??;
        sync_folder(&self.blob_folder).await?;
        Ok(blob)
    }

    /// Makes a new blob that shares the bytes of a file that will not change again.
    pub async fn link(&self, file: &Path) -> io::Result<NewBlob> {
        let blob = self.name();
        fs::hard_link(file, self.path(&blob.id)).await?;
        sync_folder(&self.blob_folder).await?;
        Ok(blob)
    }

    /// Opens an upload's file after the bytes that `checksums` covers, and drops whatever a crash left beyond them.
    pub async fn resume(&self, upload: &str, checksums: Checksums) -> Result<Appender> {
        let is_new = checksums.size() == 0;
        let mut file = File::options().write(true).create(is_new).open(self.upload_folder.join(upload)).await?;
        file.set_len(checksums.size()).await?;
        file.seek(SeekFrom::End(0)).await?;
        if is_new {
            sync_folder(&self.upload_folder).await?;
        }
        Ok(Appender::new(file, checksums))
    }

    async fn create(&self) -> Result<(NewBlob, File)> {
        let blob = self.name();
        let file = File::create_new(self.path(&blob.id)).await?;
        Ok((blob, file))
    }

    fn name(&self) -> NewBlob {
        let id = format!("{}-{}", self.opened, Uuid::new_v4().simple());
        NewBlob { path: self.path(&id), id, kept: false }
    }
}

/// A blob that no record names yet. It is removed when dropped, unless it is kept.
pub(crate) struct NewBlob {
    pub id: String,
    pub kept: bool,
    path: PathBuf,
}

impl Drop for NewBlob {
    fn drop(&mut self) {
        if !self.kept {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

pub(crate) struct Appender {
    file: BufWriter<File>,
    checksums: Checksums,
}

impl Appender {
    fn new(file: File, checksums: Checksums) -> Self {
        Self { file: BufWriter::with_capacity(BUFFER_BYTES, file), checksums }
    }

    pub async fn append(&mut self, bytes: Bytes) -> Result<()> {
        if self.checksums.size() + bytes.len() as u64 > MAX_OBJECT_BYTES {
            return Err(Error::too_large("The object", MAX_OBJECT_BYTES));
        }
        // In pieces, so that hashing a large one does not hold up the other tasks of this thread.
        for piece in bytes.chunks(BUFFER_BYTES) {
            self.file.write_all(piece).await?;
            self.checksums.update(piece);
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Checksums> {
        self.file.flush().await?;
        self.file.get_ref().sync_all().await?;
        Ok(self.checksums)
    }
}

/// Removes a file that nothing names any more. A failure costs only space, and the next sweep tries again.
pub(crate) async fn discard(file: &Path) {
    if let Err(error) = fs::remove_file(file).await
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(%error, file = %file.display(), "could not remove a storage file");
    }
}

async fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder).await?.sync_all().await
}
