//! The records of buckets and objects, and the atomic changes to them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{io, ops};

use hearth_store::{Document, Key, Order, Query, Store, Write};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::blobs::{Blobs, NewBlob};
use crate::branches::Steps;
use crate::checksum::Checksums;
use crate::conditions::Conditions;
use crate::fields::Fields;
use crate::holds::Purpose;
use crate::horizon::HORIZON;
use crate::{Error, Result, names};

const OWN_KINDS: &str = "storage.";
const DELETIONS_PER_COMMIT: u32 = 100;
/// The tag by which the objects that share a blob are found.
const BLOB: &str = "blob";
pub(crate) const BUCKETS: &str = "storage.bucket";
pub(crate) const OBJECTS: &str = "storage.object";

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

/// What the store keeps as one document.
pub(crate) trait Record: Serialize + DeserializeOwned {
    fn key(&self) -> Key;
    fn parent(&self) -> &str;

    fn tags(&self) -> BTreeMap<String, String> {
        BTreeMap::new()
    }
}

impl Record for Bucket {
    fn key(&self) -> Key {
        Key::new(BUCKETS, &self.name)
    }

    fn parent(&self) -> &str {
        &self.project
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
        self.is_shared.then(|| (BLOB.to_owned(), self.blob.clone())).into_iter().collect()
    }
}

pub(crate) fn object_key(bucket: &str, name: &str) -> String {
    format!("{bucket}/{name}")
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

/// Where a new object goes, and what it is called.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Target {
    /// As it was when the caller's access was checked.
    pub bucket: Bucket,
    pub name: String,
    pub fields: Fields,
    pub conditions: Conditions,
}

/// A new object that is ready to be committed, and the one that it replaces.
pub(crate) struct Draft {
    pub object: Stored<Object>,
    pub replaced: Option<Object>,
    bucket: Write,
}

#[derive(Clone)]
pub(crate) struct Catalog {
    pub store: Store,
    pub blobs: Blobs,
    pub steps: Arc<Steps>,
    last_generation: Arc<AtomicU64>,
}

impl Catalog {
    pub fn new(store: Store, blobs: Blobs) -> Self {
        Self { steps: Arc::new(Steps::new(store.clone())), store, blobs, last_generation: Arc::default() }
    }

    pub async fn find<T: Record>(&self, kind: &str, name: &str) -> Result<Option<Stored<T>>> {
        self.store.get(kind, name).await?.as_ref().map(Stored::read).transpose()
    }

    pub async fn find_bucket(&self, name: &str) -> Result<Option<Stored<Bucket>>> {
        self.find(BUCKETS, name).await
    }

    pub async fn bucket(&self, name: &str) -> Result<Stored<Bucket>> {
        self.find_bucket(name).await?.ok_or_else(|| no_bucket(name))
    }

    pub async fn find_object(&self, bucket: &str, name: &str) -> Result<Option<Stored<Object>>> {
        self.find(OBJECTS, &object_key(bucket, name)).await
    }

    pub async fn object(&self, wanted: &Wanted<'_>) -> Result<Stored<Object>> {
        wanted.pick(self.find_object(wanted.bucket, wanted.name).await?, |object| &object.revision)
    }

