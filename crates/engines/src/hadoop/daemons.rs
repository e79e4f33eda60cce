//! The JVMs of HDFS and YARN. Each chooses its own ports and folders.

use std::path::Path;

use hearth_images::Addon;
use hearth_model::cluster::OnDemandDaemon;
use hearth_runtime::UnitSpec;

use super::launch::{UNVERIFIED, class_path, options, variables};
use super::settings::{self, chosen, largest_container_mb};
use super::{logging, ownership, site_files};
use crate::config::formats::site_file;
use crate::config::{Properties, properties_of, text};
use crate::jvm;
use crate::node::context::{ClusterContext, StorageAccess};
use crate::node::on_demand::on_first_connection;
use crate::node::private_folder::{PrivateFolder, lease};
use crate::node::view::User;

/// In the cluster's folder: the instances that HDFS and YARN run on.
pub const NODES_FILE: &str = "nodes";
const MEMORY_MB: u64 = 768;
const QUEUES: &str = "yarn.scheduler.capacity.root.queues";

pub(crate) fn hdfs(cluster: &ClusterContext, port: u16, work_dir: &Path) -> UnitSpec {
    let mut hdfs = properties_of([
        ("dfs.datanode.handler.count", "2"),
        ("dfs.heartbeat.interval", "1"),
        ("dfs.namenode.datanode.registration.ip-hostname-check", "false"),
        ("dfs.namenode.decommission.interval", "1"),
        ("dfs.namenode.handler.count", "4"),
        // Nodes share one disk and its load.
        ("dfs.namenode.redundancy.considerLoad", "false"),
        ("dfs.namenode.redundancy.interval.seconds", "1"),
        ("dfs.namenode.replication.max-streams", "64"),
        ("dfs.namenode.replication.max-streams-hard-limit", "128"),
        ("dfs.namenode.replication.work.multiplier.per.iteration", "64"),
        ("dfs.namenode.safemode.extension", "0"),
        ("dfs.permissions.enabled", "false"),
        // The stock way runs `du`.
        (
            "fs.getspaceused.classname",
            "org.apache.hadoop.hdfs.server.datanode.fsdataset.impl.ReplicaCachingGetSpaceUsed",
        ),
    ]);
    hdfs.extend(chosen(cluster, "hdfs"));
    let mut folder = PrivateFolder::new(work_dir);
    folder.add("conf/hdfs-site.xml", site_file(&hdfs));
    let spec = daemon(cluster, None, folder, "hearth.Hdfs", &["hadoop-env"]);
    on_first_connection(cluster, spec, Some(Addon::Hadoop), port)
}

