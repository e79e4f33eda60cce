//! Serving an object's bytes.

use axum::body::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::TryStreamExt;
use http::{HeaderValue, Method, Response, StatusCode, response};
use tokio_util::io::StreamReader;

use crate::api::call::{Call, Reply};
use crate::api::preconditions;
use crate::api::range::{self, RangeSelection};
use crate::backend::stream::{self, Outgoing};
use crate::error::{Error, ErrorKind, Result};
use crate::model::requests::ObjectQuery;
use crate::model::resources::Object;
use crate::model::{checksum, fields};
use crate::repository::Repository;

pub(crate) async fn download(repository: &Repository, call: &Call, bucket: &str, name: &str) -> Reply {
    let (object, bytes) =
        open_download(repository, call, &preconditions::wanted(repository, call, bucket, name).await?).await?;
    let mut reply = describe(&object).header("etag", object.revision.etag());
    if let hashes @ [_, ..] = hashes(&object).as_slice() {
        reply = reply.header("x-goog-hash", hashes.join(","));
    }
    send(call, &object, bytes, reply, Error::into_response)
}

/// The object, and those of its bytes that [`send`] needs.
pub(crate) async fn open_download(
    repository: &Repository,
    call: &Call,
    wanted: &ObjectQuery<'_>,
) -> Result<(Object, Outgoing)> {
    let needed = |object: &Object| match selection(call, object) {
        _ if call.method == Method::HEAD => Some(0..0),
        RangeSelection::Whole => None,
        RangeSelection::Part(part) => Some(part),
        RangeSelection::Unsatisfiable => Some(0..0),
    };
    repository.read(wanted, needed).await
}

pub(crate) fn send(
    call: &Call,
    object: &Object,
    bytes: Outgoing,
    mut reply: response::Builder,
    refuse: fn(Error) -> Response<Body>,
) -> Reply {
    // The status has gone out by the time that a read fails, so the log is all that can say why.
    let (method, path) = (call.method.clone(), call.path.clone());
    let bytes = bytes.inspect_err(move |cause| Error::internal(cause).log(&method, &path));
    if must_decompress(call, object) {
        let body = match call.method {
            Method::HEAD => Body::empty(),
            _ => Body::from_stream(stream::gunzip(StreamReader::new(bytes))),
        };
        return Ok(reply.header("x-guploader-response-body-transformations", "gunzipped").body(body)?);
    }
    if let Some(encoding) = fields::text(&object.fields, "contentEncoding") {
        reply = reply.header("content-encoding", encoding);
    }
    let size = object.content.size;
    let length = match selection(call, object) {
        RangeSelection::Whole => size,
        RangeSelection::Part(part) => {
            let content_range = format!("bytes {}-{}/{size}", part.start, part.end - 1);
            reply = reply.status(StatusCode::PARTIAL_CONTENT).header("content-range", content_range);
            part.end - part.start
        }
        RangeSelection::Unsatisfiable => return unsatisfiable(size, refuse),
    };
    Ok(reply.header("accept-ranges", "bytes").header("content-length", length).body(Body::from_stream(bytes))?)
}

fn selection(call: &Call, object: &Object) -> RangeSelection {
    // The decompressed size is unknown, so a range is then ignored, as at Google.
    let header = call.header("range").filter(|_| !must_decompress(call, object));
    let is_current = |seen: &str| {
        [object.revision.etag(), content_tag(object), last_modified(object)]
            .iter()
            .any(|it| it == seen.trim_matches('"'))
    };
    let header = header.filter(|_| call.header("if-range").is_none_or(is_current));
    header.map_or(RangeSelection::Whole, |header| range::select(header, object.content.size))
}

fn must_decompress(call: &Call, object: &Object) -> bool {
    fields::text(&object.fields, "contentEncoding") == Some("gzip")
        && !call.header("accept-encoding").is_some_and(accepts_gzip)
        && !fields::text(&object.fields, "cacheControl").is_some_and(|control| control.contains("no-transform"))
}

fn accepts_gzip(codings: &str) -> bool {
    codings.split(',').any(|coding| {
        let (name, weight) = coding.split_once(';').unwrap_or((coding, ""));
        name.contains("gzip") && weight.trim().strip_prefix("q=").is_none_or(|weight| weight.parse() != Ok(0.0))
    })
}

/// The XML API's entity tag, which clients take for the MD5 wherever the object has one.
pub(crate) fn content_tag(object: &Object) -> String {
    let md5 = object.content.md5.as_ref().and_then(|md5| BASE64_STANDARD.decode(md5).ok());
    md5.map_or_else(|| object.revision.etag(), hex::encode)
}

pub(crate) fn hashes(object: &Object) -> Vec<String> {
    let crc32c = object.content.crc32c.map(|crc32c| format!("crc32c={}", checksum::crc32c_text(crc32c)));
    crc32c.into_iter().chain(object.content.md5.as_ref().map(|md5| format!("md5={md5}"))).collect()
}

fn last_modified(object: &Object) -> String {
    object.revision.updated.strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()
}

/// The headers that both APIs send.
pub(crate) fn describe(object: &Object) -> response::Builder {
    let Object { revision, content, .. } = object;
    let field = |name| fields::text(&object.fields, name);
    let mut reply = Response::builder()
        .header("content-type", field("contentType").unwrap_or("application/octet-stream"))
        .header("last-modified", last_modified(object))
        .header("x-goog-generation", revision.generation)
        .header("x-goog-metageneration", revision.metageneration)
        .header("x-goog-stored-content-length", content.size)
        .header("x-goog-stored-content-encoding", field("contentEncoding").unwrap_or("identity"))
        // Objects share an origin with the rest of the server, so a browser must not run one as a page.
        .header("content-security-policy", "sandbox")
        .header("x-content-type-options", "nosniff");
    for (header, name) in [
        ("cache-control", "cacheControl"),
        ("content-disposition", "contentDisposition"),
        ("content-language", "contentLanguage"),
        ("x-goog-storage-class", "storageClass"),
    ] {
        if let Some(value) = field(name) {
            reply = reply.header(header, value);
        }
    }
    reply
}

fn unsatisfiable(size: u64, refuse: fn(Error) -> Response<Body>) -> Reply {
    let message = format!("The range is outside the object, which has {size} bytes.");
    let mut reply = refuse(Error::new(ErrorKind::RangeNotSatisfiable, message));
    let content_range = HeaderValue::try_from(format!("bytes */{size}")).map_err(Error::internal)?;
    reply.headers_mut().insert("content-range", content_range);
    Ok(reply)
}
