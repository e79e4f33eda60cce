//! Which fields of a bucket or an object a client may set.

use http::HeaderValue;
use serde_json::{Map, Value};

use crate::error::{Error, Result};

pub(crate) type Fields = Map<String, Value>;

/// The most that the settable fields of one resource may take, as JSON.
const MAX_BYTES: usize = 32 << 10;

/// A field that is in none of the lists is refused, unless its value asks for nothing.
pub(crate) struct Schema {
    texts: &'static [&'static str],
    text_maps: &'static [&'static str],
    messages: &'static [&'static str],
    lists: &'static [&'static str],
    /// Features that are refused, but whose "off" is returned as sent, so that Terraform sees no difference.
    only_off: &'static [&'static str],
    /// Set by the server. Clients send them back when they update what they read.
    ignored: &'static [&'static str],
}

pub(crate) const BUCKET: Schema = Schema {
    texts: &["location", "rpo", "storageClass"],
    text_maps: &["labels"],
    messages: &["autoclass", "customPlacementConfig", "iamConfiguration", "website"],
    lists: &["cors"],
    only_off: &["billing", "defaultEventBasedHold", "hierarchicalNamespace", "softDeletePolicy", "versioning"],
    ignored: &[
        "etag",
        "generation",
        "id",
        "kind",
        "locationType",
        "metageneration",
        "name",
        "owner",
        "projectNumber",
        "selfLink",
        "timeCreated",
        "updated",
    ],
};

pub(crate) const OBJECT: Schema = Schema {
    texts: &[
        "cacheControl",
        "contentDisposition",
        "contentEncoding",
        "contentLanguage",
        "contentType",
        "customTime",
        "storageClass",
    ],
    text_maps: &["metadata"],
    messages: &[],
    lists: &[],
    only_off: &["eventBasedHold", "temporaryHold"],
    ignored: &[
        "bucket",
        "componentCount",
        "crc32c",
        "etag",
        "generation",
        "id",
        "kind",
        "md5Hash",
        "mediaLink",
        "metageneration",
        "name",
        "owner",
        "selfLink",
        "size",
        "timeCreated",
        "timeFinalized",
        "timeStorageClassUpdated",
        "updated",
    ],
};

impl Schema {
    /// Applies what a client sent as a JSON merge patch, in which null removes.
    pub fn patch(&self, mut fields: Fields, sent: &Fields) -> Result<Fields> {
        for (name, value) in sent {
            if self.keeps(name, value)? {
                merge(&mut fields, name, value);
            }
        }
        fields.retain(|name, value| !(self.text_maps.contains(&name.as_str()) && *value == Value::Object(Map::new())));
        if serde_json::to_vec(&fields)?.len() > MAX_BYTES {
            return Err(Error::invalid(format!("The metadata is larger than {MAX_BYTES} bytes.")));
        }
        Ok(fields)
    }

    fn keeps(&self, name: &str, value: &Value) -> Result<bool> {
        let (valid, expected) = if self.texts.contains(&name) {
            // Several of them come back as headers.
            (value.as_str().is_some_and(|text| HeaderValue::from_str(text).is_ok()), "one line of text")
        } else if self.text_maps.contains(&name) {
            let is_text = |value: &Value| value.is_string() || value.is_null();
            (value.as_object().is_some_and(|map| map.values().all(is_text)), "a map of strings")
        } else if self.messages.contains(&name) {
            (value.is_object(), "an object")
        } else if self.lists.contains(&name) {
            (value.is_array(), "a list")
        } else if self.ignored.contains(&name) || is_off(value) {
            return Ok(self.only_off.contains(&name));
        } else {
            return Err(Error::refused(name));
        };
        if valid || value.is_null() { Ok(true) } else { Err(Error::invalid(format!("{name} must be {expected}."))) }
    }
}

fn merge(fields: &mut Fields, name: &str, patch: &Value) {
    let merged = match (fields.remove(name), patch) {
        (_, Value::Null) => return,
        (old, Value::Object(changes)) => {
            let mut map = if let Some(Value::Object(map)) = old { map } else { Map::new() };
            changes.iter().for_each(|(name, change)| merge(&mut map, name, change));
            Value::Object(map)
        }
        (_, value) => value.clone(),
    };
    fields.insert(name.to_owned(), merged);
}

fn is_off(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(on) => !on,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => matches!(text.as_str(), "" | "0"),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_off),
    }
}

pub(crate) fn text<'a>(fields: &'a Fields, name: &str) -> Option<&'a str> {
    fields.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}

/// Sets what every bucket has.
pub(crate) fn complete_bucket(fields: &mut Fields, location: String) {
    fields.insert("location".into(), location.into());
    fields.entry("storageClass").or_insert("STANDARD".into());
}
