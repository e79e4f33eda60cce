//! The conventions that Google's APIs share. Nothing here knows about Dataproc.

pub mod error;
pub mod fields;
pub mod filter;
pub mod json;
pub mod location;
pub mod mask;
pub mod message;
pub mod names;
pub mod paging;
pub mod partial;
pub mod project;
pub mod request;
pub mod spelling;
pub mod template;

pub use error::{Code, Error, Result};

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
