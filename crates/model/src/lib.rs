//! Dataproc's rules: validation, defaults, state machines and the workflow graph. Nothing here does I/O.

pub mod autoscaling;
pub mod azure;
pub mod batch;
pub mod cluster;
mod driver;
pub mod fields;
pub mod gdc;
pub mod image;
pub mod job;

pub mod machine;
pub mod metastore;
pub mod names;
pub mod peripherals;
mod properties;
pub mod run;
mod supervisor;
pub mod tags;
pub mod time;
pub mod unit;
pub mod warm;
pub mod workflow;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
