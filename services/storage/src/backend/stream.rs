//! Streams of bytes: a request's body with its transport encoding removed, and stored bytes on their way out.

use std::io::{self, SeekFrom};
use std::ops::Range;
use std::time::Duration;

use async_compression::tokio::bufread::GzipDecoder;
use axum::body::Body;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::fs::File;
use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncSeekExt};
use tokio_util::io::{ReaderStream, StreamReader};

use crate::error::{Error, Result};
use crate::model::fields::Fields;

pub(crate) const BUFFER_BYTES: usize = 256 << 10;
pub(crate) const MAX_JSON_BYTES: usize = 1 << 20;
const MAX_DISCARDED_BYTES: usize = 128 << 20;
const MAX_DISCARD_TIME: Duration = Duration::from_secs(5);

/// Anything that yields bytes piece by piece.
pub(crate) trait Source: Send {
    fn chunk(&mut self) -> impl Future<Output = Result<Option<Bytes>>> + Send;

    fn read_all(&mut self, what: &str, limit: usize) -> impl Future<Output = Result<Vec<u8>>> + Send {
        async move {
            let mut all = Vec::new();
            while let Some(chunk) = self.chunk().await? {
                if all.len() + chunk.len() > limit {
                    return Err(Error::too_large(what, limit));
                }
                all.extend_from_slice(&chunk);
            }
            Ok(all)
        }
    }

    /// Reads a JSON object. Nothing at all counts as an empty one.
    fn json(&mut self) -> impl Future<Output = Result<Fields>> + Send {
        async move {
            let text = self.read_all("The JSON body", MAX_JSON_BYTES).await?;
            if text.trim_ascii().is_empty() {
                return Ok(Fields::new());
            }
            // serde_json has no public code for its limit, which it classes as any other error of syntax.
            let fields: Option<Fields> = serde_json::from_slice(&text).map_err(|error| match error.to_string() {
                why if why.starts_with("recursion limit") => {
                    Error::invalid("The body is nested deeper than the limit of 127.")
                }
                why => Error::invalid(format!("The body is not a JSON object: {why}.")),
            })?;
            Ok(fields.unwrap_or_default())
        }
    }
}

pub(crate) struct Incoming {
    stream: BoxStream<'static, io::Result<Bytes>>,
    pub was_compressed: bool,
}

impl Incoming {
    pub fn plain(body: impl Into<Body>) -> Self {
        Self::from_stream(body.into().into_data_stream().map_err(io::Error::other))
    }

    pub fn from_stream(stream: impl futures::Stream<Item = io::Result<Bytes>> + Send + 'static) -> Self {
        Self { stream: stream.fuse().boxed(), was_compressed: false }
    }

    pub fn decode(body: Body, content_encoding: Option<&str>) -> Result<Self> {
        let plain = Self::plain(body);
        match content_encoding.map(str::to_ascii_lowercase).as_deref() {
            None | Some("identity") => Ok(plain),
            Some("gzip") => {
                Ok(Self { was_compressed: true, ..Self::from_stream(gunzip(StreamReader::new(plain.stream))) })
            }
            Some(other) => Err(Error::refused(&format!("Content-Encoding: {other}"))),
        }
    }

    /// Reads what is left, within limits. A client that is still sending would otherwise see a reset connection in
    /// place of the reply.
    pub async fn discard(mut self) {
        let read = async {
            let mut seen = 0;
            while seen < MAX_DISCARDED_BYTES
                && let Some(Ok(chunk)) = self.stream.next().await
            {
                seen += chunk.len();
            }
        };
        let _ = tokio::time::timeout(MAX_DISCARD_TIME, read).await;
    }
}

impl Source for Incoming {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.stream.try_next().await.map_err(|error| Error::invalid(format!("The body could not be read: {error}.")))
    }
}

/// Stored bytes on their way out. Unlike a request's, a failure to read them is the server's.
pub(crate) type Outgoing = BoxStream<'static, io::Result<Bytes>>;

impl Source for BoxStream<'_, io::Result<Bytes>> {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        Ok(self.try_next().await?)
    }
}

pub(crate) async fn from_file(mut file: File, range: Option<Range<u64>>) -> io::Result<Outgoing> {
    let Range { start, end } = range.unwrap_or(0..u64::MAX);
    if start > 0 {
        file.seek(SeekFrom::Start(start)).await?;
    }
    Ok(ReaderStream::with_capacity(file.take(end - start), BUFFER_BYTES).boxed())
}

pub(crate) fn gunzip<R: AsyncBufRead>(compressed: R) -> ReaderStream<GzipDecoder<R>> {
    let mut decoder = GzipDecoder::new(compressed);
    decoder.multiple_members(true);
    ReaderStream::with_capacity(decoder, BUFFER_BYTES)
}
