//! Java command lines.

use std::path::Path;

use hearth_images::Engine;

use super::options::archive;
use crate::config::text;
use crate::node::context::{ClusterContext, added_class_path};

/// What Spark's launcher would add. Spark adds them to its executors itself.
const OPENED_PACKAGES: [&str; 14] = [
    "java.io",
    "java.lang",
    "java.lang.invoke",
    "java.lang.reflect",
    "java.net",
    "java.nio",
    "java.util",
    "java.util.concurrent",
    "java.util.concurrent.atomic",
    "jdk.internal.ref",
    "sun.nio.ch",
    "sun.nio.cs",
    "sun.security.action",
    "sun.util.calendar",
];

/// What else the launcher of Spark 4 would add.
const SPARK_4_OPTIONS: [&str; 4] = [
    "--enable-native-access=ALL-UNNAMED",
    "-Dio.netty.allocator.type=pooled",
    "-Dio.netty.handler.ssl.defaultEndpointVerificationAlgorithm=NONE",
    "-Djdk.reflect.useDirectMethodHandle=false",
];

/// A command line up to its main class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Jvm {
    pub java: String,
    pub options: Vec<String>,
    pub class_path: Vec<String>,
}

impl Jvm {
    pub fn argv(&self) -> Vec<String> {
        [std::slice::from_ref(&self.java), &self.options, &["-cp".into(), self.class_path.join(":")]].concat()
    }
}

/// Options that load Spark's classes from the engine's archive, for a JVM whose class path starts with Spark's jars and
/// then [`added_class_path`]. There are none in a pod, or with a Spark home of the cluster's own.
pub(crate) fn class_data(cluster: &ClusterContext) -> Vec<String> {
    if cluster.spark_home() == cluster.install.spark_home { archive(&cluster.install.class_data) } else { Vec::new() }
}

/// A JVM on the image's own jars, which are Spark's. `conf` follows the jars, since an archive allows no folder before them.
/// A user's `extra_class_path` has to precede them, and so costs the archive.
pub(crate) fn on_image_jars(
    cluster: &ClusterContext,
    memory_mb: u64,
    conf: &Path,
    extra_class_path: Option<&String>,
    options: Vec<String>,
) -> Jvm {
    let class_data = class_data(cluster);
    if extra_class_path.is_some() || class_data.is_empty() {
        let first = [text(conf)].into_iter().chain(extra_class_path.cloned()).collect();
        return before_image_jars(cluster, memory_mb, first, options);
    }
    let class_path = vec![text(cluster.spark_home().join("jars/*")), added_class_path(&cluster.install), text(conf)];
    java(cluster, memory_mb, class_path, [class_data, options].concat())
}

/// The same with no archive, and with `first_on_class_path` before the image's jars.
pub(crate) fn before_image_jars(
    cluster: &ClusterContext,
    memory_mb: u64,
    first_on_class_path: Vec<String>,
    options: Vec<String>,
) -> Jvm {
    let (install, mut class_path) = (&cluster.install, first_on_class_path);
    class_path.extend([text(cluster.spark_home().join("jars/*")), added_class_path(install)]);
    java(cluster, memory_mb, class_path, options)
}

/// The same with no class path but the one given.
pub(crate) fn java(cluster: &ClusterContext, memory_mb: u64, class_path: Vec<String>, options: Vec<String>) -> Jvm {
    let mut all = vec![format!("-Xmx{memory_mb}m"), "-XX:+IgnoreUnrecognizedVMOptions".into(), cluster.home_option()];
    all.extend(OPENED_PACKAGES.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")));
    all.push("--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED".into());
    if cluster.install.engine == Engine::Spark41 {
        all.extend(SPARK_4_OPTIONS.map(String::from));
    }
    all.extend(options);
    Jvm { java: text(cluster.install.java_home.join("bin/java")), options: all, class_path }
}
