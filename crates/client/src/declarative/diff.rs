//! What differs between a manifest and its live resource.

use std::collections::BTreeSet;

use serde_json::Value;

use super::export::{View, encode};
use super::kinds::schema::{Field, Role, Shape};
use super::kinds::{Same, Update, is_among};
use super::{Kind, Manifest, ownership, tree};

/// One field, with its values as a manifest writes them. Null is absent.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Its path under `forProvider`.
    pub field: String,
    pub before: Value,
    pub after: Value,
    pub forces_replacement: bool,
    /// In the API, down to the first list or map.
    pub(super) path: String,
}

impl Manifest {
    /// The body that leaves alone what is not the manifest's: others' keys, and what it gave only for the creation.
    pub(super) fn over(&self, live: &Value) -> Value {
        let (kind, mut body) = (self.id.kind, self.wanted.clone());
        tree::underlay(&mut body, &self.initial, Some(live));
        (kind.as_stored)(&mut body, live);
        ownership::keep_others(kind, &mut body, live);
        body
    }

    /// With no `live` resource, everything that would be sent.
    pub(super) fn changes(&self, live: Option<&Value>) -> Vec<Change> {
        let mut differ = Differ { kind: self.id.kind, exists: live.is_some(), changes: Vec::new() };
        let wanted = live.map_or_else(|| self.body(), |live| self.over(live));
        differ.object(self.id.kind.shape(), &wanted, live.unwrap_or(&Value::Null), &Path::default());
        differ.changes
    }
}

impl Kind {
    /// The entry of an update's mask that covers this path.
    pub(super) fn mask_entry<'a>(&self, path: &'a str) -> Option<&'a str> {
        let covers =
            |entry: &&str| path.strip_prefix(*entry).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        match self.update {
            Update::Never => None,
            Update::Whole => Some(path),
            Update::Mask(entries) => entries.split_whitespace().find(covers),
            Update::MergeExcept(entries) => (!entries.split_whitespace().any(|entry| covers(&entry))).then_some(path),
        }
    }
}

struct Differ {
    kind: &'static Kind,
    exists: bool,
    changes: Vec<Change>,
}

#[derive(Clone, Default)]
struct Path {
    written: String,
    api: String,
    /// Whether `api` has reached a list or a map.
    is_whole: bool,
}

impl Path {
    fn field(&self, field: &Field) -> Self {
        let api = if self.is_whole { self.api.clone() } else { tree::joined(&self.api, &field.path) };
        Self { written: tree::joined(&self.written, &field.name), api, is_whole: self.is_whole }
    }

    fn item(&self, key: impl std::fmt::Display) -> Self {
        Self { written: format!("{}[{key}]", self.written), api: self.api.clone(), is_whole: true }
    }
}

impl Differ {
    fn object(&mut self, shape: &Shape, wanted: &Value, live: &Value, at: &Path) {
        for field in shape.fields().iter().filter(|field| field.role == Role::Spec && !field.is_setting()) {
            let (wanted, live) = (tree::get(wanted, &field.path), tree::get(live, &field.path));
            if wanted.is_null() && (field.defaulted || live.is_null()) {
                continue;
            }
            let at = at.field(field);
            let leaves_out =
                is_zero(wanted, &field.shape) && !wanted.is_boolean() && !is_among(&at.api, self.kind.zero_counts);
            if !(field.defaulted && leaves_out) {
                self.value(&field.shape, field.same, wanted, live, &at);
            }
        }
    }

    fn value(&mut self, shape: &Shape, same: Same, wanted: &Value, live: &Value, at: &Path) {
        match shape {
            Shape::Object { .. } => self.object(shape, wanted, live, at),
            Shape::List(item) if matches!(**item, Shape::Object { .. }) => {
                for index in 0..tree::items(wanted).len().max(tree::items(live).len()) {
                    let (wanted, live, at) = (&wanted[index], &live[index], at.item(index));
                    match self.exists && (wanted.is_null() || live.is_null()) {
                        true => self.record(item, wanted, live, &at),
                        false => self.object(item, wanted, live, &at),
                    }
                }
            }
            Shape::Map(item) => {
                let keys: BTreeSet<_> = tree::entries(wanted).chain(tree::entries(live)).map(|(key, _)| key).collect();
                for key in keys.into_iter().filter(|key| wanted[key] != live[key]) {
                    self.record(item, &wanted[key], &live[key], &at.item(key));
                }
            }
            _ if is_zero(wanted, shape) && is_zero(live, shape) => {}
            _ if is_same(shape, same, wanted, live) => {}
            _ => self.record(shape, wanted, live, at),
        }
    }

