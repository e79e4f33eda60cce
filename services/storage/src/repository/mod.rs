//! Buckets and objects, ordinary or mounted alike. It checks no rights: the API does that.

pub(crate) mod opening;
mod sessions;
pub(crate) mod sweep;
mod write;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use hearth_store::Store;

use crate::backend::stream::Outgoing;
use crate::catalog::Catalog;
use crate::error::{Error, Result};
use crate::locks::KeyedLocks;
use crate::model::fields::{self, Fields};
use crate::model::names;
use crate::model::records::Stored;
use crate::model::requests::ObjectQuery;
use crate::model::resources::{Bucket, Object};
use crate::mount::Mount;

#[derive(Clone)]
pub(crate) struct Repository {
    pub catalog: Catalog,
    /// Without any commit hook, for the records that storage keeps for itself.
    pub own_store: Store,
    /// Where a resumable upload grows as one file. A place that servers can share has none.
    pub uploads: Option<Arc<Path>>,
    /// By the id of an upload, or the digest of a request.
    pub locks: Arc<KeyedLocks>,
    pub mounts: Arc<BTreeMap<String, Mount>>,
}

impl Repository {
    pub(crate) fn on(&self, store: Store) -> Self {
        let mut repository = self.clone();
        repository.catalog.store = store;
        repository
    }

    pub(crate) fn own_catalog(&self) -> Catalog {
        self.on(self.own_store.clone()).catalog
    }

    pub(crate) async fn find_bucket(&self, name: &str) -> Result<Option<Stored<Bucket>>> {
        match self.mounts.get(name) {
            Some(mount) => Ok(Some(Stored { record: mount.bucket.clone(), version: 0 })),
            None => self.catalog.find_bucket(name).await,
        }
    }

    pub(crate) async fn create_bucket(&self, project: &str, name: &str, sent: &Fields) -> Result<Bucket> {
        names::check_bucket(name)?;
        let mut fields = fields::BUCKET.patch(Fields::new(), sent)?;
        let location = fields::text(&fields, "location").unwrap_or("US").to_ascii_uppercase();
        fields::complete_bucket(&mut fields, location);
        let record =
            Bucket { name: name.into(), project: project.into(), revision: self.catalog.new_revision(0), fields };
        let bucket = Stored { record, version: 0 };
        if self.mounts.contains_key(name) || !self.catalog.try_commit(vec![bucket.put()?]).await? {
            return Err(Error::conflict(format!("The bucket {name} already exists.")));
        }
        Ok(bucket.record)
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
        wanted: &ObjectQuery<'_>,
        select: impl Fn(&Object) -> Option<Range<u64>>,
    ) -> Result<(Object, Outgoing)> {
        if let Some(mount) = self.mounts.get(wanted.bucket) {
            return mount.read(&self.catalog, wanted, select).await;
        }
        let open = |object: &Object| {
            let (id, range) = (object.blob.clone(), select(object));
            async move { self.catalog.blobs.read(&id, range).await }
        };
        self.catalog.open_object(wanted, open).await.map(|(object, bytes)| (object.record, bytes))
    }
}
