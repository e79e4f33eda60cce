//! From each API's request for Spark to its workload.

pub(crate) mod application;
pub(crate) mod batch;
pub(super) mod job;
