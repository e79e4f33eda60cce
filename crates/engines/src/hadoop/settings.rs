//! What Hadoop's clients are told: where HDFS and YARN are, and how MapReduce runs.

use std::path::Path;

use hearth_model::cluster::OnDemandDaemon;

use super::launch::{UNVERIFIED, framework_class_path};
use super::ownership;
use crate::config::formats::site_file;
use crate::config::{Properties, properties_of, text};
use crate::jvm;
use crate::node::context::ClusterContext;
use crate::node::sizing::Sizing;

const NAME_SERVICES: &str = "dfs.nameservices";
/// What Hadoop, Hive and Pig reach into.
const OPENED_PACKAGES: [&str; 7] =
    ["java.io", "java.lang", "java.net", "java.nio", "java.util", "java.util.concurrent.atomic", "java.util.regex"];
const CONTAINER_OPTIONS: [&str; 7] = [
    "-XX:-UsePerfData",
    "-XX:+UseSerialGC",
    "-XX:MetaspaceSize=128m",
    "-Dfile.encoding=UTF-8",
    "-Djava.net.preferIPv4Stack=true",
    "-Djava.util.logging.config.class=hearth.LogBridge",
    // The command stands in double quotation marks, as the argument of a second shell. The path may have spaces.
    r#"-Duser.home=\"\$HOME\""#,
];

/// Whose MapReduce jobs the files are for.
pub(super) struct Submitter<'a> {
    /// Where the files will be. Containers read them there.
    pub conf: &'a Path,
    pub unit: Option<&'a str>,
    /// For the environment of containers.
    pub variables: Properties,
    /// A job's own. They go in every file, since each of Hadoop's parts loads its defaults over the earlier files.
    pub properties: &'a Properties,
}

/// Application masters may take half of the cluster, so some node always has room for a container of half its size.
pub(super) fn largest_container_mb(sizing: &Sizing) -> u64 {
    sizing.worker_memory_mb / 2
}

/// The cluster's properties with this prefix, less those that are Hearth's.
pub(super) fn chosen(cluster: &ClusterContext, prefix: &str) -> Properties {
    ownership::split(cluster.section(prefix)).0
}

/// Makes the cluster's HDFS, if it has one, the default file system of a `core-site.xml` with a user's properties.
pub(super) fn with_hdfs(cluster: &ClusterContext, user: Properties) -> Properties {
    let Some(&port) = cluster.ports.get(&OnDemandDaemon::Hdfs) else { return user };
    let mut site = properties_of([
        ("fs.defaultFS", &format!("hdfs://{}-m", cluster.name)),
        // A first call may wait for an install. A daemon that fails closes the connection.
        ("ipc.client.rpc-timeout.ms", "0"),
        ("ipc.client.connect.max.retries", "2"),
        ("ipc.client.connect.retry.interval", "500"),
    ]);
    site.extend(ownership::split(user).0);
    site.extend(name_service(cluster, port));
    site
}

/// A name in place of an address, so that stored locations outlast the port.
fn name_service(cluster: &ClusterContext, port: u16) -> Properties {
    let name = format!("{}-m", cluster.name);
    let others = cluster.section("hdfs").remove(NAME_SERVICES).unwrap_or_default();
    let others = others.split(',').map(str::trim).filter(|other| !other.is_empty() && *other != name);
    properties_of([
        (NAME_SERVICES, &[name.as_str()].into_iter().chain(others).collect::<Vec<_>>().join(",")),
        (&format!("dfs.ha.namenodes.{name}"), "nn0"),
        (&format!("dfs.namenode.rpc-address.{name}.nn0"), &format!("127.0.0.1:{port}")),
        (
            &format!("dfs.client.failover.proxy.provider.{name}"),
            "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
        ),
    ])
}

/// The site files beside `core-site.xml`, by name. A cluster without HDFS has none.
pub(super) fn client_files(cluster: &ClusterContext, submitter: &Submitter) -> Vec<(&'static str, String)> {
    let Some(&port) = cluster.ports.get(&OnDemandDaemon::Hdfs) else { return Vec::new() };
    let sites = [
        ("hdfs-site.xml", hdfs(cluster, port)),
        ("yarn-site.xml", yarn(cluster, submitter)),
        ("mapred-site.xml", mapred(cluster, submitter)),
        ("distcp-site.xml", chosen(cluster, "distcp")),
    ];
    let file = |(name, mut site): (_, Properties)| {
        site.extend(submitter.properties.clone());
        (name, site_file(&site))
    };
    sites.map(file).into()
}