pub(crate) fn yarn(cluster: &ClusterContext, port: u16, storage: &StorageAccess, work_dir: &Path) -> UnitSpec {
    let (sizing, cores) = (&cluster.sizing, cluster.sizing.worker_cores.to_string());
    let mut yarn = properties_of([
        ("yarn.nodemanager.container-manager.thread-count", "4"),
        ("yarn.nodemanager.container-monitor.enabled", "false"),
        ("yarn.nodemanager.disk-health-checker.enable", "false"),
        ("yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage", "100"),
        ("yarn.nodemanager.disk-health-checker.disk-utilization-threshold.enabled", "false"),
        ("yarn.nodemanager.localizer.client.thread-count", "2"),
        ("yarn.nodemanager.log-container-debug-info.enabled", "false"),
        ("yarn.nodemanager.pmem-check-enabled", "false"),
        ("yarn.nodemanager.resource-monitor.interval-ms", "0"),
        ("yarn.nodemanager.resource.cpu-vcores", &cores),
        ("yarn.nodemanager.resource.memory-mb", &sizing.worker_memory_mb.to_string()),
        ("yarn.nodemanager.vmem-check-enabled", "false"),
        ("yarn.resourcemanager.amlauncher.thread-count", "4"),
        ("yarn.resourcemanager.client.thread-count", "8"),
        ("yarn.resourcemanager.max-completed-applications", "200"),
        ("yarn.resourcemanager.resource-tracker.client.thread-count", "2"),
        ("yarn.resourcemanager.scheduler.client.thread-count", "4"),
        ("yarn.scheduler.maximum-allocation-mb", &largest_container_mb(sizing).to_string()),
        ("yarn.scheduler.maximum-allocation-vcores", &cores),
        // Requests are rounded up to a multiple of this.
        ("yarn.scheduler.minimum-allocation-mb", "1"),
    ]);
    yarn.extend(chosen(cluster, "yarn"));
    let mut mapred = properties_of([
        // A folder on gs:// has no time of change to go by.
        ("mapreduce.jobhistory.always-scan-user-dir", "true"),
        ("mapreduce.jobhistory.client.thread-count", "1"),
    ]);
    mapred.extend(chosen(cluster, "mapred"));

    let mut folder = PrivateFolder::new(work_dir);
    folder.add("conf/yarn-site.xml", site_file(&yarn));
    folder.add("conf/mapred-site.xml", site_file(&mapred));
    folder.add("conf/capacity-scheduler.xml", site_file(&queues(cluster)));
    if let Some(&port) = cluster.ports.get(&OnDemandDaemon::Hdfs) {
        folder.add("conf/hdfs-site.xml", site_file(&settings::hdfs(cluster, port)));
    }
    let mut spec = daemon(cluster, Some(storage), folder, "hearth.Yarn", &["hadoop-env", "yarn-env", "mapred-env"]);
    spec.env.insert("HEARTH_LEASE".into(), text(lease(&cluster.work_dirs)));
    on_first_connection(cluster, spec, Some(Addon::Hadoop), port)
}

fn queues(cluster: &ClusterContext) -> Properties {
    let own = chosen(cluster, "capacity-scheduler");
    let mut site = properties_of([
        ("yarn.scheduler.capacity.maximum-am-resource-percent", "0.5"),
        ("yarn.scheduler.capacity.node-locality-delay", "0"),
        // One container for each heartbeat, which spreads them over the nodes.
        ("yarn.scheduler.capacity.per-node-heartbeat.multiple-assignments-enabled", "false"),
        (QUEUES, "default"),
    ]);
    if own.get(QUEUES).is_none_or(|queues| queues.split(',').any(|queue| queue.trim() == "default")) {
        site.extend(properties_of([
            ("yarn.scheduler.capacity.root.default.capacity", "100"),
            ("yarn.scheduler.capacity.root.default.ordering-policy", "fair"),
        ]));
    }
    site.extend(own);
    site
}

fn daemon(
    cluster: &ClusterContext,
    storage: Option<&StorageAccess>,
    mut folder: PrivateFolder,
    main_class: &str,
    variable_prefixes: &[&str],
) -> UnitSpec {
    let (conf, temporary) = (folder.conf(), folder.temporary());
    let mut core = properties_of([
        // The stock mapping runs `id` for each user.
        ("hadoop.security.group.mapping", "org.apache.hadoop.security.NullGroupsMapping"),
    ]);
    core.extend(site_files::core(cluster, storage, &temporary));
    core.retain(|key, value| key.starts_with("fs.") || !ownership::is_hearths(key, value));
    folder.add("conf/core-site.xml", site_file(&core));
    for (name, content) in logging::files(cluster, "WARN", &Properties::new()) {
        folder.add(&format!("conf/{name}"), content);
    }
    let own = ["-Xms64m", "-XX:+ExitOnOutOfMemoryError"].into_iter().chain(UNVERIFIED).map(String::from).collect();
    let mut argv =
        jvm::java(cluster, MEMORY_MB, class_path(cluster, &conf), options(cluster, &temporary, &conf, own)).argv();
    argv.extend([main_class.to_owned(), text(&cluster.folder)]);
    let env = variables(cluster, &folder, variable_prefixes);
    cluster.confine(UnitSpec { argv, env, files: folder.files, ..UnitSpec::default() }, &folder.work_dir, User::Server)
}
