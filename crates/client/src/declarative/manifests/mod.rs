//! Files of documents, read and checked together.

mod decode;
mod order;
mod references;
mod yaml;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::decode::{At, Decoder};
use self::yaml::{Content, Node};
use crate::declarative::kinds::Create;
use crate::declarative::kinds::schema::SETTING;
use crate::declarative::{Error, Id, Kind, Position, Remark, Result, Scope, ownership, suggestion, tree};

pub(crate) const EXTERNAL_NAME: &str = "crossplane.io/external-name";
const PAUSED: &str = "crossplane.io/paused";
const MAX_DOCUMENTS: usize = 10_000;
const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

/// What one document wants of one resource.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub id: Id,
    pub position: Position,
    /// From `forProvider`, and from `initProvider`.
    pub(crate) wanted: Value,
    pub(crate) initial: Value,
    /// What is no part of the body, by its path in the kind's rows.
    pub(crate) settings: Value,
    pub(crate) may: Rights,
    pub(crate) lines: BTreeMap<String, usize>,
    /// The positions of the manifests that must be made before this one, and whether it holds on to each.
    pub(crate) needs: BTreeMap<usize, bool>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rights {
    pub observe: bool,
    pub create: bool,
    pub update: bool,
    pub delete: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Manifests {
    all: Vec<Manifest>,
    notices: Vec<Remark>,
}

/// A document before its references are resolved. One with no kind is of another provider.
pub(crate) struct Draft {
    pub kind: Option<&'static Kind>,
    pub position: Position,
    pub document: Value,
    pub lines: BTreeMap<String, usize>,
}

impl Manifest {
    /// The resource as it is created, in the API's JSON, without its name.
    pub fn body(&self) -> Value {
        let mut body = self.wanted.clone();
        tree::underlay(&mut body, &self.initial, None);
        body
    }

    /// The body of the request that creates the resource.
    pub(crate) fn creation(&self) -> Value {
        let (kind, mut body) = (self.id.kind, self.body());
        ownership::stamp(kind, &mut body, self.notes(&Value::Null));
        if !matches!(kind.create, Create::NameInQuery(_)) {
            tree::set(&mut body, kind.name_path(), self.id.name().into());
        }
        body
    }

    pub(crate) fn notes(&self, live: &Value) -> serde_json::Map<String, Value> {
        let mut stored = self.wanted.clone();
        (self.id.kind.as_stored)(&mut stored, live);
        for path in ownership::LIFETIMES.into_iter().filter(|path| !tree::get(&self.wanted, path).is_null()) {
            tree::set(&mut stored, path, tree::get(&self.wanted, path).clone());
        }
        ownership::notes(self.id.kind, &stored)
    }
}

impl Manifests {
    /// Reads files, and the `.yaml`, `.yml` and `.json` files in and under folders. `-` is the standard input.
    pub fn read(paths: &[PathBuf], scope: &Scope) -> Result<Self> {
        let (mut texts, mut mistakes) = (Vec::new(), Vec::new());
        for file in paths.iter().flat_map(|path| files(path)) {
            let read = file.and_then(|file| match crate::document::read_text(&file) {
                Ok(text) => Ok((file.display().to_string(), text)),
                Err(cause) => Err((file, cause)),
            });
            match read {
                Ok(text) => texts.push(text),
                Err((file, text)) => {
                    mistakes.push(Remark { position: Position { file: file.display().to_string(), line: 0 }, text })
                }
            }
        }
        if !mistakes.is_empty() {
            return Err(Error::Files(mistakes));
        }
        Self::parse(texts.iter().map(|(file, text)| (file.as_str(), text.as_str())), scope)
    }

    /// From the name and text of each file.
    pub fn parse<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>, scope: &Scope) -> Result<Self> {
        let (mut decoder, mut drafts) = (Decoder::default(), Vec::new());
        for (file, text) in files {
            decoder.position = Position { file: file.to_owned(), line: 0 };
            let documents = yaml::documents(text).unwrap_or_else(|(line, text)| {
                decoder.mistake(line, text);
                Vec::new()
            });
            let found = documents.iter().flat_map(members).filter_map(|node| draft(node, &mut decoder));
            drafts.extend(found.take(MAX_DOCUMENTS + 1 - drafts.len()));
            if drafts.len() > MAX_DOCUMENTS {
                decoder.mistake(0, format!("The files have more than the limit of {MAX_DOCUMENTS} documents."));
                break;
            }
        }
        let Decoder { mut mistakes, notices, .. } = decoder;
        // A document with a mistake in it would give others in those that refer to it.
        if mistakes.is_empty() {
            references::resolve(&mut drafts, scope, &mut mistakes);
        }
        if !mistakes.is_empty() {
            return Err(Error::Files(mistakes));
        }
        let (mut all, mut first_positions) = (Vec::new(), HashMap::new());
        for draft in &drafts {
            let Some(kind) = draft.kind else { continue };
            match draft.finish(kind, scope) {
                Ok(manifest) => {
                    if let Some(first) = first_positions.insert(manifest.id.to_string(), &draft.position) {
                        mistakes
                            .push(draft.remark("", format!("{} is already defined, at {first}.", manifest.id.title())));
                    }
                    all.push(manifest);
                }
                Err(mistake) => mistakes.push(mistake),
            }
        }
        if !mistakes.is_empty() {
            return Err(Error::Files(mistakes));
        }
        order::note_needs(&mut all);
        Ok(Self { all, notices })
    }

    /// In the order of the files.
    pub fn all(&self) -> &[Manifest] {
        &self.all
    }

    /// The documents and fields that were skipped.
    pub fn notices(&self) -> &[Remark] {
        &self.notices
    }
}

