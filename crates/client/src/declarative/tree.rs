//! JSON, by paths with dots.

use serde_json::{Map, Value};

pub(super) fn joined(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

/// Null for what is absent.
pub(super) fn get<'a>(tree: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(tree, |value, key| &value[key])
}

pub(super) fn text<'a>(tree: &'a Value, path: &str) -> &'a str {
    get(tree, path).as_str().unwrap_or_default()
}

/// Makes the objects on the way.
pub(super) fn set(tree: &mut Value, path: &str, value: Value) {
    let mut place = tree;
    for key in path.split('.') {
        if !place.is_object() {
            *place = Map::new().into();
        }
        place = &mut place[key];
    }
    *place = value;
}

pub(super) fn take(tree: &mut Value, path: &str) -> Value {
    match path.split_once('.') {
        Some((key, rest)) => tree.get_mut(key).map_or(Value::Null, |child| take(child, rest)),
        None => tree.as_object_mut().and_then(|object| object.remove(path)).unwrap_or_default(),
    }
}

pub(super) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Adds to `tree` what only `under` has. With `live`, each such value is the one that `live` has there.
pub(super) fn underlay(tree: &mut Value, under: &Value, live: Option<&Value>) {
    match (tree, under) {
        (tree @ (Value::Null | Value::Object(_)), Value::Object(under)) => {
            for (key, under) in under {
                underlay(&mut tree[key], under, live.map(|live| &live[key]));
            }
            tree.as_object_mut().into_iter().for_each(|object| object.retain(|_, value| !value.is_null()));
        }
        (Value::Array(own), Value::Array(under)) => {
            for (index, (item, under)) in own.iter_mut().zip(under).enumerate() {
                underlay(item, under, live.map(|live| &live[index]));
            }
        }
        (tree @ Value::Null, under) => *tree = live.unwrap_or(under).clone(),
        _ => {}
    }
}

/// JSON has a 64-bit number as text.
pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim_end_matches('s').parse().ok())
}

/// Puts `collection` before a bare name.
pub(super) fn expand_name(body: &mut Value, path: &str, collection: &str) {
    let name = text(body, path);
    if !name.is_empty() && !name.contains('/') {
        let long = format!("{collection}/{name}");
        set(body, path, long.into());
    }
}
