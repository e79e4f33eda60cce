//! Log4j's configuration.

use crate::config::formats::properties_file;
use crate::config::{Properties, properties_of};

/// Loggers whose warnings come with healthy jobs, each with the level that silences them.
const NOISY: [(&str, &str); 16] = [
    ("DataNucleus", "error"),
    ("com.google.cloud.hadoop.fs.gcs.GhfsGlobalStorageStatistics", "error"),
    ("io.vertx.core.impl.BlockedThreadChecker", "error"),
    ("org.apache.hadoop.hive.conf.HiveConf", "error"),
    ("org.apache.hadoop.hive.metastore.HiveMetaStore", "error"),
    ("org.apache.hadoop.hive.metastore.ObjectStore", "error"),
    ("org.apache.hadoop.hive.metastore.RetryingHMSHandler", "fatal"),
    ("org.apache.hadoop.hive.ql.session.SessionState", "error"),
    ("org.apache.hadoop.metrics2", "error"),
    ("org.apache.hadoop.util.NativeCodeLoader", "error"),
    ("org.apache.spark.ExecutorAllocationManager", "error"),
    // An executor may disconnect after its driver's endpoints have stopped.
    ("org.apache.spark.rpc.netty.Dispatcher", "error"),
    ("org.apache.spark.sql.catalyst.analysis.ResolveSessionCatalog", "error"),
    ("org.apache.spark.sql.catalyst.util.SparkStringUtils", "error"),
    ("org.apache.spark.util.HadoopFSUtils", "error"),
    ("org.apache.thrift.server.TThreadPoolServer", "fatal"),
];

pub(crate) const LOG4J_FILE: &str = "log4j2.properties";
pub(crate) const BRIDGE_FILE: &str = "logging.properties";

/// Files for a `conf` folder, by name. `levels` goes from a logger's name, or `root`, to a level. `own` are
/// the cluster's settings for the file, which a level given to the job overrides.
pub(crate) fn log_files(levels: &Properties, own: &Properties) -> [(&'static str, String); 2] {
    // The connector logs through Java's own logging.
    let bridge = "handlers=org.slf4j.bridge.SLF4JBridgeHandler\n";
    [(LOG4J_FILE, log_file(levels, own)), (BRIDGE_FILE, bridge.into())]
}

fn log_file(job_levels: &Properties, own: &Properties) -> String {
    let mut levels: Properties = own.iter().filter_map(|(key, value)| level_setting(key, value)).collect();
    levels.extend(job_levels.clone());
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
    let others = own.iter().filter(|(key, value)| !key.starts_with("log4j.") && level_setting(key, value).is_none());
    file.extend(others.map(|(key, value)| (key.clone(), value.clone())));
    properties_file(&file)
}

/// The logger and level of a setting for the root, or of one in Log4j 1's form, which Dataproc's older images have.
fn level_setting(key: &str, value: &str) -> Option<(String, String)> {
    let is_root = ["rootLogger.level", "log4j.rootLogger", "log4j.rootCategory"].contains(&key);
    let logger = if is_root { "root" } else { key.strip_prefix("log4j.logger.")? };
    Some((logger.to_owned(), value.split(',').next()?.trim().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clusters_settings_are_under_the_jobs_levels() {
        let own = [("log4j.rootCategory", "INFO, console"), ("log4j.logger.a", "DEBUG"), ("logger.b.name", "b")];
        let file = log_file(&properties_of([("a", "ERROR")]), &properties_of(own));
        assert!(file.contains("rootLogger.level=INFO\n") && file.contains("logger.b.name=b\n"));
        assert!(file.contains(".level=ERROR") && !file.contains("DEBUG"));
    }

    #[test]
    fn a_chosen_package_is_not_quietened() {
        let file = log_file(&properties_of([("org.apache.hadoop", "DEBUG")]), &Properties::new());
        assert!(file.contains("rootLogger.level=warn\n") && file.contains(".name=org.apache.hadoop\n"));
        assert!(file.contains("=DataNucleus") && !file.contains("NativeCodeLoader"));
    }
}