pub(super) fn hdfs(cluster: &ClusterContext, port: u16) -> Properties {
    let mut site = properties_of([
        // Every data node is on the same disk.
        ("dfs.replication", "1"),
        // The pauses between these add up to about 20 seconds.
        ("dfs.client.failover.max.attempts", "7"),
        ("dfs.client.failover.sleep.max.millis", "4000"),
        // Closing a file often has to ask twice, and the stock pause is 400 ms.
        ("dfs.client.block.write.locateFollowingBlock.initial.delay.ms", "10"),
        ("dfs.client.block.write.locateFollowingBlock.retries", "11"),
        ("dfs.client.block.write.replace-datanode-on-failure.best-effort", "true"),
    ]);
    site.extend(chosen(cluster, "hdfs"));
    site.extend(name_service(cluster, port));
    site
}

fn yarn(cluster: &ClusterContext, submitter: &Submitter) -> Properties {
    let mut site = properties_of([
        ("yarn.application.classpath", &text(submitter.conf)),
        ("yarn.client.application-client-protocol.poll-interval-ms", "30"),
        ("yarn.resourcemanager.address", &yarn_address(cluster)),
        // Hadoop divides one by the other, and tries that many times.
        ("yarn.resourcemanager.connect.max-wait.ms", "15000"),
        ("yarn.resourcemanager.connect.retry-interval.ms", "3000"),
        // A node manager that does not answer has left.
        ("yarn.client.nodemanager-connect.max-wait-ms", "2000"),
        ("yarn.client.nodemanager-connect.retry-interval-ms", "1000"),
    ]);
    site.extend(chosen(cluster, "yarn"));
    site
}

/// Daemons that start before YARN are not told its port.
fn yarn_address(cluster: &ClusterContext) -> String {
    format!("127.0.0.1:{}", cluster.ports.get(&OnDemandDaemon::Yarn).unwrap_or(&1))
}

fn mapred(cluster: &ClusterContext, submitter: &Submitter) -> Properties {
    let largest_mb = largest_container_mb(&cluster.sizing);
    let container_mb = (largest_mb / 2).clamp(512, 2048).min(largest_mb);
    let options = |compiler: &[&str]| {
        let opened = OPENED_PACKAGES.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED"));
        [compiler.join(" "), CONTAINER_OPTIONS.join(" "), opened.join(" ")].join(" ")
    };
    let mut site = properties_of([
        ("hearth.container.memory-mb", &largest_mb.to_string()),
        ("hearth.container.vcores", &cluster.sizing.worker_cores.to_string()),
        ("mapreduce.admin.map.child.java.opts", &options(jvm::computing(cluster))),
        ("mapreduce.admin.reduce.child.java.opts", &options(jvm::computing(cluster))),
        ("mapreduce.application.classpath", &framework_class_path(cluster).join(",")),
        ("mapreduce.client.completion.pollinterval", "100"),
        ("mapreduce.client.progressmonitor.pollinterval", "100"),
        ("mapreduce.client.submit.file.replication", "1"),
        ("mapreduce.framework.name", "yarn"),
        ("mapreduce.job.redacted-properties", "fs.gs.auth.hearth.token"),
        ("mapreduce.job.reduce.slowstart.completedmaps", "0.95"),
        ("mapreduce.jobhistory.address", &yarn_address(cluster)),
        ("mapreduce.map.memory.mb", &container_mb.to_string()),
        ("mapreduce.reduce.memory.mb", &container_mb.to_string()),
        // On one machine a second copy of a task is no faster.
        ("mapreduce.map.speculative", "false"),
        ("mapreduce.reduce.speculative", "false"),
        ("mapreduce.task.io.sort.mb", &(container_mb / 8).min(100).to_string()),
        ("yarn.app.mapreduce.am.admin-command-opts", &options(&[jvm::COORDINATING, &UNVERIFIED].concat())),
        ("yarn.app.mapreduce.am.command-opts", &format!("-Xmx{}m", container_mb / 5 * 4)),
        // A node is not to blame for a task's failures.
        ("yarn.app.mapreduce.am.job.node-blacklisting.enable", "false"),
        ("yarn.app.mapreduce.am.job.task.listener.thread-count", "4"),
        ("yarn.app.mapreduce.am.resource.mb", &container_mb.to_string()),
        ("yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms", "100"),
        ("yarn.app.mapreduce.client-am.ipc.max-retries", "1"),
    ]);
    site.extend(submitter.unit.map(|unit| ("hearth.unit".into(), unit.into())));
    let conf = properties_of([("HADOOP_CONF_DIR", &text(submitter.conf))]);
    for (name, value) in submitter.variables.iter().chain(&conf) {
        for list in ["mapreduce.admin.user.env", "yarn.app.mapreduce.am.admin.user.env"] {
            site.insert(format!("{list}.{name}"), value.clone());
        }
    }
    site.extend(chosen(cluster, "mapred"));
    site
}
