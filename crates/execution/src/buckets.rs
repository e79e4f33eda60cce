//! What the server itself reads and writes in work's buckets.

use bytes::Bytes;
use hearth_aip::location::Location;
use hearth_aip::{Code, Error, Result};
use hearth_kernel::{Context, RequestContext};
use hearth_storage::Storage;

pub struct Buckets(pub(crate) Storage);

impl Buckets {
    /// A job's credential reaches its own project's buckets only, so another project's could never work.
    pub async fn check<S>(&self, ctx: &RequestContext<S>, location: &Location, bucket: &str) -> Result<()> {
        Storage::check_bucket_name(bucket)
            .map_err(|error| Error::invalid(format!("Invalid bucket '{bucket}'. {error}")))?;
        if !ctx.caller().is_admin() {
            Storage::check_unreserved(&location.project, bucket).map_err(|error| Error::denied(error.to_string()))?;
        }
        match self.0.bucket_project(bucket).await.map_err(storage_error)? {
            Some(owner) if owner != location.project => Err(Error::invalid(format!(
                "Bucket '{bucket}' belongs to project '{owner}', not '{}'",
                location.project
            ))),
            _ => Ok(()),
        }
    }

    pub async fn ensure(&self, ctx: &Context, location: &Location, bucket: &str) -> Result<()> {
        self.on(ctx).ensure_bucket(&location.project, bucket, &location.region).await.map_err(storage_error)
    }

    /// Makes the bucket again if it was deleted, or the job that is writing could never end. For the same reason it is
    /// no error if another project has since taken the bucket's name, but nothing is written there.
    pub async fn put(&self, ctx: &Context, location: &Location, uri: &str, content: Bytes) -> Result<()> {
        let (bucket, name) = bucket_and_name(uri);
        self.ensure(ctx, location, bucket).await?;
        if self.0.bucket_project(bucket).await.map_err(storage_error)?.is_some_and(|owner| owner != location.project) {
            tracing::warn!("{uri} is not written, since its bucket is no longer in project {}", location.project);
            return Ok(());
        }
        self.on(ctx).put(bucket, name, content).await.map_err(storage_error)
    }

    /// Deletes the objects whose URIs start so, unless that is a whole bucket.
    pub async fn delete_prefix(&self, ctx: &Context, uri: &str) -> Result<()> {
        match bucket_and_name(uri) {
            (_, "") => Ok(()),
            (bucket, prefix) => self.on(ctx).delete_prefix(bucket, prefix).await.map_err(storage_error),
        }
    }

    fn on(&self, ctx: &Context) -> Storage {
        self.0.on(ctx.store().clone())
    }
}

pub fn bucket_and_name(uri: &str) -> (&str, &str) {
    uri.trim_start_matches("gs://").split_once('/').unwrap_or_default()
}

/// Storage that is out of reach or of room will be back.
pub(crate) fn storage_error(error: hearth_storage::Error) -> Error {
    Error::new(if error.status().is_server_error() { Code::Unavailable } else { Code::Internal }, error.to_string())
}
