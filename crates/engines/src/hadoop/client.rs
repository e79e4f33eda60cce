//! A driver that is one of Hadoop's clients: a Hadoop job's, or that of an engine which runs on MapReduce.

use hearth_runtime::UnitSpec;

use super::launch::{class_path, options, variables};
use super::{logging, ownership, site_files};
use crate::config::text;
use crate::job_type::CLIENT_MEMORY_MB;
use crate::job_type::plan::driver_plan;
use crate::job_type::workload::Workload;
use crate::jvm;
use crate::node::context::{ClusterContext, JobContext};
use crate::node::environment;
use crate::node::private_folder::PrivateFolder;
use crate::node::view::User;

/// What an engine adds to the driver.
pub(crate) struct Client<'a> {
    /// Is given the path of the plan as its one argument.
    pub main_class: &'a str,
    pub plan: serde_json::Value,
    /// Comes after Hadoop's jars and the `conf` folder.
    pub class_path: Vec<String>,
    pub options: Vec<String>,
    /// For the loggers that the user gives no level.
    pub root_level: &'a str,
    /// With the engine's own files. Its own files for logging are kept.
    pub folder: PrivateFolder,
}

/// Adds the job's site files with its properties, Hadoop's logging at its levels, and its environment. The client's
/// MapReduce jobs are cut to fit the cluster, and tagged as the job's.
pub(crate) fn client(cluster: &ClusterContext, job: &JobContext, workload: &Workload, client: Client) -> UnitSpec {
    let Client { main_class, mut plan, class_path: own_class_path, options: own_options, root_level, mut folder } =
        client;
    let (conf, temporary) = (folder.conf(), folder.temporary());
    let (properties, ignored) = ownership::split(workload.properties.clone());
    site_files::add_files_with(&mut folder, cluster, &job.storage, Some(job), &properties);
    if let Some(warnings) = plan["warnings"].as_array_mut() {
        warnings.extend(ignored.keys().map(|key| format!("{key} is ignored, since Hearth sets it.").into()));
    }
    let own_files = folder.files.clone();
    for (name, content) in logging::files(cluster, root_level, &workload.log_levels) {
        folder.add(&format!("conf/{name}"), content);
    }
    folder.files.extend(own_files);

    let mut env = variables(cluster, &folder, &["hadoop-env"]);
    env.extend(environment::storage_variables(cluster, &job.storage, &mut folder));
    let mut class_path = class_path(cluster, &conf);
    class_path.extend(own_class_path);
    class_path.extend(env.get("HADOOP_CLASSPATH").cloned());

    let chosen =
        ["HADOOP_OPTS", "HADOOP_CLIENT_OPTS"].into_iter().filter_map(|name| jvm::split_options(env.get(name)?));
    let chosen = own_options.into_iter().chain(chosen.flatten().filter(|option| option.starts_with('-'))).collect();
    let mut argv = jvm::java(cluster, CLIENT_MEMORY_MB, class_path, options(cluster, &temporary, &conf, chosen)).argv();
    argv.extend([main_class.to_owned(), text(folder.add("plan.json", plan.to_string()))]);
    cluster.confine(UnitSpec { argv, env, files: folder.files, ..UnitSpec::default() }, &job.work_dir, User::Server)
}

pub(super) fn driver(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    let warnings = cluster.customization.as_ref().map(|own| own.warnings.clone()).unwrap_or_default();
    let (plan, folder) = (driver_plan(cluster, workload, &warnings), PrivateFolder::new(&job.work_dir));
    let program = Client {
        main_class: "hearth.HadoopJob",
        plan,
        class_path: vec![],
        options: vec![],
        root_level: "INFO",
        folder,
    };
    client(cluster, job, workload, program)
}
