//! What every process of a cluster has, whatever its engine.

pub(crate) mod context;
pub(crate) mod environment;
pub(crate) mod home;
pub(crate) mod on_demand;
pub(crate) mod private_folder;
pub(crate) mod sizing;
pub(crate) mod tools;
pub(crate) mod view;
