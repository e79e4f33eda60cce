//! The patterns that ids, names and labels must match.

use std::collections::BTreeMap;

use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_aip::names::Pattern;

pub static CLUSTER: Pattern = Pattern::new("Cluster name", "(?:[a-z](?:[-a-z0-9]{0,49}[a-z0-9])?)");
pub static MANAGED_CLUSTER: Pattern = Pattern::new("Managed cluster name", "[a-z][-a-z0-9]{0,33}[a-z0-9]");
pub static JOB: Pattern = Pattern::new("Job id", "[a-zA-Z0-9_-]{1,100}");
pub static STEP: Pattern = Pattern::new("Step id", "[a-zA-Z0-9](?:[-_a-zA-Z0-9]{0,48}[a-zA-Z0-9])?");
pub static TEMPLATE: Pattern = Pattern::new("Template id", SHORT_ID);
pub static POLICY: Pattern = Pattern::new("Autoscaling policy id", SHORT_ID);
pub static NODE_GROUP: Pattern = Pattern::new("Node group id", "[a-zA-Z0-9][-_a-zA-Z0-9]{1,31}[a-zA-Z0-9]");
pub static BATCH: Pattern = Pattern::new("Batch id", "[a-z0-9][-a-z0-9]{2,61}[a-z0-9]");
pub static AZURE: Pattern = Pattern::new("Id", "[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?");
pub static ANNOTATION: Pattern =
    Pattern::new("Annotation key", "(?:[a-z0-9][-.a-z0-9]{0,252}/)?[a-zA-Z0-9](?:[-_.a-zA-Z0-9]{0,61}[a-zA-Z0-9])?");
pub static PARAMETER: Pattern = Pattern::new("Parameter name", "[A-Z_][A-Z0-9_]{0,39}");
pub static BUCKET: Pattern = Pattern::new("Storage Bucket name", r"[a-z0-9\-_.]{3,222}");
// Google's patterns have a count, which costs megabytes to compile over Unicode classes. `check_labels` counts.
static LABEL_KEY: Pattern = Pattern::new("Label key", r"[\p{Ll}\p{Lo}][\p{Ll}\p{Lo}\p{N}_-]*");
static LABEL_VALUE: Pattern = Pattern::new("Label value", r"[\p{Ll}\p{Lo}\p{N}_-]*");

const SHORT_ID: &str = "[a-zA-Z0-9][-_a-zA-Z0-9]{1,48}[a-zA-Z0-9]";
const MAX_LABELS: usize = 32;
const MAX_LABEL_LENGTH: usize = 63;

/// Labels with this prefix are the service's own.
pub const AUTOMATIC_LABEL: &str = "goog-dataproc-";

pub fn check_labels(labels: &BTreeMap<String, String>, problems: &mut Problems) {
    let own = labels.keys().filter(|key| !key.starts_with(AUTOMATIC_LABEL)).count();
    problems.require(own <= MAX_LABELS && labels.len() <= 2 * MAX_LABELS, || {
        format!("There are {} labels, and the limit is {MAX_LABELS}", labels.len())
    });
    for (key, value) in labels {
        LABEL_KEY.require(key, problems);
        LABEL_VALUE.require(value, problems);
        problems.require(key.chars().count().max(value.chars().count()) <= MAX_LABEL_LENGTH, || {
            format!("Label '{key}' has a key or value longer than {MAX_LABEL_LENGTH} characters")
        });
    }
}

/// Adds the service's labels. One that the user has set keeps the user's value.
pub fn add_automatic_labels(labels: &mut BTreeMap<String, String>, automatic: &[(&str, &str)]) {
    for (suffix, value) in automatic {
        labels.entry(format!("{AUTOMATIC_LABEL}{suffix}")).or_insert_with(|| value.to_lowercase());
    }
}

/// The labels after an update, which replaces the user's and keeps the service's.
pub fn relabelled(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let automatic = old.iter().filter(|(key, _)| key.starts_with(AUTOMATIC_LABEL));
    automatic.chain(new).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The id of a Dataproc Metastore service.
pub(crate) fn is_service_id(id: &str) -> bool {
    (1..=63).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// The bucket that Dataproc makes for a location, where `purpose` is `staging` or `temp`.
pub fn default_bucket(location: &Location, purpose: &str) -> String {
    format!("dataproc-{purpose}-{}-{}", location.region, hearth_aip::project::short_hash(&location.project))
}
