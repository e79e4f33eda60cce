//! A cluster's standalone master and its workers.

use std::collections::BTreeMap;
use std::path::Path;

use hearth_runtime::UnitSpec;

use super::settings;
use crate::config::formats::{properties_file, site_file};
use crate::config::{properties_of, text};
use crate::hadoop::site_files;
use crate::jvm;
use crate::jvm::log4j2::log_files;
use crate::node::context::ClusterContext;
use crate::node::private_folder::PrivateFolder;

/// A worker offers its size this many times over, and the master holds each job to one of those shares.
const JOBS_PER_WORKER: u64 = 32;
const DEFAULTS_FILE: &str = "conf/spark-defaults.conf";

/// Spark's part of [`crate::cluster_files`].
pub(crate) fn cluster_files(cluster: &ClusterContext) -> BTreeMap<String, String> {
    let mut files = properties_of([
        (DEFAULTS_FILE, &properties_file(&settings::of_daemons(cluster))),
        ("conf/core-site.xml", &site_file(&site_files::core(cluster, None, &cluster.folder.join("tmp")))),
        ("conf/hive-site.xml", &site_file(&cluster.section("hive"))),
    ]);
    let logging = log_files(&properties_of([("org.apache.spark.deploy", "info")]), &cluster.section("spark-log4j"));
    files.extend(logging.map(|(name, content)| (format!("conf/{name}"), content)));
    files
}

/// The standalone master, on `port` or on any free one for 0. It reports `url`, `port`, `workers` (the live ones'
/// instance names, with commas), `allocated`, `pending` and `drained`. It drains the workers that the cluster's
/// file `leaving` names.
pub fn master(cluster: &ClusterContext, port: u16, work_dir: &Path) -> UnitSpec {
    let (defaults, leaving) = (text(cluster.folder.join(DEFAULTS_FILE)), text(cluster.folder.join("leaving")));
    let main = ["hearth.Master", &port.to_string(), &defaults, &leaving];
    jvm::daemon(cluster, PrivateFolder::new(work_dir), &cluster.folder.join("conf"), &main)
}

/// One instance's worker. Its executors, and their Python processes, inherit its environment.
pub fn worker(cluster: &ClusterContext, instance: &str, master_url: &str, work_dir: &Path) -> UnitSpec {
    let main = [
        "org.apache.spark.deploy.worker.Worker",
        "--host",
        "127.0.0.1",
        "--port",
        "0",
        "--webui-port",
        "0",
        "--cores",
        &(u64::from(cluster.sizing.worker_cores) * JOBS_PER_WORKER).to_string(),
        "--memory",
        &format!("{}m", cluster.sizing.worker_memory_mb * JOBS_PER_WORKER),
        "--work-dir",
        &text(work_dir.join("executors")),
        "--properties-file",
        &text(cluster.folder.join(DEFAULTS_FILE)),
        master_url,
    ];
    let mut spec = jvm::daemon(cluster, PrivateFolder::new(work_dir), &cluster.folder.join("conf"), &main);
    // The public name is the one thing that a worker tells the master and that Hearth can choose.
    spec.env.extend(properties_of([("HEARTH_INSTANCE", instance), ("SPARK_PUBLIC_DNS", instance)]));
    spec
}
