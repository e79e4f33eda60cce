//! A Spark job's driver.

use std::path::{Path, PathBuf};

use hearth_model::cluster::Service;
use hearth_model::workload::{Program, Workload};
use hearth_runtime::UnitSpec;

use crate::context::text;
use crate::custom::User;
use crate::environment::{self, PrivateFolder};
use crate::fit::{self, INITIAL_EXECUTORS, MAX_EXECUTORS, MIN_EXECUTORS};
use crate::formats::{properties_file, site_file};
use crate::logging::log_files;
use crate::properties::{MIB, count, size_mb};
use crate::site::{self, Catalog};
use crate::sizing::max_driver_memory_mb;
use crate::{ClusterContext, JobContext, Properties, jvm, manifests, node, placement, pods, properties_of, r, warm};

/// The default of `spark.task.maxFailures`.
const TASK_ATTEMPTS: u32 = 4;

/// The heap that [`driver`] gives this workload.
pub(crate) fn driver_memory_mb(cluster: &ClusterContext, workload: &Workload) -> u64 {
    let asked = chosen_properties(cluster, workload).0.get("spark.driver.memory").and_then(|size| size_mb(size, MIB));
    // On a single node, the driver runs the tasks too.
    let default = cluster.sizing.worker_memory_mb.min(if cluster.sizing.workers == 0 { 4096 } else { 2048 });
    asked.unwrap_or(default.min(max_driver_memory_mb(&cluster.host)))
}

