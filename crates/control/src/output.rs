//! Publishes a driver's output as gcloud reads it: the objects `URI.000000000`, `URI.000000001` and so on, which only
//! grow, and then an empty one. Chunk N is always the same range of the output, so publishing again is harmless.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hearth_aip::{Error, Result};
use hearth_model::location::Location;
use hearth_runtime::Runtime;
use hearth_storage::Storage;

use crate::reconcile::Next;
use crate::records::storage_error;
use crate::{Control, lock};

const CHUNK_BYTES: u64 = 1 << 20;
/// The least time between two writes of a running driver's output.
const INTERVAL: Duration = Duration::from_millis(250);

/// How much of each unit's output has been published, and when.
#[derive(Default)]
pub(crate) struct Published(Mutex<HashMap<String, (u64, SystemTime)>>);

impl Published {
    pub fn forget(&self, unit: &str) {
        lock(&self.0).remove(unit);
    }

    pub fn forget_all(&self) {
        lock(&self.0).clear();
    }
}

impl Control {
    /// Returns when to call again for output that was held back. The stream of a unit that has `ended` is closed.
    pub(crate) async fn publish_output(
        &self,
        runtime: &dyn Runtime,
        unit: &str,
        (location, uri): (&Location, &str),
        ended: bool,
    ) -> Result<Next> {
        let now = self.clock.now();
        let length = runtime.output_len(unit).await.map_err(Error::internal)?;
        let known = lock(&self.output.0).get(unit).copied();
        let (published, last) = match known {
            Some(known) => known,
            // An earlier server may have published more than this one has yet read of a pod's log.
            None => (published_length(&self.config.storage, uri).await?, SystemTime::UNIX_EPOCH),
        };
        let length = length.max(published);
        if !ended && (length == published || now < last + INTERVAL) {
            return Ok((length > published).then_some(last + INTERVAL));
        }
        let end = length.div_ceil(CHUNK_BYTES);
        for chunk in (published / CHUNK_BYTES..end).filter(|_| length > published) {
            let content =
                runtime.output(unit, chunk * CHUNK_BYTES, CHUNK_BYTES as usize).await.map_err(Error::internal)?;
            self.put_object(location, &chunk_uri(uri, chunk), content.into()).await?;
        }
        if ended {
            self.put_object(location, &chunk_uri(uri, end), Bytes::new()).await?;
        }
        lock(&self.output.0).insert(unit.to_owned(), (length, now));
        runtime.output_published(unit, uri, length).await.map_err(Error::internal)?;
        Ok(None)
    }

    pub(crate) async fn has_chunk(&self, uri: &str, index: u64) -> Result<bool> {
        Ok(chunk_size(&self.config.storage, uri, index).await?.is_some())
    }

    /// Makes the bucket again if it was deleted, or the job that is writing could never end. For the same reason it is
    /// no error if another project has since taken the bucket's name, but nothing is written there.
    pub(crate) async fn put_object(&self, location: &Location, uri: &str, content: Bytes) -> Result<()> {
        let (bucket, name) = bucket_and_name(uri);
        let storage = self.storage();
        storage.ensure_bucket(&location.project, bucket, &location.region).await.map_err(storage_error)?;
        if storage.bucket_project(bucket).await.map_err(storage_error)?.is_some_and(|owner| owner != location.project) {
            tracing::warn!("{uri} is not written, since its bucket is no longer in project {}", location.project);
            return Ok(());
        }
        storage.put(bucket, name, content).await.map_err(storage_error)
    }
}

/// The last whole chunk and what follows it, after their offset.
pub(crate) async fn end_of_published(storage: &Storage, uri: &str) -> Result<(u64, Vec<u8>)> {
    let last = published_length(storage, uri).await? / CHUNK_BYTES;
    let (first, mut bytes) = (last.saturating_sub(1), Vec::new());
    for uri in (first..=last).map(|index| chunk_uri(uri, index)) {
        let (bucket, name) = bucket_and_name(&uri);
        // Someone may have put a larger object in a chunk's place.
        if storage.size(bucket, name).await.map_err(storage_error)? <= Some(CHUNK_BYTES) {
            bytes.extend(storage.get(bucket, name).await.map_err(storage_error)?.unwrap_or_default());
        }
    }
    Ok((first * CHUNK_BYTES, bytes))
}

async fn published_length(storage: &Storage, uri: &str) -> Result<u64> {
    let mut length = 0;
    loop {
        let size = chunk_size(storage, uri, length / CHUNK_BYTES).await?.unwrap_or_default();
        length += size.min(CHUNK_BYTES);
        if size < CHUNK_BYTES {
            return Ok(length);
        }
    }
}

async fn chunk_size(storage: &Storage, uri: &str, index: u64) -> Result<Option<u64>> {
    let uri = chunk_uri(uri, index);
    let (bucket, name) = bucket_and_name(&uri);
    storage.size(bucket, name).await.map_err(storage_error)
}

pub(crate) fn chunk_uri(uri: &str, index: u64) -> String {
    format!("{uri}.{index:09}")
}

pub(crate) fn bucket_and_name(uri: &str) -> (&str, &str) {
    uri.trim_start_matches("gs://").split_once('/').unwrap_or_default()
}