    /// Reads an object's record and takes hold of its blob. A writer may remove the blob between the two steps, and
    /// then the record has changed too, so both are done again.
    pub async fn hold<T, F>(&self, wanted: &Wanted<'_>, take: impl Fn(&Object) -> F) -> Result<(Stored<Object>, T)>
    where
        F: Future<Output = io::Result<T>>,
    {
        let mut missing = None;
        loop {
            let object = self.object(wanted).await?;
            match take(&object).await {
                Ok(held) => return Ok((object, held)),
                Err(error) if error.kind() == io::ErrorKind::NotFound && missing.as_ref() != Some(&object.blob) => {
                    missing = Some(object.record.blob);
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    return Err(Error::internal(format!("the blob {} is missing: {error}", object.blob)));
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// A generation is the time in microseconds, as at Google, but it rises even if the clock does not.
    pub fn new_revision(&self, after: u64) -> Revision {
        let now = Timestamp::now();
        self.last_generation.fetch_max(after.max(now.as_microsecond().unsigned_abs()), Ordering::Relaxed);
        let generation = self.last_generation.fetch_add(1, Ordering::Relaxed) + 1;
        Revision { generation, metageneration: 1, created: now, updated: now }
    }

    /// Commits, or returns false if another request changed one of the records first.
    pub async fn try_commit(&self, writes: Vec<Write>) -> Result<bool> {
        won_race(self.store.commit(writes).await)
    }

    /// As [`Self::try_commit`], for the writes that first name a blob.
    pub async fn try_commit_blob(&self, blob: &mut NewBlob, writes: Vec<Write>) -> Result<bool> {
        loop {
            let fenced = writes.iter().cloned().chain([self.blobs.ledger.fence(&blob.id)?]).collect();
            // A commit runs to its end even if this future is dropped, and one that fails may have happened. So the
            // blob stays unless it surely did not.
            blob.kept = true;
            let outcome = self.store.commit(fenced).await;
            blob.kept = !matches!(outcome, Err(hearth_store::Error::Conflict(_)));
            match outcome {
                Err(hearth_store::Error::Conflict(key)) if key.kind == HORIZON => self.read_horizon().await?,
                Ok(_) => {
                    self.count_step(Some(&blob.id)).await;
                    return Ok(true);
                }
                outcome => return won_race(outcome),
            };
        }
    }

    /// Checks the target's preconditions against what is stored now.
    pub async fn draft(&self, target: &Target, blob: &str, content: &Content) -> Result<Draft> {
        let bucket = self.bucket(&target.bucket.name).await?;
        // During a long upload, the bucket's name may have passed to another project.
        if bucket.revision.generation != target.bucket.revision.generation {
            return Err(no_bucket(&bucket.name));
        }
        let old = self.find_object(&bucket.name, &target.name).await?;
        target.conditions.check(old.as_ref().map(|old| &old.revision))?;
        let mut fields = target.fields.clone();
        fields.entry("contentType").or_insert("application/octet-stream".into());
        fields.entry("storageClass").or_insert(bucket.fields.get("storageClass").cloned().unwrap_or_default());
        let record = Object {
            bucket: bucket.name.clone(),
            name: target.name.clone(),
            revision: self.new_revision(old.as_ref().map_or(0, |old| old.revision.generation)),
            fields,
            blob: blob.into(),
            is_shared: false,
            content: content.clone(),
            request: target.conditions.request.clone(),
        };
        Ok(Draft {
            object: Stored { record, version: old.as_ref().map_or(0, |old| old.version) },
            replaced: old.map(|old| old.record),
            bucket: Write::Expect(bucket.key(), bucket.version),
        })
    }

    /// Commits the draft with the other writes. `None` means that it lost a race, and must be drafted again. If its
    /// blob is not new, they must expect the version of a record that names it.
    pub async fn publish(
        &self,
        draft: Draft,
        new: Option<&mut NewBlob>,
        mut writes: Vec<Write>,
    ) -> Result<Option<Object>> {
        writes.extend([draft.bucket, draft.object.put()?]);
        let is_committed = match new {
            Some(blob) => self.try_commit_blob(blob, writes).await?,
            None => self.try_commit(writes).await?,
        };
        if !is_committed {
            return Ok(None);
        }
        if let Some(replaced) = &draft.replaced {
            self.discard_blobs(vec![replaced]).await;
        }
        Ok(Some(draft.object.record))
    }

    pub async fn delete_prefix(&self, bucket: &str, prefix: &str) -> Result<()> {
        let from = object_key(bucket, prefix);
        let query = Query {
            name_before: names::after_prefix(&from),
            name_from: Some(from),
            limit: Some(DELETIONS_PER_COMMIT),
            ..Query::of(OBJECTS).under(bucket)
        };
        loop {
            let documents = self.store.list(query.clone()).await?;
            let objects = documents.iter().map(Stored::<Object>::read).collect::<Result<Vec<_>>>()?;
            if objects.is_empty() {
                return Ok(());
            }
            if self.try_commit(objects.iter().map(Stored::delete).collect()).await? {
                self.discard_blobs(objects.iter().map(|object| &object.record).collect()).await;
            }
        }
    }

    /// For objects whose records have just gone. While a backup may need their blobs, those are left to the sweep.
    pub async fn discard_blobs(&self, objects: Vec<&Object>) {
        if self.holds(Timestamp::now()).await.is_ok_and(|holds| !holds.contains(&Purpose::Backup)) {
            let mut unnamed = Vec::new();
            for (blob, object) in BTreeMap::from_iter(objects.into_iter().map(|object| (&object.blob, object))) {
                if !object.is_shared || self.has_copy(object).await.is_ok_and(|has_copy| !has_copy) {
                    unnamed.push(blob.clone());
                }
            }
            self.discard_own(unnamed).await;
        }
    }

    /// A blob gains a name only in a commit that expects another, so once it has none, it never has one again.
    async fn has_copy(&self, object: &Object) -> Result<bool> {
        let anywhere = Query { limit: Some(1), ..Query::of(OBJECTS).tagged(BLOB, &object.blob) };
        // This one costs the same however many there are.
        let nearby = anywhere.clone().under(&object.bucket).ordered(Order::OldestFirst);
        Ok(!self.store.list(nearby).await?.is_empty() || !self.store.list(anywhere).await?.is_empty())
    }
}

/// A rider's expectation may fail for good, so only a race between storage's own records is worth a retry.
pub(crate) fn won_race(outcome: Result<i64, hearth_store::Error>) -> Result<bool> {
    match outcome {
        Ok(_) => Ok(true),
        Err(hearth_store::Error::Conflict(key)) if key.kind.starts_with(OWN_KINDS) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// An object that a request asks for.
pub(crate) struct Wanted<'a> {
    pub bucket: &'a str,
    pub name: &'a str,
    pub generation: Option<u64>,
    pub conditions: Conditions,
}

impl<'a> Wanted<'a> {
    pub fn any(bucket: &'a str, name: &'a str) -> Self {
        Self { bucket, name, generation: None, conditions: Conditions::default() }
    }

    /// What was found under the name, if it has the generation and meets the conditions.
    pub fn pick<T>(&self, found: Option<T>, revision: impl Fn(&T) -> &Revision) -> Result<T> {
        let Self { bucket, name, generation, conditions } = self;
        let found = found
            .filter(|found| generation.is_none_or(|generation| generation == revision(found).generation))
            .ok_or_else(|| Error::not_found(format!("No such object: {bucket}/{name}")))?;
        conditions.check(Some(revision(&found)))?;
        Ok(found)
    }
}

pub(crate) fn no_bucket(name: &str) -> Error {
    Error::not_found(format!("The bucket {name} does not exist."))
}
