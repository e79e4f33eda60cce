//! Which keys of a resource's shared maps its manifest set. A reserved label lists them, each as a short hash, since a
//! label's value is too small for the keys themselves.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::{Kind, tree};

const NOTE: &str = "hearth-applied";
const HASH_LENGTH: usize = 6;
/// A label's value has up to 63 characters.
const HASHES_PER_NOTE: usize = 10;
/// The server keeps only the times at which these end, so the notes have the durations that were asked for.
pub(super) const LIFETIMES: [&str; 2] = ["config.lifecycleConfig.autoDeleteTtl", "config.lifecycleConfig.autoStopTtl"];

pub(super) fn is_note(key: &str) -> bool {
    key.starts_with(NOTE)
}

fn hash(path: &str, key: &str) -> String {
    const DIGITS: &[u8; 32] = b"0123456789abcdefghijklmnopqrstuv";
    let digest = Sha256::digest(format!("{path} {key}"));
    digest.iter().take(HASH_LENGTH).map(|byte| char::from(DIGITS[usize::from(byte % 32)])).collect()
}

fn notes_path(kind: &Kind) -> &'static str {
    kind.shared_maps.split_whitespace().next().unwrap_or_default()
}

/// The labels that say which keys and lifetimes `wanted` has.
pub(super) fn notes(kind: &Kind, wanted: &Value) -> Map<String, Value> {
    let keys = |path| {
        tree::entries(tree::get(wanted, path)).filter(|(key, _)| !is_note(key)).map(move |(key, _)| hash(path, key))
    };
    let lifetimes = LIFETIMES.into_iter().filter_map(|path| Some(hash(path, tree::get(wanted, path).as_str()?)));
    let hashes: Vec<String> = kind.shared_maps.split_whitespace().flat_map(keys).chain(lifetimes).collect();
    // The server's retention spares work that has a note, since `apply` would run it again.
    if hashes.is_empty() && !kind.states.working.is_empty() {
        return Map::from_iter([(NOTE.to_owned(), "".into())]);
    }
    let name = |index| if index == 0 { NOTE.to_owned() } else { format!("{NOTE}-{}", index + 1) };
    hashes.chunks(HASHES_PER_NOTE).enumerate().map(|(index, chunk)| (name(index), chunk.concat().into())).collect()
}

/// Puts `notes` in place of any that `body` has.
pub(super) fn stamp(kind: &Kind, body: &mut Value, notes: Map<String, Value>) {
    let path = notes_path(kind);
    let others = tree::entries(tree::get(body, path)).filter(|(key, _)| !is_note(key));
    let labels: Map<_, _> = others.map(|(key, value)| (key.clone(), value.clone())).chain(notes).collect();
    if labels.is_empty() { drop(tree::take(body, path)) } else { tree::set(body, path, labels.into()) }
}

/// Whether a manifest set this key of the live resource's map at `path`, or this lifetime.
pub(super) fn owns(kind: &Kind, live: &Value, path: &str, key: &str) -> bool {
    let notes = tree::entries(tree::get(live, notes_path(kind))).filter(|(key, _)| is_note(key));
    let mut owned = notes.filter_map(|(_, value)| value.as_str()).flat_map(|note| note.as_bytes().chunks(HASH_LENGTH));
    let hash = hash(path, key);
    owned.any(|noted| noted == hash.as_bytes())
}

/// Adds to `wanted` the live keys that others set.
pub(super) fn keep_others(kind: &Kind, wanted: &mut Value, live: &Value) {
    for path in kind.shared_maps.split_whitespace() {
        let others = tree::entries(tree::get(live, path)).filter(|(key, _)| !owns(kind, live, path, key));
        let own = tree::entries(tree::get(wanted, path)).filter(|(key, _)| !is_note(key));
        let merged: Map<_, _> = others.chain(own).map(|(key, value)| (key.clone(), value.clone())).collect();
        if !merged.is_empty() {
            tree::set(wanted, path, merged.into());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::declarative::{Manifests, Scope};

    #[test]
    fn only_work_has_a_note_with_no_keys() {
        let noted = Kind::ALL.into_iter().filter(|kind| !notes(kind, &json!({})).is_empty());
        assert_eq!(noted.map(Kind::name).collect::<Vec<_>>(), ["Job", "Batch", "SparkApplication"]);
    }

    #[test]
    fn work_plans_no_change_with_its_note_or_without() {
        let text = "{apiVersion: dataproc.hearth.local/v1, kind: Batch, metadata: {name: b},
            spec: {forProvider: {sparkBatch: {mainClass: M}}}}";
        let manifests = Manifests::parse([("file", text)], &Scope::new("p", "r")).unwrap();
        let batch = &manifests.all()[0];
        assert_eq!(batch.creation()["labels"], json!({NOTE: ""}));
        assert_eq!([batch.creation(), batch.body()].map(|live| batch.changes(Some(&live))), [[], []]);
    }
}
