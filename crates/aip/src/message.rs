//! Moving between typed messages, reflected ones and `Any`.

use hearth_api::Message;
use prost::Message as _;
use prost_reflect::{DynamicMessage, ReflectMessage, Value};
use prost_types::Any;

use crate::error::Problems;
use crate::{Error, Result};

pub fn reflect<M: Message>(message: &M) -> Result<DynamicMessage> {
    DynamicMessage::decode(M::descriptor(), message.encode_to_vec().as_slice()).map_err(Error::internal)
}

pub fn typed<M: Message>(message: &DynamicMessage) -> Result<M> {
    M::decode(message.encode_to_vec().as_slice()).map_err(Error::internal)
}

pub fn pack<M: Message>(message: &M) -> Any {
    Any { type_url: M::type_url(), value: message.encode_to_vec() }
}

/// The content of `any`, if it is an `M`.
pub fn unpack<M: Message>(any: Option<&Any>) -> Option<M> {
    any?.to_msg().ok()
}

/// The message less the fields that only the server sets. Clients send those back, and they are ignored.
pub fn without_output_only<M: Message>(message: &M) -> Result<M> {
    let mut reflected = reflect(message)?;
    clear_output_only(&mut reflected);
    typed(&reflected)
}

fn clear_output_only(message: &mut DynamicMessage) {
    for field in message.descriptor().fields().filter(hearth_api::is_output_only) {
        message.clear_field(&field);
    }
    for (_, value) in message.fields_mut() {
        match value {
            Value::Message(child) => clear_output_only(child),
            Value::List(items) => items.iter_mut().filter_map(Value::as_message_mut).for_each(clear_output_only),
            _ => {}
        }
    }
}

/// Names each required field that the message, which is at `path` in the request, leaves out.
pub fn check_required<M: Message>(message: &M, path: &str, problems: &mut Problems) -> Result<()> {
    reflect(message).map(|message| check_required_in(&message, path, problems))
}

fn check_required_in(message: &DynamicMessage, path: &str, problems: &mut Problems) {
    for field in message.descriptor().fields().filter(hearth_api::is_required) {
        problems.require(message.has_field(&field), || format!("{path}.{} is required", field.name()));
    }
    for (field, value) in message.fields() {
        for child in value.as_list().unwrap_or(std::slice::from_ref(value)).iter().filter_map(Value::as_message) {
            check_required_in(child, &format!("{path}.{}", field.name()), problems);
        }
    }
}
