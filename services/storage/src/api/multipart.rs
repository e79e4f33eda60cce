//! A streaming reader of MIME multipart bodies.
//!
//! It is lenient where Google's clients are loose: gcloud ends its lines with a bare LF, and puts the boundary in
//! single quotes. The first boundary's line ending holds for the whole body, so content that ends in CR survives.

use bytes::{Buf, Bytes, BytesMut};
use http::{HeaderMap, HeaderName, HeaderValue};
use memchr::memmem;

use crate::backend::stream::{Incoming, Source};
use crate::error::{Error, Result};

const MAX_HEAD_BYTES: usize = 16 << 10;
const MAX_HEADERS: usize = 64;
const MAX_BOUNDARY_BYTES: usize = 200;

pub(crate) struct Multipart<'a> {
    body: &'a mut Incoming,
    buffer: BytesMut,
    newline: &'static [u8],
    /// The line ending, two dashes and the boundary.
    delimiter: Vec<u8>,
    position: Position,
}

#[derive(PartialEq)]
enum Position {
    BeforeHeaders,
    InContent,
    Finished,
}

impl<'a> Multipart<'a> {
    /// Reads up to the end of the first boundary's line.
    pub async fn open(content_type: Option<&str>, body: &'a mut Incoming) -> Result<Self> {
        let boundary =
            content_type.and_then(boundary).ok_or_else(|| malformed("Content-Type has no usable boundary"))?;
        let marker = format!("--{boundary}").into_bytes();
        let mut reader = Self {
            body,
            buffer: BytesMut::new(),
            newline: b"\n",
            delimiter: vec![],
            position: Position::BeforeHeaders,
        };
        let mut preamble = 0;
        loop {
            let line = reader.line(&mut preamble).await?;
            if line.trim_ascii_end() == marker {
                reader.newline = if line.ends_with(b"\r\n") { b"\r\n" } else { b"\n" };
                reader.delimiter = [reader.newline, &marker].concat();
                return Ok(reader);
            }
        }
    }

    /// Moves to the next part and returns its headers. The reader is then the [`Source`] of that part's content.
    pub async fn next_part(&mut self) -> Result<Option<HeaderMap>> {
        while self.chunk().await?.is_some() {}
        if self.position == Position::Finished {
            return Ok(None);
        }
        let (mut head, mut seen) = (Vec::new(), 0);
        loop {
            let line = self.line(&mut seen).await?;
            head.extend_from_slice(&line);
            if line.trim_ascii().is_empty() {
                self.position = Position::InContent;
                return Ok(Some(split_headers(&head)?.0));
            }
        }
    }

    /// Reads a line with its ending, and counts it against the limit of one head.
    async fn line(&mut self, seen: &mut usize) -> Result<BytesMut> {
        loop {
            let end = memchr::memchr(b'\n', &self.buffer);
            if *seen + end.unwrap_or(self.buffer.len()) > MAX_HEAD_BYTES {
                return Err(malformed(&format!("a preamble or a part's head is over {MAX_HEAD_BYTES} bytes")));
            }
            if let Some(end) = end {
                *seen += end + 1;
                return Ok(self.buffer.split_to(end + 1));
            }
            self.fill().await?;
        }
    }

    async fn fill(&mut self) -> Result<()> {
        let chunk = self.body.chunk().await?.ok_or_else(|| malformed("it ends before its closing boundary"))?;
        self.buffer.extend_from_slice(&chunk);
        Ok(())
    }
}

impl Source for Multipart<'_> {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        while self.position == Position::InContent {
            let length = self.delimiter.len();
            let content = match memmem::find(&self.buffer, &self.delimiter) {
                // The end of the buffer may be the start of a delimiter.
                None => self.buffer.len().saturating_sub(length),
                Some(0) => match &self.buffer[length..] {
                    [b'-', b'-', ..] => {
                        self.position = Position::Finished;
                        break;
                    }
                    after if after.starts_with(self.newline) => {
                        self.buffer.advance(length + self.newline.len());
                        self.position = Position::BeforeHeaders;
                        break;
                    }
                    [] | [_] => 0,
                    // A line that only starts like the boundary.
                    _ => length,
                },
                Some(start) => start,
            };
            if content > 0 {
                return Ok(Some(self.buffer.split_to(content).freeze()));
            }
            self.fill().await?;
        }
        Ok(None)
    }
}

fn boundary(content_type: &str) -> Option<&str> {
    let mut parameters = content_type.split(';').filter_map(|parameter| parameter.split_once('='));
    let (_, value) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("boundary"))?;
    Some(value.trim().trim_matches(['"', '\''])).filter(|value| (1..=MAX_BOUNDARY_BYTES).contains(&value.len()))
}

/// Parses header lines up to an empty line, and returns what follows it too.
pub(crate) fn split_headers(bytes: &[u8]) -> Result<(HeaderMap, &[u8])> {
    let mut slots = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let Ok(httparse::Status::Complete((length, parsed))) = httparse::parse_headers(bytes, &mut slots) else {
        return Err(malformed(&format!("a part has a bad header, or more than {MAX_HEADERS}")));
    };
    let convert = |header: &httparse::Header| {
        Some((HeaderName::try_from(header.name).ok()?, HeaderValue::from_bytes(header.value).ok()?))
    };
    let headers = parsed.iter().map(convert).collect::<Option<_>>();
    Ok((headers.ok_or_else(|| malformed("a part has a bad header"))?, &bytes[length..]))
}

pub(crate) fn malformed(why: &str) -> Error {
    Error::invalid(format!("The multipart body is not valid: {why}."))
}
