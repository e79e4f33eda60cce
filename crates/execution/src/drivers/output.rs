//! Publishes a driver's output as gcloud reads it: the objects `URI.000000000`, `URI.000000001` and so on, which only
//! grow, and then an empty one. Chunk N is always the same range of the output, so publishing again is harmless.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_kernel::{Next, lock};
use hearth_runtime::Runtime;
use hearth_storage::Storage;

use crate::buckets::storage_error;
use crate::{Buckets, Pass, bucket_and_name};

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

/// Returns when to call again for output that was held back. The stream of a unit that has `ended` is closed.
pub(super) async fn publish(
    pass: &Pass,
    runtime: &dyn Runtime,
    unit: &str,
    (location, uri): (&Location, &str),
    ended: bool,
) -> Result<Next> {
    let now = pass.now();
    let length = runtime.output_len(unit).await.map_err(Error::internal)?;
    let known = lock(&pass.state.output.0).get(unit).copied();
    let (published, last) = match known {
        Some(known) => known,
        // An earlier server may have published more than this one has yet read of a pod's log.
        None => (published_length(&pass.state.buckets.0, uri).await?, SystemTime::UNIX_EPOCH),
    };
    let length = length.max(published);
    if !ended && (length == published || now < last + INTERVAL) {
        return Ok((length > published).then_some(last + INTERVAL));
    }
    let end = length.div_ceil(CHUNK_BYTES);
    for chunk in (published / CHUNK_BYTES..end).filter(|_| length > published) {
        let content = runtime.output(unit, chunk * CHUNK_BYTES, CHUNK_BYTES as usize).await.map_err(Error::internal)?;
        pass.state.buckets.put(pass, location, &chunk_uri(uri, chunk), content.into()).await?;
    }
    if ended {
        pass.state.buckets.put(pass, location, &chunk_uri(uri, end), Bytes::new()).await?;
    }
    lock(&pass.state.output.0).insert(unit.to_owned(), (length, now));
    runtime.output_published(unit, uri, length).await.map_err(Error::internal)?;
    Ok(None)
}

pub async fn exists(buckets: &Buckets, uri: &str) -> Result<bool> {
    Ok(chunk_size(&buckets.0, uri, 0).await?.is_some())
}

/// What has been published so far.
pub async fn read(buckets: &Buckets, uri: String) -> Result<impl Stream<Item = Result<Vec<u8>>> + use<>> {
    // Counted before any is read, so that all but the last are whole.
    let (storage, mut count) = (buckets.0.clone(), 0);
    while chunk_size(&storage, &uri, count).await?.is_some() {
        count += 1;
    }
    Ok(stream::iter(0..count).then(move |index| {
        let (storage, uri) = (storage.clone(), uri.clone());
        let replaced = Error::precondition(format!("{} has been deleted or replaced", chunk_uri(&uri, index)));
        async move { chunk(&storage, &uri, index).await?.ok_or(replaced) }
    }))
}

/// For retention.
pub async fn delete(pass: &Pass, uri: &str) -> Result<()> {
    // Not the whole folder, where a pod's driver has its warehouse too.
    pass.state.buckets.delete_prefix(pass, &format!("{uri}.")).await
}

/// The last whole chunk and what follows it, after their offset.
pub(crate) async fn end_of_published(storage: &Storage, uri: &str) -> Result<(u64, Vec<u8>)> {
    let last = published_length(storage, uri).await? / CHUNK_BYTES;
    let (first, mut bytes) = (last.saturating_sub(1), Vec::new());
    for index in first..=last {
        bytes.extend(chunk(storage, uri, index).await?.unwrap_or_default());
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

async fn chunk(storage: &Storage, uri: &str, index: u64) -> Result<Option<Vec<u8>>> {
    // Someone may have put a larger object in a chunk's place.
    if chunk_size(storage, uri, index).await? > Some(CHUNK_BYTES) {
        return Ok(None);
    }
    let uri = chunk_uri(uri, index);
    let (bucket, name) = bucket_and_name(&uri);
    storage.get(bucket, name).await.map_err(storage_error)
}

async fn chunk_size(storage: &Storage, uri: &str, index: u64) -> Result<Option<u64>> {
    let uri = chunk_uri(uri, index);
    let (bucket, name) = bucket_and_name(&uri);
    storage.size(bucket, name).await.map_err(storage_error)
}

fn chunk_uri(uri: &str, index: u64) -> String {
    format!("{uri}.{index:09}")
}
