//! Making a backup while servers go on writing.
//!
//! The pin is committed before the snapshot is taken, and a server looks for pins after the commit that frees a
//! blob. So any blob that the snapshot names is freed by a commit that is followed by a sight of the pin.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, TryStreamExt};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;
use tokio::sync::mpsc;

use super::format::{
    Counts, FORMAT, HEADER, Header, LEFT_OUT, Line, MAX_FILE_NAME_BYTES, MAX_HELD_BYTES, ending, entry_head,
    is_file_name, padding,
};
use super::tree;
use crate::backend::stream::BUFFER_BYTES;
use crate::catalog::Catalog;
use crate::catalog::pins::{self, Purpose};
use crate::error::{Error, Result};
use crate::model::kinds::OBJECTS;
use crate::model::names;
use crate::model::records::Stored;
use crate::model::resources::Object;
use crate::repository::Repository;

const PIECES_AHEAD: usize = 4;
const DOCUMENT_BYTES_PER_ENTRY: usize = 1 << 20;
/// A reader that stops must not hold back removals for ever.
const MAX_STALL: Duration = Duration::from_secs(600);

pub(crate) fn back_up<T: AsRef<Path> + Send + Sync + 'static>(
    repository: &Repository,
    files: Vec<(String, Vec<u8>)>,
    tree: T,
) -> impl Stream<Item = io::Result<Bytes>> + Send + use<T> {
    let ((sender, receiver), catalog) = (mpsc::channel(PIECES_AHEAD), repository.own_catalog());
    let task = tokio::spawn(async move { pin_and_write(catalog, files, tree.as_ref(), sender).await });
    futures::stream::try_unfold((receiver, task), |(mut receiver, task)| async move {
        match receiver.recv().await {
            Some(bytes) => Ok(Some((bytes, (receiver, task)))),
            None => task.await?.map(|()| None).map_err(io::Error::other),
        }
    })
}

async fn pin_and_write(
    catalog: Catalog,
    files: Vec<(String, Vec<u8>)>,
    tree: &Path,
    sender: mpsc::Sender<Bytes>,
) -> Result<()> {
    let pin = names::new_id();
    pins::keep(&catalog.store, &pin, Purpose::Backup).await?;
    let renew = async {
        loop {
            tokio::time::sleep(pins::RENEWAL).await;
            // If the pin lapses, a blob may go missing, and that fails the backup.
            if let Err(error) = pins::keep(&catalog.store, &pin, Purpose::Backup).await {
                tracing::warn!(%error, "could not renew a backup's pin");
            }
        }
    };
    let archive = Archive { sender, digest: Sha256::new(), time: Timestamp::now().as_second().unsigned_abs() };
    let written = tokio::select! {
        written = archive.write(&catalog, files, tree) => written,
        never = renew => never,
    };
    if let Err(error) = pins::release(&catalog.store, &pin).await {
        tracing::warn!(%error, "could not release a backup's pin, which will expire");
    }
    written
}

struct Archive {
    sender: mpsc::Sender<Bytes>,
    digest: Sha256,
    time: u64,
}

/// What is remembered of an object between its document and its blob.
struct Blob {
    id: String,
    object: String,
    size: u64,
    crc32c: Option<u32>,
}

