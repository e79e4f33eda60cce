//! Java command lines.

use std::path::Path;

use hearth_images::Engine;

use crate::context::text;
use crate::{ClusterContext, Install, Properties, logging};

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

/// For JVMs that only coordinate: the quick compiler alone.
pub(crate) const COORDINATING: &[&str] = &["-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=128m"];

/// For JVMs that run tasks: the optimising compiler waits for ten times its usual counts, which start-up code does
/// not reach and a long job's loops soon do.
pub(crate) const COMPUTING: &[&str] = &[
    "-XX:Tier4InvocationThreshold=50000",
    "-XX:Tier4MinInvocationThreshold=6000",
    "-XX:Tier4CompileThreshold=150000",
    "-XX:Tier4BackEdgeThreshold=400000",
];

/// At its own address an archive needs no patching, so every JVM shares its pages.
pub(crate) const ARCHIVE_OPTIONS: [&str; 3] =
    ["-Xlog:cds*=off", "-XX:+UnlockDiagnosticVMOptions", "-XX:ArchiveRelocationMode=0"];

/// Options for every JVM, executors too. Without the first, Java writes to /tmp whatever its temporary folder is.
pub(crate) fn common_options(temporary: &Path, conf: &Path) -> Vec<String> {
    vec![
        "-XX:-UsePerfData".into(),
        "-Dfile.encoding=UTF-8".into(),
        "-Dio.netty.tryReflectionSetAccessible=true".into(),
        format!("-Djava.io.tmpdir={}", text(temporary)),
        format!("-Djava.util.logging.config.file={}", text(conf.join(logging::BRIDGE_FILE))),
        format!("-Dlog4j2.configurationFile={}", text(conf.join(logging::LOG4J_FILE))),
    ]
}

/// Options that load Spark's classes from the engine's archive, for a JVM whose class path starts with Spark's jars and
/// then [`added_class_path`]. There are none in a pod, or with a Spark home of the cluster's own.
pub(crate) fn class_data(cluster: &ClusterContext) -> Vec<String> {
    if cluster.spark_home() == cluster.install.spark_home { archive(&cluster.install.class_data) } else { Vec::new() }
}

/// Java does without an archive that is missing or does not fit, so the options do not depend on its being made.
pub(crate) fn archive(file: &Path) -> Vec<String> {
    if file.as_os_str().is_empty() {
        return Vec::new();
    }
    ARCHIVE_OPTIONS.map(String::from).into_iter().chain([format!("-XX:SharedArchiveFile={}", text(file))]).collect()
}

/// One of Spark's JVMs, up to the main class. `conf` follows the jars, since an archive allows no folder before them.
/// A user's `extra_class_path` has to precede them, and so costs the archive.
pub(crate) fn spark(
    cluster: &ClusterContext,
    memory_mb: u64,
    conf: &Path,
    extra_class_path: Option<&String>,
    options: Vec<String>,
) -> Vec<String> {
    let class_data = class_data(cluster);
    if extra_class_path.is_some() || class_data.is_empty() {
        let first = [text(conf)].into_iter().chain(extra_class_path.cloned()).collect();
        return command(cluster, memory_mb, first, options);
    }
    let class_path = vec![text(cluster.spark_home().join("jars/*")), added_class_path(&cluster.install), text(conf)];
    java(cluster, memory_mb, class_path, [class_data, options].concat())
}

/// The command up to the main class. `first_on_class_path` comes before the image's jars.
pub(crate) fn command(
    cluster: &ClusterContext,
    memory_mb: u64,
    first_on_class_path: Vec<String>,
    options: Vec<String>,
) -> Vec<String> {
    let (install, mut class_path) = (&cluster.install, first_on_class_path);
    class_path.extend([text(cluster.spark_home().join("jars/*")), added_class_path(install)]);
    java(cluster, memory_mb, class_path, options)
}

/// The same with no class path but the one given.
pub(crate) fn java(
    cluster: &ClusterContext,
    memory_mb: u64,
    class_path: Vec<String>,
    options: Vec<String>,
) -> Vec<String> {
    let mut argv = vec![text(cluster.install.java_home.join("bin/java")), format!("-Xmx{memory_mb}m")];
    argv.extend(["-XX:+IgnoreUnrecognizedVMOptions".into(), cluster.home_option()]);
    argv.extend(OPENED_PACKAGES.map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")));
    argv.push("--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED".into());
    if cluster.install.engine == Engine::Spark41 {
        argv.extend(SPARK_4_OPTIONS.map(String::from));
    }
    argv.extend(options);
    argv.extend(["-cp".into(), class_path.join(":")]);
    argv
}

/// What the image adds to Spark's own jars.
pub(crate) fn added_class_path(install: &Install) -> String {
    format!("{}:{}", text(&install.gcs_connector), text(&install.hearth_jar))
}

pub(crate) fn is_options_key(key: &str) -> bool {
    let name = key.strip_prefix("spark.driver.").or_else(|| key.strip_prefix("spark.executor."));
    matches!(name, Some("extraJavaOptions" | "defaultJavaOptions"))
}

/// The options that a job's properties give to its `driver` or `executor`.
pub(crate) fn chosen_options(properties: &Properties, role: &str) -> Vec<String> {
    let options = |name| split_options(properties.get(&format!("spark.{role}.{name}"))?);
    let all = ["defaultJavaOptions", "extraJavaOptions"].into_iter().filter_map(options).flatten();
    all.filter(|option| !option.is_empty()).collect()
}

/// Java refuses to start with two collectors.
pub(crate) fn selects_collector(option: &str) -> bool {
    ["Serial", "Parallel", "G1", "Z", "Shenandoah", "Epsilon"].iter().any(|name| option == format!("-XX:+Use{name}GC"))
}

/// Splits options as Spark does for executors: at white space, with both kinds of quotation mark, and with backslash
/// escapes inside double ones. `None` if a quotation is not closed.
pub(crate) fn split_options(text: &str) -> Option<Vec<String>> {
    let mut options = Vec::new();
    let mut option: Option<String> = None;
    let mut quote = None;
    let mut rest = text.chars();
    while let Some(c) = rest.next() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some('"'), '\\') => option.get_or_insert_default().push(rest.next()?),
            (None, '"' | '\'') => {
                quote = Some(c);
                option.get_or_insert_default();
            }
            (None, _) if c.is_ascii_whitespace() => options.extend(option.take()),
            _ => option.get_or_insert_default().push(c),
        }
    }
    options.extend(option);
    quote.is_none().then_some(options)
}

pub(crate) fn join_options(options: &[String]) -> String {
    let quoted = |option: &String| format!("\"{}\"", option.replace('\\', "\\\\").replace('"', "\\\""));
    options.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quotation_keeps_an_option_whole() {
        let options = split_options(" -Da='b \\c'\n-Dd=\"e \\\"f\\\"\"  -Dg=h\\i").unwrap();
        assert_eq!(options, ["-Da=b \\c", "-Dd=e \"f\"", "-Dg=h\\i"]);
        assert_eq!(split_options("-Da=\"b\\"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn joined_options_split_back(options in prop::collection::vec("[-a é'\"\\\\\t]{0,8}", 0..5)) {
            prop_assert_eq!(split_options(&join_options(&options)), Some(options));
        }
    }
}
