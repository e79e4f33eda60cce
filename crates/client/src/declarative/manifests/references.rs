//! How documents refer to each other: by `…Ref` and `…Selector`.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::yaml::{Content, Node};
use super::{Draft, EXTERNAL_NAME};
use crate::declarative::error::{MAX_MISTAKES, SHOWN};
use crate::declarative::kinds::{Reference, Referent};
use crate::declarative::{Kind, Remark, Scope, suggestion, tree};

/// Of the value that a reference stands for, which every document that refers to it gets a copy of.
const MAX_VALUE_BYTES: usize = 1024;

/// As much of a service account's document as a reference to it needs.
pub(crate) fn service_account(node: &Node, group: &str, kind: &str) -> Option<Value> {
    let metadata =
        node.child("metadata").filter(|_| kind == "ServiceAccount" && group.starts_with("cloudplatform.gcp."))?;
    let text = |node: Option<&Node>| node.and_then(Node::text).map(str::to_owned);
    let map = |key| match metadata.child(key).map(|node| &node.content) {
        Some(Content::Map(entries)) => entries.iter().map(|(key, _, node)| (key.clone(), text(Some(node)))).collect(),
        _ => HashMap::new(),
    };
    let project = text(node.child("spec").and_then(|spec| spec.child("forProvider")?.child("project")));
    Some(json!({
        "metadata": {
            "name": text(metadata.child("name")),
            "namespace": text(metadata.child("namespace")),
            "labels": map("labels"),
            "annotations": {EXTERNAL_NAME: map("annotations").remove(EXTERNAL_NAME)},
        },
        "spec": {"forProvider": {"$project": project}},
    }))
}

/// Puts a value in place of each reference and selector.
pub(crate) fn resolve(drafts: &mut [Draft], scope: &Scope, mistakes: &mut Vec<Remark>) {
    let directory = Directory::of(drafts);
    for index in 0..drafts.len() {
        if mistakes.len() >= MAX_MISTAKES {
            return;
        }
        let references = drafts[index].kind.map_or(&[][..], |kind| kind.references);
        for (reference, part) in references.iter().flat_map(|it| [(it, "forProvider"), (it, "initProvider")]) {
            let parent = format!("spec.{part}.{}", reference.at.0);
            let field = format!("{parent}{}", reference.at.1);
            for suffix in ["Ref", "Selector"] {
                let path = format!("{parent}${}{suffix}", reference.field);
                let given = tree::take(&mut drafts[index].document, &path);
                let is_set = !tree::get(&drafts[index].document, &field).is_null();
                if given.is_null() || (is_set && given["policy"]["resolve"] != "Always") {
                    continue;
                }
                let is_optional = given["policy"]["resolution"] == "Optional";
                // A hint compares a name with every other, so only a mistake that will be shown gets one.
                let wants_hint = !is_optional && mistakes.len() < SHOWN;
                let referent = directory.find(drafts, &drafts[index], reference, &given, wants_hint);
                match referent.map(|referent| value_of(referent, reference, scope)) {
                    Ok(value) if value.len() > MAX_VALUE_BYTES => {
                        let text = format!(
                            "{}{suffix} stands for more than the limit of {MAX_VALUE_BYTES} bytes.",
                            reference.field
                        );
                        mistakes.push(drafts[index].remark(&path, text));
                    }
                    Ok(value) => tree::set(&mut drafts[index].document, &field, value.into()),
                    Err(_) if is_optional => {}
                    Err(problem) => {
                        mistakes.push(drafts[index].remark(&path, format!("{}{suffix} {problem}", reference.field)))
                    }
                }
            }
        }
    }
}

/// The documents of each kind and namespace. References change no metadata, so it stays true.
struct Directory(HashMap<(Option<&'static str>, String), Listing>);

/// Positions of documents.
#[derive(Default)]
struct Listing {
    all: Vec<usize>,
    by_name: HashMap<String, Vec<usize>>,
    by_label: HashMap<(String, Value), Vec<usize>>,
}

impl Directory {
    fn of(drafts: &[Draft]) -> Self {
        let mut listings = HashMap::<_, Listing>::new();
        for (index, draft) in drafts.iter().enumerate() {
            let metadata = &draft.document["metadata"];
            let namespace = tree::text(metadata, "namespace").to_owned();
            let listing = listings.entry((draft.kind.map(Kind::name), namespace)).or_default();
            listing.all.push(index);
            listing.by_name.entry(tree::text(metadata, "name").to_owned()).or_default().push(index);
            for (key, value) in tree::entries(&metadata["labels"]) {
                listing.by_label.entry((key.clone(), value.clone())).or_default().push(index);
            }
        }
        Self(listings)
    }

    fn find<'a>(
        &self,
        drafts: &'a [Draft],
        from: &Draft,
        reference: &Reference,
        given: &Value,
        wants_hint: bool,
    ) -> Result<&'a Draft, String> {
        let kind = match reference.referent {
            Referent::NameOf(kind) | Referent::LocationOf(kind) => Some(kind.name()),
            Referent::ServiceAccount => None,
        };
        let namespace = given["namespace"].as_str().unwrap_or(tree::text(&from.document, "metadata.namespace"));
        let empty = Listing::default();
        let listing = self.0.get(&(kind, namespace.to_owned())).unwrap_or(&empty);
        let has_labels = |draft: &&Draft| {
            tree::entries(&given["matchLabels"]).all(|(key, value)| draft.document["metadata"]["labels"][key] == *value)
        };
        let candidates = listing.candidates(given).iter().map(|index| &drafts[*index]);
        let title = kind.unwrap_or("ServiceAccount");
        match candidates.filter(has_labels).take(2).collect::<Vec<_>>()[..] {
            [one] => Ok(one),
            [first, second] => {
                Err(format!("matches more than one {title}: at {} and {}.", first.position, second.position))
            }
            _ => {
                let names = listing.all.iter().map(|index| tree::text(&drafts[*index].document, "metadata.name"));
                let hint = if wants_hint { suggestion(tree::text(given, "name"), names) } else { String::new() };
                Err(format!(
                    "matches no {title} in these files. Add its file, or give {} itself.{hint}",
                    reference.field
                ))
            }
        }
    }
}

impl Listing {
    /// Those with a reference's name, or with the rarest of a selector's labels.
    fn candidates(&self, given: &Value) -> &[usize] {
        if let Some(name) = given["name"].as_str() {
            return self.by_name.get(name).map_or(&[], Vec::as_slice);
        }
        let labelled = tree::entries(&given["matchLabels"])
            .map(|(key, value)| self.by_label.get(&(key.clone(), value.clone())).map_or(&[][..], Vec::as_slice));
        labelled.min_by_key(|positions| positions.len()).unwrap_or(&self.all)
    }
}

fn value_of(referent: &Draft, reference: &Reference, scope: &Scope) -> String {
    let name = referent.external_name();
    match reference.referent {
        // A child is wherever its parent is.
        Referent::NameOf(_) if reference.at.1 == "$parent" && !name.contains('/') => {
            let Scope { project, location } = referent.scope(scope);
            format!("{project}/{location}/{name}")
        }
        Referent::NameOf(_) if reference.at.1 == "$parent" => name.to_owned(),
        Referent::NameOf(_) => name.rsplit('/').next().unwrap_or_default().to_owned(),
        Referent::LocationOf(_) => referent.scope(scope).location,
        Referent::ServiceAccount => format!("{name}@{}.iam.gserviceaccount.com", referent.scope(scope).project),
    }
}
