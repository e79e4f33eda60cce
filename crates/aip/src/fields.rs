//! What a server does with each request field: it honours it, only records it, or refuses it.

use hearth_api::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, ReflectMessage, Value};

use crate::message::reflect;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// It changes what runs. The fields inside it have classes of their own.
    Honoured,
    /// It describes Google's hardware or network, and is stored and returned.
    Recorded,
    /// It is stored and returned, but a user could count on it, so the operation carries this warning.
    Warned(&'static str),
    /// Ignoring it would mislead, so the request fails with this reason. That is INVALID_ARGUMENT, because gcloud
    /// retries UNIMPLEMENTED as a fault of the server and then buries its message.
    Refused(&'static str),
}

/// Messages, fields and their class. Names are separated by spaces. A field that holds a message and is not honoured
/// gives its class to everything inside it.
pub type Row = (&'static str, &'static str, Class);

/// The classes of request fields. The manual's page of fields is made from it.
#[derive(Default)]
pub struct Table(Vec<Row>);

impl Table {
    pub fn add(&mut self, rows: &[Row]) {
        self.0.extend(rows);
    }

    pub fn rows(&self) -> &[Row] {
        &self.0
    }

    pub fn class_of(&self, field: &FieldDescriptor) -> Option<Class> {
        let message = field.parent_message();
        let rows = self.0.iter().filter(|(messages, ..)| messages.split(' ').any(|name| name == message.name()));
        rows.filter(|(_, fields, _)| fields.split(' ').any(|name| name == field.json_name())).map(|row| row.2).next()
    }

    /// Refuses a resource that sets a refused field, and returns the warnings for those that are only recorded.
    pub fn review<M: Message>(&self, resource: &M) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        review_message(self, &reflect(resource)?, "", &mut warnings)?;
        Ok(warnings)
    }
}

/// Whether a message holds nothing but empty objects and `false`.
pub fn is_blank<M: Message>(message: &M) -> Result<bool> {
    Ok(!reflect(message)?.fields().any(|(field, value)| says_something(&field, value)))
}

fn review_message(table: &Table, message: &DynamicMessage, path: &str, warnings: &mut Vec<String>) -> Result<()> {
    for (field, value) in message.fields().filter(|(field, value)| says_something(field, value)) {
        let path = format!("{path}{}", field.json_name());
        match table.class_of(&field) {
            Some(Class::Refused(reason)) => {
                return Err(Error::invalid(format!("Hearth refuses {path}: {reason}")));
            }
            Some(Class::Warned(reason)) => warnings.push(format!("{path} is recorded but has no effect: {reason}")),
            Some(Class::Recorded) => {}
            Some(Class::Honoured) | None => {
                let children = value.as_list().unwrap_or(std::slice::from_ref(value));
                for child in children.iter().filter_map(Value::as_message) {
                    review_message(table, child, &format!("{path}."), warnings)?;
                }
            }
        }
    }
    Ok(())
}

/// Clients send `false` and empty objects for what the user left out.
fn says_something(field: &FieldDescriptor, value: &Value) -> bool {
    match value {
        _ if hearth_api::is_output_only(field) => false,
        Value::Bool(set) => *set,
        Value::Message(message) if !is_well_known(&Kind::Message(message.descriptor())) => {
            message.fields().any(|(field, value)| says_something(&field, value))
        }
        _ => true,
    }
}

fn is_well_known(kind: &Kind) -> bool {
    kind.as_message().is_some_and(|message| message.package_name() == "google.protobuf")
}
