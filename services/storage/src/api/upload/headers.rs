//! What every kind of upload reads from its headers, and its last reply.

use serde_json::Value;

use crate::api::call::{Call, Reply, json_reply};
use crate::api::json::objects;
use crate::api::upload::commands;
use crate::error::Result;
use crate::model::fields::{self, Fields};
use crate::model::resources::Object;

/// The size of the whole object, if a header announces it.
pub(crate) fn declared_size(call: &Call) -> Result<Option<u64>> {
    let names = ["x-upload-content-length", "x-goog-upload-header-content-length", "x-goog-upload-content-length"];
    names.into_iter().find_map(|name| call.number_in(name).transpose()).transpose()
}

/// Adds the metadata of the request's `x-goog-meta-` headers.
pub(crate) fn with_header_metadata(call: &Call, fields: Fields) -> Result<Fields> {
    let entry = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        let key = name.as_str().strip_prefix("x-goog-meta-")?;
        Some((key.to_owned(), Value::from(String::from_utf8_lossy(value.as_bytes()))))
    };
    let metadata = Value::Object(call.headers.iter().filter_map(entry).collect());
    fields::OBJECT.patch(fields, &Fields::from_iter([("metadata".to_owned(), metadata)]))
}

pub(crate) fn finished(call: &Call, object: &Object) -> Reply {
    Ok(commands::with_status(json_reply(objects::resource(call, object))?, "final", Some(object.content.size)))
}
