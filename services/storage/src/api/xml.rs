//! The XML API's reads of objects, which is how Google's Go library reads. The rest of that API is refused.

use http::{Response, StatusCode};
use jiff::fmt::rfc2822::DateTimeParser;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::api::call::{Call, Reply};
use crate::api::{download, options, path, preconditions};
use crate::error::{Error, Result};
use crate::model::requests::ObjectQuery;
use crate::model::resources::Object;
use crate::model::{conditions, fields, names};
use crate::repository::Repository;

/// Any other parameter may name a subresource, such as `?acl`, which the object's bytes must not be taken for.
const PARAMETERS: [&str; 4] = ["generation", "response-content-disposition", "response-content-type", "userProject"];
const NOT_IN_HEADER_NAMES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(crate) async fn route(repository: &Repository, call: &Call) -> Reply {
    let (bucket, name) = call.path.trim_start_matches('/').split_once('/').unwrap_or_default();
    let subresource = call.parameters.names().filter(|name| !PARAMETERS.contains(name)).min();
    if name.is_empty() || !matches!(call.method.as_str(), "GET" | "HEAD") || subresource.is_some() {
        let query = subresource.map(|name| format!("?{name}")).unwrap_or_default();
        let why = "Of Cloud Storage's XML API it serves only GET and HEAD of an object; use the JSON API.";
        return Err(Error::unserved(format!("Hearth does not serve {} {}{query}. {why}", call.method, call.path)));
    }
    options::refuse_unsupported(call)?;
    let (bucket, name) = (&path::decode(bucket)?, &path::decode(name)?);
    names::check_bucket(bucket)?;
    call.bucket(repository, bucket).await?;
    let generation = call.parameters.number("generation")?.filter(|generation| *generation != 0);
    let wanted = ObjectQuery { bucket, name, generation, conditions: preconditions::on_generations(call)? };
    let (object, bytes) = download::open_download(repository, call, &wanted).await?;
    let etag = format!("\"{}\"", download::content_tag(&object));
    if !is_modified(call, &object)? {
        return Ok(Response::builder().status(StatusCode::NOT_MODIFIED).header("etag", etag).body(().into())?);
    }
    let mut reply = download::send(call, &object, bytes, describe(&object).header("etag", etag), Error::into_xml)?;
    for header in ["content-disposition", "content-type"] {
        let asked = call.parameters.text(&format!("response-{header}"));
        if let Some(value) = asked.filter(|_| reply.status().is_success()) {
            let value = value.parse().map_err(|_| Error::invalid(format!("response-{header} must be one line.")))?;
            reply.headers_mut().insert(header, value);
        }
    }
    Ok(reply)
}

fn describe(object: &Object) -> http::response::Builder {
    let mut reply = download::describe(object);
    for hash in download::hashes(object) {
        reply = reply.header("x-goog-hash", hash);
    }
    if let Some(components) = object.content.components {
        reply = reply.header("x-goog-component-count", components);
    }
    if let Some(time) = fields::text(&object.fields, "customTime") {
        reply = reply.header("x-goog-custom-time", time);
    }
    for (key, value) in object.fields.get("metadata").and_then(|metadata| metadata.as_object()).into_iter().flatten() {
        // The JSON API takes any text, and a header does not.
        let text = value.as_str().unwrap_or_default().replace(|c: char| c.is_ascii_control(), " ");
        reply = reply.header(format!("x-goog-meta-{}", utf8_percent_encode(key, NOT_IN_HEADER_NAMES)), text);
    }
    reply
}

/// HTTP's own preconditions, in the order of RFC 9110. An error if one fails.
fn is_modified(call: &Call, object: &Object) -> Result<bool> {
    let lists_tag = |name| call.header(name).map(|list| conditions::lists(list, &download::content_tag(object)));
    let changed_since = |name: &str| {
        let date = call.header(name).map(|date| DateTimeParser::new().parse_timestamp(date)).transpose();
        let date = date.map_err(|_| Error::invalid(format!("{name} must be like Sun, 06 Nov 1994 08:49:37 GMT.")))?;
        Ok::<_, Error>(date.map(|date| object.revision.updated.as_second() > date.as_second()))
    };
    if lists_tag("if-match").map(|listed| !listed).or(changed_since("if-unmodified-since")?) == Some(true) {
        return Err(conditions::unmet());
    }
    Ok(lists_tag("if-none-match").map(|listed| !listed).or(changed_since("if-modified-since")?).unwrap_or(true))
}
