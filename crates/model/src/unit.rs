//! What a planner knows about one run-once process.

use std::collections::BTreeMap;

/// Starts the line of a status that says what its resource waits for.
pub const WAITING: &str = "Hearth is waiting for ";
const MAX_WAIT_CHARACTERS: usize = 1000;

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
    /// For this, as it follows [`WAITING`].
    Waiting(String),
    Failed(String),
}

/// A status whose last line says `what` is waited for, in place of any such line that it had.
pub fn with_wait(status: &str, what: Option<&str>) -> String {
    let (earlier, last) = status.rsplit_once('\n').unwrap_or(("", status));
    let own = if last.starts_with(WAITING) { earlier } else { status };
    let Some(what) = what else { return own.to_owned() };
    let what: String = what.lines().next().unwrap_or_default().chars().take(MAX_WAIT_CHARACTERS).collect();
    format!("{own}{}{WAITING}{}.", if own.is_empty() { "" } else { "\n" }, what.trim_end_matches('.'))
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_wait_replaces_the_last_and_leaves_the_status_as_it_was(
            status in "[a.\n]{0,6}",
            first in "[b.\n]{0,6}",
            second in "c{1,3}",
        ) {
            let shown = with_wait(&with_wait(&status, Some(&first)), Some(&second));
            prop_assert_eq!(shown.lines().last().unwrap(), format!("Hearth is waiting for {second}."));
            prop_assert_eq!(with_wait(&shown, None), status);
        }
    }
}
