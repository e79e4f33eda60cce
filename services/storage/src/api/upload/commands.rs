//! The resumable upload protocol that says what it wants in `X-Goog-Upload-Command`, where the usual one has
//! `Content-Range` and status codes. Both work on the same sessions.

use axum::body::Body;
use http::{HeaderValue, Response};

use crate::api::call::Call;
use crate::api::range::{Chunk, ChunkRange};
use crate::error::{Error, Result};

pub(crate) const HEADER: &str = "x-goog-upload-command";
const STATUS: &str = "x-goog-upload-status";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Command {
    Start,
    Query,
    Upload,
    /// With the last bytes, or with none.
    Finalize,
    Cancel,
}

impl Command {
    pub fn of(call: &Call) -> Result<Option<Self>> {
        let Some(text) = call.header(HEADER) else { return Ok(None) };
        Ok(Some(match text.to_ascii_lowercase().replace(' ', "").as_str() {
            "start" => Self::Start,
            "query" => Self::Query,
            "upload" => Self::Upload,
            "finalize" | "upload,finalize" => Self::Finalize,
            "cancel" => Self::Cancel,
            _ => return Err(Error::refused(&format!("X-Goog-Upload-Command: {text}"))),
        }))
    }

    /// What a request to a session that has `received` bytes carries.
    pub fn chunk(self, call: &Call, received: u64) -> Result<Chunk> {
        let offset = call.number_in("x-goog-upload-offset")?;
        let span = match (self, offset) {
            (Self::Query, _) => ChunkRange::Nothing,
            (Self::Upload, Some(offset)) => ChunkRange::From(offset),
            (Self::Upload, None) => return Err(Error::required("X-Goog-Upload-Offset")),
            (Self::Finalize, _) => ChunkRange::Rest(offset.unwrap_or(received)),
            (Self::Start | Self::Cancel, _) => return Err(Error::invalid("This upload has started already.")),
        };
        Ok(Chunk { span, total: None })
    }
}

/// Says `active`, `final` or `cancelled`, which is all that such a client goes by.
pub(crate) fn with_status(mut reply: Response<Body>, status: &'static str, received: Option<u64>) -> Response<Body> {
    reply.headers_mut().insert(STATUS, HeaderValue::from_static(status));
    if let Some(received) = received {
        reply.headers_mut().insert("x-goog-upload-size-received", received.into());
    }
    reply
}
