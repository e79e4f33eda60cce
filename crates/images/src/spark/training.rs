//! The run of Spark that lists the classes for its archive, and leaves the template of a metastore's database.

use std::fs;

use crate::error::AtPath;
use crate::jvm::ClassDataArchive;
use crate::layer::Build;
use crate::{Error, Installed};

pub(crate) const SCRIPT: &str = include_str!("../../python/training.py");
/// In the archive's layer.
pub(crate) const METASTORE_TEMPLATE: &str = "metastore";
const OPENED_PACKAGES: &str = "java.io java.lang java.lang.invoke java.lang.reflect java.net java.nio java.util \
                               java.util.concurrent java.util.concurrent.atomic jdk.internal.ref sun.nio.ch \
                               sun.nio.cs sun.security.action sun.util.calendar";
/// As a job's, so that the same classes read it.
const LOGGING: &str = "appender.console.type=Console\nappender.console.name=console\n\
                       appender.console.layout.type=PatternLayout\n\
                       appender.console.layout.pattern=%d{yy/MM/dd HH:mm:ss} %p %c{1}: %m%n%ex\n\
                       rootLogger.appenderRef.console.ref=console\nrootLogger.level=error\n";

pub(crate) fn run(archive: &ClassDataArchive, spark: &Installed, build: &Build) -> Result<String, Error> {
    let scratch = &build.scratch;
    for (name, content) in [("training.py", SCRIPT), ("log4j2.properties", LOGGING)] {
        fs::write(scratch.join(name), content).at(scratch)?;
    }
    // A worker keeps its executors' files in Spark's home.
    let home = scratch.join("home");
    fs::create_dir(&home).at(&home)?;
    for name in ["jars", "python"] {
        std::os::unix::fs::symlink(spark.spark_home.join(name), home.join(name)).at(&home)?;
    }
    let mut java = archive.java(build)?;
    java.envs([("JAVA_HOME", &spark.java_home), ("PYSPARK_PYTHON", &spark.python), ("SPARK_HOME", &home)]);
    java.envs(["HOME", "SPARK_LOCAL_DIRS", "TMPDIR"].map(|name| (name, scratch)));
    java.envs(["SPARK_LOCAL_HOSTNAME", "SPARK_LOCAL_IP"].map(|name| (name, "127.0.0.1")));
    java.envs([("GCE_METADATA_HOST", "127.0.0.1:1"), ("SPARK_SCALA_VERSION", spark.engine.scala())]);
    java.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    java.args(OPENED_PACKAGES.split(' ').map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")));
    // The dump checks the classes.
    java.args(["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]);
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:MetaspaceSize=256m"]);
    java.args(["-XX:DumpLoadedClassList=driver.classes", "-Dlog4j2.configurationFile=log4j2.properties"]);
    java.arg(format!("-Djava.io.tmpdir={}", scratch.display()));
    build.run("run Spark to list its classes", java.args(["org.apache.spark.deploy.SparkSubmit", "training.py"]))?;

    fs::rename(scratch.join("template"), build.folder.join(METASTORE_TEMPLATE)).at(build.folder)?;
    let mut lists = String::new();
    for name in ["driver.classes", "executor.classes", "named.classes"] {
        let list = fs::read_to_string(scratch.join(name)).at(&scratch.join(name))?;
        // An executor is killed, and may be in the middle of a line.
        lists.extend(list.split_inclusive('\n').filter(|line| line.ends_with('\n')));
    }
    Ok(lists)
}
