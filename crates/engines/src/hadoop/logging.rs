//! The configuration of Log4j 1, which Hadoop's own jars use.

use crate::config::formats::properties_file;
use crate::config::{Properties, properties_of};
use crate::jvm::log4j2::BRIDGE_FILE;
use crate::node::context::ClusterContext;

/// Loggers that healthy jobs and daemons make noise in, each with the level that silences it.
const NOISY: [(&str, &str); 15] = [
    ("com.google.cloud.hadoop", "WARN"),
    ("com.google.cloud.hadoop.fs.gcs.GhfsGlobalStorageStatistics", "ERROR"),
    ("com.google.inject.servlet", "ERROR"),
    ("com.sun.jersey", "ERROR"),
    ("org.apache.hadoop.conf.Configuration", "WARN"),
    ("org.apache.hadoop.conf.Configuration.deprecation", "WARN"),
    ("org.apache.hadoop.io.retry.RetryInvocationHandler", "WARN"),
    ("org.apache.hadoop.ipc.Client", "ERROR"),
    ("org.apache.hadoop.mapred.JobConf", "WARN"),
    ("org.apache.hadoop.mapreduce.JobResourceUploader", "ERROR"),
    ("org.apache.hadoop.metrics2", "ERROR"),
    ("org.apache.hadoop.security.authentication.server", "ERROR"),
    ("org.apache.hadoop.util.NativeCodeLoader", "ERROR"),
    ("org.apache.hadoop.yarn.client.DefaultNoHARMFailoverProxyProvider", "WARN"),
    ("org.apache.hadoop.yarn.util.resource.ResourceUtils", "WARN"),
];

/// Files for a `conf` folder, by name. `levels` goes from a logger's name, or `root`, to a level.
pub(super) fn files(cluster: &ClusterContext, root_level: &str, levels: &Properties) -> [(&'static str, String); 2] {
    let file = log_file(root_level, cluster.section("hadoop-log4j"), levels);
    [
        ("log4j.properties", properties_file(&file)),
        (BRIDGE_FILE, "handlers=org.slf4j.bridge.SLF4JBridgeHandler\n".into()),
    ]
}

fn log_file(root_level: &str, of_cluster: Properties, levels: &Properties) -> Properties {
    let mut file = properties_of([
        ("hadoop.root.logger", &format!("{root_level},console")),
        ("log4j.appender.console", "org.apache.log4j.ConsoleAppender"),
        ("log4j.appender.console.layout", "org.apache.log4j.PatternLayout"),
        ("log4j.appender.console.layout.ConversionPattern", "%d{yy/MM/dd HH:mm:ss} %p %c{2}: %m%n"),
        ("log4j.appender.console.target", "System.err"),
        ("log4j.rootLogger", "${hadoop.root.logger}"),
    ]);
    // A level that the user gives to a package holds for everything in it.
    let is_chosen = |logger: &str| levels.keys().any(|name| format!("{logger}.").starts_with(&format!("{name}.")));
    let quietened = NOISY.into_iter().filter(|(logger, _)| !is_chosen(logger));
    file.extend(quietened.map(|(logger, level)| (format!("log4j.logger.{logger}"), level.into())));
    file.extend(of_cluster);
    for (name, level) in levels {
        let (key, appender) = match name.as_str() {
            "root" => ("log4j.rootLogger".into(), ",console"),
            _ => (format!("log4j.logger.{name}"), ""),
        };
        file.insert(key, format!("{}{appender}", level.to_ascii_uppercase()));
    }
    file
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_levels_win_over_the_clusters() {
        let of_cluster = properties_of([("log4j.logger.a", "ERROR"), ("log4j.logger.b", "ERROR")]);
        let levels = properties_of([("a", "debug"), ("org.apache.hadoop", "info"), ("root", "off")]);
        let file = log_file("INFO", of_cluster, &levels);
        assert_eq!([&file["log4j.logger.a"], &file["log4j.logger.b"]], ["DEBUG", "ERROR"]);
        assert_eq!(file["log4j.rootLogger"], "OFF,console");
        assert!(!file.contains_key("log4j.logger.org.apache.hadoop.metrics2"));
    }
}
