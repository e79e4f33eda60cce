//! The options for how soon JVMs are ready for a job.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::FalseyValueParser;
use hearth_engines::Host;
use hearth_engines::warm::budget_mb;
use hearth_execution::WarmStarts;

#[derive(Args, Clone, Default)]
#[group(id = "warm")]
pub struct Options {
    /// Memory for JVMs that wait for jobs, in MB or as in 4g; 0 keeps none [default: a quarter of the host's]
    #[arg(long, env = "HEARTH_WARM_MEMORY", value_name = "SIZE", value_parser = budget_mb, help_heading = "Warm starts")]
    warm_memory: Option<u64>,
    /// Do without Java's optimising compiler: jobs of a few seconds take less CPU, and long ones take more
    #[arg(long, env = "HEARTH_QUICK_COMPILER", value_parser = FalseyValueParser::new(), help_heading = "Warm starts")]
    pub quick_compiler: bool,
    /// Make no class-data archives in the background, for a cache that will be thrown away
    #[arg(long, env = "HEARTH_NO_ARCHIVES", value_parser = FalseyValueParser::new(), help_heading = "Warm starts")]
    pub no_archives: bool,
}

impl Options {
    pub fn resolve(&self, host: &Host, units: PathBuf, spares: bool) -> Result<Option<WarmStarts>> {
        let (program, budget_mb) = (std::env::current_exe()?, self.warm_memory.unwrap_or(host.memory_mb / 4));
        Ok(cfg!(target_os = "linux").then_some(WarmStarts { program, units, budget_mb, spares }))
    }
}
