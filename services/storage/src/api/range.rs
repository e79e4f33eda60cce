//! The `Range` header of a download, and the `Content-Range` header of an upload.

use std::ops::Range;

use crate::error::{Error, Result};

#[derive(Debug, PartialEq)]
pub(crate) enum RangeSelection {
    Whole,
    Part(Range<u64>),
    Unsatisfiable,
}

/// What a `Range` header selects of `size` bytes. Anything but one well-formed range is ignored, as HTTP allows.
pub(crate) fn select(header: &str, size: u64) -> RangeSelection {
    let requested = || match header.trim().strip_prefix("bytes=")?.split_once('-')? {
        ("", suffix) => Some(size.saturating_sub(number(suffix)?)..size),
        (first, "") => Some(number(first)?..size),
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then(|| first..last.saturating_add(1).min(size))
        }
    };
    match requested() {
        None => RangeSelection::Whole,
        Some(range) if range.is_empty() => RangeSelection::Unsatisfiable,
        Some(range) => RangeSelection::Part(range),
    }
}

/// What one request of a resumable upload carries.
#[derive(Debug, PartialEq)]
pub(crate) struct Chunk {
    pub span: ChunkRange,
    /// The size of the whole object, once the client knows it.
    pub total: Option<u64>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum ChunkRange {
    /// No bytes: the client asks how far the upload is.
    Nothing,
    Exactly(Range<u64>),
    /// Any number of bytes from this offset, which do not end the upload.
    From(u64),
    /// Everything from this offset to the end of the object.
    Rest(u64),
}

impl Chunk {
    pub fn parse(header: Option<&str>) -> Result<Self> {
        let Some(header) = header else { return Ok(Self { span: ChunkRange::Rest(0), total: None }) };
        let parse = || {
            let (span, total) = header.trim().strip_prefix("bytes ")?.split_once('/')?;
            let total = if total == "*" { None } else { Some(number(total)?) };
            let span = match span.split_once('-') {
                None => (span == "*").then_some(ChunkRange::Nothing)?,
                Some((first, "*")) => ChunkRange::Rest(number(first)?),
                Some((first, last)) => {
                    let range = number(first)?..number(last)?.checked_add(1)?;
                    (!range.is_empty() && total.is_none_or(|total| range.end <= total))
                        .then_some(ChunkRange::Exactly(range))?
                }
            };
            Some(Self { span, total })
        };
        parse().ok_or_else(|| Error::invalid("Content-Range must be like bytes 0-99/100, bytes 0-99/* or bytes */100."))
    }
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}
