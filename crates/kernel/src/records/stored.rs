//! A record as a document of the store.

use std::ops::{Deref, DerefMut};

use hearth_aip::{Error, Result, json};
use hearth_record::{Record, Tags, tag, with_regions};
use hearth_store::{Document, Key, Write};

/// What any record can do towards the store.
pub trait Storable: Record {
    fn key_of(name: &str) -> Key {
        Key::new(Self::KIND, name)
    }

    fn create(&self) -> Result<Write> {
        document(self, 0, &Tags::new()).map(Write::Put)
    }
}

impl<R: Record> Storable for R {}

/// A record as it was read, which a write then expects to find unchanged.
#[derive(Clone)]
pub struct Stored<R> {
    version: i64,
    original: R,
    pub record: R,
    pub stamps: Tags,
}

impl<R: Record> Stored<R> {
    pub fn decode(document: &Document) -> Result<Self> {
        let unreadable =
            |cause: &dyn std::fmt::Display| Error::internal(format!("{} is unreadable: {cause}", document.name));
        let public = json::from_str(&document.body).map_err(|error| unreadable(&error))?;
        let private = serde_json::from_str(&document.private).map_err(|error| unreadable(&error))?;
        let record = R::from_parts(public, private);
        let stamps = tag::STAMPS.iter().filter_map(|stamp| document.tags.get_key_value(*stamp));
        let stamps = stamps.map(|(stamp, value)| (stamp.clone(), value.clone())).collect();
        Ok(Self { version: document.version, original: record.clone(), record, stamps })
    }

    pub(crate) fn saved_at(&mut self, version: i64) {
        (self.version, self.original) = (version, self.record.clone());
    }

    pub fn is_changed(&self) -> bool {
        self.record != self.original
    }

    pub fn save(&self) -> Result<Write> {
        self.document().map(Write::Put)
    }

    pub fn document(&self) -> Result<Document> {
        document(&self.record, self.version, &self.stamps)
    }

    pub fn delete(&self) -> Write {
        Write::Delete(R::key_of(&self.name()), self.version)
    }

    pub fn expect_unchanged(&self) -> Write {
        Write::Expect(R::key_of(&self.name()), self.version)
    }
}

impl<R> Deref for Stored<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.record
    }
}

impl<R> DerefMut for Stored<R> {
    fn deref_mut(&mut self) -> &mut R {
        &mut self.record
    }
}

fn document<R: Record>(record: &R, version: i64, stamps: &Tags) -> Result<Document> {
    let (public, private) = record.parts();

    Ok(Document {
        kind: R::KIND.to_owned(),
        parent: with_regions(record.name().rsplitn(3, '/').nth(2).unwrap_or_default()),
        name: record.name(),
        version,
        created: 0,
        tags: record.tags().into_iter().chain(stamps.clone()).collect(),
        body: json::to_string(public)?,
        private: serde_json::to_string(private).map_err(Error::internal)?,
    })
}
