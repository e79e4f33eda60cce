//! Uploads that take one request, and the start of those that take several.

mod commands;
mod headers;
pub(crate) mod resumable;

use http::HeaderMap;

use crate::api::call::{Call, Reply, header};
use crate::api::multipart::{Multipart, malformed};
use crate::api::preconditions;
use crate::api::range::{Chunk, ChunkRange};
use crate::api::upload::commands::Command;
use crate::backend::stream::{Incoming, Source};
use crate::error::{Error, Result};
use crate::model::checksum::ExpectedChecksums;
use crate::model::fields::{self, Fields};
use crate::model::names;
use crate::model::requests::Destination;
use crate::model::resources::{Bucket, Content};
use crate::repository::Repository;

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Media,
    Multipart,
    Resumable,
}

impl Protocol {
    /// A request can say it in several ways. To take the wrong one would store the envelope as the object.
    fn of(call: &Call) -> Result<Self> {
        let command = Command::of(call)?;
        if command.is_some_and(|command| command != Command::Start) {
            return Err(Error::invalid("X-Goog-Upload-Command must be start, except at an upload's URL."));
        }
        let mut found = None;
        for (source, name) in [
            ("uploadType", call.parameters.text("uploadType")),
            ("upload_protocol", call.parameters.text("upload_protocol")),
            ("X-Goog-Upload-Protocol", call.header("x-goog-upload-protocol")),
            ("X-Goog-Upload-Command", command.map(|_| "resumable")),
        ] {
            let protocol = match name {
                None => continue,
                Some("media" | "raw") => Self::Media,
                Some("multipart") => Self::Multipart,
                Some("resumable") => Self::Resumable,
                Some(_) => return Err(Error::invalid(format!("{source} must be media, multipart or resumable."))),
            };
            match found.replace((source, protocol)) {
                Some((other, was)) if was != protocol => {
                    return Err(Error::invalid(format!("{source} contradicts {other}.")));
                }
                _ => {}
            }
        }
        match found {
            Some((_, protocol)) => Ok(protocol),
            None if call.path.starts_with("/resumable/") => Ok(Self::Resumable),
            None if call.header("content-type").is_some_and(|it| it.starts_with("multipart/")) => {
                Err(Error::required("With a multipart body, uploadType"))
            }
            None => Ok(Self::Media),
        }
    }
}

pub(crate) async fn upload(repository: &Repository, call: &Call, bucket: &str, body: &mut Incoming) -> Reply {
    let bucket = call.bucket(repository, bucket).await?.record;
    let declared_type = ["x-upload-content-type", "x-goog-upload-header-content-type", "x-goog-upload-content-type"];
    let declared_type = declared_type.into_iter().find_map(|name| call.header(name));
    let content_type = call.header("content-type");
    let (destination, claims, (staged, checksums)) = match Protocol::of(call)? {
        Protocol::Media => {
            let claims = ExpectedChecksums::default().and_headers(&call.headers)?;
            let destination = destination_of(call, bucket, Fields::new(), declared_type.or(content_type))?;
            let staged = repository.stage(&destination, body).await?;
            (destination, claims, staged)
        }
        Protocol::Multipart => {
            let mut parts = Multipart::open(content_type, body).await?;
            parts.next_part().await?;
            let sent = parts.json().await?;
            let media = parts.next_part().await?.ok_or_else(|| malformed("it has no part for the content"))?;
            refuse_encoded(&media)?;
            let claims = ExpectedChecksums::in_resource(&sent).and_headers(&call.headers)?.and_headers(&media)?;
            let destination = destination_of(call, bucket, sent, header(&media, "content-type").or(declared_type))?;
            let written = repository.stage(&destination, &mut parts).await?;
            if parts.next_part().await?.is_some() {
                return Err(malformed("it has more than two parts"));
            }
            (destination, claims, written)
        }
        Protocol::Resumable => {
            let sent = body.json().await?;
            let claims = ExpectedChecksums::in_resource(&sent).and_headers(&call.headers)?;
            return resumable::start_upload(
                repository,
                call,
                destination_of(call, bucket, sent, declared_type)?,
                claims,
            )
            .await;
        }
    };
    check_size(call, checksums.size())?;
    claims.verify(&checksums)?;
    let object = repository.publish(&destination, staged, &Content::from(&checksums), None).await?;
    headers::finished(call, &object)
}

/// A request that stands alone must hold the whole object.
fn check_size(call: &Call, size: u64) -> Result<()> {
    let Chunk { span, total } = Chunk::parse(call.header("content-range"))?;
    if span != ChunkRange::Rest(0) && (span != ChunkRange::Exactly(0..size) || total != Some(size)) {
        return Err(Error::invalid("Content-Range names a part of the object, which needs uploadType=resumable."));
    }
    match headers::declared_size(call)?.or(total).filter(|declared| *declared != size) {
        Some(declared) => Err(Error::invalid(format!("The content has {size} bytes, not the {declared} announced."))),
        None => Ok(()),
    }
}

fn refuse_encoded(part: &HeaderMap) -> Result<()> {
    for name in ["Content-Transfer-Encoding", "Content-Encoding"] {
        let is_plain = |value: &str| ["binary", "8bit", "7bit", "identity"].contains(&&*value.to_ascii_lowercase());
        if let Some(value) = header(part, name).filter(|value| !is_plain(value)) {
            return Err(Error::refused(&format!("a part's {name}: {value}")));
        }
    }
    Ok(())
}

fn destination_of(call: &Call, bucket: Bucket, mut sent: Fields, content_type: Option<&str>) -> Result<Destination> {
    let name = call.parameters.text("name").or(fields::text(&sent, "name"));
    let name = name.ok_or_else(|| Error::required("name"))?.to_owned();
    names::check_object(&name)?;
    for (field, fallback) in
        [("contentType", content_type), ("contentEncoding", call.parameters.text("contentEncoding"))]
    {
        if let (None, Some(fallback)) = (fields::text(&sent, field), fallback) {
            sent.insert(field.into(), fallback.into());
        }
    }
    let fields = headers::with_header_metadata(call, fields::OBJECT.patch(Fields::new(), &sent)?)?;
    Ok(Destination { bucket, name, fields, conditions: preconditions::of(call)? })
}
