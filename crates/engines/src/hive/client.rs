//! A Hive job's driver, and what Pig's shares with it.

use std::path::Path;

use hearth_images::Addon;
use hearth_model::cluster::OnDemandDaemon;
use hearth_runtime::UnitSpec;

use crate::config::formats::site_file;
use crate::config::{Properties, properties_of, text};
use crate::hadoop;
use crate::hadoop::client::Client;
use crate::job_type::plan::driver_plan;
use crate::job_type::workload::Workload;
use crate::metastore::{self, Catalog};
use crate::node::context::{ClusterContext, JobContext};
use crate::node::private_folder::PrivateFolder;

/// MapReduce jobs with less input than this run in the driver, which spares them three JVMs' starts.
pub(crate) const IN_DRIVER_BYTES: &str = "33554432";
const HCATALOG_JAR: &str = "hive-hcatalog-core-2.3.10.jar";
const LAST_ON_CLASS_PATH: &str = "hadoop-env:HADOOP_CLASSPATH";
/// Starts of keys that only Hadoop's site files get, since those keep out the ones that are Hearth's.
const HADOOPS_KEYS: [&str; 8] =
    ["dfs.", "fs.", "google.", "hadoop.", "hearth.", "mapreduce.application.", "mapreduce.jobhistory.", "yarn."];
/// Hive prints its progress and errors itself. On Dataproc its log is HiveServer2's, and no part of a job's output.
const QUIET: [(&str, &str); 7] = [
    ("mapreduce.Counters", "ERROR"),
    ("org.apache.hadoop.hive", "FATAL"),
    ("org.apache.hadoop.hive.ql.exec.mr.MapredLocalTask", "ERROR"),
    ("org.apache.hive", "FATAL"),
    ("org.apache.orc", "ERROR"),
    ("org.apache.parquet", "ERROR"),
    ("hive", "ERROR"),
];

/// A driver that has Hive's jars and settings.
pub(crate) struct HiveClient<'a> {
    pub main_class: &'a str,
    /// Theirs are on the class path of the driver and of its tasks, in this order.
    pub addons: &'a [Addon],
    pub folder: PrivateFolder,
    pub warnings: Vec<String>,
    /// Beside Hive's: from a regular expression for a path of Dataproc's image to the file that stands for it.
    pub image_files: Properties,
    /// Beside Hive's: levels for the loggers that the user gives none.
    pub default_levels: &'a [(&'a str, &'a str)],
    /// The cluster's settings for this engine, as Log4j 1 spells them.
    pub log_settings: Properties,
}

pub(super) fn driver(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    let program = HiveClient {
        main_class: "hearth.HiveJob",
        addons: &[Addon::Hive],
        folder: PrivateFolder::new(&job.work_dir),
        warnings: Vec::new(),
        image_files: Properties::new(),
        default_levels: &[],
        log_settings: log4j2_levels(&cluster.section("hive-log4j2")),
    };
    client(cluster, job, workload, program)
}

pub(crate) fn client(cluster: &ClusterContext, job: &JobContext, workload: &Workload, program: HiveClient) -> UnitSpec {
    let HiveClient { main_class, addons, mut folder, mut warnings, mut image_files, default_levels, log_settings } =
        program;
    folder.add("conf/hive-site.xml", site_file(&settings(cluster, workload, &folder)));

    warnings.extend(cluster.customization.iter().flat_map(|own| own.warnings.clone()));
    let mut plan = driver_plan(cluster, workload, &warnings);
    let hcatalog = text(cluster.install.addon(Addon::Hive).jars.join(HCATALOG_JAR));
    image_files.insert(r"/usr/lib/hive(-hcatalog/share/hcatalog|/lib)/hive-hcatalog-core[^/]*\.jar".into(), hcatalog);
    for (pattern, file) in image_files {
        plan["imageFiles"][pattern] = file.into();
    }

    let paths = addons.iter().map(|addon| cluster.install.addon(*addon));
    let (class_path, mut libraries): (Vec<_>, Vec<_>) =
        paths.map(|paths| (text(&paths.hearth_jar), text(paths.jars.join("*")))).unzip();
    let mut workload = workload.clone();
    // Containers are on this machine, so nothing has to be uploaded. Hadoop appends these to their class path.
    for list in ["mapreduce.admin.user.env", "yarn.app.mapreduce.am.admin.user.env"] {
        workload.properties.insert(format!("{list}.CLASSPATH"), [&class_path[..], &libraries].concat().join(":"));
    }
    // The libraries follow Hadoop's in the driver too, since Calcite's Avatica holds an old copy of Jackson.
    let mut cluster = cluster.clone();
    libraries.extend(cluster.properties.remove(LAST_ON_CLASS_PATH));
    cluster.properties.insert(LAST_ON_CLASS_PATH.into(), libraries.join(":"));

    let mut logging = cluster.section("hadoop-log4j");
    logging.extend(log_settings);
    let logging = with_default_levels(logging, &workload.log_levels, QUIET.iter().chain(default_levels));
    cluster.properties.extend(logging.into_iter().map(|(key, value)| (format!("hadoop-log4j:{key}"), value)));

    let options = vec![
        // Hive's plans hold regular expressions, which Kryo copies field by field.
        "--add-opens=java.base/java.util.regex=ALL-UNNAMED".into(),
        "-Djline.terminal=none".into(),
        // Beeline and Pig keep files in the user's home.
        format!("-Duser.home={}", text(folder.temporary())),
        // For MapReduce in the driver, whose shuffle fails if this path has a space. Pig would reset a site's value.
        format!("-Dhadoop.tmp.dir=/proc/self/cwd/{}", text(PrivateFolder::new(Path::new("")).temporary())),
    ];
    hadoop::client::client(
        &cluster,
        job,
        &workload,
        Client { main_class, plan, class_path, options, root_level: "WARN", folder },
    )
}

