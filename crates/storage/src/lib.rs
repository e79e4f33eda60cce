//! The Cloud Storage JSON API over a folder or an object store.
//!
//! Metadata lives in the store, and bytes live in immutable blobs with random names. A write makes its blob durable,
//! commits the record that names it, and only then removes the blob that it replaced. So a crash can leave a spare
//! blob, which a sweep removes, but never a record without its bytes. A copy or a move is a record that names the same
//! blob. A mounted bucket has plain files instead.

mod appender;
mod backup;
mod batch;
mod blobs;
mod body;
mod branches;
mod buckets;
mod call;
mod catalog;
mod checksum;
mod commands;
mod conditions;
mod contents;
mod copy;
mod download;
mod error;
mod fields;
mod glob;
mod holds;
mod horizon;
mod listing;
mod mount;
mod multipart;
mod names;
mod objects;
mod opening;
mod options;
mod ownership;
mod place;
mod range;
mod remote;
mod repeats;
mod resumable;
mod route;
mod sweep;
mod turns;
mod upload;
mod xml;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use futures::TryStreamExt;
use hearth_store::Store;
use http::{Request, Response, StatusCode, Uri};
use tokio_util::task::AbortOnDropHandle;

use crate::catalog::Catalog;
pub use crate::error::Error;
use crate::error::Result;
use crate::mount::Mount;
pub use crate::opening::Places;
pub use crate::place::{MountedBucket, Place, Service};
use crate::route::Surface;
use crate::turns::Turns;

/// What the caller of a request may reach.
#[derive(Clone, Debug)]
pub enum Access {
    All,
    /// Only the buckets of this project.
    Project(String),
    /// Reads the buckets of the projects in either set, and changes those of the projects in `write`.
    Projects {
        read: BTreeSet<String>,
        write: BTreeSet<String>,
    },
    /// Only the resumable upload that the request's URL names.
    UploadSession,
}

/// A request extension that says that the request came over TLS, so that links in the reply use `https`.
#[derive(Clone, Copy, Debug)]
pub struct Tls;

/// A handle on the service. Clones share it.
#[derive(Clone)]
pub struct Storage {
    catalog: Catalog,
    /// Without any rider, for the records that storage keeps for itself.
    own_store: Store,
    /// Where a resumable upload grows as one file. A place that servers can share has none.
    uploads: Option<Arc<Path>>,
    upload_turns: Arc<Turns>,
    mounts: Arc<BTreeMap<String, Mount>>,
    _housekeeper: Option<Arc<AbortOnDropHandle<()>>>,
}

impl Storage {
    /// The same service, committing through another handle of the same store.
    #[must_use]
    pub fn on(&self, store: Store) -> Self {
        let mut storage = self.clone();
        storage.catalog.store = store;
        storage
    }

    /// True for the paths of the JSON API. Any other is taken for the XML API's `/BUCKET/OBJECT`.
    pub fn serves(path: &str) -> bool {
        Surface::of(path).is_some()
    }

    /// Answers a request whose caller is already authenticated.
    pub async fn handle(&self, access: Access, request: Request<Body>) -> Response<Body> {
        let storage = self.clone();
        // A task of its own, so that a client that hangs up cannot stop a write between two of its steps.
        let answered = tokio::spawn(async move { storage.answer(access, request).await }).await;
        answered.unwrap_or_else(|error| Error::internal(error).into_response())
    }

    /// True if the URL names a resumable upload. Such a URL is its own credential.
    pub fn is_upload_session(uri: &Uri) -> bool {
        matches!(Surface::of(uri.path()), Some((Surface::Upload, _)))
            && call::Parameters::of(uri).text("upload_id").is_some()
    }

    /// Whether a bucket could have this name.
    pub fn check_bucket_name(bucket: &str) -> Result<(), Error> {
        names::check_bucket(bucket)
    }

    /// Whether a bucket could be created with this JSON.
    pub fn check_bucket_fields(fields: &serde_json::Map<String, serde_json::Value>) -> Result<(), Error> {
        fields::BUCKET.patch(fields::Fields::new(), fields).map(drop)
    }

    /// Creates the bucket if it is absent. One that exists is left as it is, whichever project it belongs to.
    pub async fn ensure_bucket(&self, project: &str, bucket: &str, location: &str) -> Result<(), Error> {
        if self.find_bucket(bucket).await?.is_some() {
            return Ok(());
        }
        let settings = fields::Fields::from_iter([("location".to_owned(), location.into())]);
        match self.create_bucket(project, bucket, &settings).await {
            Err(error) if error.status() != StatusCode::CONFLICT => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn bucket_project(&self, bucket: &str) -> Result<Option<String>, Error> {
        Ok(self.find_bucket(bucket).await?.map(|bucket| bucket.record.project))
    }

    /// Creates or replaces an object. Content that only adds to the end keeps the object's generation, so that a
    /// reader that has pinned the generation can go on reading.
    pub async fn put(&self, bucket: &str, name: &str, content: Bytes) -> Result<(), Error> {
        self.put_growing(bucket, name, content).await
    }

    /// Deletes every object whose name starts with the prefix. A bucket that does not exist has none.
    pub async fn delete_prefix(&self, bucket: &str, prefix: &str) -> Result<(), Error> {
        match self.mounts.get(bucket) {
            Some(mount) => mount.delete_prefix(&self.catalog, prefix).await,
            None => self.catalog.delete_prefix(bucket, prefix).await,
        }
    }

    /// The whole of an object that is known to be small.
    pub async fn get(&self, bucket: &str, name: &str) -> Result<Option<Vec<u8>>, Error> {
        match self.read(&catalog::Wanted::any(bucket, name), |_| None).await {
            Ok((_, bytes)) => Ok(Some(bytes.map_ok(Vec::from).try_concat().await?)),
            Err(error) if error.status() == StatusCode::NOT_FOUND => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn size(&self, bucket: &str, name: &str) -> Result<Option<u64>, Error> {
        Ok(self.find_object(bucket, name).await?.map(|object| object.content.size))
    }
}

#[cfg(test)]
mod tests;
