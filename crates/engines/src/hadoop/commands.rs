//! The commands `hadoop`, `hdfs`, `yarn` and `mapred`.

use hearth_images::Addon;
use hearth_model::cluster::OnDemandDaemon;

use super::launch::{ARCHIVED_ENTRIES, RESOURCES, framework_class_path};
use super::logging;
use super::settings::{Submitter, client_files};
use crate::config::formats::{shell_word, site_file};
use crate::config::{Properties, text};
use crate::job_type::image_files::{EXAMPLES_JAR, STREAMING_JAR};
use crate::jvm;
use crate::node::context::{ClusterContext, added_class_path};

const SCRIPT: &str = include_str!("command.sh");

/// By path in the cluster's folder.
fn scripts(cluster: &ClusterContext) -> Properties {
    let hadoop = cluster.install.addon(Addon::Hadoop);
    let spark_class_path = [text(cluster.spark_home().join("jars/*")), added_class_path(&cluster.install)];
    let class_path = framework_class_path(cluster);
    let (archived, rest) = class_path.split_at(ARCHIVED_ENTRIES);
    let has_hdfs = cluster.ports.contains_key(&OnDemandDaemon::Hdfs);
    let settings = [
        ("java", text(cluster.install.java_home.join("bin/java"))),
        ("cluster_conf", text(cluster.folder.join("conf"))),
        ("home_option", cluster.home_option()),
        ("resources", text(cluster.folder.join(RESOURCES))),
        ("hdfs", if has_hdfs { format!("hdfs://{}-m/", cluster.name) } else { String::new() }),
        ("installed", text(&hadoop.marker)),
        ("hadoop_jars", archived.join(":")),
        ("hadoop_rest", rest.join(":")),
        ("hadoop_archive", text(&hadoop.class_data)),
        ("spark_jars", spark_class_path.join(":")),
        ("spark_archive", text(&cluster.install.class_data)),
        ("archive_options", jvm::ARCHIVE_OPTIONS.join(" ")),
        ("examples_jar", text(hadoop.jars.join(EXAMPLES_JAR))),
        ("streaming_jar", text(hadoop.jars.join(STREAMING_JAR))),
    ];
    let settings = settings.map(|(name, value)| format!("{name}={}\n", shell_word(&value))).concat();
    let file = |name| (format!("bin/{name}"), format!("#!/bin/sh\nprogram={name}\n{settings}{SCRIPT}"));
    ["hadoop", "hdfs", "mapred", "yarn"].map(file).into()
}

/// Hadoop's commands, and the settings that they use outside a job.
pub(super) fn cluster_files(cluster: &ClusterContext) -> Properties {
    let conf = cluster.folder.join("conf");
    let submitter = Submitter { conf: &conf, unit: None, variables: Properties::new(), properties: &Properties::new() };
    let mut files = scripts(cluster);
    files.extend(client_files(cluster, &submitter).into_iter().map(|(name, file)| (format!("conf/{name}"), file)));
    let logging = logging::files(cluster, "INFO", &Properties::new());
    files.extend(logging.into_iter().map(|(name, file)| (format!("{RESOURCES}/{name}"), file)));
    // HDFS's client names these, and the file system shell fails for want of any that is named before it starts.
    let empty = site_file(&Properties::new());
    files.extend(["default", "site"].map(|kind| (format!("{RESOURCES}/hdfs-rbf-{kind}.xml"), empty.clone())));
    files
}
