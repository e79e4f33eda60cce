//! A cluster's packages and initialization actions.

pub(crate) mod settings;
pub(crate) mod steps;
