//! Publishes a driver's output as gcloud reads it: the objects `URI.000000000`, `URI.000000001` and so on, which only
//! grow, and then an empty one. Chunk N is always the same range of the output, so publishing again is harmless.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hearth_aip::{Error, Result};
use hearth_model::location::Location;
use hearth_runtime::Runtime;

use crate::reconcile::Next;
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
        let (published, last) = lock(&self.output.0).get(unit).copied().unwrap_or((0, SystemTime::UNIX_EPOCH));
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
        Ok(None)
    }

    pub(crate) async fn has_chunk(&self, uri: &str, index: u64) -> Result<bool> {
        let uri = chunk_uri(uri, index);
        let (bucket, name) = bucket_and_name(&uri);
        Ok(self.config.storage.size(bucket, name).await.map_err(Error::internal)?.is_some())
    }

    /// Makes the bucket again if it was deleted, or the job that is writing could never end.
    pub(crate) async fn put_object(&self, location: &Location, uri: &str, content: Bytes) -> Result<()> {
        let (bucket, name) = bucket_and_name(uri);
        let storage = &self.config.storage;
        storage.ensure_bucket(&location.project, bucket, &location.region).await.map_err(Error::internal)?;
        storage.put(bucket, name, content).await.map_err(Error::internal)
    }
}

pub(crate) fn chunk_uri(uri: &str, index: u64) -> String {
    format!("{uri}.{index:09}")
}

pub(crate) fn bucket_and_name(uri: &str) -> (&str, &str) {
    uri.trim_start_matches("gs://").split_once('/').unwrap_or_default()
}
