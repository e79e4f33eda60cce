//! Buckets and objects, as they are stored.

use std::collections::BTreeMap;
use std::ops;

use hearth_store::Key;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind};
use crate::model::checksum::Checksums;
use crate::model::fields::Fields;
use crate::model::kinds::{BUCKETS, OBJECTS};
use crate::model::records::Record;

/// The tag by which the objects that share a blob are found.
pub(crate) const BLOB_TAG: &str = "blob";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub generation: u64,
    pub metageneration: u64,
    pub created: Timestamp,
    pub updated: Timestamp,
}

impl Revision {
    pub fn etag(&self) -> String {
        format!("{:x}-{:x}", self.generation, self.metageneration)
    }

    pub fn touch(&mut self) {
        self.metageneration += 1;
        self.updated = Timestamp::now();
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bucket {
    pub name: String,
    pub project: String,
    pub revision: Revision,
    pub fields: Fields,
}

impl Record for Bucket {
    fn key(&self) -> Key {
        Key::new(BUCKETS, &self.name)
    }

    fn parent(&self) -> &str {
        &self.project
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Object {
    pub bucket: String,
    pub name: String,
    pub revision: Revision,
    pub fields: Fields,
    /// Empty in a mounted bucket.
    pub blob: String,
    /// Whether other objects may name the blob too. If so, they all have this set.
    #[serde(default, skip_serializing_if = "ops::Not::not")]
    pub is_shared: bool,
    pub content: Content,
    /// The digest of the request that made it, if a repeat of that can be recognized.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

impl Object {
    /// Keeps the generation of the object that this replaces, if that is the one that it only adds to.
    pub fn continue_from(&mut self, replaced: Option<&Self>, start: Option<&Self>) {
        if let Some((replaced, _)) = replaced.zip(start).filter(|(one, other)| one.content == other.content) {
            self.revision = replaced.revision.clone();
            self.revision.touch();
        }
    }
}

impl Record for Object {
    fn key(&self) -> Key {
        Key::new(OBJECTS, object_key(&self.bucket, &self.name))
    }

    fn parent(&self) -> &str {
        &self.bucket
    }

    fn tags(&self) -> BTreeMap<String, String> {
        self.is_shared.then(|| (BLOB_TAG.to_owned(), self.blob.clone())).into_iter().collect()
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Content {
    pub size: u64,
    /// Absent for a file in a mounted bucket that Hearth did not write.
    pub crc32c: Option<u32>,
    /// Absent for a composite object, as at Google.
    pub md5: Option<String>,
    pub components: Option<u32>,
}

impl From<&Checksums> for Content {
    fn from(checksums: &Checksums) -> Self {
        Self { size: checksums.size(), crc32c: Some(checksums.crc32c()), md5: Some(checksums.md5()), components: None }
    }
}

pub(crate) fn object_key(bucket: &str, name: &str) -> String {
    format!("{bucket}/{name}")
}

pub(crate) fn no_bucket(name: &str) -> Error {
    Error::new(ErrorKind::NoSuchBucket, format!("The bucket {name} does not exist."))
}
