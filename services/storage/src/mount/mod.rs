//! A bucket whose objects are the files of a folder, or the objects under a prefix of a remote bucket.
//!
//! The files decide what exists. What a file cannot hold (checksums, metadata) is in a note in the store, which counts
//! only while the file is as Hearth last saw it.

mod entry;
mod folder;
mod moves;
mod notes;
mod passthrough;

use std::io;
use std::ops::Range;

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;

pub(crate) use self::entry::{Entry, ListRange, Row};
use self::entry::{TEMPORARY, first_revision, is_file_name};
use self::folder::{Folder, Temporary};
use self::notes::Note;
use self::passthrough::Passthrough;
use crate::backend::appender::{Appender, Sink};
use crate::backend::remote::{self, Variables};
use crate::backend::stream::{Outgoing, Source};
use crate::backend::uri::{MountedBucket, StorageUri};
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::locks::KeyedLocks;
use crate::model::checksum::Checksums;
use crate::model::requests::{Destination, ObjectQuery};
use crate::model::resources::{Bucket, Content, Object};
use crate::model::{conditions, fields, names};

const READ_ATTEMPTS: usize = 3;
const NOTES_AT_ONCE: usize = 8;

pub(crate) struct Mount {
    pub bucket: Bucket,
    pub uri: StorageUri,
    read_only: bool,
    files: Files,
    locks: KeyedLocks,
}

enum Files {
    Folder(Folder),
    Remote(Passthrough),
}

pub(crate) enum Pending {
    File(Temporary),
    Folder(Folder),
    Remote(remote::Writer),
}

impl Mount {
    pub async fn open(settings: &MountedBucket, variables: Variables<'_>) -> Result<Self> {
        let (place, files) = match &settings.uri {
            StorageUri::Folder(path) => {
                let folder = Folder::open(path)?;
                (StorageUri::Folder(folder.root.to_path_buf()), Files::Folder(folder))
            }
            place @ StorageUri::Remote { provider, bucket, prefix } => {
                let client = remote::connect(*provider, bucket, variables)?;
                (place.clone(), Files::Remote(Passthrough::open(client, prefix, &place.to_string()).await?))
            }
        };
        let fields = [("location", "US"), ("storageClass", "STANDARD")];
        let bucket = Bucket {
            name: settings.name.clone(),
            project: settings.project.clone(),
            revision: first_revision(1, Timestamp::UNIX_EPOCH),
            fields: fields.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect(),
        };
        Ok(Self { bucket, uri: place, read_only: settings.read_only, files, locks: KeyedLocks::default() })
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.read_only {
            return Err(Error::forbidden(format!("The bucket {} is mounted read-only.", self.bucket.name)));
        }
        Ok(())
    }

    pub fn check_destination(&self, name: &str) -> Result<()> {
        self.check_writable()?;
        if !is_file_name(name) {
            return Err(Error::invalid(format!(
                "In the mounted bucket {}, an object's name must be a relative path with no control character, and \
                 no part that is empty, . or .. or starts with {}.",
                self.bucket.name, TEMPORARY
            )));
        }
        Ok(())
    }

    pub async fn find(&self, catalog: &Catalog, name: &str) -> Result<Option<Object>> {
        let _guard = self.locks.lock(name).await;
        Ok(self.look(catalog, name).await?.map(|(_, object)| object))
    }

