//! Partial responses: the `fields` parameter and the `X-Goog-FieldMask` header, such as `items(name,owner/entity),kind`.

use serde_json::Value;

use crate::{Error, Result};

const MAX_BYTES: usize = 4096;
const MAX_PATHS: usize = 256;

/// The paths to keep. A name that the reply does not have selects nothing.
#[derive(Clone, Debug)]
pub struct Selection(Vec<Vec<String>>);

impl Selection {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |why: &str| Error::invalid(format!("Invalid value for 'fields': {why}."));
        if text.len() > MAX_BYTES {
            return Err(invalid(&format!("it is longer than {MAX_BYTES} bytes")));
        }
        let (mut paths, mut groups, mut follows_group) = (Vec::new(), Vec::<Vec<String>>::new(), false);
        for piece in text.split_inclusive([',', '(', ')']) {
            let name = piece.trim_end_matches([',', '(', ')']).trim();
            if follows_group && (!name.is_empty() || piece.ends_with('(')) {
                return Err(invalid("a comma must follow a closing parenthesis"));
            }
            let mut path = groups.last().cloned().unwrap_or_default();
            path.extend(name.split(['/', '.']).map(str::to_owned));
            if piece.ends_with('(') {
                groups.push(path);
            } else if !name.is_empty() {
                paths.push(path);
            }
            if paths.len() + groups.len() > MAX_PATHS {
                return Err(invalid(&format!("it has more than {MAX_PATHS} paths")));
            }
            follows_group = piece.ends_with(')');
            if follows_group && groups.pop().is_none() {
                return Err(invalid("a parenthesis closes nothing"));
            }
        }
        if !groups.is_empty() {
            return Err(invalid("a parenthesis is not closed"));
        }
        if paths.is_empty() { Err(invalid("it names no field")) } else { Ok(Self(paths)) }
    }

    pub fn apply(&self, reply: &mut Value) {
        keep(reply, &self.0.iter().map(Vec::as_slice).collect::<Vec<_>>());
    }
}

/// Removes what no path leads to, and says whether anything is left.
fn keep(value: &mut Value, paths: &[&[String]]) -> bool {
    if paths.iter().any(|path| path.is_empty()) {
        return true;
    }
    match value {
        Value::Array(items) => {
            for item in items {
                keep(item, paths);
            }
            true
        }
        Value::Object(fields) => {
            fields.retain(|key, field| {
                let steps = paths.iter().filter_map(|path| path.split_first());
                let inner: Vec<_> = steps.filter(|(name, _)| names(name, key)).map(|(_, rest)| rest).collect();
                // An `Any` cannot be read without its type.
                key == "@type" || (!inner.is_empty() && keep(field, &inner))
            });
            !fields.is_empty()
        }
        _ => false,
    }
}

fn names(name: &str, key: &str) -> bool {
    name == key || name == "*" || (name.contains('_') && name.replace('_', "").eq_ignore_ascii_case(key))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn listing() -> Value {
        json!({"kind": "k", "nextPage": "n", "items": [{"a": 1, "b": {"c": 2, "d": 3}}, {"a": 4}]})
    }

    fn selected(text: &str) -> Result<Value> {
        let mut reply = listing();
        Selection::parse(text).map(|selection| selection.apply(&mut reply)).map(|()| reply)
    }

    #[test]
    fn paths_groups_and_wildcards_select() {
        for (text, expected) in [
            ("kind, next_page", json!({"kind": "k", "nextPage": "n"})),
            ("items(a,b(c)),absent", json!({"items": [{"a": 1, "b": {"c": 2}}, {"a": 4}]})),
            ("items/b/d,items.b", json!({"items": [{"b": {"c": 2, "d": 3}}, {}]})),
            ("items/*/c", json!({"items": [{"b": {"c": 2}}, {}]})),
            ("*", listing()),
        ] {
            assert_eq!(selected(text), Ok(expected), "{text}");
        }
        for text in ["items(a", "a)", "items(a)b", ",", &"a,".repeat(257), &"a(".repeat(257), &"a".repeat(4097)] {
            assert!(selected(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn selecting_twice_changes_nothing_more(text in r"(items|kind|[a-d*,/()]){0,10}") {
            if let Ok(selection) = Selection::parse(&text) {
                let mut reply = selected(&text).unwrap();
                let once = reply.clone();
                selection.apply(&mut reply);
                prop_assert_eq!(reply, once);
            }
        }
    }
}