    fn record(&mut self, shape: &Shape, wanted: &Value, live: &Value, at: &Path) {
        self.changes.push(Change {
            field: at.written.clone(),
            before: encode(shape, live, View::Spec),
            after: encode(shape, wanted, View::Spec),
            forces_replacement: self.exists && self.kind.mask_entry(&at.api).is_none(),
            path: at.api.clone(),
        });
    }
}

/// The API does not tell these from a field that is absent.
fn is_zero(value: &Value, shape: &Shape) -> bool {
    match (value, shape) {
        (Value::Null, _) => true,
        (_, Shape::Liveness) => false,
        (_, Shape::Integer | Shape::Number) => tree::number(value) == Some(0.0),
        (Value::String(word), Shape::Choice(_)) => word.ends_with("UNSPECIFIED"),
        _ => *value == false || *value == "" || value.as_array().is_some_and(Vec::is_empty),
    }
}

fn is_same(shape: &Shape, same: Same, wanted: &Value, live: &Value) -> bool {
    let (wanted_text, live_text) = (wanted.as_str().unwrap_or_default(), live.as_str().unwrap_or_default());
    let words = |list| tree::items(list).iter().filter_map(Value::as_str).map(str::to_lowercase);
    let is_subset = |some, all| words(some).all(|word| words(all).any(|other| other == word));
    match (shape, same) {
        (Shape::Integer | Shape::Duration | Shape::Seconds, _) => tree::number(wanted) == tree::number(live),
        // Some fields hold 32 bits.
        (Shape::Number, _) => tree::number(wanted).map(|it| it as f32) == tree::number(live).map(|it| it as f32),
        (Shape::Time, _) => wanted_text.parse::<jiff::Timestamp>().ok() == live_text.parse().ok(),
        (_, Same::Exactly) => wanted == live,
        (_, Same::WithoutCase) => wanted_text.eq_ignore_ascii_case(live_text),
        (_, Same::Link) => is_same_link(wanted_text, live_text),
        (_, Same::Version) => is_release_of(wanted_text, live_text),
        (_, Same::InAnyOrder) => is_subset(wanted, live) && is_subset(live, wanted),
        (_, Same::Among) => is_subset(wanted, live),
    }
}

/// Links agree if one is the end of the other.
fn is_same_link(left: &str, right: &str) -> bool {
    let parts =
        |link| str::rsplit(link, '/').map(|part| if ["regions", "zones"].contains(&part) { "locations" } else { part });
    let from_project = |link| str::find(link, "projects/").map_or(link, |start| &link[start..]);
    parts(from_project(left)).zip(parts(from_project(right))).all(|(left, right)| left == right)
}

fn is_release_of(wanted: &str, live: &str) -> bool {
    let [(wanted_numbers, wanted_system), (live_numbers, live_system)] =
        [wanted, live].map(|it| it.split_once('-').unwrap_or((it, "")));
    let is_among_releases = format!("{live_numbers}.").starts_with(&format!("{wanted_numbers}."));
    // Google answers `preview` with the numbers that it stands for at the time.
    (is_among_releases || wanted_numbers == "preview") && ["", live_system].contains(&wanted_system)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_value_agree_and_other_values_do_not() {
        let zone = "https://www.googleapis.com/compute/v1/projects/p/zones/us-east1-b";
        assert!(is_same_link("us-east1-b", zone) && is_same_link("projects/p/locations/us-east1-b", zone));
        assert!(
            !is_same_link("east1-b", zone)
                && !is_same_link("projects/q/zones/us-east1-b", zone)
                && !is_same_link("", zone)
        );
        assert!(is_release_of("2.2", "2.2.88-debian12") && is_release_of("2.2-debian12", "2.2.88-debian12"));
        assert!(is_release_of("preview", "3.0.1-debian13") && !is_release_of("preview-rocky9", "3.0.1-debian13"));
        assert!(!is_release_of("2.2.8", "2.2.88-debian12") && !is_release_of("2.2-ubuntu22", "2.2.88-debian12"));
    }
}
