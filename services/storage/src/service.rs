//! What the rest of Hearth calls.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{Stream, TryStreamExt};
use hearth_store::Store;
use http::{Request, Response, StatusCode, Uri};
use tokio_util::task::AbortOnDropHandle;

use crate::api::access::Access;
use crate::api::call::Parameters;
use crate::api::path::Surface;
use crate::catalog::ownership;
use crate::error::{Error, Result};
use crate::model::requests::ObjectQuery;
use crate::model::{fields, names};
use crate::repository::opening::{self, StorageOptions};
use crate::repository::{Repository, sweep};
use crate::{api, backup};

/// A handle on the service. Clones share it.
#[derive(Clone)]
pub struct Storage {
    pub(crate) repository: Repository,
    _sweeper: Arc<AbortOnDropHandle<()>>,
}

impl Storage {
    /// Keeps the bytes in a folder that no other server uses, and creates it if it is absent.
    pub async fn open(store: Store, folder: &Path) -> Result<Self, Error> {
        Self::open_with(store, folder, &StorageOptions::default()).await
    }

    /// Credentials for remote places come from this process's variables. Refuses a place that is not the database's.
    pub async fn open_with(store: Store, folder: &Path, options: &StorageOptions) -> Result<Self, Error> {
        opening::open(store, folder, options).await.map(Self::start)
    }

    pub(crate) fn start(repository: Repository) -> Self {
        let swept = repository.clone();
        let sweeper = AbortOnDropHandle::new(tokio::spawn(async move { sweep::run(&swept).await }));
        Self { repository, _sweeper: Arc::new(sweeper) }
    }

    /// Where the database last found its objects, if `folder` holds objects and that place was a folder too.
    pub async fn last_path_of(store: &Store, folder: &Path) -> Result<Option<PathBuf>, Error> {
        ownership::last_path_of(store, folder).await
    }

    /// The same service, committing through another handle of the same store.
    #[must_use]
    pub fn on(&self, store: Store) -> Self {
        Self { repository: self.repository.on(store), _sweeper: self._sweeper.clone() }
    }

    /// True for the paths of the JSON API. Any other is taken for the XML API's `/BUCKET/OBJECT`.
    pub fn serves(path: &str) -> bool {
        Surface::of(path).is_some()
    }

    /// Answers a request whose caller is already authenticated. A failure of the server's own is logged here.
    /// Boxed, so that the handlers are compiled here, once, and not in each crate that awaits them.
    pub fn handle(&self, access: Access, request: Request<Body>) -> BoxFuture<'_, Response<Body>> {
        Box::pin(self.answer(access, request))
    }

    async fn answer(&self, access: Access, request: Request<Body>) -> Response<Body> {
        let (repository, method, uri) = (self.repository.clone(), request.method().clone(), request.uri().clone());
        // A task of its own, so that a client that hangs up cannot stop a write between two of its steps.
        let answered = tokio::spawn(async move { api::answer(&repository, access, request).await }).await;
        answered.unwrap_or_else(|panic| {
            let error = Error::internal(panic);
            error.log(&method, uri.path());
            error.into_response()
        })
    }

    /// True if the URL names a resumable upload. Such a URL is its own credential.
    pub fn is_upload_session(uri: &Uri) -> bool {
        matches!(Surface::of(uri.path()), Some((Surface::Upload, _))) && Parameters::of(uri).text("upload_id").is_some()
    }

    /// Whether a bucket could have this name.
    pub fn check_bucket_name(bucket: &str) -> Result<(), Error> {
        names::check_bucket(bucket)
    }

    /// Refuses the name of another project's default Dataproc bucket.
    pub fn check_unreserved(project: &str, bucket: &str) -> Result<(), Error> {
        names::check_unreserved(project, bucket)
    }

    /// Whether a bucket could be created with this JSON.
    pub fn check_bucket_fields(fields: &serde_json::Map<String, serde_json::Value>) -> Result<(), Error> {
        fields::BUCKET.patch(fields::Fields::new(), fields).map(drop)
    }

    /// Creates the bucket if it is absent. One that exists is left as it is, whichever project it belongs to.
    pub async fn ensure_bucket(&self, project: &str, bucket: &str, location: &str) -> Result<(), Error> {
        if self.repository.find_bucket(bucket).await?.is_some() {
            return Ok(());
        }
        let settings = fields::Fields::from_iter([("location".to_owned(), location.into())]);
        match self.repository.create_bucket(project, bucket, &settings).await {
            Err(error) if error.status() != StatusCode::CONFLICT => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn bucket_project(&self, bucket: &str) -> Result<Option<String>, Error> {
        Ok(self.repository.find_bucket(bucket).await?.map(|bucket| bucket.record.project))
    }

    /// Creates or replaces an object. Content that only adds to the end keeps the object's generation, so that a
    /// reader that has pinned the generation can go on reading.
    pub async fn put(&self, bucket: &str, name: &str, content: Bytes) -> Result<(), Error> {
        self.repository.put_growing(bucket, name, content).await
    }

    /// Deletes every object whose name starts with the prefix. A bucket that does not exist has none.
    pub async fn delete_prefix(&self, bucket: &str, prefix: &str) -> Result<(), Error> {
        match self.repository.mounts.get(bucket) {
            Some(mount) => mount.delete_prefix(&self.repository.catalog, prefix).await,
            None => self.repository.catalog.delete_prefix(bucket, prefix).await,
        }
    }

    /// The whole of an object that is known to be small.
    pub async fn get(&self, bucket: &str, name: &str) -> Result<Option<Vec<u8>>, Error> {
        match self.repository.read(&ObjectQuery::any(bucket, name), |_| None).await {
            Ok((_, bytes)) => Ok(Some(bytes.map_ok(Vec::from).try_concat().await?)),
            Err(error) if error.status() == StatusCode::NOT_FOUND => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn size(&self, bucket: &str, name: &str) -> Result<Option<u64>, Error> {
        Ok(self.repository.find_object(bucket, name).await?.map(|object| object.content.size))
    }

    /// The backup's bytes. One that cannot be completed ends in an error, without its closing entry. `tree` is a folder
    /// that nothing is added to or taken from, if it exists, and is dropped once it has been read.
    pub fn back_up<T: AsRef<Path> + Send + Sync + 'static>(
        &self,
        files: Vec<(String, Vec<u8>)>,
        tree: T,
    ) -> impl Stream<Item = io::Result<Bytes>> + Send + use<T> {
        backup::write::back_up(&self.repository, files, tree)
    }

    /// Reads the whole backup, writes nothing, and returns its small files.
    pub async fn check_backup(path: &Path) -> Result<Vec<(String, Vec<u8>)>, Error> {
        backup::read::check_backup(path).await
    }

    /// Loads a backup into a new database and place, and its tree into the empty folder `tree`. Damage shows only as it
    /// is read, so check the backup first: after a restore that stops half way, the database is refused.
    pub async fn restore(&self, path: &Path, tree: &Path) -> Result<(), Error> {
        backup::read::restore(&self.repository, path, tree).await
    }
}
