//! Log4j's configuration.

use crate::formats::properties_file;
use crate::{Properties, properties_of};

/// Loggers whose warnings come with healthy jobs, each with the level that silences them.
const NOISY: [(&str, &str); 14] = [
    ("DataNucleus", "error"),
    ("com.google.cloud.hadoop.fs.gcs.GhfsGlobalStorageStatistics", "error"),
    ("org.apache.hadoop.hive.conf.HiveConf", "error"),
    ("org.apache.hadoop.hive.metastore.HiveMetaStore", "error"),
    ("org.apache.hadoop.hive.metastore.ObjectStore", "error"),
    ("org.apache.hadoop.hive.metastore.RetryingHMSHandler", "fatal"),
    ("org.apache.hadoop.hive.ql.session.SessionState", "error"),
    ("org.apache.hadoop.metrics2", "error"),
    ("org.apache.hadoop.util.NativeCodeLoader", "error"),
    ("org.apache.spark.ExecutorAllocationManager", "error"),
    ("org.apache.spark.sql.catalyst.analysis.ResolveSessionCatalog", "error"),
    ("org.apache.spark.sql.catalyst.util.SparkStringUtils", "error"),
    ("org.apache.spark.util.HadoopFSUtils", "error"),
    ("org.apache.thrift.server.TThreadPoolServer", "fatal"),
];

pub(crate) const LOG4J_FILE: &str = "log4j2.properties";
pub(crate) const BRIDGE_FILE: &str = "logging.properties";

/// Files for a `conf` folder, by name. `levels` goes from a logger's name, or `root`, to a level.
pub(crate) fn log_files(levels: &Properties) -> [(&'static str, String); 2] {
    // The connector logs through Java's own logging.
    let bridge = "handlers=org.slf4j.bridge.SLF4JBridgeHandler\n";
    [(LOG4J_FILE, log_file(levels)), (BRIDGE_FILE, bridge.into())]
}

fn log_file(levels: &Properties) -> String {
    let mut file = properties_of([
        ("appender.console.type", "Console"),
        ("appender.console.name", "console"),
        ("appender.console.target", "SYSTEM_ERR"),
        ("appender.console.layout.type", "PatternLayout"),
        ("appender.console.layout.pattern", "%d{yy/MM/dd HH:mm:ss} %p %c{1}: %m%n%ex"),
        ("rootLogger.appenderRef.console.ref", "console"),
        ("rootLogger.level", levels.get("root").map_or("warn", String::as_str)),
    ]);
    // A level that the user gives to a package holds for everything in it.
    let is_chosen = |logger: &str| {
        levels.keys().any(|name| name == "root" || format!("{logger}.").starts_with(&format!("{name}.")))
    };
    let quietened = NOISY.into_iter().filter(|(logger, _)| !is_chosen(logger));
    let chosen = levels.iter().filter(|(name, _)| *name != "root").map(|(name, level)| (name.as_str(), level.as_str()));
    for (index, (name, level)) in quietened.chain(chosen).enumerate() {
        file.insert(format!("logger.l{index}.name"), name.into());
        file.insert(format!("logger.l{index}.level"), level.into());
    }
    properties_file(&file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_package_is_not_quietened() {
        let file = log_file(&properties_of([("org.apache.hadoop", "DEBUG")]));
        assert!(file.contains("rootLogger.level=warn\n") && file.contains(".name=org.apache.hadoop\n"));
        assert!(file.contains("=DataNucleus") && !file.contains("NativeCodeLoader"));
    }
}
