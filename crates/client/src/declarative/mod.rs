//! Resources kept in files, as Crossplane's manifests, and made true through the public API alone.
//!
//! There is no state file: a [`Plan`] compares [`Manifests`] with what the server has. Reading them needs no server.
//!
//! ```
//! use hearth_client::declarative::{Manifests, Scope};
//!
//! let text = "
//! apiVersion: dataproc.gcp.upbound.io/v1beta2
//! kind: Cluster
//! metadata: {name: etl}
//! spec:
//!   forProvider:
//!     clusterConfig:
//!       workerConfig: {numInstances: 3, machineType: n2-standard-8}
//! ";
//! let scope = Scope::new("local", "us-central1");
//! let manifests = Manifests::parse([("etl.yaml", text)], &scope)?;
//! let cluster = &manifests.all()[0];
//! assert_eq!(cluster.id.to_string(), "projects/local/regions/us-central1/clusters/etl");
//! assert_eq!(cluster.body()["config"]["workerConfig"]["machineTypeUri"], "n2-standard-8");
//!
//! let mistake = Manifests::parse([("etl.yaml", &*text.replace("machineType", "machineTyp"))], &scope).unwrap_err();
//! assert!(mistake.to_string().starts_with("etl.yaml:8:") && mistake.to_string().contains("machineType?"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Resources`] has the calls. `examples/declarative.rs` makes each of them against a running server.

mod diff;
mod error;
mod export;
mod id;
mod json_schema;
mod kinds;
mod manifests;
mod ownership;
mod planning;
mod resources;
mod tree;

pub use diff::Change;
pub use error::{Error, Position, Remark, Result};
pub use export::{Resource, to_yaml};
use hearth_aip::spelling::suggestion;
pub use id::{Id, Scope};
pub use json_schema::json_schema;
pub use kinds::Kind;
pub use kinds::schema::Mapping;
pub use manifests::{Manifest, Manifests};
pub use planning::{Action, Event, Plan, Step};
pub use resources::Resources;

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7470);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
