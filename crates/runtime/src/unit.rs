//! What a unit is told to do, and what can be seen of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnitSpec {
    /// The program, by its absolute path, and its arguments.
    pub argv: Vec<String>,
    /// The whole environment: nothing is inherited. The runtime adds `HEARTH_REPORT_FILE`.
    pub env: BTreeMap<String, String>,
    /// Text files, by path relative to the working folder, written before the start and readable by the owner alone.
    pub files: BTreeMap<String, String>,
    pub start: Start,
    /// For Kubernetes alone: a Pod whose first container has the image to run in. The runtime fills in the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pod: Option<serde_json::Value>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Start {
    #[default]
    Now,
    /// The runtime listens on this loopback port (0 for any free one) and reports it as `port`. The program starts at
    /// the first connection, with the listening socket as its standard input.
    OnFirstConnection { port: u16 },
    /// The program starts at once, as a [`crate::warm`] unit, with its listening socket as its standard input.
    #[serde(rename = "Resident")]
    Warm,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// Never started, so safe to start.
    Absent,
    /// Claimed, and about to start.
    Pending,
    /// Claimed, and not started yet, for the reason given.
    Held(String),
    /// `report` is the JSON object of strings that the program last renamed onto `$HEARTH_REPORT_FILE`. Daemons give
    /// their addresses and readiness that way.
    Running { report: BTreeMap<String, String> },
    /// Ended, with none of its processes left.
    Exited(Exit),
    /// It started, and its supervisor died without a record of the end. None of its processes is left.
    Lost,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The program could not be started, or was stopped first. The text says which.
    NotStarted(String),
}
