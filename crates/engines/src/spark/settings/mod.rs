//! Where Spark's properties are made. Each layer wins over the one before: Hearth's defaults, the cluster's
//! properties, the job's, and those that no user may change. A job in pods has its first three from `pods`.

pub(crate) mod checks;
pub(super) mod fit;
pub(super) mod yarn;

use std::path::{Path, PathBuf};

use self::fit::{INITIAL_EXECUTORS, MAX_EXECUTORS, MIN_EXECUTORS};
use crate::config::{MIB, Properties, connector, count, prepend, properties_of, size_mb, text};
use crate::job_type::workload::Workload;
use crate::jvm;
use crate::node::context::{ClusterContext, JobContext};
use crate::node::private_folder::PrivateFolder;
use crate::node::sizing::max_driver_memory_mb;

/// The default of `spark.task.maxFailures`.
const TASK_ATTEMPTS: u32 = 4;

/// The heap of a driver on this host.
pub(super) fn driver_memory_mb(cluster: &ClusterContext, workload: &Workload) -> u64 {
    let asked = chosen_properties(cluster, workload).0.get("spark.driver.memory").and_then(|size| size_mb(size, MIB));
    // On a single node, the driver runs the tasks too.
    let default = cluster.sizing.worker_memory_mb.min(if cluster.sizing.workers == 0 { 4096 } else { 2048 });
    asked.unwrap_or(default.min(max_driver_memory_mb(&cluster.host)))
}

/// The properties of a job on this host, whose ports stay on loopback.
pub(super) fn of_job_on_host(
    cluster: &ClusterContext,
    job: &JobContext,
    workload: &Workload,
    executor_env: &Properties,
) -> (Properties, Vec<String>) {
    let (chosen, mut warnings) = chosen_properties(cluster, workload);
    warnings.extend(cluster.customization.iter().flat_map(|own| own.warnings.clone()));
    let mut properties = default_properties(cluster, job, &chosen);
    properties.extend(executor_env.iter().map(|(name, value)| (format!("spark.executorEnv.{name}"), value.clone())));
    properties.extend(chosen);
    properties.entry("spark.executorEnv.PATH".into()).and_modify(|path| *path = cluster.guarded_path(path));
    properties.extend(properties_of([
        ("spark.blockManager.port", "0"),
        ("spark.driver.bindAddress", "127.0.0.1"),
        ("spark.driver.blockManager.port", "0"),
        ("spark.driver.host", "127.0.0.1"),
        ("spark.driver.memory", &format!("{}m", driver_memory_mb(cluster, workload))),
        ("spark.driver.port", "0"),
    ]));
    (properties, warnings)
}

/// The job's properties over the cluster's, fitted. The cluster's own gave their warnings when it was created.
fn chosen_properties(cluster: &ClusterContext, workload: &Workload) -> (Properties, Vec<String>) {
    let mut properties = cluster.section("spark");
    fit::to_cluster(&mut properties, &cluster.sizing, &cluster.host);
    properties.extend(workload.properties.clone());
    let warnings = fit::to_cluster(&mut properties, &cluster.sizing, &cluster.host);
    (properties, warnings)
}

fn default_properties(cluster: &ClusterContext, job: &JobContext, chosen: &Properties) -> Properties {
    let sizing = &cluster.sizing;
    // Local mode takes the number of attempts from here alone. `hearth.JobPlugin` puts in the job's own.
    let master = job.master_url.clone().unwrap_or_else(|| format!("local[{},{TASK_ATTEMPTS}]", sizing.worker_cores));
    let mut properties = properties_of([("spark.master", &master), ("spark.ui.port", "0")]);
    if job.master_url.is_some() {
        properties.extend(decommissioning());
        let worker_cores = u64::from(sizing.worker_cores.max(1));
        let cores = count(chosen, "spark.executor.cores").or(count(chosen, "spark.cores.max")).unwrap_or(worker_cores);
        let cores = cores.clamp(1, worker_cores);
        let memory_mb = (sizing.worker_memory_mb / (worker_cores / cores)).max(512);
        let initial = count(chosen, "spark.executor.instances")
            .unwrap_or(sizing.workers.into())
            .min(count(chosen, MAX_EXECUTORS).unwrap_or(u64::MAX))
            .max(count(chosen, MIN_EXECUTORS).unwrap_or(0));
        properties.extend(properties_of([
            ("spark.dynamicAllocation.enabled", "true"),
            ("spark.dynamicAllocation.shuffleTracking.enabled", "true"),
            (INITIAL_EXECUTORS, &initial.to_string()),
            ("spark.executor.cores", &cores.to_string()),
            ("spark.executor.memory", &format!("{memory_mb}m")),
        ]));
    }
    properties
}

