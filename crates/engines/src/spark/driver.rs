//! A Spark job's driver.

use hearth_model::cluster::OnDemandDaemon;
use hearth_runtime::UnitSpec;

use super::settings::{self, yarn};
use super::{pods, r};
use crate::config::formats::{properties_file, site_file};
use crate::config::{Properties, prepend, text, under};
use crate::hadoop::site_files;
use crate::job_type::plan::driver_plan;
use crate::job_type::workload::{Program, Workload};
use crate::jvm::log4j2::log_files;
use crate::jvm::{self, Jvm};
use crate::metastore::{self, Catalog};
use crate::node::context::{ClusterContext, JobContext};
use crate::node::private_folder::PrivateFolder;
use crate::node::view::User;
use crate::node::{environment, home};

pub(super) const MAIN_CLASS: &str = "hearth.Driver";

/// A driver, before it is put in a pod or in its cluster's view.
pub(super) struct Driver {
    pub jvm: Jvm,
    /// The path that is the one argument of [`MAIN_CLASS`].
    pub plan: String,
    pub env: Properties,
    pub files: Properties,
    properties: Properties,
}

pub(super) fn unit(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    let Driver { jvm, plan, env, files, properties } = prepare(cluster, job, workload);
    let spec =
        UnitSpec { argv: [jvm.argv(), vec![MAIN_CLASS.into(), plan]].concat(), env, files, ..UnitSpec::default() };
    match job.pods {
        Some(_) => pods::as_pod(spec, cluster.install.engine, &properties, workload),
        None => cluster.confine(spec, &job.work_dir, User::Server),
    }
}

pub(super) fn prepare(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> Driver {
    let mut asked = cluster.section("spark");
    asked.extend(workload.properties.clone());
    let mut workload = workload.clone();
    // Google runs batches and pods without YARN.
    let is_on_yarn = job.pods.is_none() && cluster.ports.contains_key(&OnDemandDaemon::Yarn);
    let named_files = if is_on_yarn { yarn::add_yarn_inputs(&mut workload, &asked) } else { Properties::new() };
    let workload = &workload;
    let mut folder = PrivateFolder::new(&job.work_dir);
    let (conf, temporary) = (folder.conf(), folder.temporary());
    let catalog = cluster
        .ports
        .get(&OnDemandDaemon::Metastore)
        .map_or(Catalog::Embedded(&folder.path), |&port| Catalog::Served { port });
    let mut hive = metastore::settings(cluster, catalog, &temporary);
    // Hive sets up its authorizer, which Spark never asks, at the first need of a user's name. That replaces the
    // metastore's client, and so closes it under a call that is listing partitions (HIVE-24404).
    hive.insert("hive.internal.ss.authz.settings.applied.marker".into(), "true".into());
    // Pods share no disk.
    if job.pods.is_some() && !cluster.section("hive").contains_key(metastore::WAREHOUSE) {
        hive.insert(metastore::WAREHOUSE.into(), format!("{}/warehouse", job.storage_folder));
    }
    folder.add("conf/hive-site.xml", site_file(&hive));
    site_files::add_files(&mut folder, cluster, &job.storage, Some(job));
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
            env.retain(|name, _| !home::IN_THE_HOME.contains(&name.as_str()) || chosen.contains_key(name));
            let (mut properties, warnings) = pods.properties(cluster, workload);
            pods.prepare_executors(&mut properties, &env, workload, &mut folder);
            (properties, warnings)
        }
        None => {
            // A worker's own configuration has no token for `hadoop fs` to use.
            storage.insert("HADOOP_CONF_DIR".into(), text(&conf));
            // Otherwise the tasks of every job would share their worker's.
            storage.extend(env.get_key_value("TMPDIR").map(|(name, folder)| (name.clone(), folder.clone())));
            settings::of_job_on_host(cluster, job, workload, &storage)
        }
    };
    settings::complete(&mut properties, cluster, job);
    if let Program::R { .. } = workload.program {
        r::prepare(cluster, &mut properties, &mut env, &mut folder);
    }
    let memory_mb = pods::driver_memory_mb(&properties);
    let mut options = Vec::new();
    // Spark gives executors' variables to Python's workers itself, which lets such a job stay warm.
    if settings::runs_tasks(&properties) && !brings_no_code(workload) {
        let mut variables = under(&properties, "spark.executorEnv.");
        variables.retain(|name, _| !env.contains_key(name) && !home::is_regional(name));
        environment::add_chosen(cluster, &mut env, variables);
        options = yarn::task_options(&properties);
    }
    environment::add_chosen(cluster, &mut env, yarn::driver_variables(&asked));
    let home = job.pods.is_none().then(|| cluster.home_option());
    settings::prepare_executors(cluster, &mut properties, &conf, common_options.iter().cloned().chain(home).collect());
    let properties_path = folder.add("conf/spark-defaults.conf", properties_file(&properties));
    let mut plan = driver_plan(cluster, workload, &warnings);
    plan["namedFiles"] = serde_json::json!(named_files);
    plan["propertiesFile"] = text(properties_path).into();
    if job.pods.is_none() && cluster.ports.contains_key(&OnDemandDaemon::Metastore) {
        plan["clustersFolder"] = serde_json::json!(cluster.catalog_folder.parent().map(text));
    }
    let plan = folder.add("plan.json", plan.to_string());

    options.extend(common_options);
    options.push(format!("-Dderby.stream.error.file={}", text(folder.path.join("derby.log"))));
    options.extend(driver_options(cluster, &properties));
    let mut jvm = jvm::on_image_jars(cluster, memory_mb, &conf, properties.get("spark.driver.extraClassPath"), options);
    // A pod has its image's home.
    jvm.options.retain(|option| job.pods.is_none() || *option != cluster.home_option());

    if let Some(libraries) = properties.get("spark.driver.extraLibraryPath") {
        let name =
            if cfg!(target_os = "macos") && job.pods.is_none() { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
        prepend(&mut env, name, libraries, ":");
    }
    Driver { jvm, plan: text(plan), env, files: folder.files, properties }
}

/// The user's options come last, so that they win.
fn driver_options(cluster: &ClusterContext, properties: &Properties) -> Vec<String> {
    let chosen = settings::chosen_options(properties, "driver");
    let compiler = if settings::runs_tasks(properties) { jvm::computing(cluster) } else { jvm::COORDINATING };
    let collector = (!chosen.iter().any(|option| jvm::selects_collector(option))).then_some(&"-XX:+UseParallelGC");
    // Java collects the whole heap each time that loaded classes outgrow this.
    let class_space = ["-XX:MetaspaceSize=256m"];
    compiler.iter().chain(collector).chain(&class_space).map(ToString::to_string).chain(chosen).collect()
}

/// Whether the job's JVMs can serve another job afterwards, as far as can be told before it runs.
pub fn brings_no_code(workload: &Workload) -> bool {
    matches!(workload.program, Program::Python { .. } | Program::Sql { .. })
        && workload.jars.is_empty()
        && !["spark.jars", "spark.jars.packages", yarn::YARN_JARS]
            .iter()
            .any(|key| workload.properties.contains_key(*key))
}
