//! Reading and writing an object, in an ordinary bucket or a mounted one alike.

use std::ops::Range;

use crate::blobs::NewBlob;
use crate::body::{Outgoing, Source};
use crate::catalog::{Bucket, Catalog, Content, Object, Stored, Target, Wanted};
use crate::checksum::Checksums;
use crate::mount::{Mount, Pending};
use crate::{Error, Result, Storage};

/// Bytes that have all arrived, and that no reader sees yet. Dropping it removes them.
pub(crate) enum Staged<'a> {
    Blob(NewBlob),
    Mounted(&'a Mount, Box<Pending>),
}

impl Storage {
    pub(crate) fn own_catalog(&self) -> Catalog {
        self.on(self.own_store.clone()).catalog
    }

    pub(crate) async fn find_bucket(&self, name: &str) -> Result<Option<Stored<Bucket>>> {
        match self.mounts.get(name) {
            Some(mount) => Ok(Some(Stored { record: mount.bucket.clone(), version: 0 })),
            None => self.catalog.find_bucket(name).await,
        }
    }

    pub(crate) async fn find_object(&self, bucket: &str, name: &str) -> Result<Option<Object>> {
        match self.mounts.get(bucket) {
            Some(mount) => mount.find(&self.catalog, name).await,
            None => Ok(self.catalog.find_object(bucket, name).await?.map(|object| object.record)),
        }
    }

    /// The object, and the part of its bytes that `select` picks once its metadata is known. `None` picks all.
    pub(crate) async fn read(
        &self,
        wanted: &Wanted<'_>,
        select: impl Fn(&Object) -> Option<Range<u64>>,
    ) -> Result<(Object, Outgoing)> {
        if let Some(mount) = self.mounts.get(wanted.bucket) {
            return mount.read(&self.catalog, wanted, select).await;
        }
        let open = |object: &Object| {
            let (id, range) = (object.blob.clone(), select(object));
            async move { self.catalog.blobs.read(&id, range).await }
        };
        self.catalog.hold(wanted, open).await.map(|(object, bytes)| (object.record, bytes))
    }

    /// The mount that the target is in. An upload can outlast a restart that changed what its bucket's name means.
    pub(crate) fn mount_of(&self, target: &Target) -> Result<Option<&Mount>> {
        let Bucket { name, project, revision, .. } = &target.bucket;
        match self.mounts.get(name) {
            Some(Mount { bucket, .. })
                if (&bucket.project, bucket.revision.generation) != (project, revision.generation) =>
            {
                Err(Error::not_found(format!("The bucket {name} is no longer the one that the upload began in.")))
            }
            mount => Ok(mount),
        }
    }

    pub(crate) async fn stage(&self, target: &Target, source: &mut impl Source) -> Result<(Staged<'_>, Checksums)> {
        if let Some(mount) = self.mount_of(target)? {
            let (pending, checksums) = mount.stage(target, source).await?;
            return Ok((Staged::Mounted(mount, Box::new(pending)), checksums));
        }
        let (blob, checksums) = self.catalog.blobs.write(source).await?;
        Ok((Staged::Blob(blob), checksums))
    }

    /// Makes the staged bytes the target's. If they replace `continues`, its generation is kept.
    pub(crate) async fn publish(
        &self,
        target: &Target,
        staged: Staged<'_>,
        content: &Content,
        continues: Option<&Object>,
    ) -> Result<Object> {
        let outcome = self.replace(target, staged, content, continues).await;
        self.unless_repeated(target, outcome, |made| made.content == *content).await
    }

    async fn replace(
        &self,
        target: &Target,
        staged: Staged<'_>,
        content: &Content,
        continues: Option<&Object>,
    ) -> Result<Object> {
        let mut blob = match staged {
            Staged::Blob(blob) => blob,
            Staged::Mounted(mount, pending) => {
                return mount.publish(&self.catalog, &self.own_catalog(), target, *pending, content, continues).await;
            }
        };
        loop {
            let mut draft = self.catalog.draft(target, &blob.id, content).await?;
            draft.object.record.continue_from(draft.replaced.as_ref(), continues);
            if let Some(object) = self.catalog.publish(draft, Some(&mut blob), Vec::new()).await? {
                return Ok(object);
            }
        }
    }
}
