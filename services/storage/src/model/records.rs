//! Typed documents, and commits that may lose a race.

use std::collections::BTreeMap;
use std::ops;

use hearth_store::{Document, Key, Store, Write};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::model::kinds;

/// What the store keeps as one document.
pub(crate) trait Record: Serialize + DeserializeOwned {
    fn key(&self) -> Key;
    fn parent(&self) -> &str;

    fn tags(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

/// A record, and the version of the document that it was read from (0 for a new one).
#[derive(Clone)]
pub(crate) struct Stored<T> {
    pub record: T,
    pub version: i64,
}

impl<T> ops::Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.record
    }
}

impl<T: Record> Stored<T> {
    pub fn read(document: &Document) -> Result<Self> {
        Ok(Self { record: serde_json::from_str(&document.body)?, version: document.version })
    }

    pub fn put(&self) -> Result<Write> {
        let (Key { kind, name }, parent) = (self.key(), self.parent().to_owned());
        let (tags, body) = (self.tags(), serde_json::to_string(&self.record)?);
        Ok(Write::Put(Document { kind, name, parent, version: self.version, tags, body, ..Document::default() }))
    }

    pub fn delete(&self) -> Write {
        Write::Delete(self.key(), self.version)
    }
}

pub(crate) async fn find<T: Record>(store: &Store, kind: &str, name: &str) -> Result<Option<Stored<T>>> {
    store.get(kind, name).await?.as_ref().map(Stored::read).transpose()
}

/// Commits, or returns false if another request changed one of the records first.
pub(crate) async fn try_commit(store: &Store, writes: Vec<Write>) -> Result<bool> {
    won_race(store.commit(writes).await)
}

/// A commit hook's expectation may fail for good, so only a race between storage's own records is worth a retry.
pub(crate) fn won_race(outcome: Result<i64, hearth_store::Error>) -> Result<bool> {
    match outcome {
        Ok(_) => Ok(true),
        Err(hearth_store::Error::Conflict(key)) if key.kind.starts_with(kinds::PREFIX) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
