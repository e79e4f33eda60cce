//! From a workload or a cluster to arguments, environment and files. Nothing here does I/O.

mod advice;
mod context;
mod custom;
mod daemons;
mod driver;
mod environment;
mod failure;
mod fit;
mod formats;
mod hadoop;
mod history;
mod hive;
mod initialization;
mod jvm;
pub mod kubernetes;
mod logging;
mod manifests;
mod node;
mod pig;
mod placement;
mod plan;
mod pods;
mod properties;
mod r;
pub mod readings;
mod runners;
mod services;
mod site;
mod sizing;
mod tools;
mod trino;
pub mod warm;

pub use context::{ClusterContext, Install, JobContext, StorageAccess};
pub use custom::{Customization, HOST_MOUNT, ROOT, SETTINGS_FILE, VIEW_PROBE, View, apply_settings};
pub use daemons::{master, metastore, worker};
pub use failure::failure_cause;
pub use initialization::{editable_files, initialize, metadata_file, tool_files};
pub use node::{LOCALE, TIME_ZONE};
pub use pods::PodContext;
pub use properties::{check_cluster_properties, check_job_properties};
pub use runners::{addon, driver, driver_memory_mb, engine_of};
pub use services::{NODES_FILE, cluster_files, lease, service};
pub use sizing::{Demand, Host, Sizing, max_workers, size_cluster};

type Properties = std::collections::BTreeMap<String, String>;

fn properties_of<const N: usize>(pairs: [(&str, &str); N]) -> Properties {
    pairs.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7470);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
