//! A misspelt name in a table would otherwise do nothing, in silence.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use hearth_api::gdc::{ApplicationEnvironment, SparkApplication};
use hearth_model::{azure, cluster, gdc};
use prost_reflect::prost_types::FieldMask;
use prost_reflect::{FieldDescriptor, MessageDescriptor};

use crate::declarative::kinds::schema::{Field, Role, SETTING, Shape};
use crate::declarative::kinds::{Create, Kind, Row, Type, Update};

fn messages_under(message: MessageDescriptor, found: &mut BTreeMap<String, MessageDescriptor>) {
    if found.insert(message.full_name().to_owned(), message.clone()).is_none() {
        let inner = message.fields().filter_map(|field| field.kind().as_message().cloned());
        inner.for_each(|inner| messages_under(inner, found));
    }
}

fn api_field(message: &MessageDescriptor, path: &str) -> Option<FieldDescriptor> {
    match path.split_once('.') {
        Some((name, rest)) => api_field(message.get_field_by_json_name(name)?.kind().as_message()?, rest),
        None => message.get_field_by_json_name(path),
    }
}

/// By its path in the API, and not through a list, since the tables' paths cannot go through one.
fn settable<'a>(shape: &'a Shape, path: &str) -> Option<&'a Field> {
    shape.fields().iter().filter(|field| field.role == Role::Spec).find_map(|field| {
        match path.strip_prefix(&field.path)? {
            "" => Some(field),
            rest => settable(&field.shape, rest.strip_prefix('.')?),
        }
    })
}

fn rows(kind: &Kind) -> impl Iterator<Item = &'static Row> {
    kind.rows.iter().copied().flatten()
}

/// Whether the kind has a message of this name, with this path in it. An empty path asks for the message alone.
fn has(kind: &Kind, message: &str, path: &str) -> bool {
    let Some(root) = kind.descriptor() else {
        let is_made = |row: &Row| matches!(row.3, Type::Object(name) | Type::Objects(name) if name == message);
        let has_path = |row: &Row| row.0.split(' ').any(|name| name == message) && row.2 == path;
        return (message == kind.message || rows(kind).any(is_made)) && (path.is_empty() || rows(kind).any(has_path));
    };
    let mut all = BTreeMap::new();
    messages_under(root, &mut all);
    all.values().any(|found| found.name() == message && (path.is_empty() || api_field(found, path).is_some()))
}

#[test]
fn each_message_and_field_in_a_table_is_real() {
    let mut wrong = BTreeSet::new();
    for kind in Kind::ALL {
        let named = (rows(kind).map(|row| (row.0, row.2)))
            .chain(kind.defaulted.iter().copied())
            .chain(kind.spellings.iter().copied().flatten().map(|(messages, fields, _)| (*messages, *fields)))
            .chain(kind.references.iter().map(|reference| (reference.message, reference.at.1)));
        // The kinds of one API share tables.
        let family: Vec<_> = Kind::ALL.into_iter().filter(|other| other.groups[0].0 == kind.groups[0].0).collect();
        for (messages, paths) in named {
            for (message, path) in
                messages.split(' ').flat_map(|it| paths.split_whitespace().map(move |path| (it, path)))
            {
                let path = if path.starts_with(SETTING) { "" } else { path };
                if !family.iter().any(|kind| has(kind, message, path)) {
                    wrong.insert(format!("{kind}: {message} {path}"));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn each_path_in_a_table_leads_to_a_field_of_the_right_shape() {
    for kind in Kind::ALL {
        let shape = |path: &str| &settable(kind.shape(), path).unwrap_or_else(|| panic!("{kind} has no {path}")).shape;
        let masked = if let Update::Mask(paths) | Update::MergeExcept(paths) = kind.update { paths } else { "" };
        for path in masked.split_whitespace().chain(kind.required.split_whitespace()) {
            shape(path);
        }
        assert!(kind.shared_maps.split_whitespace().all(|path| matches!(shape(path), Shape::Map(_))), "{kind}");
        assert!(kind.zero_counts.split_whitespace().all(|path| matches!(shape(path), Shape::Integer)), "{kind}");
        assert!(kind.links.iter().all(|link| matches!(shape(link.path), Shape::Text)), "{kind}");
        for reference in kind.references {
            let field = settable(kind.shape(), &format!("{}{}", reference.at.0, reference.at.1));
            assert_eq!(field.map(|field| field.name.as_str()), Some(reference.field), "{kind}");
        }
        let Some(message) = kind.descriptor() else { continue };
        assert!(api_field(&message, kind.name_path()).is_some(), "{kind}");
        if let Create::NameInQuery(parameter) = kind.create {
            let request = format!("{}.Create{}Request", message.package_name(), message.name());
            assert!(api_field(&hearth_api::descriptor(&request), parameter).is_some(), "{kind}");
        }
        let states = &kind.states;
        let lists = [states.changing, states.deleting, states.broken, states.working, states.failed];
        for state in lists.iter().flat_map(|list| list.split_whitespace()) {
            let known = api_field(&message, states.path).unwrap().kind();
            assert!(known.as_enum().unwrap().get_value_by_name(state).is_some(), "{kind} has no state {state}");
            assert!(api_field(&message, states.detail).is_some(), "{kind}");
        }
    }
}

/// The paths of the fields that hold no others, as a mask spells them and as JSON does.
fn leaves(message: &MessageDescriptor) -> Vec<(String, String)> {
    let of_field = |field: FieldDescriptor| {
        let is_nested = |inner: &&MessageDescriptor| {
            !field.is_list() && !field.is_map() && inner.package_name() != "google.protobuf"
        };
        let (name, json_name) = (field.name(), field.json_name());
        match field.kind().as_message().filter(is_nested).map(leaves) {
            Some(inner) => {
                inner.iter().map(|it| (format!("{name}.{}", it.0), format!("{json_name}.{}", it.1))).collect()
            }
            None => vec![(name.to_owned(), json_name.to_owned())],
        }
    };
    message.fields().flat_map(of_field).collect()
}

#[test]
fn a_field_is_updated_in_place_exactly_if_the_server_takes_it_in_a_mask() {
    let (now, mask) = (SystemTime::UNIX_EPOCH, |path: &str| FieldMask { paths: vec![path.to_owned()] });
    let server_takes = |kind: &str, path: &str| match kind {
        "Cluster" => cluster::UPDATABLE.contains(&path),
        "AzureCluster" => azure::UPDATABLE.contains(&path),
        "AzureNodePool" => azure::NodePool::UPDATABLE.contains(&path),
        "ApplicationEnvironment" => {
            gdc::Environment::default().patched(&ApplicationEnvironment::default(), Some(&mask(path)), now).is_ok()
        }
        _ => gdc::Application::default().patch(&SparkApplication::default(), Some(&mask(path)), now).is_ok(),
    };
    for name in ["Cluster", "AzureCluster", "AzureNodePool", "ApplicationEnvironment", "SparkApplication"] {
        let kind = Kind::named(name).unwrap();
        for (path, json_path) in leaves(&kind.descriptor().unwrap()) {
            let entry = kind.mask_entry(&json_path);
            let steps = entry.map_or(usize::MAX, |entry| entry.split('.').count());
            let sent = path.split('.').take(steps).collect::<Vec<_>>().join(".");
            assert_eq!(entry.is_some(), server_takes(name, &sent), "{name} {sent}");
        }
    }
}
