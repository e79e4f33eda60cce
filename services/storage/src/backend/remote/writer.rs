//! Streams one object to an object store, in bounded memory. Nothing shows there before the end.

use std::io;

use object_store::path::Path;
use object_store::{Attribute, Attributes, MultipartUpload, PutMode, PutOptions, PutPayload, PutPayloadMut, PutResult};
use tokio::runtime::Handle;
use tokio::task::JoinSet;

use super::Remote;
use crate::backend::stream::BUFFER_BYTES;
use crate::error::Error;

const PARTS_IN_FLIGHT: usize = 2;
/// An object may have 10,000 parts, so those of a large one must be larger.
const SMALL_PARTS: u64 = 1000;
const SMALL_PART_BYTES: usize = 8 << 20;
const LARGE_PART_BYTES: usize = 64 << 20;
const MAX_BYTES: u64 = 512 << 30;

pub(crate) struct Writer {
    remote: Remote,
    path: Path,
    attributes: Attributes,
    size: u64,
    buffer: PutPayloadMut,
    /// Begun only once a whole part is here, and aborted if it is still here at the drop.
    upload: Option<Box<dyn MultipartUpload>>,
    parts: u64,
    in_flight: JoinSet<object_store::Result<()>>,
}

impl Writer {
    pub(super) fn new(remote: Remote, path: Path, content_type: Option<&str>) -> Self {
        let attributes = content_type.map(|text| (Attribute::ContentType, text.to_owned())).into_iter().collect();
        Self { remote, path, attributes, size: 0, buffer: buffer(), upload: None, parts: 0, in_flight: JoinSet::new() }
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.size += bytes.len() as u64;
        if self.size > MAX_BYTES {
            return Err(io::Error::other(Error::too_large("The object", MAX_BYTES)));
        }
        loop {
            let part_bytes = if self.parts < SMALL_PARTS { SMALL_PART_BYTES } else { LARGE_PART_BYTES };
            let (now, later) = bytes.split_at(bytes.len().min(part_bytes - self.buffer.content_length()));
            self.buffer.extend_from_slice(now);
            if later.is_empty() {
                return Ok(());
            }
            self.send_part().await.map_err(|error| self.remote.failure(error))?;
            bytes = later;
        }
    }

    /// `only_new` holds for an object of one part. The library cannot make the end of a longer upload conditional.
    pub async fn finish(mut self, only_new: bool) -> io::Result<PutResult> {
        self.complete(only_new).await.map_err(|error| self.remote.failure(error))
    }

    async fn complete(&mut self, only_new: bool) -> object_store::Result<PutResult> {
        if self.upload.is_some() {
            self.send_part().await?;
            self.wait_until_at_most(0).await?;
        }
        let Some(upload) = &mut self.upload else {
            let mode = if only_new { PutMode::Create } else { PutMode::Overwrite };
            let (payload, attributes) = (self.take_buffer(), self.attributes.clone());
            return self.remote.objects.put_opts(&self.path, payload, PutOptions { mode, ..attributes.into() }).await;
        };
        let result = upload.complete().await?;
        self.upload = None;
        Ok(result)
    }

    async fn send_part(&mut self) -> object_store::Result<()> {
        self.wait_until_at_most(PARTS_IN_FLIGHT - 1).await?;
        let mut upload = match self.upload.take() {
            Some(upload) => upload,
            None => self.remote.objects.put_multipart_opts(&self.path, self.attributes.clone().into()).await?,
        };
        let part = upload.put_part(self.take_buffer());
        self.in_flight.spawn(part);
        self.upload = Some(upload);
        self.parts += 1;
        Ok(())
    }

    async fn wait_until_at_most(&mut self, parts: usize) -> object_store::Result<()> {
        while self.in_flight.len() > parts
            && let Some(sent) = self.in_flight.join_next().await
        {
            sent??;
        }
        Ok(())
    }

    fn take_buffer(&mut self) -> PutPayload {
        std::mem::replace(&mut self.buffer, buffer()).freeze()
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let (Some(mut upload), Ok(runtime)) = (self.upload.take(), Handle::try_current()) {
            runtime.spawn(async move { upload.abort().await });
        }
    }
}

fn buffer() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BUFFER_BYTES)
}