fn files(path: &Path) -> Vec<std::result::Result<PathBuf, (PathBuf, String)>> {
    if !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let entries = walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_shown);
    let is_wanted = |file: &PathBuf| {
        file.is_file()
            && file.extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it.eq_ignore_ascii_case(known)))
    };
    let found = entries
        .map(|entry| entry.map(walkdir::DirEntry::into_path).map_err(|error| (path.to_owned(), error.to_string())));
    found.filter(|file| file.as_ref().map_or(true, is_wanted)).take(MAX_DOCUMENTS + 1).collect()
}

/// A document may be a list of documents, bare or as `kubectl get` prints one.
fn members(document: &Node) -> &[Node] {
    let is_list = document.child("kind").and_then(Node::text) == Some("List");
    match document.child("items").filter(|_| is_list).unwrap_or(document) {
        Node { content: Content::List(items), .. } => items,
        _ => std::slice::from_ref(document),
    }
}

fn draft(node: &Node, decoder: &mut Decoder) -> Option<Draft> {
    let text = |key| node.child(key).and_then(Node::text);
    let (Some(api_version), Some(name)) = (text("apiVersion"), text("kind")) else {
        let advice =
            if node.child("jobs").is_some() { " `hearth run` takes workflow templates in gcloud's form." } else { "" };
        decoder.mistake(node.line, format!("A document must have apiVersion and kind.{advice}"));
        return None;
    };
    let group = api_version.split('/').next().unwrap_or_default();
    let in_group = || Kind::ALL.into_iter().filter(|kind| kind.groups.iter().any(|(known, _)| *known == group));
    let position = Position { line: node.line, ..decoder.position.clone() };
    let Some(kind) = in_group().find(|kind| kind.manifest_kind.eq_ignore_ascii_case(name)) else {
        let hint = suggestion(name, in_group().map(|kind| kind.manifest_kind));
        decoder.notices.push(
            position.remark(node.line, format!("{name} of {api_version} is skipped: Hearth does not manage it.{hint}")),
        );
        return references::service_account(node, group, name).map(|document| Draft {
            kind: None,
            position,
            document,
            lines: BTreeMap::new(),
        });
    };
    if !kind.api_versions().any(|known| known == api_version) {
        let known = kind.api_versions().collect::<Vec<_>>().join(", ");
        decoder.mistake(node.child("apiVersion")?.line, format!("apiVersion of a {name} must be one of {known}."));
    }
    let document = decoder.value(node, kind.document_shape(), At::default());
    Some(Draft { kind: Some(kind), position, document, lines: std::mem::take(&mut decoder.lines) })
}

