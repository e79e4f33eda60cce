//! The commands `hadoop`, `hdfs`, `yarn` and `mapred`.

use hearth_images::Addon;
use hearth_model::cluster::Service;

use super::{ARCHIVED_ENTRIES, EXAMPLES_JAR, RESOURCES, STREAMING_JAR, framework_class_path};
use crate::context::text;
use crate::formats::shell_word;
use crate::{ClusterContext, Properties, jvm};

const SCRIPT: &str = include_str!("command.sh");

/// By path in the cluster's folder.
pub(super) fn files(cluster: &ClusterContext) -> Properties {
    let hadoop = cluster.install.addon(Addon::Hadoop);
    let spark_class_path = [text(cluster.spark_home().join("jars/*")), jvm::added_class_path(&cluster.install)];
    let class_path = framework_class_path(cluster);
    let (archived, rest) = class_path.split_at(ARCHIVED_ENTRIES);
    let has_hdfs = cluster.ports.contains_key(&Service::Hdfs);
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
