//! JSON Schema for manifests, for editors to check and complete them with.

use serde_json::{Map, Value, json};

use super::Kind;
use super::kinds::schema::{Role, Shape};

/// A draft-07 schema that checks the documents of these kinds, and lets others pass. It has each field's usual name.
pub fn json_schema(kinds: &[&Kind]) -> Value {
    let mut definitions = Map::new();
    let branches: Vec<Value> = kinds
        .iter()
        .map(|kind| {
            let mut document = schema(kind.document_shape(), &mut definitions);
            document["required"] = json!(["metadata", "spec"]);
            let versions: Vec<String> = kind.api_versions().collect();
            let is_kind = json!({"apiVersion": {"enum": versions}, "kind": {"const": kind.manifest_kind}});
            json!({"if": {"properties": is_kind, "required": ["apiVersion", "kind"]}, "then": document})
        })
        .collect();
    let names: std::collections::BTreeSet<_> = kinds.iter().map(|kind| kind.manifest_kind).collect();
    let versions: std::collections::BTreeSet<_> = kinds.iter().map(|kind| kind.api_version()).collect();
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Hearth's manifests",
        "type": "object",
        "required": ["apiVersion", "kind"],
        "properties": {"apiVersion": {"type": "string", "examples": versions}, "kind": {"type": "string", "examples": names}},
        "allOf": branches,
        "definitions": definitions,
    })
}

fn schema(shape: &Shape, definitions: &mut Map<String, Value>) -> Value {
    match shape {
        Shape::Text => json!({"type": ["string", "number", "boolean"]}),
        Shape::Bool => json!({"type": "boolean"}),
        Shape::Integer => json!({"type": "integer"}),
        Shape::Number => json!({"type": "number"}),
        Shape::Choice(words) => json!({"enum": words}),
        Shape::Duration => json!({"type": "string", "examples": ["90s", "30m", "2h"]}),
        Shape::Seconds => json!({"type": ["integer", "string"]}),
        Shape::Time => json!({"type": "string", "format": "date-time"}),
        Shape::Liveness => json!({"enum": ["LIVE", "ARCHIVED", "ANY"]}),
        Shape::Any => json!({}),
        Shape::Map(item) => json!({"type": "object", "additionalProperties": schema(item, definitions)}),
        Shape::List(item) => json!({"type": "array", "items": schema(item, definitions)}),
        Shape::Object { fields, .. } => {
            let settable = fields.iter().filter(|field| field.role != Role::Observed);
            let properties: Map<_, _> =
                settable.map(|field| (field.name.clone(), schema(&field.shape, definitions))).collect();
            let object = json!({"type": "object", "properties": properties, "additionalProperties": false});
            let name = definitions.iter().find(|(_, known)| **known == object).map(|(name, _)| name.clone());
            let name = name.unwrap_or_else(|| format!("object{}", definitions.len()));
            definitions.insert(name.clone(), object);
            // The older CRDs hold an object as a list of one.
            let object = json!({"$ref": format!("#/definitions/{name}")});
            json!({"if": {"type": "array"}, "then": {"maxItems": 1, "items": object}, "else": object})
        }
    }
}