impl Draft {
    /// At the line of the field with this path, or of the document.
    pub fn remark(&self, path: &str, text: String) -> Remark {
        self.position.remark(self.lines.get(path).copied().unwrap_or(self.position.line), text)
    }

    /// A value of `forProvider`, or else of `initProvider`, with its whole path.
    pub fn given(&self, path: &str) -> Option<(String, &Value)> {
        let paths = ["forProvider", "initProvider"].map(|part| format!("spec.{part}.{path}"));
        paths
            .into_iter()
            .map(|path| (tree::get(&self.document, &path), path))
            .find(|(value, _)| !value.is_null())
            .map(|(value, path)| (path, value))
    }

    fn given_text(&self, path: &str) -> Option<&str> {
        self.given(path)?.1.as_str().filter(|text| !text.is_empty())
    }

    pub fn scope(&self, default: &Scope) -> Scope {
        Scope::new(
            self.given_text("$project").unwrap_or(&default.project),
            self.given_text("$location").unwrap_or(&default.location),
        )
    }

    /// The resource's own name, which may be a long one.
    pub fn external_name(&self) -> &str {
        let in_body = self
            .kind
            .and_then(|kind| if let Create::Submit(path) = kind.create { self.given_text(path) } else { None });
        let metadata = &self.document["metadata"];
        let annotated = metadata["annotations"][EXTERNAL_NAME].as_str().filter(|name| !name.is_empty());
        annotated.or(self.given_text("$name")).or(in_body).unwrap_or(tree::text(metadata, "name"))
    }

    fn id(&self, kind: &'static Kind, scope: &Scope) -> Result<Id> {
        let (name, scope) = (self.external_name(), self.scope(scope));
        match (kind.parent, self.given_text("$parent")) {
            _ if name.is_empty() => Err(Error::Failed("The document must have metadata.name.".into())),
            _ if name.contains('/') => Id::parse(kind, name, &scope),
            (Some(parent), Some(given)) => Id::parse(parent, given, &scope)
                .and_then(|parent| Id::new(kind, parent.scope, Some(&parent.name), name)),
            (Some(_), None) => {
                let field =
                    kind.shape().fields().iter().find(|field| field.path == "$parent").map_or("", |field| &field.name);
                Err(Error::Failed(format!("spec.forProvider must have {field}, {field}Ref or {field}Selector.")))
            }
            (None, _) => Id::new(kind, scope, None, name),
        }
    }

    fn finish(&self, kind: &'static Kind, scope: &Scope) -> std::result::Result<Manifest, Remark> {
        let id = self.id(kind, scope).map_err(|error| self.remark("metadata.name", error.to_string()))?;
        let (spec, mut settings) = (&self.document["spec"], Value::Null);
        let [initial, wanted] = ["initProvider", "forProvider"].map(|part| {
            let mut body = serde_json::json!({});
            for (key, value) in tree::entries(&spec[part]) {
                (if key.starts_with(SETTING) { &mut settings } else { &mut body })[key] = value.clone();
            }
            (kind.expand)(&mut body, &id);
            body
        });
        let is_paused =
            self.document["metadata"]["annotations"][PAUSED].as_str().is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let policies = spec["managementPolicies"].as_array();
        let has = |right: &str| !is_paused && policies.is_none_or(|all| all.iter().any(|it| it == right || it == "*"));
        let delete = has("Delete") && spec["deletionPolicy"] != "Orphan";
        let may = Rights { observe: has("Observe"), create: has("Create"), update: has("Update"), delete };
        if !may.observe && (may.create || may.update || may.delete) {
            return Err(self.remark(
                "spec.managementPolicies",
                "spec.managementPolicies must have Observe, unless it is empty.".into(),
            ));
        }
        let missing: Vec<&str> = kind.required.split_whitespace().filter(|path| self.given(path).is_none()).collect();
        if !missing.is_empty() && (may.create || may.update) {
            return Err(self.remark("spec.forProvider", format!("spec.forProvider must have {}.", missing.join(", "))));
        }
        Ok(Manifest {
            id,
            position: self.position.clone(),
            wanted,
            initial,
            settings,
            may,
            lines: self.lines.clone(),
            needs: BTreeMap::new(),
        })
    }
}
