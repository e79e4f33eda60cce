//! Reading and checking the properties of clusters and jobs.

use std::collections::BTreeMap;

use crate::{Properties, environment, jvm, placement, warm};

const MAX_PROPERTIES: usize = 1000;
const MAX_KEY_BYTES: usize = 1024;
const MAX_VALUE_BYTES: usize = 64 * 1024;

pub(crate) const MIB: u64 = 1 << 20;

/// Memory sizes, each with the bytes that a number without a unit counts in.
pub(crate) const MEMORY_KEYS: [(&str, u64); 6] = [
    ("spark.driver.memory", MIB),
    ("spark.driver.memoryOverhead", MIB),
    ("spark.executor.memory", MIB),
    ("spark.executor.memoryOverhead", MIB),
    ("spark.executor.pyspark.memory", MIB),
    ("spark.memory.offHeap.size", 1),
];

/// Whole numbers, each with its least value.
const COUNT_KEYS: [(&str, u64); 9] = [
    ("spark.cores.max", 1),
    ("spark.driver.cores", 1),
    ("spark.dynamicAllocation.initialExecutors", 0),
    ("spark.dynamicAllocation.maxExecutors", 1),
    ("spark.dynamicAllocation.minExecutors", 0),
    ("spark.executor.cores", 1),
    ("spark.executor.instances", 0),
    ("spark.task.cpus", 1),
    ("spark.task.maxFailures", 1),
];

/// Starts of keys that guard the cluster's ports, or that Hearth's own classes read.
const RESERVED_SPARK: [&str; 5] = [
    "spark.authenticate.secret",
    "spark.driver.bindAddress",
    "spark.hearth.",
    "spark.plugins.defaultList",
    "spark.ui.filters",
];
/// Starts of keys that decide where the storage token is sent.
const RESERVED_HADOOP: [&str; 4] =
    ["fs.gs.auth.access.token.provider", "fs.gs.auth.hearth.", "fs.gs.storage.root.url", "fs.gs.storage.service.path"];
const RESERVED_VARIABLES: [&str; 4] = ["HEARTH_INSTANCE", "HEARTH_REPORT_FILE", "SPARK_LOCAL_IP", "_SPARK_AUTH_SECRET"];

pub(crate) fn section(prefixed: &Properties, prefix: &str) -> Properties {
    let unprefixed = |key: &str| Some(key.strip_prefix(prefix)?.strip_prefix(':')?.to_owned());
    prefixed.iter().filter_map(|(key, value)| Some((unprefixed(key)?, value.clone()))).collect()
}

/// Reads a size as Spark does, and gives it in MiB, rounded down.
pub(crate) fn size_mb(text: &str, default_unit: u64) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, suffix) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit = match suffix {
        "" => default_unit,
        "b" => 1,
        "k" | "kb" => 1 << 10,
        "m" | "mb" => MIB,
        "g" | "gb" => 1 << 30,
        "t" | "tb" => 1 << 40,
        "p" | "pb" => 1 << 50,
        _ => return None,
    };
    Some(number.parse::<u64>().ok()?.checked_mul(unit)? / MIB)
}

pub(crate) fn count(properties: &Properties, key: &str) -> Option<u64> {
    properties.get(key)?.trim().parse().ok()
}

/// Checks properties with prefixes. The error names the key.
pub fn check_cluster_properties(properties: &BTreeMap<String, String>) -> Result<(), String> {
    check_each(properties, |key, value| match key.split_once(':') {
        None | Some(("", _) | (_, "")) => {
            Err("must have the form prefix:name, as in spark:spark.executor.memory".into())
        }
        Some(("spark", name)) => check_spark(name, value),
        Some(("trino-catalog" | "presto-catalog", name)) => crate::trino::catalogs::split_key(name).map(drop),
        Some((prefix, name)) if prefix.ends_with("-env") => check_variable(name),
        Some((_, name)) => check_unreserved(name, &RESERVED_HADOOP),
    })
}

/// Checks properties without prefixes. The error names the key.
pub fn check_job_properties(properties: &BTreeMap<String, String>) -> Result<(), String> {
    check_each(properties, |key, value| check_unreserved(key, &RESERVED_HADOOP).and_then(|()| check_spark(key, value)))
}

fn check_each(properties: &Properties, check: impl Fn(&str, &str) -> Result<(), String>) -> Result<(), String> {
    if properties.len() > MAX_PROPERTIES {
        return Err(format!("There are {} properties, and the limit is {MAX_PROPERTIES}", properties.len()));
    }
    for (key, value) in properties {
        let checked = if key.is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
            Err(format!("must have a name of 1 to {MAX_KEY_BYTES} bytes, with no control characters"))
        } else if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            Err(format!("must have a value of at most {MAX_VALUE_BYTES} bytes, with no NUL character"))
        } else {
            check(key, value)
        };
        checked.map_err(|problem| format!("Property '{}' {problem}", &key[..key.floor_char_boundary(200)]))?;
    }
    Ok(())
}

