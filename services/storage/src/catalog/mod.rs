//! The records of buckets and objects, and the atomic changes to them.

pub(crate) mod branches;
pub(crate) mod ownership;
pub(crate) mod pins;
pub(crate) mod references;
pub(crate) mod watermark;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hearth_store::{Order, Query, Store, Write};
use jiff::Timestamp;

use crate::backend::blobs::{Blobs, NewBlob};
use crate::catalog::branches::BranchTracker;
use crate::catalog::pins::Purpose;
use crate::error::{Error, Result};
use crate::model::kinds::{BUCKETS, OBJECTS, WATERMARK};
use crate::model::names;
use crate::model::records::{self, Record, Stored};
use crate::model::requests::{Destination, ObjectQuery};
use crate::model::resources::{BLOB_TAG, Bucket, Content, Object, Revision, no_bucket, object_key};

const DELETIONS_PER_COMMIT: u32 = 100;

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
    pub branch: Arc<BranchTracker>,
    last_generation: Arc<AtomicU64>,
}

impl Catalog {
    pub fn new(store: Store, blobs: Blobs) -> Self {
        Self {
            branch: Arc::new(BranchTracker::new(store.clone(), blobs.clone())),
            store,
            blobs,
            last_generation: Arc::default(),
        }
    }

    pub async fn find<T: Record>(&self, kind: &str, name: &str) -> Result<Option<Stored<T>>> {
        records::find(&self.store, kind, name).await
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

    pub async fn object(&self, wanted: &ObjectQuery<'_>) -> Result<Stored<Object>> {
        wanted.pick(self.find_object(wanted.bucket, wanted.name).await?, |object| &object.revision)
    }

    /// Reads an object's record and takes hold of its blob. A writer may remove the blob between the two steps, and
    /// then the record has changed too, so both are done again.
    pub async fn open_object<T, F>(
        &self,
        wanted: &ObjectQuery<'_>,
        take: impl Fn(&Object) -> F,
    ) -> Result<(Stored<Object>, T)>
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
        records::try_commit(&self.store, writes).await
    }

    /// As [`Self::try_commit`], for the writes that first name a blob.
    pub async fn try_commit_blob(&self, blob: &mut NewBlob, writes: Vec<Write>) -> Result<bool> {
        loop {
            let fenced = writes.iter().cloned().chain([watermark::fence(&self.blobs.tracker, &blob.id)?]).collect();
            // A commit runs to its end even if this future is dropped, and one that fails may have happened. So the
            // blob stays unless it surely did not.
            blob.kept = true;
            let outcome = self.store.commit(fenced).await;
            blob.kept = !matches!(outcome, Err(hearth_store::Error::Conflict(_)));
            match outcome {
                Err(hearth_store::Error::Conflict(key)) if key.kind == WATERMARK => {
                    watermark::refresh(&self.store, &self.blobs.tracker).await?
                }
                Ok(_) => {
                    self.branch.count_step(Some(&blob.id)).await;
                    return Ok(true);
                }
                outcome => return records::won_race(outcome),
            };
        }
    }

    /// Checks the destination's preconditions against what is stored now.
    pub async fn draft(&self, destination: &Destination, blob: &str, content: &Content) -> Result<Draft> {
        let bucket = self.bucket(&destination.bucket.name).await?;
        // During a long upload, the bucket's name may have passed to another project.
        if bucket.revision.generation != destination.bucket.revision.generation {
            return Err(no_bucket(&bucket.name));
        }
        let old = self.find_object(&bucket.name, &destination.name).await?;
        destination.conditions.check(old.as_ref().map(|old| &old.revision))?;
        let mut fields = destination.fields.clone();
        fields.entry("contentType").or_insert("application/octet-stream".into());
        fields.entry("storageClass").or_insert(bucket.fields.get("storageClass").cloned().unwrap_or_default());
        let record = Object {
            bucket: bucket.name.clone(),
            name: destination.name.clone(),
            revision: self.new_revision(old.as_ref().map_or(0, |old| old.revision.generation)),
            fields,
            blob: blob.into(),
            is_shared: false,
            content: content.clone(),
            request: destination.conditions.request.clone(),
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
        if pins::current(&self.store, Timestamp::now()).await.is_ok_and(|pins| !pins.contains(&Purpose::Backup)) {
            let mut unnamed = Vec::new();
            for (blob, object) in BTreeMap::from_iter(objects.into_iter().map(|object| (&object.blob, object))) {
                if !object.is_shared || self.has_copy(object).await.is_ok_and(|has_copy| !has_copy) {
                    unnamed.push(blob.clone());
                }
            }
            self.branch.discard_own(unnamed).await;
        }
    }

    /// A blob gains a name only in a commit that expects another, so once it has none, it never has one again.
    async fn has_copy(&self, object: &Object) -> Result<bool> {
        let anywhere = Query { limit: Some(1), ..Query::of(OBJECTS).tagged(BLOB_TAG, &object.blob) };
        // This one costs the same however many there are.
        let nearby = anywhere.clone().under(&object.bucket).ordered(Order::OldestFirst);
        Ok(!self.store.list(nearby).await?.is_empty() || !self.store.list(anywhere).await?.is_empty())
    }
}
