//! From a document to the API's JSON, led by its kind's shape.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::yaml::{Content, Node};
use crate::declarative::error::MAX_MISTAKES;
use crate::declarative::kinds::schema::{Field, Role, Shape};
use crate::declarative::{Position, Remark, suggestion, tree};

const MAX_QUOTED_BYTES: usize = 100;

#[derive(Default)]
pub(crate) struct Decoder {
    pub position: Position,
    pub mistakes: Vec<Remark>,
    pub notices: Vec<Remark>,
    /// The line of each field, by its path in the result.
    pub lines: BTreeMap<String, usize>,
}

/// A field's path as the file spells it, and in the result.
#[derive(Clone, Copy, Default)]
pub(crate) struct At<'a> {
    written: &'a str,
    result: &'a str,
}

impl Decoder {
    /// Null for a value that is absent or mistaken.
    pub fn value(&mut self, node: &Node, shape: &Shape, at: At) -> Value {
        if self.mistakes.len() >= MAX_MISTAKES {
            return Value::Null;
        }
        let decoded = match (&node.content, shape) {
            (Content::Null, _) | (_, Shape::Any) => Ok(Value::Null),
            (Content::Map(entries), Shape::Object { .. }) => Ok(self.object(entries, shape, at)),
            // The older CRDs hold an object as a list of one.
            (Content::List(items), Shape::Object { .. }) if items.len() <= 1 => {
                Ok(items.first().map_or(Value::Null, |item| self.value(item, shape, at)))
            }
            (Content::List(items), Shape::List(item)) => Ok(self.list(items, item, at)),
            (_, Shape::List(item)) => Ok(self.list(std::slice::from_ref(node), item, at)),
            (Content::Map(entries), Shape::Map(item)) => {
                let entry = |(key, line, node): &(String, usize, Node)| {
                    self.lines.insert(tree::joined(at.result, key), *line);
                    let value = self.value(node, item, At { written: &format!("{}[{key}]", at.written), ..at });
                    (key.clone(), if value.is_null() { "".into() } else { value })
                };
                Ok(entries.iter().map(entry).collect::<Map<_, _>>().into())
            }
            (Content::Scalar(text), _) => scalar(text, shape).ok_or_else(|| {
                let known = if let Shape::Choice(words) = shape { words.as_slice() } else { &[] };
                format!(
                    "'{}'.{}",
                    &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)],
                    suggestion(text, known.iter().map(String::as_str))
                )
            }),
            (Content::List(items), _) => Err(format!("a list of {}.", items.len())),
            (Content::Map(_), _) => Err("keys with values.".into()),
        };
        decoded.unwrap_or_else(|found| {
            self.mistake(node.line, format!("{} must be {}, not {found}", at.written, expectation(shape)));
            Value::Null
        })
    }

    fn list(&mut self, nodes: &[Node], item: &Shape, at: At) -> Value {
        let decode = |(index, node): (usize, &Node)| {
            let written = format!("{}[{index}]", at.written);
            if node.content == Content::Null {
                self.mistake(node.line, format!("{written} is empty. Write \"\" for empty text."));
            }
            self.value(node, item, At { written: &written, result: &format!("{}.{index}", at.result) })
        };
        nodes.iter().enumerate().map(decode).collect()
    }

    fn object(&mut self, entries: &[(String, usize, Node)], shape: &Shape, at: At) -> Value {
        let (mut object, mut given) = (Value::from(Map::new()), Vec::<(&Field, &str)>::new());
        for (whole_key, line, node) in entries {
            if self.mistakes.len() >= MAX_MISTAKES {
                break;
            }
            // It is repeated in the path of everything under it.
            let key = &whole_key[..whole_key.floor_char_boundary(MAX_QUOTED_BYTES)];
            let written = tree::joined(at.written, key);
            let Some(field) = shape.field(whole_key) else {
                let known = shape.fields().iter().filter(|field| field.role != Role::Observed);
                let hint = suggestion(key, known.map(|field| field.name.as_str()));
                self.mistake(*line, format!("{written} is not a field.{hint}"));
                continue;
            };
            let reason = match field.role {
                Role::Spec => "",
                Role::Observed => "the server sets it",
                Role::Noted(reason) => reason,
            };
            if !reason.is_empty() {
                self.notices.push(self.position.remark(*line, format!("{written} is ignored: {reason}.")));
                continue;
            }
            let result = tree::joined(at.result, &field.path);
            let value = self.value(node, &field.shape, At { written: &written, result: &result });
            if value.is_null() {
                continue;
            }
            let excludes =
                |other: &Field| other.path == field.path || (other.oneof.is_some() && other.oneof == field.oneof);
            if let Some((_, other)) = given.iter().find(|(other, _)| excludes(other)) {
                self.mistake(*line, format!("{written} cannot be given together with {other}."));
                continue;
            }
            given.push((field, key));
            self.lines.insert(result, *line);
            tree::set(&mut object, &field.path, value);
        }
        object
    }

    pub fn mistake(&mut self, line: usize, text: String) {
        if self.mistakes.len() < MAX_MISTAKES {
            self.mistakes.push(self.position.remark(line, text));
        }
    }
}

fn scalar(text: &str, shape: &Shape) -> Option<Value> {
    let is_any = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    Some(match shape {
        Shape::Text => text.into(),
        // Kubernetes reads YAML 1.1, in which all of these are truth values.
        Shape::Bool if is_any(&["true", "yes", "on"]) => true.into(),
        Shape::Bool if is_any(&["false", "no", "off"]) => false.into(),
        Shape::Integer => text.strip_suffix(".0").unwrap_or(text).parse::<i64>().ok()?.into(),
        Shape::Number => serde_json::Number::from_f64(text.parse().ok()?)?.into(),
        Shape::Choice(words) => words.iter().find(|word| is_any(&[word]))?.as_str().into(),
        Shape::Seconds if text.parse::<u32>().is_ok() => format!("{text}s").into(),
        Shape::Duration if text == "0" => "0s".into(),
        Shape::Seconds | Shape::Duration => hearth_aip::json::duration(text)?.into(),
        Shape::Time => text.parse::<jiff::Timestamp>().ok()?.to_string().into(),
        Shape::Liveness if is_any(&["ANY"]) => Value::Null,
        Shape::Liveness if is_any(&["LIVE", "ARCHIVED"]) => is_any(&["LIVE"]).into(),
        _ => return None,
    })
}

fn expectation(shape: &Shape) -> String {
    match shape {
        Shape::Text | Shape::Any => "text",
        Shape::Bool => "true or false",
        Shape::Integer => "a whole number",
        Shape::Number => "a number",
        Shape::Choice(words) => {
            let words: Vec<&str> =
                words.iter().map(String::as_str).filter(|word| !word.ends_with("UNSPECIFIED")).collect();
            return format!("one of {}", words.join(", "));
        }
        Shape::Duration => "a duration such as 90s, 30m or 2h",
        Shape::Seconds => "a number of seconds",
        Shape::Time => "a time such as 2030-01-31T12:00:00Z",
        Shape::Liveness => "one of LIVE, ARCHIVED, ANY",
        Shape::Map(_) => "keys with values",
        Shape::List(_) => "a list",
        Shape::Object { .. } => "one object with fields",
    }
    .to_owned()
}
