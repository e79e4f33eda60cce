//! Units as pods on Kubernetes.
//!
//! A pod is created behind a scheduling gate, which is lifted only once the pod's uid is on the server's disk. So a
//! pod that the disk does not know has never run, and one that it knows is never made again. A finalizer keeps the
//! pod's status until the outcome is on the disk too. Where servers share a [`Ledger`], that stands in for the disk,
//! and only pods' output is kept on it.

mod error;
mod folder;
mod handover;
mod keeper;
mod kubernetes;
mod ledger;
mod logs;
mod remove;
mod resume;
mod runtime;
mod shared;
mod start;
mod status;
mod unit;
mod watch;

pub use error::Error;
pub use kubernetes::account::SERVICE_ACCOUNT;
pub use kubernetes::by_path::RequestError;
pub use kubernetes::target::Target;
pub use ledger::{Ledger, Succession};
pub use runtime::PodRuntime;