    pub async fn read(
        &self,
        catalog: &Catalog,
        wanted: &ObjectQuery<'_>,
        select: impl Fn(&Object) -> Option<Range<u64>>,
    ) -> Result<(Object, Outgoing)> {
        let _guard = self.locks.lock(wanted.name).await;
        for _ in 0..READ_ATTEMPTS {
            let (entry, object) = self.wanted(catalog, wanted).await?;
            let range = select(&object).unwrap_or(0..entry.size);
            let opened = match &self.files {
                _ if range.is_empty() => Ok(futures::stream::empty().boxed()),
                Files::Folder(folder) => folder.read(wanted.name, entry, range).await,
                Files::Remote(remote) => remote.files.read(wanted.name, Some(range), entry.identity).await,
            };
            match opened {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                opened => return Ok((object, opened?)),
            }
        }
        Err(Error::unavailable(format!("{} keeps being replaced. Try again.", wanted.name)))
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.files, Files::Remote(_))
    }

    /// One page of rows, sorted, and the cursor for the next if more may follow.
    pub async fn list(&self, span: ListRange, cursor: Option<String>) -> Result<(Vec<Row>, Option<String>)> {
        match &self.files {
            Files::Folder(folder) => {
                let limit = span.limit;
                let rows = folder.list(ListRange { from: cursor.unwrap_or(span.from), ..span }).await?;
                let cursor = rows.last().filter(|_| rows.len() >= limit).map(|(name, _)| names::after(name));
                Ok((rows, cursor))
            }
            Files::Remote(remote) => Ok(remote.list(&span, cursor).await?),
        }
    }

    pub async fn describe_all(&self, catalog: &Catalog, entries: Vec<(String, Entry)>) -> Result<Vec<Object>> {
        let describe = |(name, entry): (String, Entry)| async move { self.describe(catalog, &name, &entry).await };
        futures::stream::iter(entries).map(describe).buffered(NOTES_AT_ONCE).try_collect().await
    }

    pub async fn stage(&self, destination: &Destination, source: &mut impl Source) -> Result<(Pending, Checksums)> {
        self.check_destination(&destination.name)?;
        match &self.files {
            Files::Folder(folder) if destination.name.ends_with('/') => {
                while let Some(bytes) = source.chunk().await? {
                    if !bytes.is_empty() {
                        return Err(Error::invalid("A name that ends in / is a folder here, and can have no content."));
                    }
                }
                Ok((Pending::Folder(folder.clone()), Checksums::default()))
            }
            Files::Folder(folder) => {
                let (temporary, file) = folder.temporary().await?;
                let checksums = Appender::fill(Sink::file(file, None), source).await?.finish().await?;
                Ok((Pending::File(temporary), checksums))
            }
            Files::Remote(remote) => {
                let writer =
                    remote.files.writer(&destination.name, fields::text(&destination.fields, "contentType"))?;
                match Appender::fill(Sink::Remote(writer), source).await? {
                    Appender { sink: Sink::Remote(writer), checksums } => Ok((Pending::Remote(writer), checksums)),
                    Appender { .. } => Err(Error::internal("an appender changed its sink")),
                }
            }
        }
    }

    /// Commits through `catalog` before the file changes, so that a commit hook records or stops the write. What is
    /// known only afterwards goes through `own`.
    pub async fn publish(
        &self,
        catalog: &Catalog,
        own: &Catalog,
        destination: &Destination,
        pending: Pending,
        content: &Content,
        continues: Option<&Object>,
    ) -> Result<Object> {
        let name = destination.name.as_str();
        let _guard = self.locks.lock(name).await;
        let old = self.look(catalog, name).await?;
        // A placeholder comes and goes with its folder's content, so a client cannot know whether it is there.
        let is_placeholder = name.ends_with('/');
        let request = &destination.conditions.request;
        // An earlier try may have been cut off between placing the file and noting it.
        let is_second_try = request.is_some()
            && old.as_ref().is_some_and(|(old, _)| old.size == content.size)
            && self.note(catalog, name).await?.is_some_and(|note| note.writer == *request);
        let is_conditional = !is_placeholder && !is_second_try;
        if is_conditional {
            destination.conditions.check(old.as_ref().map(|(_, old)| &old.revision))?;
        }
        let only_new = is_conditional && destination.conditions.wants_absence();
        let mut before = self.unchanged(name, old.as_ref());
        before.writer.clone_from(request);
        self.set_note(catalog, name, Some(before)).await?;
        let placed = match pending {
            Pending::File(temporary) => {
                let generation = catalog.new_revision(old.as_ref().map_or(0, |(old, _)| old.generation)).generation;
                temporary.place(name, generation, only_new).await
            }
            Pending::Folder(folder) => folder.make_folder(name).await,
            Pending::Remote(writer) => match (writer.finish(only_new).await, &self.files) {
                (Ok(written), Files::Remote(remote)) => remote.entry_of(name, written, content.size).await,
                (written, _) => written.and(Err(io::ErrorKind::Unsupported.into())),
            },
        };
        let entry = match placed {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && only_new => {
                return self.set_note(own, name, None).await.and(Err(conditions::unmet()));
            }
            placed => placed?,
        };
        let mut object = Object { content: content.clone(), request: request.clone(), ..self.bare(name, &entry) };
        object.fields.extend(destination.fields.clone());
        object.continue_from(old.as_ref().map(|(_, old)| old), continues);
        // A folder that gains a file stops being an object, and nothing would then delete its note.
        let note = (!is_placeholder).then(|| Note::of(&entry, object.clone()));
        self.set_note(own, name, note).await?;
        Ok(object)
    }

    pub async fn change(
        &self,
        catalog: &Catalog,
        wanted: &ObjectQuery<'_>,
        change: impl Fn(&mut Object) -> Result<()>,
    ) -> Result<Object> {
        let _guard = self.locks.lock(wanted.name).await;
        let (entry, mut object) = self.wanted(catalog, wanted).await?;
        change(&mut object)?;
        self.set_note(catalog, wanted.name, Some(Note::of(&entry, object.clone()))).await.map(|()| object)
    }

    pub async fn delete(&self, catalog: &Catalog, wanted: &ObjectQuery<'_>) -> Result<()> {
        self.check_writable()?;
        let _guard = self.locks.lock(wanted.name).await;
        self.wanted(catalog, wanted).await?;
        self.set_note(catalog, wanted.name, None).await?;
        let deleted = match &self.files {
            Files::Folder(folder) => folder.delete(wanted.name).await,
            Files::Remote(remote) => remote.files.delete(wanted.name).await,
        };
        match deleted {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub async fn delete_prefix(&self, catalog: &Catalog, prefix: &str) -> Result<()> {
        let mut cursor = None;
        let span = ListRange { prefix: prefix.into(), from: prefix.into(), is_shallow: false, limit: 1000 };
        loop {
            let (rows, next) = self.list(span.clone(), cursor).await?;
            for (name, _) in rows {
                match self.delete(catalog, &ObjectQuery::any(&self.bucket.name, &name)).await {
                    Err(error) if error.status() != http::StatusCode::NOT_FOUND => return Err(error),
                    _ => {}
                }
            }
            cursor = next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    /// Removes the temporary files that a killed server left, if they were last written before this time.
    pub async fn sweep(&self, before: Timestamp) -> Result<()> {
        match &self.files {
            Files::Folder(folder) if !self.read_only => Ok(folder.sweep(before).await?),
            _ => Ok(()),
        }
    }

    async fn wanted(&self, catalog: &Catalog, wanted: &ObjectQuery<'_>) -> Result<(Entry, Object)> {
        wanted.pick(self.look(catalog, wanted.name).await?, |(_, object)| &object.revision)
    }

    async fn look(&self, catalog: &Catalog, name: &str) -> Result<Option<(Entry, Object)>> {
        let entry = match &self.files {
            _ if !is_file_name(name) => None,
            Files::Folder(folder) => folder.entry(name).await?,
            Files::Remote(remote) => remote.entry(name).await?,
        };
        let Some(entry) = entry else { return Ok(None) };
        let object = self.describe(catalog, name, &entry).await?;
        Ok(Some((entry, object)))
    }
}
