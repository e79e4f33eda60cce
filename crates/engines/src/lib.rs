//! From a request to a workload, and from a workload or a cluster to arguments, environment and files. Nothing here
//! does I/O.
//!
//! Imports go one way: from `registry` to the engines, and from them to what they share. Among the engines, Pig
//! builds on Hive, and all find their file systems through Hadoop's site files.

// What the engines share.
mod config;
mod failure;
mod job_type;
mod jvm;
mod node;

// The engines.
mod hadoop;
mod hive;
pub mod kubernetes;
mod metastore;
mod pig;
mod spark;
mod trino;

// What needs them all.
mod initialization;
mod registry;

pub use hadoop::daemons::NODES_FILE;
pub use initialization::settings::{SETTINGS_FILE, apply_settings};
pub use initialization::steps::{editable_files, initialize, metadata_file, tool_files};
pub use job_type::workload::{Program, Script, Workload};
pub use metastore::metastore;
pub use node::context::{ClusterContext, Install, JobContext, PodContext, StorageAccess, engine_of};
pub use node::home::{LOCALE, TIME_ZONE};
pub use node::private_folder::{lease, metrics_folder};
pub use node::sizing::{Host, RequestedSize, Sizing, max_workers};
pub use node::view::{Customization, HOST_MOUNT, ROOT, VIEW_PROBE, View};
pub use registry::{
    ToWorkload, accept_cluster, accept_job, addon, check_cluster_properties, check_cluster_runs, check_job,
    check_job_properties, cluster_files, driver, driver_memory_mb, failure_cause, field_table, on_demand_daemon,
    review_step, size_cluster, warm_roles,
};
pub use spark::daemons::{master, worker};
pub use spark::warm;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7470);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