/// Puts a job's properties over those of an engine's own file, which the engine reads after Hadoop's.
pub(crate) fn add_job_properties(file: &mut Properties, workload: &Workload) {
    for (key, value) in &workload.properties {
        if HADOOPS_KEYS.iter().any(|start| key.starts_with(start)) {
            file.remove(key);
        } else {
            file.insert(key.clone(), value.clone());
        }
    }
}

fn settings(cluster: &ClusterContext, workload: &Workload, folder: &PrivateFolder) -> Properties {
    let mut site = properties_of([
        ("hadoop.bin.path", &text(cluster.folder.join("bin/hadoop"))),
        // Above these Hive calls DistCp, by methods that Hadoop 3 lacks.
        ("hive.exec.copyfile.maxnumfiles", &i64::MAX.to_string()),
        ("hive.exec.copyfile.maxsize", &i64::MAX.to_string()),
        ("hive.exec.counters.pull.interval", "100"),
        // These come from the nodes' web pages, which need the cluster's secret.
        ("hive.exec.job.debug.capture.stacktraces", "false"),
        ("hive.exec.mode.local.auto", "true"),
        ("hive.exec.mode.local.auto.input.files.max", "1000"),
        ("hive.exec.mode.local.auto.inputbytes.max", IN_DRIVER_BYTES),
        ("hive.exec.submit.local.task.via.child", "false"),
        ("hive.server2.enable.doAs", "false"),
        ("hive.server2.logging.operation.enabled", "false"),
        // As in Hive 3.
        ("hive.strict.checks.cartesian.product", "false"),
        ("hive.warehouse.subdir.inherit.perms", "false"),
    ]);
    let port = cluster.ports.get(&OnDemandDaemon::Metastore);
    let catalog = port.map_or(Catalog::Embedded(&folder.path), |&port| Catalog::Served { port });
    site.extend(metastore::settings(cluster, catalog, &folder.temporary()));
    add_job_properties(&mut site, workload);
    site
}

/// The levels of a Log4j 2 file, for the Log4j 1 that Hadoop brings.
fn log4j2_levels(file: &Properties) -> Properties {
    let named = file.iter().filter_map(|(key, level)| {
        let logger = key.strip_prefix("logger.")?.strip_suffix(".level")?;
        Some((format!("log4j.logger.{}", file.get(&format!("logger.{logger}.name"))?), level.clone()))
    });
    let root =
        file.get("rootLogger.level").filter(|level| !level.contains('$')).or(file.get("property.hive.log.level"));
    named.chain(root.map(|level| ("log4j.rootLogger".into(), format!("{level},console")))).collect()
}

/// A level that the user gives to a package, or to the root, holds for everything in it.
fn with_default_levels<'a>(
    mut file: Properties,
    job_levels: &Properties,
    defaults: impl Iterator<Item = &'a (&'a str, &'a str)>,
) -> Properties {
    if file.contains_key("log4j.rootLogger") || job_levels.contains_key("root") {
        return file;
    }
    let of_cluster = file.keys().filter_map(|key| key.strip_prefix("log4j.logger."));
    let chosen: Vec<String> =
        of_cluster.chain(job_levels.keys().map(String::as_str)).map(|name| format!("{name}.")).collect();
    let unchosen = defaults.filter(|(logger, _)| !chosen.iter().any(|start| format!("{logger}.").starts_with(start)));
    file.extend(unchosen.map(|(logger, level)| (format!("log4j.logger.{logger}"), (*level).into())));
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jar_that_stands_for_the_images_is_locked() {
        let (name, version) = HCATALOG_JAR.trim_end_matches(".jar").rsplit_once('-').unwrap();
        assert!(include_str!("../../../images/locks/hive.jars").contains(&format!(":{name}:{version}")));
    }

    #[test]
    fn levels_are_read_from_log4j2s_spelling() {
        let file = properties_of([
            ("appender.console.type", "Console"),
            ("logger.a.level", "debug"),
            ("logger.a.name", "org.example"),
            ("logger.unnamed.level", "debug"),
            ("property.hive.log.level", "INFO"),
            ("rootLogger.level", "${sys:hive.log.level}"),
        ]);
        let levels = properties_of([("log4j.logger.org.example", "debug"), ("log4j.rootLogger", "INFO,console")]);
        assert_eq!(log4j2_levels(&file), levels);
    }

    #[test]
    fn a_chosen_package_is_not_quietened() {
        let defaults = [("a.b", "OFF"), ("ab", "OFF"), ("c.d", "OFF")];
        let of_cluster = properties_of([("log4j.logger.a", "INFO")]);
        let file = with_default_levels(of_cluster, &properties_of([("c", "INFO")]), defaults.iter());
        assert_eq!(file, properties_of([("log4j.logger.a", "INFO"), ("log4j.logger.ab", "OFF")]));
        assert!(with_default_levels(Properties::new(), &properties_of([("root", "INFO")]), defaults.iter()).is_empty());
    }
}
