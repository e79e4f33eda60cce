//! Properties that Google's service acts on and that reach no engine here. Those that would change a result, or what a
//! user may do, are refused. The rest tune Google's machines, logs and monitoring, and give a warning.

use std::collections::BTreeMap;

use hearth_aip::{Error, Result};

const IDENTITIES: &str = "every job of a cluster runs as one user, with its project's rights.";
const LAKEHOUSE: &str = "it has no Lakehouse catalogs. Name a catalog of your own in spark.sql.catalog properties.";

/// The start of a key, the one value that is refused if others are not, and the reason.
const REFUSED: [(&str, Option<&str>, &str); 13] = [
    (
        "dataproc:conda.env.config.uri",
        None,
        "it makes no environment from a file. List the packages in dataproc:conda.packages and dataproc:pip.packages.",
    ),
    ("dataproc:dataproc.beta.secure.multi-tenancy.", None, IDENTITIES),
    ("dataproc:dataproc.cooperative.multi-tenancy.", None, IDENTITIES),
    ("dataproc:dataproc.dynamic.multi.tenancy.", None, IDENTITIES),
    ("dataproc:dataproc.personal-auth.", None, IDENTITIES),
    ("dataproc:dataproc.lakehouse.", None, LAKEHOUSE),
    (
        "dataproc:dataproc.master.custom.init.actions.mode",
        Some("RUN_AFTER_SERVICES"),
        "initialization actions run before HDFS starts. Do that work in a job.",
    ),
    (
        "dataproc:dataproc.yarn.orphaned-app-termination.enable",
        Some("false"),
        "a job's YARN applications end with its driver. Remove the property, and have the driver wait for them.",
    ),
    ("dataproc:kerberos.", None, "clusters have no Kerberos, so it would secure nothing."),
    ("dataproc:ranger.", None, "clusters have no Ranger, so it would secure nothing."),
    ("dataproc:yarn.docker.enable", Some("true"), "YARN's containers do not run in Docker."),
    ("hudi:", None, "it writes no hudi-default.conf. Give these settings as the writer's options."),
    ("spark:spark.dataproc.lakehouse.", None, LAKEHOUSE),
];
/// Google's own additions to Spark's properties, and the starts of those among them that are acted on.
const GOOGLES_SPARK: &str = "spark:spark.dataproc.";
const HONOURED_SPARK: [&str; 2] = ["driverEnv.", "hearth."];

/// Refuses what would mislead, and returns the warning for the other properties that have no effect.
pub(crate) fn review(
    properties: &BTreeMap<String, String>,
    is_honoured: impl Fn(&str) -> bool,
) -> Result<Option<String>> {
    for (key, value) in properties {
        let applies = |only: Option<&str>| match only {
            Some(refused) => value.trim().eq_ignore_ascii_case(refused),
            None => key.starts_with("hudi:") || !["", "false"].contains(&value.trim()),
        };
        if let Some((.., reason)) = REFUSED.iter().find(|(start, only, _)| key.starts_with(start) && applies(*only)) {
            return Err(refusal(key, reason));
        }
    }
    let has_effect = |key: &str| match key.strip_prefix(GOOGLES_SPARK) {
        Some(name) => HONOURED_SPARK.iter().any(|start| name.starts_with(start)),
        None => is_honoured(key),
    };
    let keys: Vec<&str> = properties.keys().map(String::as_str).filter(|key| !has_effect(key)).collect();
    Ok((!keys.is_empty()).then(|| format!("These properties are recorded but have no effect: {}", keys.join(", "))))
}

/// The same for a batch's properties, once they have their prefixes.
pub(crate) fn review_batch(properties: &BTreeMap<String, String>) -> Result<Option<String>> {
    match properties.keys().find(|key| !key.starts_with("spark:") && !key.starts_with("dataproc:")) {
        Some(key) => {
            Err(refusal(key, "a batch has no such file. Give Hadoop's and Hive's settings as spark.hadoop.NAME."))
        }
        None => review(properties, |key| key.starts_with("spark:")),
    }
}

/// Compute Engine itself runs these on each node, so a cluster without them would lack what they set up.
pub(crate) fn review_metadata(metadata: &BTreeMap<String, String>) -> Result<()> {
    let is_set = |key: &&str| metadata.get(*key).is_some_and(|script| !script.is_empty());
    match ["startup-script", "startup-script-url"].into_iter().find(is_set) {
        Some(key) => Err(Error::invalid(format!(
            "Hearth refuses the metadata '{key}': it boots no machines. Name the script in initializationActions."
        ))),
        None => Ok(()),
    }
}

fn refusal(key: &str, reason: &str) -> Error {
    Error::invalid(format!("Hearth refuses the property '{}': {reason}", &key[..key.floor_char_boundary(200)]))
}
