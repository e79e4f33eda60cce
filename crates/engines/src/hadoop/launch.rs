//! The class path, options and environment of Hadoop's JVMs.

use std::path::Path;

use hearth_images::Addon;

use crate::config::{Properties, text};
use crate::jvm;
use crate::node::context::ClusterContext;
use crate::node::environment;
use crate::node::private_folder::PrivateFolder;

/// In the cluster's folder, and on the class path of Hadoop's clients.
pub(super) const RESOURCES: &str = "hadoop";

pub(super) const ARCHIVED_ENTRIES: usize = 2;

/// Starts of the names of further variables that stay Hearth's, whatever a cluster's `hadoop-env` and its kin say.
const OWN_VARIABLES: [&str; 2] = ["HEARTH_", "TMPDIR"];

/// For a JVM that only coordinates, and ends soon or idles.
const LIGHT: [&str; 3] = ["-XX:+UseSerialGC", "-XX:MetaspaceSize=128m", "-Djava.net.preferIPv4Stack=true"];

/// For a JVM that runs Hadoop's own classes, where checking them is a large part of the start.
pub(super) const UNVERIFIED: [&str; 2] = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"];

/// For clients, daemons and containers alike. The first [`ARCHIVED_ENTRIES`] are those of Hadoop's archive.
pub(super) fn framework_class_path(cluster: &ClusterContext) -> [String; 5] {
    let (install, hadoop) = (&cluster.install, cluster.install.addon(Addon::Hadoop));
    let resources = cluster.folder.join(RESOURCES);
    [&hadoop.hearth_jar, &hadoop.jars.join("*"), &resources, &install.gcs_connector, &install.hearth_jar].map(text)
}

/// An archive allows no folder before its jars, and those have none of the files that `conf` has.
pub(super) fn class_path(cluster: &ClusterContext, conf: &Path) -> Vec<String> {
    let mut class_path = framework_class_path(cluster).to_vec();
    class_path.insert(ARCHIVED_ENTRIES, text(conf));
    class_path
}

/// `chosen` come last, so that they win.
pub(super) fn options(cluster: &ClusterContext, temporary: &Path, conf: &Path, chosen: Vec<String>) -> Vec<String> {
    let mut options = jvm::common_options(temporary, conf);
    options.extend(jvm::archive(&cluster.install.addon(Addon::Hadoop).class_data));
    options.extend(jvm::COORDINATING.iter().chain(&LIGHT).map(ToString::to_string));
    if chosen.iter().any(|option| jvm::selects_collector(option)) {
        options.retain(|option| !jvm::selects_collector(option));
    }
    [options, chosen].concat()
}

pub(super) fn variables(cluster: &ClusterContext, folder: &PrivateFolder, prefixes: &[&str]) -> Properties {
    let mut env = environment::variables(&cluster.without_sparks_region(), &folder.conf(), &folder.temporary());
    for mut chosen in prefixes.iter().map(|prefix| cluster.section(prefix)) {
        chosen.retain(|name, _| !OWN_VARIABLES.iter().any(|start| name.starts_with(start)));
        environment::add_chosen(cluster, &mut env, chosen);
    }
    env
}
