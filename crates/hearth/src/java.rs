//! `hearth java`: has a warm JVM do what a Java command would, or else becomes that command.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use hearth_engines::warm::Invocation;
use hearth_runtime::warm::{WarmUnit, exit_as};

/// A worker tells an executor to end just as its driver does, and only the driver's way leaves the JVM fit for use.
const EXECUTORS_STOP_DELAY: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct Options {
    units: PathBuf,
    /// What the ids of the JVMs to try start with
    prefix: String,
    #[arg(last = true, required = true)]
    argv: Vec<String>,
}

pub fn run(options: Options) -> Result<Infallible> {
    let env: Option<BTreeMap<_, _>> =
        std::env::vars_os().map(|(name, value)| name.into_string().ok().zip(value.into_string().ok())).collect();
    let java = env.and_then(|env| Invocation::parse(&options.argv, &env));
    if let Some(java) = java.as_ref().filter(|java| java.verdict_file().is_some_and(|file| file.exists())) {
        let command = java.command(&std::env::current_dir()?);
        let stop_delay = if java.is_executor() { EXECUTORS_STOP_DELAY } else { Duration::ZERO };
        for unit in WarmUnit::all(&options.units, &options.prefix)? {
            if unit.spec().is_some_and(|spec| java.fits(&spec))
                && let Some(exit) = unit.delegate(&command, stop_delay)?
            {
                exit_as(&exit);
            }
        }
    }
    let argv = java.filter(Invocation::starts_with_spark).map_or(options.argv, |java| java.argv());
    let (program, arguments) = argv.split_first().context("there is no command")?;
    Err(Command::new(program).args(arguments).exec()).with_context(|| format!("could not run {program}"))
}
