//! Which of Hadoop's settings are Hearth's, whatever a cluster or a job says.

use crate::config::{Properties, connector};

/// Starts of the keys that configure a daemon.
const DAEMONS: [&str; 7] = [
    "dfs.datanode.",
    "dfs.namenode.",
    "mapreduce.jobhistory.",
    "mapreduce.shuffle.",
    "yarn.nodemanager.",
    "yarn.resourcemanager.",
    "yarn.web-proxy.",
];
/// Ends of those keys that say where a daemon listens or keeps its files.
const LOCATIONS: [&str; 9] = ["address", "bind-host", "hostname", ".port", "-port", ".dir", "-dir", "-dirs", "-path"];
/// Those that may name a `gs://` folder, which outlives the cluster.
const HISTORY_FOLDERS: [&str; 3] = [
    "mapreduce.jobhistory.done-dir",
    "mapreduce.jobhistory.intermediate-done-dir",
    "yarn.nodemanager.remote-app-log-dir",
];
/// Starts of keys about guards, sizes, and parts of Dataproc's image that a cluster here lacks.
const OTHERS: [&str; 42] = [
    "dfs.client.read.shortcircuit",
    "dfs.client.use.datanode.hostname",
    "dfs.data.transfer.protection",
    "dfs.datanode.use.datanode.hostname",
    "dfs.domain.socket.path",
    "dfs.ha.automatic-failover.",
    "dfs.hosts",
    "dfs.http.policy",
    "dfs.internal.nameservices",
    "dfs.nameservice.id",
    "hadoop.http.",
    "hadoop.security.authentication",
    "hadoop.security.authorization",
    "hearth.",
    "mapreduce.application.",
    "mapreduce.cluster.local.dir",
    "mapreduce.jobhistory.http.policy",
    "mapreduce.jobhistory.recovery.",
    "mapreduce.shuffle.ssl.",
    "net.topology.",
    "yarn.application.classpath",
    "yarn.http.policy",
    "yarn.log.server.",
    "yarn.nodemanager.aux-services",
    "yarn.nodemanager.container-executor.",
    "yarn.nodemanager.disk-health-checker.",
    "yarn.nodemanager.pmem-check-enabled",
    "yarn.nodemanager.recovery.",
    "yarn.nodemanager.resource-plugins",
    "yarn.nodemanager.resource.",
    "yarn.nodemanager.vmem-check-enabled",
    "yarn.resource-types",
    "yarn.resourcemanager.application.max-tag",
    "yarn.resourcemanager.ha.",
    "yarn.resourcemanager.recovery.",
    "yarn.resourcemanager.store.",
    "yarn.resourcemanager.system-metrics-publisher.",
    "yarn.scheduler.capacity.resource-calculator",
    "yarn.scheduler.maximum-allocation-",
    "yarn.scheduler.minimum-allocation-",
    "yarn.system-metrics-publisher.",
    "yarn.timeline-service.",
];

pub(super) fn is_hearths(key: &str, value: &str) -> bool {
    let is_location =
        DAEMONS.iter().any(|start| key.starts_with(start)) && LOCATIONS.iter().any(|end| key.ends_with(end));
    (is_location && !(HISTORY_FOLDERS.contains(&key) && value.starts_with("gs://")))
        || OTHERS.iter().any(|start| key.starts_with(start))
        || key.ends_with(".maximum-am-resource-percent")
        || (matches!(key, "fs.defaultFS" | "fs.default.name") && value.starts_with("hdfs:"))
        || connector::is_impersonation(key)
        || connector::fixed_settings().contains_key(key)
}

/// The properties that a user may choose, and the rest.
pub(super) fn split(properties: Properties) -> (Properties, Properties) {
    properties.into_iter().partition(|(key, value)| !is_hearths(key, value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::properties_of;

    #[test]
    fn an_exported_clusters_locations_are_dropped_and_its_tuning_is_kept() {
        let kept = properties_of([
            ("dfs.namenode.handler.count", "60"),
            ("dfs.namenode.rpc-address.other.nn0", "other-m:8020"),
            ("fs.defaultFS", "gs://bucket"),
            ("mapreduce.jobhistory.done-dir", "gs://bucket/done"),
            ("mapreduce.map.memory.mb", "5120"),
        ]);
        let dropped = properties_of([
            ("dfs.datanode.address", "0.0.0.0:9866"),
            ("dfs.datanode.data.dir", "/hadoop/dfs/data"),
            ("dfs.namenode.servicerpc-address", "old-m:8051"),
            ("fs.default.name", "hdfs://old-m"),
            ("fs.gs.auth.type", "COMPUTE_ENGINE"),
            ("hadoop.http.filter.initializers", ""),
            ("yarn.nodemanager.remote-app-log-dir", "/yarn-logs"),
            ("yarn.nodemanager.resource.memory-mb", "81920"),
            ("yarn.scheduler.capacity.root.default.maximum-am-resource-percent", "1"),
        ]);
        assert_eq!(split(kept.clone().into_iter().chain(dropped.clone()).collect()), (kept, dropped));
    }
}