/// The defaults that hold wherever a job runs, and the properties that no user may change.
pub(super) fn complete(properties: &mut Properties, cluster: &ClusterContext, job: &JobContext) {
    for (key, default) in [
        ("spark.app.name", job.id.as_str()),
        ("spark.eventLog.dir", &format!("{}/spark-job-history", job.storage_folder)),
        ("spark.sql.catalogImplementation", "hive"),
        // Spark's default is a mirror of Google's.
        ("spark.sql.maven.additionalRemoteRepositories", ""),
        ("spark.ui.enabled", "false"),
        ("spark.ui.showConsoleProgress", "false"),
    ] {
        properties.entry(key.into()).or_insert_with(|| default.into());
    }
    let connector = connector::fixed_settings();
    properties.retain(|key, _| {
        !key.strip_prefix("spark.hadoop.")
            .is_some_and(|key| connector.contains_key(key) || connector::is_impersonation(key))
    });
    let master = properties.get("spark.master").cloned().unwrap_or_default();
    properties.extend(fixed(cluster));
    properties.extend(properties_of([
        ("spark.authenticate.secret", &cluster.secret),
        ("spark.hearth.ivy", &text(ivy_folder(cluster, job))),
        ("spark.hearth.master", &master),
        ("spark.hearth.workers", &cluster.sizing.workers.to_string()),
        ("spark.plugins.defaultList", "hearth.JobPlugin"),
    ]));
    let maven_settings = cluster.inherited_env.get("HOME").map(|home| format!("{home}/.m2/settings.xml"));
    properties.extend(maven_settings.map(|file| ("spark.hearth.maven.settings".into(), file)));
}

/// Where `spark.jars.packages` are kept: the most widely shared place that the driver can write to.
fn ivy_folder(cluster: &ClusterContext, job: &JobContext) -> PathBuf {
    match (&job.pods, cluster.view()) {
        (Some(_), _) => PrivateFolder::new(&job.work_dir).temporary().join("ivy"),
        (None, Some(_)) => cluster.folder.join("cache/ivy"),
        (None, None) => cluster.install.prefix.with_file_name("ivy"),
    }
}

/// Executors read the job's own site files and log levels. They keep Java's default collector, since a program may
/// choose another in code.
pub(super) fn prepare_executors(
    cluster: &ClusterContext,
    properties: &mut Properties,
    conf: &Path,
    mut options: Vec<String>,
) {
    options.extend(jvm::computing(cluster).iter().map(ToString::to_string));
    prepend(properties, "spark.executor.defaultJavaOptions", &jvm::join_options(&options), " ");
    prepend(properties, "spark.executor.extraClassPath", &text(conf), ":");
}

pub(super) fn runs_tasks(properties: &Properties) -> bool {
    properties.get("spark.master").is_some_and(|master| master.starts_with("local"))
}

/// Spark properties that hold in daemons and jobs alike, whatever the user sets.
pub(super) fn fixed(cluster: &ClusterContext) -> Properties {
    properties_of([
        ("spark.authenticate", "true"),
        ("spark.hearth.worker.cores", &cluster.sizing.worker_cores.to_string()),
        ("spark.hearth.worker.memoryMb", &cluster.sizing.worker_memory_mb.to_string()),
        ("spark.shuffle.service.enabled", "false"),
        ("spark.ui.filters", "hearth.SecretFilter"),
    ])
}

/// Defaults that let a leaving worker's executors hand their blocks to the others.
pub(super) fn decommissioning() -> Properties {
    properties_of([
        ("spark.decommission.enabled", "true"),
        ("spark.storage.decommission.enabled", "true"),
        ("spark.storage.decommission.rddBlocks.enabled", "true"),
        ("spark.storage.decommission.shuffleBlocks.enabled", "true"),
    ])
}

/// The options that a job's properties give to its `driver` or `executor`.
pub(super) fn chosen_options(properties: &Properties, role: &str) -> Vec<String> {
    let options = |name| jvm::split_options(properties.get(&format!("spark.{role}.{name}"))?);
    let all = ["defaultJavaOptions", "extraJavaOptions"].into_iter().filter_map(options).flatten();
    all.filter(|option| !option.is_empty()).collect()
}

/// The properties of the master and its workers.
pub(super) fn of_daemons(cluster: &ClusterContext) -> Properties {
    // Executors' logs and copies of files would otherwise stay for as long as the cluster.
    let mut spark =
        properties_of([("spark.worker.cleanup.enabled", "true"), ("spark.worker.cleanup.appDataTtl", "3600")]);
    spark.extend(decommissioning());
    spark.extend(cluster.section("spark"));
    fit::to_cluster(&mut spark, &cluster.sizing, &cluster.host);
    spark.retain(|key, _| !key.starts_with("spark.worker.resource"));
    spark.extend(fixed(cluster));
    spark.extend(properties_of([
        ("spark.deploy.recoveryMode", "NONE"),
        ("spark.master.rest.enabled", "false"),
        ("spark.master.ui.port", "0"),
        // A master on the next port up would be one that its workers never find.
        ("spark.port.maxRetries", "0"),
        ("spark.worker.ui.port", "0"),
    ]));
    spark
}
