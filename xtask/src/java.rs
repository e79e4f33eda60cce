//! The linter and the unit tests of the Java, on a JDK and a Maven from the cache.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use hearth_images::trust_store_command;

use crate::clients::{install_environment, program};
use crate::sources::Sources;
use crate::{run, workspace_root};

pub fn lint() -> Result<()> {
    let sources = Sources::find(&["java"])?;
    let prefix = install_environment("java")?;
    let mut checkstyle = on_java(&prefix, "checkstyle")?;
    run(checkstyle.current_dir(&sources.root).args(["-c", "jvm/checkstyle.xml"]).args(&sources.checked))
}

/// The user's `settings.xml` decides where Maven's downloads come from, and where they are kept.
pub fn test() -> Result<()> {
    let prefix = install_environment("java")?;
    let scratch = tempfile::tempdir()?;
    run(&mut trust_store_command(&prefix.join("lib/jvm"), &scratch.path().join("trust.jks"))?)?;

    // mvn splits this variable at spaces, hence the relative path. The user's options come last and so win.
    let mut options = OsString::from("-Djavax.net.ssl.trustStore=trust.jks -XX:TieredStopAtLevel=1 ");
    options.push(env::var_os("MAVEN_OPTS").unwrap_or_default());
    let mut mvn = on_java(&prefix, "mvn")?;
    mvn.current_dir(&scratch).env("MAVEN_OPTS", options).arg("--file").arg(workspace_root().join("jvm"));
    run(mvn.args(["--batch-mode", "--no-transfer-progress", "--strict-checksums", "test"]))
}

/// A program of the prefix, which finds the prefix's Java and not the host's.
fn on_java(prefix: &Path, name: &str) -> Result<Command> {
    let mut command = program(prefix, name)?;
    command.env("JAVA_HOME", prefix.join("lib/jvm"));
    Ok(command)
}
