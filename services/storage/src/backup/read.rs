//! Checking a backup and restoring it, by one reader.

use std::collections::HashMap;
use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use hearth_store::{Document, FORMAT_VERSION};
use sha2::{Digest, Sha256};
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use super::format::{
    BLOCK_BYTES, Counts, END, FORMAT, HEADER, Header, LEFT_OUT, Line, MAX_HELD_BYTES, ending, is_file_name, padding,
};
use super::tree;
use crate::backend::blob_id;
use crate::backend::stream::BUFFER_BYTES;
use crate::catalog::Catalog;
use crate::catalog::ownership::{self, Stage};
use crate::error::{Error, Result};
use crate::model::kinds::OBJECTS;
use crate::model::records::Stored;
use crate::model::resources::Object;
use crate::repository::Repository;

pub(crate) type Files = Vec<(String, Vec<u8>)>;

pub(crate) async fn check_backup(path: &Path) -> Result<Files> {
    Archive::open(path).await?.read(None).await
}

pub(crate) async fn restore(repository: &Repository, path: &Path, tree: &Path) -> Result<()> {
    let catalog = repository.own_catalog();
    let archive = Archive::open(path).await?;
    let mut present = catalog.store.snapshot();
    while let Some(document) = present.recv().await.transpose()? {
        if !LEFT_OUT.contains(&document.kind.as_str()) {
            return Err(Error::invalid("the database is in use already; restore into an empty one"));
        }
    }
    ownership::set_stage(&catalog, Stage::Restoring).await?;
    archive.read(Some((&catalog, tree))).await?;
    ownership::set_stage(&catalog, Stage::Settled).await
}

struct Archive {
    file: BufReader<File>,
    digest: Sha256,
    time: u64,
}

struct Head {
    name: String,
    /// The name's own bytes, which need not be UTF-8.
    path: Vec<u8>,
    size: u64,
    block: tar::Header,
}

impl Archive {
    /// Reads up to the end of the first entry.
    async fn open(path: &Path) -> Result<Self> {
        let unreadable = |error| Error::invalid(format!("could not read {}: {error}", path.display()));
        let file = BufReader::with_capacity(BUFFER_BYTES, File::open(path).await.map_err(unreadable)?);
        let mut archive = Self { file, digest: Sha256::new(), time: 0 };
        let head = archive.head().await.ok().filter(|head| head.name == HEADER);
        let head = head.ok_or_else(|| Error::invalid(format!("{} is not a backup of Hearth", path.display())))?;
        archive.time = head.block.mtime().map_err(damaged)?;
        let Header { backup_format, store_format } =
            serde_json::from_slice(&archive.content(&head, MAX_HELD_BYTES).await?).map_err(damaged)?;
        if backup_format > FORMAT || store_format > FORMAT_VERSION {
            return Err(Error::invalid(format!(
                "the backup has format {backup_format} and store format {store_format}, and this Hearth reads up to \
                 {FORMAT} and {FORMAT_VERSION}; upgrade Hearth"
            )));
        }
        Ok(archive)
    }

    /// Documents come before their blobs, so a sweep beside a restore finds no orphan.
    async fn read(mut self, into: Option<(&Catalog, &Path)>) -> Result<Files> {
        let ((into, folder), mut layout) = (into.unzip(), tree::Layout::default());
        let (mut counts, mut files, mut awaited) = (Counts::default(), Vec::new(), HashMap::new());
        let mut room = MAX_HELD_BYTES;
        loop {
            let digest = self.digest.clone();
            let head = self.head().await?;
            let unsafe_entry = || damaged(format!("it has the unexpected or unsafe entry {:?}", head.name));
            match head.name.split_once('/') {
                Some((tree::NAME, _)) => {
                    let is_folder = head.block.entry_type().is_dir();
                    let path = layout.admit(&head.path, is_folder, head.size).ok_or_else(unsafe_entry)?;
                    self.member(&head, folder.map(|folder| folder.join(path))).await?;
                }
                _ if !head.block.entry_type().is_file() => return Err(unsafe_entry()),
                Some(("files", name)) if is_file_name(name) => {
                    files.push((name.to_owned(), self.content(&head, room).await?));
                    room -= head.size;
                    counts.files += 1;
                }
                Some(("documents", name)) if is_file_name(name) => {
                    let documents = documents(&self.content(&head, MAX_HELD_BYTES).await?, &mut awaited)?;
                    counts.documents += documents.len() as u64;
                    if let Some(catalog) = into {
                        catalog.store.load(documents).await?;
                    }
                }
                Some(("blobs", id)) if awaited.remove(id) == Some(head.size) => {
                    self.blob(id, head.size, into).await?;
                    counts.blobs += 1;
                }
                None if head.name == END => {
                    let (expected, mut found) = (ending(&counts, digest, self.time)?, head.block.as_bytes().to_vec());
                    self.file.take(expected.len() as u64).read_to_end(&mut found).await?;
                    return match found.len() < expected.len() {
                        true => Err(cut_short()),
                        false if found != expected => Err(damaged("its content does not match its SHA-256 and counts")),
                        false if !awaited.is_empty() => Err(damaged("it lacks the bytes of an object")),
                        false => Ok(files),
                    };
                }
                _ => return Err(unsafe_entry()),
            }
        }
    }

