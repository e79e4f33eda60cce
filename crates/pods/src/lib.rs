//! Units as pods on Kubernetes.
//!
//! A pod is created behind a scheduling gate, which is lifted only once the pod's uid is on the server's disk. So a
//! pod that the disk does not know has never run, and one that it knows is never made again. A finalizer keeps the
//! pod's status until the outcome is on the disk too. Where servers share a [`Ledger`], that stands in for the disk,
//! and only pods' output is kept on it.

mod account;
mod api;
mod error;
mod folder;
mod handover;
mod keeper;
mod ledger;
mod logs;
mod manifest;
mod object;
mod remove;
mod resume;
mod runtime;
mod start;
mod status;
mod target;
mod unit;
mod watch;

pub use account::SERVICE_ACCOUNT;
pub use error::Error;
pub use ledger::{Ledger, Succession};
pub use runtime::PodRuntime;
pub use target::Target;
