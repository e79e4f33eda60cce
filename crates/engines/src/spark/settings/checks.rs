//! Which of Spark's properties a user may set, and to what.

use super::yarn;
use crate::config::checks::{Checked, RESERVED_HADOOP, check_unreserved, check_variable};
use crate::config::{MIB, size_mb};
use crate::jvm;
use crate::node::environment;

/// `false`, on a job or a cluster, turns warm starts off.
pub(crate) const WARM_PROPERTY: &str = "spark.dataproc.hearth.warm";

/// Memory sizes, each with the bytes that a number without a unit counts in.
pub(super) const MEMORY_KEYS: [(&str, u64); 6] = [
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

pub(crate) fn check_property(key: &str, value: &str) -> Checked {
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
    } else if let Some(name) = key.strip_prefix(yarn::DRIVER_VARIABLE) {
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
    } else if key == WARM_PROPERTY {
        require(["true", "false"].iter().any(|word| value.trim().eq_ignore_ascii_case(word)), "true or false")
    } else if key == "spark.authenticate" {
        require(value.trim().eq_ignore_ascii_case("true"), "true, since it guards the cluster's ports")
    } else if is_options_key(key) {
        let options = jvm::split_options(value).ok_or("has a quotation mark that is not closed")?;
        require(!options.iter().any(|option| option.starts_with("-Xmx")), "free of -Xmx (set the memory property)")
    } else {
        Ok(())
    }
}

fn is_options_key(key: &str) -> bool {
    let name = key.strip_prefix("spark.driver.").or_else(|| key.strip_prefix("spark.executor."));
    matches!(name, Some("extraJavaOptions" | "defaultJavaOptions"))
}