pub(crate) fn driver(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    let mut asked = cluster.section("spark");
    asked.extend(workload.properties.clone());
    let mut workload = workload.clone();
    // Google runs batches and pods without YARN.
    let is_on_yarn = job.pods.is_none() && cluster.ports.contains_key(&Service::Yarn);
    let named_files = if is_on_yarn { placement::add_yarn_inputs(&mut workload, &asked) } else { Properties::new() };
    let workload = &workload;
    let mut folder = PrivateFolder::new(&job.work_dir);
    let cluster = &with_own_folder(cluster, job, &mut folder);
    let (conf, temporary) = (folder.conf(), folder.temporary());
    let catalog = cluster
        .ports
        .get(&Service::Metastore)
        .map_or(Catalog::Embedded(&folder.path), |&port| Catalog::Served { port });
    let mut hive = site::hive(cluster, catalog, &temporary);
    // Hive sets up its authorizer, which Spark never asks, at the first need of a user's name. That replaces the
    // metastore's client, and so closes it under a call that is listing partitions (HIVE-24404).
    hive.insert("hive.internal.ss.authz.settings.applied.marker".into(), "true".into());
    // Pods share no disk.
    if job.pods.is_some() && !cluster.section("hive").contains_key(site::WAREHOUSE) {
        hive.insert(site::WAREHOUSE.into(), format!("{}/warehouse", job.storage_folder));
    }
    folder.add("conf/hive-site.xml", site_file(&hive));
    site::add_files(&mut folder, cluster, &job.storage, Some(job));
    for (name, content) in log_files(&workload.log_levels, &cluster.section("spark-log4j")) {
        folder.add(&format!("conf/{name}"), content);
    }
    let common_options = jvm::common_options(&temporary, &conf);

    let mut storage = environment::storage_variables(cluster, &job.storage, &mut folder);
    let mut env = environment::variables(cluster, &conf, &temporary);
    env.extend(storage.clone());

    let (mut properties, warnings) = match &job.pods {
        Some(pods) => {
            let chosen = cluster.section("spark-env");
            env.retain(|name, _| !environment::ON_THE_HOST.contains(&name.as_str()));
            env.retain(|name, _| !node::IN_THE_HOME.contains(&name.as_str()) || chosen.contains_key(name));
            let (mut properties, warnings) = pods.properties(cluster, workload);
            pods.prepare_executors(&mut properties, &env, workload, &mut folder);
            (properties, warnings)
        }
        None => {
            // A worker's own configuration has no token for `hadoop fs` to use.
            storage.insert("HADOOP_CONF_DIR".into(), text(&conf));
            // Otherwise the tasks of every job would share their worker's.
            storage.extend(env.get_key_value("TMPDIR").map(|(name, folder)| (name.clone(), folder.clone())));
            local_properties(cluster, job, workload, &storage)
        }
    };
    complete_properties(&mut properties, cluster, job);
    if let Program::R { .. } = workload.program {
        r::prepare(cluster, &mut properties, &mut env, &mut folder);
    }
    let memory_mb = pods::driver_memory_mb(&properties);
    let mut options = Vec::new();
    // Spark gives executors' variables to Python's workers itself, which lets such a job stay warm.
    if runs_tasks(&properties) && !warm::brings_no_code(workload) {
        let mut variables = manifests::under(&properties, "spark.executorEnv.");
        variables.retain(|name, _| !env.contains_key(name) && !node::is_regional(name));
        environment::add_chosen(cluster, &mut env, variables);
        options = placement::task_options(&properties);
    }
    environment::add_chosen(cluster, &mut env, placement::driver_variables(&asked));
    let home = job.pods.is_none().then(|| cluster.home_option());
    prepare_executors(&mut properties, &conf, common_options.iter().cloned().chain(home).collect());
    let properties_path = folder.add("conf/spark-defaults.conf", properties_file(&properties));
    let mut plan = crate::plan::plan(cluster, workload, &warnings);
    plan["namedFiles"] = serde_json::json!(named_files);
    plan["propertiesFile"] = text(properties_path).into();
    if job.pods.is_none() && cluster.ports.contains_key(&Service::Metastore) {
        plan["clustersFolder"] = serde_json::json!(cluster.catalog_folder.parent().map(text));
    }
    let plan = folder.add("plan.json", plan.to_string());

    options.extend(common_options);
    options.push(format!("-Dderby.stream.error.file={}", text(folder.path.join("derby.log"))));
    options.extend(driver_options(&properties));
    let mut argv = jvm::spark(cluster, memory_mb, &conf, properties.get("spark.driver.extraClassPath"), options);
    // A pod has its image's home.
    argv.retain(|word| job.pods.is_none() || *word != cluster.home_option());
    argv.extend(["hearth.Driver".into(), text(plan)]);

    if let Some(libraries) = properties.get("spark.driver.extraLibraryPath") {
        let name =
            if cfg!(target_os = "macos") && job.pods.is_none() { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
        prepend(&mut env, name, libraries, ":");
    }
    let spec = UnitSpec { argv, env, files: folder.files, ..UnitSpec::default() };
    match job.pods {
        Some(_) => pods::as_pod(spec, cluster.install.engine, &properties, workload),
        None => cluster.confine(spec, &job.work_dir, User::Server),
    }
}

/// A batch on the host is a cluster whose folder is its driver's, so the driver brings that cluster's files.
fn with_own_folder(cluster: &ClusterContext, job: &JobContext, folder: &mut PrivateFolder) -> ClusterContext {
    let mut cluster = cluster.clone();
    if job.pods.is_none() && cluster.folder == job.work_dir {
        cluster.folder = folder.path.join("cluster");
        for (path, content) in crate::cluster_files(&cluster) {
            folder.add(&format!("cluster/{path}"), content);
        }
    }
    cluster
}

/// The properties of a job on this host, whose ports stay on loopback.
pub(crate) fn local_properties(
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
        properties.extend(environment::decommissioning());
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
fn complete_properties(properties: &mut Properties, cluster: &ClusterContext, job: &JobContext) {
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
    let connector = site::fixed_connector_settings();
    properties.retain(|key, _| {
        !key.strip_prefix("spark.hadoop.").is_some_and(|key| connector.contains_key(key) || site::is_impersonation(key))
    });
    let master = properties.get("spark.master").cloned().unwrap_or_default();
    properties.extend(environment::fixed_properties(cluster));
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
fn prepare_executors(properties: &mut Properties, conf: &Path, mut options: Vec<String>) {
    options.extend(jvm::COMPUTING.iter().map(ToString::to_string));
    prepend(properties, "spark.executor.defaultJavaOptions", &jvm::join_options(&options), " ");
    prepend(properties, "spark.executor.extraClassPath", &text(conf), ":");
}

/// The user's options come last, so that they win.
fn driver_options(properties: &Properties) -> Vec<String> {
    let chosen = jvm::chosen_options(properties, "driver");
    let compiler = if runs_tasks(properties) { jvm::COMPUTING } else { jvm::COORDINATING };
    let collector = (!chosen.iter().any(|option| jvm::selects_collector(option))).then_some(&"-XX:+UseParallelGC");
    // Java collects the whole heap each time that loaded classes outgrow this.
    let class_space = ["-XX:MetaspaceSize=256m"];
    compiler.iter().chain(collector).chain(&class_space).map(ToString::to_string).chain(chosen).collect()
}

fn runs_tasks(properties: &Properties) -> bool {
    properties.get("spark.master").is_some_and(|master| master.starts_with("local"))
}

fn prepend(map: &mut Properties, key: &str, first: &str, separator: &str) {
    let rest = map.get(key).map(|rest| format!("{separator}{rest}")).unwrap_or_default();
    map.insert(key.into(), format!("{first}{rest}"));
}