fn check_spark(key: &str, value: &str) -> Result<(), String> {
    // Google's own history servers are given this filter for YARN's proxy, whose work Hearth's gateway does.
    if (key, value) != ("spark.ui.filters", "org.apache.spark.deploy.yarn.YarnProxyRedirectFilter") {
        check_unreserved(key, &RESERVED_SPARK)?;
    }
    let require = |holds: bool, expected: &str| {
        let shown = &value[..value.floor_char_boundary(200)];
        if holds { Ok(()) } else { Err(format!("must be {expected}, not '{shown}'")) }
    };
    if let Some(name) = key.strip_prefix("spark.hadoop.") {
        check_unreserved(name, &RESERVED_HADOOP)
    } else if let Some(name) = key.strip_prefix("spark.executorEnv.") {
        check_variable(name)
    } else if let Some(name) = key.strip_prefix(placement::DRIVER_VARIABLE) {
        if environment::is_fixed(name) { Err("is reserved by Hearth".into()) } else { check_variable(name) }
    } else if let Some(name) = key.strip_prefix("spark.yarn.appMasterEnv.") {
        check_variable(name)
    } else if matches!(key, "spark.kubernetes.driver.podTemplateFile" | "spark.kubernetes.executor.podTemplateFile") {
        Err("is refused, since Hearth writes the pods' templates. Use the other spark.kubernetes properties".into())
    } else if matches!(key, "spark.driver.memory" | "spark.executor.memory") {
        require(size_mb(value, MIB).is_some_and(|mb| mb >= 450), "a size of at least 450m, such as 512m or 4g")
    } else if MEMORY_KEYS.iter().any(|(name, _)| *name == key) {
        require(size_mb(value, 1).is_some(), "a size such as 512m or 4g")
    } else if let Some((_, least)) = COUNT_KEYS.iter().find(|(name, _)| *name == key) {
        let number = value.trim().parse::<u64>();
        let in_range = number.is_ok_and(|number| (*least..=i32::MAX as u64).contains(&number));
        require(in_range, &format!("a whole number from {least} to {}", i32::MAX))
    } else if key == "spark.scheduler.minRegisteredResourcesRatio" {
        require(value.trim().parse::<f64>().is_ok_and(|ratio| ratio >= 0.0), "a number from 0 to 1")
    } else if key == warm::PROPERTY {
        require(["true", "false"].iter().any(|word| value.trim().eq_ignore_ascii_case(word)), "true or false")
    } else if key == "spark.authenticate" {
        require(value.trim().eq_ignore_ascii_case("true"), "true, since it guards the cluster's ports")
    } else if jvm::is_options_key(key) {
        let options = jvm::split_options(value).ok_or("has a quotation mark that is not closed")?;
        require(!options.iter().any(|option| option.starts_with("-Xmx")), "free of -Xmx (set the memory property)")
    } else {
        Ok(())
    }
}

fn check_unreserved(key: &str, reserved: &[&str]) -> Result<(), String> {
    if reserved.iter().any(|start| key.starts_with(start)) { Err("is reserved by Hearth".into()) } else { Ok(()) }
}

fn check_variable(name: &str) -> Result<(), String> {
    if RESERVED_VARIABLES.contains(&name) {
        Err("is reserved by Hearth".into())
    } else if name.is_empty() || name.contains('=') {
        Err("must name an environment variable".into())
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties_of;

    #[test]
    fn refusals_name_the_key() {
        for (key, value) in [
            ("spark.executor.memory", "1.5g"),
            ("spark.executor.memory", "100m"),
            ("spark.driver.memory", "99999999999999p"),
            ("spark.executor.memoryOverhead", "-1"),
            ("spark.executor.cores", "0"),
            ("spark.executor.instances", "many"),
            ("spark.scheduler.minRegisteredResourcesRatio", "NaN"),
            ("spark.authenticate", "false"),
            ("spark.dataproc.hearth.warm", "no"),
            ("spark.authenticate.secret", "mine"),
            ("spark.hadoop.fs.gs.storage.root.url", "http://127.0.0.1:1/"),
            ("spark.driver.extraJavaOptions", "-Da='b"),
            ("spark.executor.extraJavaOptions", "-Xmx9g"),
            ("spark.app.name", "a\0b"),
            ("spark.task.maxFailures", "0"),
            ("spark.dataproc.driverEnv.JAVA_HOME", "/mine"),
            ("spark.dataproc.driverEnv.A=B", "c"),
            ("spark.kubernetes.executor.podTemplateFile", "pod.yaml"),
        ] {
            assert!(check_job_properties(&properties_of([(key, value)])).unwrap_err().contains(key), "{key}");
            let prefixed = format!("spark:{key}");
            assert!(check_cluster_properties(&properties_of([(&prefixed, value)])).unwrap_err().contains(&prefixed));
        }
        for key in ["spark.executor.memory", "spark:", "spark-env:A=B", "core:fs.gs.auth.hearth.token"] {
            assert!(check_cluster_properties(&properties_of([(key, "1g")])).unwrap_err().contains(key));
        }
    }

    #[test]
    fn production_properties_pass() {
        let properties = properties_of([
            ("spark:spark.executor.memory", "20G"),
            ("spark:spark.master", "yarn"),
            ("yarn:yarn.nodemanager.resource.memory-mb", "122880"),
            ("spark-env:MODE", "a b"),
        ]);
        assert_eq!(check_cluster_properties(&properties), Ok(()));
        assert_eq!(section(&properties, "spark").len(), 2);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_spelling_of_a_size_agrees(gb in 0..100_000u64) {
            let mb = gb * 1024;
            for text in [format!("{gb}g"), format!(" {gb}GB "), format!("{mb}"), format!("{}k", mb * 1024)] {
                prop_assert_eq!(size_mb(&text, MIB), Some(mb));
            }
            prop_assert_eq!(size_mb(&(mb * MIB).to_string(), 1), Some(mb));
        }

        #[test]
        fn only_digits_and_a_unit_make_a_size(text in "[0-9]{0,22}[-+.é gmbk]{0,3}") {
            if size_mb(&text, MIB).is_some() {
                prop_assert!(text.trim().trim_end_matches(['g', 'm', 'b', 'k']).parse::<u64>().is_ok());
            }
        }
    }
}
