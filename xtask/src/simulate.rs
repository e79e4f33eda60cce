//! Runs the seeded simulation of the reconcilers, which is a test of `hearth-dataproc`, at any length.

use std::num::NonZeroU64;

use anyhow::Result;

use crate::check::cargo;

const SCHEDULES: u64 = 10_000;
const TEST: &str = "simulation::tests::schedules_keep_every_invariant";

#[derive(clap::Args)]
pub struct Options {
    /// How many, with consecutive seeds. A single one prints its trace [default: 10000, or 1 with --seed]
    #[arg(long, value_name = "N")]
    schedules: Option<NonZeroU64>,
    /// The first seed [default: 0]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
}

pub fn run(options: &Options) -> Result<()> {
    let schedules = options.schedules.map_or(if options.seed.is_some() { 1 } else { SCHEDULES }, NonZeroU64::get);
    let mut test = cargo();
    // Naming the package would change the dependencies' features, and build them again.
    test.args(["test", "--locked", "--quiet", "--workspace", "--lib", "--", "--exact", TEST, "--nocapture"]);
    test.env("SIMULATION_SCHEDULES", schedules.to_string());
    crate::run(test.env("SIMULATION_SEED", options.seed.unwrap_or(0).to_string()))
}