    async fn head(&mut self) -> Result<Head> {
        let mut head = self.block().await?;
        if head.block.entry_type().is_gnu_longname() {
            let mut path = self.content(&head, tree::MAX_PATH_BYTES).await?;
            path.pop_if(|last| *last == 0);
            head = Head { name: String::from_utf8_lossy(&path).into_owned(), path, ..self.block().await? };
        }
        if !(head.block.entry_type().is_file() || head.block.entry_type().is_dir()) {
            return Err(damaged(format!("its entry {:?} is not a plain file or a folder", head.name)));
        }
        Ok(head)
    }

    async fn block(&mut self) -> Result<Head> {
        let mut block = tar::Header::new_old();
        self.fill(&mut block.as_mut_bytes()[..BLOCK_BYTES]).await?;
        let (path, size) = (block.path_bytes().into_owned(), block.entry_size());
        let name = String::from_utf8_lossy(&path).into_owned();
        Ok(Head { name, path, size: size.map_err(|_| damaged("an entry has no size"))?, block })
    }

    async fn content(&mut self, head: &Head, limit: u64) -> Result<Vec<u8>> {
        if head.size > limit {
            return Err(damaged(format!("its entry {:?} passes the limit of {limit} bytes", head.name)));
        }
        let mut content = vec![0; head.size as usize + padding(head.size)];
        self.fill(&mut content).await?;
        content.truncate(head.size as usize);
        Ok(content)
    }

    async fn blob(&mut self, id: &str, size: u64, into: Option<&Catalog>) -> Result<()> {
        let mut sink = match into {
            Some(catalog) => Some(catalog.blobs.create(id).await?),
            None => None,
        };
        let mut left = size;
        while let Some(piece) = self.piece(&mut left).await? {
            if let Some(sink) = &mut sink {
                sink.write(&piece).await?;
            }
        }
        if let Some(sink) = sink {
            sink.finish().await?;
        }
        self.fill(&mut vec![0; padding(size)]).await
    }

    async fn member(&mut self, head: &Head, into: Option<PathBuf>) -> Result<()> {
        let mut file = match into {
            Some(into) => tree::create(&into, head.block.entry_type().is_dir()).await?,
            None => None,
        };
        let mut left = head.size;
        while let Some(piece) = self.piece(&mut left).await? {
            if let Some(file) = &mut file {
                file.write_all(&piece).await?;
            }
        }
        if let Some(file) = file {
            tree::finish(file, head.block.mtime().map_err(damaged)?).await?;
        }
        self.fill(&mut vec![0; padding(head.size)]).await
    }

    async fn piece(&mut self, left: &mut u64) -> Result<Option<Vec<u8>>> {
        let mut piece = vec![0; (*left).min(BUFFER_BYTES as u64) as usize];
        self.fill(&mut piece).await?;
        *left -= piece.len() as u64;
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    async fn fill(&mut self, buffer: &mut [u8]) -> Result<()> {
        match self.file.read_exact(buffer).await {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(cut_short()),
            read => read?,
        };
        self.digest.update(buffer);
        Ok(())
    }
}

/// Parses an entry of documents, and adds the size of each blob that they name to `awaited`.
fn documents(lines: &[u8], awaited: &mut HashMap<String, u64>) -> Result<Vec<Document>> {
    let mut documents = Vec::new();
    for line in serde_json::Deserializer::from_slice(lines).into_iter() {
        let Line(document) = line.map_err(|_| damaged("a document cannot be read"))?;
        let is_sound = match document.kind.as_str() {
            OBJECTS => Stored::<Object>::read(&document).is_ok_and(|object| {
                blob_id::begun(&object.blob).is_some()
                    && awaited
                        .insert(object.blob.clone(), object.content.size)
                        .is_none_or(|it| it == object.content.size)
            }),
            kind => !LEFT_OUT.contains(&kind),
        };
        if !is_sound {
            return Err(damaged(format!("its document {:?} is not valid", document.name)));
        }
        documents.push(document);
    }
    Ok(documents)
}

fn cut_short() -> Error {
    damaged("it is cut short")
}

fn damaged(why: impl Display) -> Error {
    Error::invalid(format!("the backup is damaged: {why}"))
}
