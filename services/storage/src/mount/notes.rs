//! What the store keeps about a mounted file.

use hearth_store::{Key, Write};
use serde::{Deserialize, Serialize};

use super::Mount;
use super::entry::{Entry, first_revision};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::model::fields::Fields;
use crate::model::kinds::NOTES;
use crate::model::records::{Record, Stored};
use crate::model::resources::{Content, Object, object_key};

#[derive(Serialize, Deserialize)]
pub(super) struct Note {
    /// The entry's generation and size.
    seen: (u64, u64),
    object: Object,
    /// The request that has passed its preconditions and is about to replace the file, or was cut off after that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<String>,
    /// The identity and the note of a file that is about to be renamed to this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arriving: Option<(Option<String>, Box<Self>)>,
}

impl Note {
    pub fn of(entry: &Entry, object: Object) -> Self {
        Self { seen: (entry.generation, entry.size), object, writer: None, arriving: None }
    }

    fn object_at(self, entry: &Entry) -> Option<Object> {
        let arrived = self.arriving.filter(|(identity, _)| *identity == entry.identity);
        let own = (self.seen == (entry.generation, entry.size)).then_some(self.object);
        arrived.and_then(|(_, note)| note.object_at(entry)).or(own)
    }
}

impl Record for Note {
    fn key(&self) -> Key {
        Key::new(NOTES, object_key(&self.object.bucket, &self.object.name))
    }

    fn parent(&self) -> &str {
        &self.object.bucket
    }
}

impl Mount {
    pub(super) async fn note(&self, catalog: &Catalog, name: &str) -> Result<Option<Note>> {
        Ok(catalog.find(NOTES, &object_key(&self.bucket.name, name)).await?.map(|note| note.record))
    }

    /// A note that says what is true already, or else matches no file.
    pub(super) fn unchanged(&self, name: &str, found: Option<&(Entry, Object)>) -> Note {
        match found {
            Some((entry, object)) => Note::of(entry, object.clone()),
            None => Note::of(&Entry::default(), self.bare(name, &Entry::default())),
        }
    }

    pub(super) async fn describe(&self, catalog: &Catalog, name: &str, entry: &Entry) -> Result<Object> {
        let noted = self.note(catalog, name).await?.and_then(|note| note.object_at(entry));
        Ok(noted.unwrap_or_else(|| self.bare(name, entry)))
    }

    pub(super) fn bare(&self, name: &str, entry: &Entry) -> Object {
        let fields = [("contentType", "application/octet-stream"), ("storageClass", "STANDARD")];
        Object {
            bucket: self.bucket.name.clone(),
            name: name.into(),
            revision: first_revision(entry.generation, entry.modified),
            fields: Fields::from_iter(fields.map(|(name, value)| (name.to_owned(), value.into()))),
            blob: String::new(),
            is_shared: false,
            request: None,
            content: Content { size: entry.size, crc32c: None, md5: None, components: None },
        }
    }

    /// Always commits, even to delete a note that is absent, so that a commit hook sees every change to the bucket.
    pub(super) async fn set_note(&self, catalog: &Catalog, name: &str, note: Option<Note>) -> Result<()> {
        let key = Key::new(NOTES, object_key(&self.bucket.name, name));
        let mut note = note.map(|record| Stored { record, version: 0 });
        loop {
            let version = catalog.store.get(NOTES, &key.name).await?.map_or(0, |document| document.version);
            let write = match &mut note {
                Some(note) => {
                    note.version = version;
                    note.put()?
                }
                None => Write::Delete(key.clone(), version),
            };
            if catalog.try_commit(vec![write]).await? {
                return Ok(());
            }
        }
    }
}
