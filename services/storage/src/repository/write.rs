//! Writing an object: its bytes are staged, and then published in one step.

use bytes::Bytes;
use http::StatusCode;

use crate::backend::blobs::NewBlob;
use crate::backend::stream::{Incoming, Source};
use crate::error::{Error, Result};
use crate::model::checksum::Checksums;
use crate::model::conditions::Conditions;
use crate::model::fields::Fields;
use crate::model::names;
use crate::model::requests::Destination;
use crate::model::resources::{Bucket, Content, Object, no_bucket};
use crate::mount::{Mount, Pending};
use crate::repository::Repository;

/// Bytes that have all arrived, and that no reader sees yet. Dropping it removes them.
pub(crate) enum Staged<'a> {
    Blob(NewBlob),
    Mounted(&'a Mount, Box<Pending>),
}

impl Repository {
    /// The mount that the destination is in. An upload can outlast a restart that changed what its bucket's name means.
    pub(crate) fn mount_of(&self, destination: &Destination) -> Result<Option<&Mount>> {
        let Bucket { name, project, revision, .. } = &destination.bucket;
        match self.mounts.get(name) {
            Some(Mount { bucket, .. })
                if (&bucket.project, bucket.revision.generation) != (project, revision.generation) =>
            {
                Err(Error::not_found(format!("The bucket {name} is no longer the one that the upload began in.")))
            }
            mount => Ok(mount),
        }
    }

    pub(crate) async fn stage(
        &self,
        destination: &Destination,
        source: &mut impl Source,
    ) -> Result<(Staged<'_>, Checksums)> {
        if let Some(mount) = self.mount_of(destination)? {
            let (pending, checksums) = mount.stage(destination, source).await?;
            return Ok((Staged::Mounted(mount, Box::new(pending)), checksums));
        }
        let (blob, checksums) = self.catalog.blobs.write(source).await?;
        Ok((Staged::Blob(blob), checksums))
    }

    /// Makes the staged bytes the destination's. If they replace `continues`, its generation is kept.
    pub(crate) async fn publish(
        &self,
        destination: &Destination,
        staged: Staged<'_>,
        content: &Content,
        continues: Option<&Object>,
    ) -> Result<Object> {
        let outcome = self.replace(destination, staged, content, continues).await;
        self.unless_repeated(destination, outcome, |made| made.content == *content).await
    }

    async fn replace(
        &self,
        destination: &Destination,
        staged: Staged<'_>,
        content: &Content,
        continues: Option<&Object>,
    ) -> Result<Object> {
        let mut blob = match staged {
            Staged::Blob(blob) => blob,
            Staged::Mounted(mount, pending) => {
                return mount
                    .publish(&self.catalog, &self.own_catalog(), destination, *pending, content, continues)
                    .await;
            }
        };
        loop {
            let mut draft = self.catalog.draft(destination, &blob.id, content).await?;
            draft.object.record.continue_from(draft.replaced.as_ref(), continues);
            if let Some(object) = self.catalog.publish(draft, Some(&mut blob), Vec::new()).await? {
                return Ok(object);
            }
        }
    }

    /// The outcome of a write, unless it was refused only because an earlier try had succeeded.
    pub(crate) async fn unless_repeated(
        &self,
        destination: &Destination,
        outcome: Result<Object>,
        is_same: impl FnOnce(&Object) -> bool,
    ) -> Result<Object> {
        match outcome {
            Err(error) if matches!(error.status(), StatusCode::NOT_FOUND | StatusCode::PRECONDITION_FAILED) => {
                self.made_for(destination).await?.filter(is_same).ok_or(error)
            }
            outcome => outcome,
        }
    }

    /// The object that an earlier try of the same request made.
    pub(crate) async fn made_for(&self, destination: &Destination) -> Result<Option<Object>> {
        if destination.conditions.request.is_none() {
            return Ok(None);
        }
        let found = self.find_object(&destination.bucket.name, &destination.name).await?;
        Ok(found.filter(|object| object.request == destination.conditions.request))
    }

    pub(crate) async fn put_growing(&self, bucket: &str, name: &str, bytes: Bytes) -> Result<()> {
        names::check_object(name)?;
        let start = match self.find_object(bucket, name).await? {
            Some(old) if begins_with(bytes.clone(), &old).await? => Some(old),
            _ => None,
        };
        let bucket = self.find_bucket(bucket).await?.ok_or_else(|| no_bucket(bucket))?.record;
        let destination =
            Destination { bucket, name: name.into(), fields: Fields::new(), conditions: Conditions::default() };
        let (staged, checksums) = self.stage(&destination, &mut Incoming::plain(bytes)).await?;
        self.publish(&destination, staged, &Content::from(&checksums), start.as_ref()).await.map(drop)
    }
}

async fn begins_with(bytes: Bytes, object: &Object) -> Result<bool> {
    let Content { size, md5, .. } = object.content.clone();
    let compare = move || {
        usize::try_from(size).ok().and_then(|size| bytes.get(..size)).is_some_and(|start| {
            let mut checksums = Checksums::default();
            checksums.update(start);
            Some(checksums.md5()) == md5
        })
    };
    Ok(tokio::task::spawn_blocking(compare).await?)
}
