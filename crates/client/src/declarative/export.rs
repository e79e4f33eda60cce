//! From a live resource to its manifest.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::kinds::is_among;
use super::kinds::schema::{Role, Shape};
use super::{Error, Id, Result, ownership, tree};

/// A resource as the server has it.
#[derive(Clone, Debug, PartialEq)]
pub struct Resource {
    pub id: Id,
    /// The API's JSON.
    pub body: Value,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    Spec,
    /// With what only the server sets.
    Status,
}

impl Resource {
    /// Empty for a kind that has no states.
    pub fn state(&self) -> &str {
        tree::text(&self.body, self.id.kind.states.path)
    }

    /// The server's reason for the state.
    pub fn detail(&self) -> String {
        match tree::get(&self.body, self.id.kind.states.detail) {
            Value::Array(errors) => {
                errors.iter().map(|error| tree::text(error, "message")).collect::<Vec<_>>().join(" ")
            }
            other => other.as_str().unwrap_or_default().to_owned(),
        }
    }

    pub(super) fn is_in(&self, states: &str) -> bool {
        is_among(self.state(), states)
    }

    /// Whether it is in a state that it neither is about to leave nor should be in.
    pub fn is_ready(&self) -> bool {
        let states = &self.id.kind.states;
        ![states.changing, states.broken, states.failed, "STOPPED DEGRADED DISCONNECTED"]
            .iter()
            .any(|bad| self.is_in(bad))
    }

    /// A manifest that plans no change.
    pub fn manifest(&self) -> Value {
        let (kind, mut body) = (self.id.kind, self.body.clone());
        for path in kind.shared_maps.split_whitespace() {
            if let Value::Object(mut map) = tree::take(&mut body, path) {
                let is_googles = |key: &str| key.starts_with("goog-") && !ownership::owns(kind, &self.body, path, key);
                map.retain(|key, _| !is_googles(key) && !ownership::is_note(key));
                tree::set(&mut body, path, map.into());
            }
        }
        json!({
            "apiVersion": kind.api_version(),
            "kind": kind.manifest_kind,
            "metadata": {"name": self.id.name},
            "spec": {"forProvider": self.encode(body, View::Spec)},
        })
    }

    /// The manifest, with `status.atProvider` and Crossplane's conditions.
    pub fn manifest_with_status(&self) -> Value {
        let states = &self.id.kind.states;
        let reason = match () {
            () if self.is_ready() => "Available",
            () if self.is_in(states.deleting) => "Deleting",
            () if self.is_in("CREATING PROVISIONING PENDING SETUP_DONE") => "Creating",
            () => "Unavailable",
        };
        let mut ready =
            json!({"type": "Ready", "status": if self.is_ready() { "True" } else { "False" }, "reason": reason});
        if !self.is_ready() {
            ready["message"] = format!("{} {}", self.state(), self.detail()).trim_end().into();
        }
        let mut at_provider = self.encode(self.body.clone(), View::Status);
        at_provider["id"] = self.id.to_string().into();
        let synced = json!({"type": "Synced", "status": "True", "reason": "ReconcileSuccess"});
        let mut manifest = self.manifest();
        manifest["status"] = json!({"atProvider": at_provider, "conditions": [ready, synced]});
        manifest
    }

    fn encode(&self, mut body: Value, view: View) -> Value {
        let Id { kind, scope, parent, name } = &self.id;
        tree::set(&mut body, "$project", scope.project.as_str().into());
        (body["$location"], body["$parent"]) = (scope.location.as_str().into(), parent.as_deref().into());
        // Crossplane requires a cluster's, and takes every other from the metadata.
        if view == View::Status || kind.name == "Cluster" {
            body["$name"] = name.as_str().into();
        }
        encode(kind.shape(), &body, view)
    }
}

/// Null for a value with nothing to show.
pub(super) fn encode(shape: &Shape, value: &Value, view: View) -> Value {
    let unless_empty = |map: Map<String, Value>| if map.is_empty() { Value::Null } else { map.into() };
    match (shape, value) {
        (_, Value::Null) => Value::Null,
        (Shape::Object { fields, listed }, _) => {
            let shown = fields
                .iter()
                .filter(|field| field.role == Role::Spec || (field.role == Role::Observed && view == View::Status));
            let entries =
                shown.map(|field| (field.name.clone(), encode(&field.shape, tree::get(value, &field.path), view)));
            // An object that is stored empty may mean something by being there, as `sparkHistoryServer: {}` does.
            let object = match *value == json!({}) {
                true => value.clone(),
                false => unless_empty(entries.filter(|(_, value)| !value.is_null()).collect()),
            };
            if *listed && !object.is_null() { json!([object]) } else { object }
        }
        (Shape::List(item), Value::Array(items)) => items
            .iter()
            .map(|value| Some(encode(item, value, view)).filter(|it| !it.is_null()).unwrap_or(json!({})))
            .collect(),
        // A server gives keys in no fixed order.
        (Shape::Map(_), Value::Object(map)) => {
            let mut map = map.clone();
            map.sort_keys();
            unless_empty(map)
        }
        (Shape::Integer | Shape::Seconds, Value::String(_)) => {
            tree::number(value).filter(|it| it.fract() == 0.0).map_or_else(|| value.clone(), |it| (it as i64).into())
        }
        (Shape::Liveness, _) => if *value == true { "LIVE" } else { "ARCHIVED" }.into(),
        _ => value.clone(),
    }
}

/// Documents, with `---` between them.
pub fn to_yaml(documents: &[impl Serialize]) -> Result<String> {
    serde_saphyr::to_string_multiple(documents).map_err(|error| Error::Failed(error.to_string()))
}
