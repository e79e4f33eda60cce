//! Hearth's one client of Kubernetes, and the objects that it sends and reads.

pub(crate) mod account;
pub(crate) mod api;
pub(crate) mod by_path;
pub(crate) mod manifest;
pub(crate) mod object;
pub(crate) mod target;
