//! What a planner knows about one run-once process.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    #[default]
    Absent,
    Starting,
    /// A pod that has not started yet, with the reason.
    Held(String),
    /// With what the process has reported about itself.
    Running(BTreeMap<String, String>),
    Succeeded,
    /// With the cause, as a user should read it.
    Failed(String),
}

impl Unit {
    pub fn has_ended(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(_))
    }

    pub fn reported(&self, key: &str) -> Option<&str> {
        match self {
            Self::Running(report) => report.get(key).map(String::as_str),
            _ => None,
        }
    }
}

/// Whether an engine can be used yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Readiness {
    #[default]
    Ready,
    Installing,
    Failed(String),
}

/// What to do with a driver's unit, once its job or batch is committed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Wait,
    Start,
    Stop,
    /// The outcome of this unit is stored, so its evidence can go.
    Remove(String),
}
