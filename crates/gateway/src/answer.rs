//! What a handler returns. It is converted only if the caller speaks the other encoding.

use bytes::Bytes;
use hearth_aip::partial::Selection;
use hearth_aip::{Error, Result, json};
use http::HeaderMap;
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};

pub(crate) struct Answer {
    pub descriptor: fn() -> MessageDescriptor,
    pub content: Content,
}

pub(crate) enum Content {
    Protobuf(Bytes),
    /// With enums by name.
    Json(String),
}

/// The fields of the answer that a request's `X-Goog-FieldMask` asks for.
pub(crate) fn field_mask(headers: &HeaderMap) -> Result<Option<Selection>> {
    headers.get("x-goog-fieldmask").map(|mask| Selection::parse(&String::from_utf8_lossy(mask.as_bytes()))).transpose()
}

impl Answer {
    pub fn into_protobuf(self) -> Result<Bytes> {
        match self.content {
            Content::Protobuf(bytes) => Ok(bytes),
            Content::Json(_) => Ok(self.decode()?.encode_to_vec().into()),
        }
    }

    pub fn into_json(self, enums_as_numbers: bool) -> Result<Vec<u8>> {
        match self.content {
            Content::Json(text) if !enums_as_numbers => Ok(text.into_bytes()),
            _ => json::write(&self.decode()?, enums_as_numbers),
        }
    }

    pub fn select(self, selection: Option<&Selection>) -> Result<Self> {
        let Some(selection) = selection else { return Ok(self) };
        let descriptor = self.descriptor;
        let mut value = serde_json::from_slice(&self.into_json(false)?).map_err(Error::internal)?;
        selection.apply(&mut value);
        Ok(Self { descriptor, content: Content::Json(value.to_string()) })
    }

    fn decode(self) -> Result<DynamicMessage> {
        match self.content {
            Content::Protobuf(bytes) => DynamicMessage::decode((self.descriptor)(), bytes).map_err(Error::internal),
            Content::Json(text) => json::parse((self.descriptor)(), "", text.as_bytes()).map_err(Error::internal),
        }
    }
}