impl Archive {
    async fn write(mut self, catalog: &Catalog, files: Vec<(String, Vec<u8>)>, tree: &Path) -> Result<()> {
        if let Some((name, _)) = files.iter().find(|(name, _)| !is_file_name(name)) {
            return Err(Error::invalid(format!(
                "{name} is not a relative path of at most {MAX_FILE_NAME_BYTES} bytes"
            )));
        }
        if files.iter().map(|(_, content)| content.len() as u64).sum::<u64>() > MAX_HELD_BYTES {
            return Err(Error::too_large("The sum of a backup's small files", MAX_HELD_BYTES));
        }
        let mut counts = Counts { files: files.len() as u64, ..Counts::default() };
        let header = Header { backup_format: FORMAT, store_format: hearth_store::FORMAT_VERSION };
        self.entry(HEADER, serde_json::to_vec(&header)?).await?;
        for (name, content) in files {
            self.entry(&format!("files/{name}"), content).await?;
        }
        // The snapshot ends before the first blob, so that the database is not kept waiting by the slow part.
        for blob in self.documents(catalog, &mut counts).await? {
            let failed = |error| Error::unavailable(format!("Could not back up gs://{}: {error}", blob.object));
            self.blob(catalog, &blob).await.map_err(failed)?;
            counts.blobs += 1;
        }
        for path in tree::list(tree).await? {
            let failed = |error| Error::unavailable(format!("Could not back up {}: {error}", path.display()));
            self.member(tree, &path).await.map_err(failed)?;
        }
        self.send(ending(&counts, self.digest.clone(), self.time)?.into()).await
    }

    async fn documents(&mut self, catalog: &Catalog, counts: &mut Counts) -> Result<Vec<Blob>> {
        let (mut snapshot, mut lines, mut blobs) = (catalog.store.snapshot(), Vec::new(), Vec::new());
        // Objects may share their bytes.
        let mut named = HashSet::new();
        loop {
            let document = snapshot.recv().await.transpose()?;
            if lines.len() >= DOCUMENT_BYTES_PER_ENTRY || (document.is_none() && !lines.is_empty()) {
                self.entry(&format!("documents/{:012}.jsonl", counts.documents), std::mem::take(&mut lines)).await?;
            }
            let Some(document) = document else { return Ok(blobs) };
            if document.kind == OBJECTS {
                let Object { blob: id, content, .. } = Stored::read(&document)?.record;
                if named.insert(id.clone()) {
                    blobs.push(Blob { id, object: document.name.clone(), size: content.size, crc32c: content.crc32c });
                }
            }
            if !LEFT_OUT.contains(&document.kind.as_str()) {
                serde_json::to_writer(&mut lines, &Line(document))?;
                lines.push(b'\n');
                counts.documents += 1;
            }
        }
    }

    async fn blob(&mut self, catalog: &Catalog, blob: &Blob) -> Result<()> {
        let mut content = catalog.blobs.read(&blob.id, None).await?;
        self.send(entry_head(&format!("blobs/{}", blob.id), blob.size, self.time)?.to_vec().into()).await?;
        let (mut size, mut crc32c) = (0, 0);
        while let Some(bytes) = content.try_next().await? {
            (size, crc32c) = (size + bytes.len() as u64, crc32c::crc32c_append(crc32c, &bytes));
            self.send(bytes).await?;
        }
        if size != blob.size || blob.crc32c.is_some_and(|recorded| recorded != crc32c) {
            return Err(Error::internal("its bytes do not match its checksum; replace or delete it"));
        }
        self.send(vec![0; padding(size)].into()).await
    }

    /// A file that grows meanwhile is taken as far as it went when it was opened.
    async fn member(&mut self, tree: &Path, path: &Path) -> Result<()> {
        let mut file = tokio::fs::File::open(tree.join(path)).await?;
        let metadata = file.metadata().await?;
        let size = if metadata.is_dir() { 0 } else { metadata.len() };
        self.send(tree::head(path, &metadata, size)?.into()).await?;
        let mut left = size;
        while left > 0 {
            let mut piece = vec![0; left.min(BUFFER_BYTES as u64) as usize];
            left -= file.read_exact(&mut piece).await? as u64;
            self.send(piece.into()).await?;
        }
        self.send(vec![0; padding(size)].into()).await
    }

    async fn entry(&mut self, name: &str, content: Vec<u8>) -> Result<()> {
        let size = content.len() as u64;
        self.send([&entry_head(name, size, self.time)?, &content[..], &vec![0; padding(size)]].concat().into()).await
    }

    async fn send(&mut self, bytes: Bytes) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.digest.update(&bytes);
        self.sender.send_timeout(bytes, MAX_STALL).await.map_err(|_| Error::unavailable("The backup's reader stopped."))
    }
}
