//! HDFS, YARN and MapReduce.

mod commands;
mod daemons;
mod logging;
mod ownership;
mod settings;

use std::path::Path;

use hearth_images::Addon;
use hearth_model::workload::{Runner, Workload};
use hearth_runtime::UnitSpec;

pub(crate) use self::daemons::{hdfs, yarn};
pub(crate) use self::settings::{Submitter, client_files, with_hdfs};
use crate::context::text;
use crate::custom::User;
use crate::environment::{self, PrivateFolder};
use crate::runners::CLIENT_MEMORY_MB;
use crate::{ClusterContext, JobContext, Properties, jvm, properties_of, site};

const EXAMPLES_JAR: &str = "hadoop-mapreduce-examples-3.4.2.jar";
const STREAMING_JAR: &str = "hadoop-streaming-3.4.2.jar";
/// In the cluster's folder, and on the class path of Hadoop's clients.
const RESOURCES: &str = "hadoop";
const ARCHIVED_ENTRIES: usize = 2;
/// Starts of the names of further variables that stay Hearth's, whatever a cluster's `hadoop-env` and its kin say.
const OWN_VARIABLES: [&str; 2] = ["HEARTH_", "TMPDIR"];
/// For a JVM that only coordinates, and ends soon or idles.
const LIGHT: [&str; 3] = ["-XX:+UseSerialGC", "-XX:MetaspaceSize=128m", "-Djava.net.preferIPv4Stack=true"];
/// For a JVM that runs Hadoop's own classes, where checking them is a large part of the start.
const UNVERIFIED: [&str; 2] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"];

/// A driver that is one of Hadoop's clients.
pub(crate) struct Client<'a> {
    /// Is given the path of the plan as its one argument.
    pub main_class: &'a str,
    pub plan: serde_json::Value,
    /// Comes after Hadoop's jars and the `conf` folder.
    pub class_path: Vec<String>,
    pub options: Vec<String>,
    /// With the engine's own files. Its own files for logging are kept.
    pub folder: PrivateFolder,
}

/// Adds the job's site files with its properties, Hadoop's logging at its levels, and its environment. The client's
/// MapReduce jobs are cut to fit the cluster, and tagged as the job's.
pub(crate) fn client(cluster: &ClusterContext, job: &JobContext, workload: &Workload, client: Client) -> UnitSpec {
    let Client { main_class, mut plan, class_path: own_class_path, options: own_options, mut folder } = client;
    let (conf, temporary) = (folder.conf(), folder.temporary());
    let (properties, ignored) = ownership::split(workload.properties.clone());
    site::add_files_with(&mut folder, cluster, &job.storage, Some(job), &properties);
    if let Some(warnings) = plan["warnings"].as_array_mut() {
        warnings.extend(ignored.keys().map(|key| format!("{key} is ignored, since Hearth sets it.").into()));
    }
    let root_level = if workload.runner == Runner::Hadoop { "INFO" } else { "WARN" };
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
    let mut argv = jvm::java(cluster, CLIENT_MEMORY_MB, class_path, options(cluster, &temporary, &conf, chosen));
    argv.extend([main_class.to_owned(), text(folder.add("plan.json", plan.to_string()))]);
    cluster.confine(UnitSpec { argv, env, files: folder.files, ..UnitSpec::default() }, &job.work_dir, User::Server)
}

pub(crate) fn driver(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    let warnings = cluster.customization.as_ref().map(|own| own.warnings.clone()).unwrap_or_default();
    let (plan, folder) = (crate::plan::plan(cluster, workload, &warnings), PrivateFolder::new(&job.work_dir));
    let program = Client { main_class: "hearth.HadoopJob", plan, class_path: vec![], options: vec![], folder };
    client(cluster, job, workload, program)
}

/// From a regular expression for a path of Dataproc's image to the file in the folder `jars` that stands for it.
pub(crate) fn image_files(jars: &Path) -> Properties {
    properties_of([
        (r"/usr/lib/hadoop-mapreduce/hadoop-mapreduce-examples[^/]*\.jar", &text(jars.join(EXAMPLES_JAR))),
        (r"/usr/lib/hadoop(-mapreduce)?/hadoop-streaming[^/]*\.jar", &text(jars.join(STREAMING_JAR))),
    ])
}

/// Hadoop's commands, and the settings that they use outside a job.
pub(crate) fn cluster_files(cluster: &ClusterContext) -> Properties {
    let conf = cluster.folder.join("conf");
    let submitter = Submitter { conf: &conf, unit: None, variables: Properties::new(), properties: &Properties::new() };
    let mut files = commands::files(cluster);
    files.extend(client_files(cluster, &submitter).into_iter().map(|(name, file)| (format!("conf/{name}"), file)));
    let logging = logging::files(cluster, "INFO", &Properties::new());
    files.extend(logging.into_iter().map(|(name, file)| (format!("{RESOURCES}/{name}"), file)));
    // HDFS's client names these, and the file system shell fails for want of any that is named before it starts.
    let empty = crate::formats::site_file(&Properties::new());
    files.extend(["default", "site"].map(|kind| (format!("{RESOURCES}/hdfs-rbf-{kind}.xml"), empty.clone())));
    files
}

/// For clients, daemons and containers alike. The first [`ARCHIVED_ENTRIES`] are those of Hadoop's archive.
fn framework_class_path(cluster: &ClusterContext) -> [String; 5] {
    let (install, hadoop) = (&cluster.install, cluster.install.addon(Addon::Hadoop));
    let resources = cluster.folder.join(RESOURCES);
    [&hadoop.hearth_jar, &hadoop.jars.join("*"), &resources, &install.gcs_connector, &install.hearth_jar].map(text)
}

/// An archive allows no folder before its jars, and those have none of the files that `conf` has.
fn class_path(cluster: &ClusterContext, conf: &Path) -> Vec<String> {
    let mut class_path = framework_class_path(cluster).to_vec();
    class_path.insert(ARCHIVED_ENTRIES, text(conf));
    class_path
}

/// `chosen` come last, so that they win.
fn options(cluster: &ClusterContext, temporary: &Path, conf: &Path, chosen: Vec<String>) -> Vec<String> {
    let mut options = jvm::common_options(temporary, conf);
    options.extend(jvm::archive(&cluster.install.addon(Addon::Hadoop).class_data));
    options.extend(jvm::COORDINATING.iter().chain(&LIGHT).map(ToString::to_string));
    if chosen.iter().any(|option| jvm::selects_collector(option)) {
        options.retain(|option| !jvm::selects_collector(option));
    }
    [options, chosen].concat()
}

fn variables(cluster: &ClusterContext, folder: &PrivateFolder, prefixes: &[&str]) -> Properties {
    let mut env = environment::variables(&cluster.without_sparks_region(), &folder.conf(), &folder.temporary());
    for mut chosen in prefixes.iter().map(|prefix| cluster.section(prefix)) {
        chosen.retain(|name, _| !OWN_VARIABLES.iter().any(|start| name.starts_with(start)));
        environment::add_chosen(cluster, &mut env, chosen);
    }
    env
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jars_that_stand_for_the_images_are_locked() {
        let lock = include_str!("../../../images/locks/hadoop.jars");
        for jar in [EXAMPLES_JAR, STREAMING_JAR] {
            let (name, version) = jar.trim_end_matches(".jar").rsplit_once('-').unwrap();
            assert!(lock.contains(&format!(":{name}:{version}")), "{jar}");
        }
    }
}
