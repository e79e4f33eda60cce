//! Hearth's development commands.

mod check;
mod clients;
mod dist;
mod fuzz;
mod generate;
mod java;
mod javascript;
mod lock;
mod ordinary_user;
mod simulate;
mod sources;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run the unit tests and the end-to-end tests, installing the engines and clients that they need
    Test {
        /// Add the tests that may need root, long downloads or heavy clients
        #[arg(long)]
        full: bool,
        /// For root: run the tests marked `ordinary_user` as nobody, who must be able to read HEARTH_CACHE_DIR
        #[arg(long, conflicts_with = "pytest_args")]
        ordinary_user: bool,
        /// Run only end-to-end tests, with these arguments for pytest
        #[arg(last = true)]
        pytest_args: Vec<String>,
    },
    /// Run the further cases of the end-to-end tests, which `test --full` leaves out
    Matrix {
        /// Arguments for pytest
        #[arg(last = true)]
        pytest_args: Vec<String>,
    },
    /// Run rustfmt, clippy, ruff, mypy, Checkstyle, Biome and tsc
    Lint,
    /// Import or apply a folder of published files, and compare each outcome with the folder's INDEX.tsv. The
    /// four definitions are read from `schemas` beside the folder
    Corpus { folder: PathBuf },
    /// Time jobs beside spark-submit, and the control plane. Fails on a wrong answer or a missed target
    Bench {
        /// Any of pyspark, workers, pi, chain, one, tpch, control and idle [default: all]
        names: Vec<String>,
        /// Runs of each side [default: 5 for short work, fewer for long]
        #[arg(long, value_name = "N")]
        runs: Option<NonZeroU32>,
        /// TPC-H's scale factor [default: one that takes the baseline over two minutes on two cores]
        #[arg(long, value_name = "FACTOR")]
        scale: Option<f64>,
        /// Turn warm starts off, and apply no target to jobs
        #[arg(long)]
        cold: bool,
        /// Measure an unoptimised build
        #[arg(long)]
        debug: bool,
    },
    /// Run jobs in a row on one cluster. Fails unless memory, threads, open files, disk and time stay flat
    Soak {
        /// How many
        #[arg(long, value_name = "N", default_value_t = 400)]
        jobs: u32,
        /// The cluster's workers, or 0 for a single node
        #[arg(long, value_name = "N", default_value_t = 0)]
        workers: u32,
        /// Measure an unoptimised build
        #[arg(long)]
        debug: bool,
    },
    /// Time 200 applications from request to driver pod, beside spark-submit in cluster mode
    BenchPods,
    /// Time a plan of 200 resources with no changes, beside OpenTofu's
    BenchPlan {
        /// Measure an optimised build
        #[arg(long)]
        release: bool,
    },
    /// Run the reconcilers through seeded schedules of requests, failures and crashes
    Simulate(simulate::Options),
    /// Kill the server, shims, workers and masters under a load of workflows, and count each step's effects. Then kill
    /// and pause the server while Spark commits, and read each table back
    Chaos {
        /// How often the server is killed under workflows, or 0 to skip that part
        #[arg(long, value_name = "N", default_value_t = 200)]
        kills: u32,
        /// How many of Spark's writes meet a kill or a pause, or 0 to skip that part
        #[arg(long, value_name = "N", default_value_t = 50)]
        writes: u32,
        #[arg(long, value_name = "S", default_value_t = 1)]
        seed: u64,
    },
    /// Fuzz the parsers, and check that their cost grows in step with their input (needs a C++ compiler)
    Fuzz {
        /// Any of growth, filters, field_paths, masks, routes, multipart and manifests [default: all]
        targets: Vec<String>,
        /// For each parser
        #[arg(long, value_name = "N", default_value_t = 600)]
        seconds: u32,
    },
    /// Picture every page of the console, light, dark and narrow
    Screenshots { folder: PathBuf },
    /// Build the release archive and its checksum, in the target folder's `dist` (needs git and GNU tar)
    Dist,
    /// Regenerate crates/api from Google's API definitions (needs npm)
    Generate,
    /// Solve xtask/requests again and rewrite the locks (needs micromamba and mvn)
    Lock {
        /// Only these, by the names of their files
        names: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Test { full, ordinary_user, pytest_args } => check::test(full, ordinary_user, &pytest_args),
        Task::Matrix { pytest_args } => check::matrix(&pytest_args),
        Task::Lint => check::lint(),
        Task::Corpus { folder } => check::corpus(&folder),
        Task::Bench { names, runs, scale, cold, debug } => check::bench(&names, runs, scale, cold, debug),
        Task::Soak { jobs, workers, debug } => check::soak(jobs, workers, debug),
        Task::BenchPods => check::bench_pods(),
        Task::BenchPlan { release } => check::bench_plan(release),
        Task::Simulate(options) => simulate::run(&options),
        Task::Chaos { kills, writes, seed } => check::chaos(kills, writes, seed),
        Task::Fuzz { targets, seconds } => fuzz::fuzz(&targets, seconds),
        Task::Screenshots { folder } => check::screenshots(&folder),
        Task::Dist => dist::dist(),
        Task::Generate => generate::run(),
        Task::Lock { names } => lock::run(&names),
    }
}

fn workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("could not start {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}
