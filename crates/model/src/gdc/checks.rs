//! The rules and limits that the three kinds of resource share.

use std::collections::BTreeMap;

use hearth_aip::error::Problems;
use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::Message;

use crate::{image, names};

/// A whole resource must fit in one Kubernetes object, with room to spare.
const MAX_RESOURCE_BYTES: usize = 512 << 10;
/// Half of what Kubernetes allows a pod.
const MAX_ANNOTATION_BYTES: usize = 128 << 10;
const MAX_DISPLAY_NAME: usize = 256;
const MAX_DNS_LABEL: usize = 63;
const MAX_ENTRIES: usize = 1000;

/// What the user sent, less the fields that only the server sets.
pub(super) fn sent<M: Message>(requested: &M) -> Result<M> {
    let bytes = requested.encoded_len();
    if bytes > MAX_RESOURCE_BYTES {
        return Err(Error::invalid(format!(
            "The {} has {bytes} bytes, and the limit is {MAX_RESOURCE_BYTES}",
            M::NAME
        )));
    }
    without_output_only(requested)
}

pub(super) fn description(
    display_name: &str,
    labels: &BTreeMap<String, String>,
    annotations: &BTreeMap<String, String>,
) -> Problems {
    let mut problems = Problems::default();
    problems.check(length("displayName", display_name, MAX_DISPLAY_NAME));
    names::check_labels(labels, &mut problems);
    problems.check(count("annotations", annotations.len()));
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    problems
        .require(bytes <= MAX_ANNOTATION_BYTES, || format!("annotations are larger than {MAX_ANNOTATION_BYTES} bytes"));
    problems.check(annotations.keys().try_for_each(|key| names::ANNOTATION.check(key)));
    problems
}

pub(super) fn length(field: &str, text: &str, limit: usize) -> std::result::Result<(), String> {
    if text.chars().count() <= limit { Ok(()) } else { Err(format!("{field} is longer than {limit} characters")) }
}

/// The limit on every list and map.
pub fn count(field: &str, entries: usize) -> std::result::Result<(), String> {
    if entries <= MAX_ENTRIES {
        return Ok(());
    }
    Err(format!("{field} has {entries} entries, and the limit is {MAX_ENTRIES}"))
}

/// Kubernetes' rule for a namespace. Ids follow it too: gcloud's own can start with a digit.
pub(super) fn dns_label(field: &str, text: &str) -> std::result::Result<(), String> {
    length(field, text, MAX_DNS_LABEL)?;
    if hearth_aip::names::NAMESPACE.check(text).is_ok() {
        return Ok(());
    }
    Err(format!("{field} '{text}' must be 1 to {MAX_DNS_LABEL} lower-case letters, digits and inner hyphens"))
}

pub(super) fn namespace(namespace: &str) -> std::result::Result<(), String> {
    if namespace.is_empty() { Ok(()) } else { dns_label("namespace", namespace) }
}

/// A version is one of a batch's runtime versions.
pub(super) fn version(field: &str, version: &str) -> Result<image::Resolved> {
    image::resolve_runtime_in(field, version)
}
