//! The life of a driver, whether it belongs to a job, a batch or a GDC application.
//!
//! Each of those stores its state in its own API's terms, and so is an [`Owner`] that reads and writes them. Which
//! change follows from what was seen is decided here alone.

use crate::unit::{Action, Unit};

/// What decides the next step, as the owner has it stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct Status {
    /// The outcome is stored, and there will be no other attempt.
    pub has_ended: bool,
    /// The driver is expected, and has not been seen to run.
    pub is_starting: bool,
    pub is_pod: bool,
    pub cancellation: Option<Cancellation>,
    /// Why Hearth is ending the driver, when no user asked it to.
    pub aborted: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cancellation {
    Requested,
    /// The driver is being stopped.
    Started,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Succeeded,
    Cancelled,
    /// For this reason of Hearth's.
    Aborted(String),
    /// For this cause of the driver's own.
    Failed(String),
}

/// The resource that a driver belongs to, during one pass.
pub(crate) trait Owner {
    fn status(&self) -> Status;
    /// The id of the present attempt's unit.
    fn unit(&self) -> String;
    /// The driver's pod has not started, for this reason.
    fn record_held(&mut self, reason: &str);
    fn record_running(&mut self);
    /// Cancels or aborts a driver that has not ended, if the owner has a reason of its own to.
    fn review(&mut self);
    fn record_stopping(&mut self);
    /// Whether a driver that has not started may do so now.
    fn admit(&mut self) -> bool;
    /// Whether the outcome of a driver that has ended must wait for work that it has left behind.
    fn is_draining(&mut self) -> bool {
        false
    }
    /// Ends the owner, or has it make another attempt.
    fn record_outcome(&mut self, outcome: Outcome);
}

/// One pass. The action is to be taken once the owner is committed.
pub(crate) fn advance(owner: &mut impl Owner, unit: &Unit) -> Action {
    let status = owner.status();
    if status.has_ended {
        return Action::Remove(owner.unit());
    }
    match unit {
        _ if !status.is_starting => {}
        Unit::Absent => {}
        Unit::Held(reason) => owner.record_held(reason),
        // A pod can fail without ever having run.
        Unit::Failed(_) if status.is_pod => {}
        _ => owner.record_running(),
    }
    if unit.has_ended() {
        if owner.is_draining() {
            return Action::Wait;
        }
        let id = owner.unit();
        owner.record_outcome(outcome(status, unit));
        return Action::Remove(id);
    }
    owner.review();
    let status = owner.status();
    // Stopping a unit that has not started ends it too, so every attempt concludes the same way.
    if status.cancellation.is_some() || status.aborted.is_some() {
        owner.record_stopping();
        return Action::Stop;
    }
    if *unit == Unit::Absent && owner.admit() { Action::Start } else { Action::Wait }
}

fn outcome(status: Status, ended: &Unit) -> Outcome {
    match (status.cancellation, status.aborted, ended) {
        // A driver that was told to stop may well exit with 0, without having done its work.
        (Some(Cancellation::Started), ..) | (Some(Cancellation::Requested), _, Unit::Failed(_)) => Outcome::Cancelled,
        (_, Some(reason), _) => Outcome::Aborted(reason),
        (_, None, Unit::Failed(cause)) => Outcome::Failed(cause.clone()),
        _ => Outcome::Succeeded,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[derive(Default)]
    struct Plain {
        status: Status,
        has_room: bool,
        outcomes: Vec<Outcome>,
    }

    impl Owner for Plain {
        fn status(&self) -> Status {
            self.status.clone()
        }

        fn unit(&self) -> String {
            "driver".into()
        }

        fn record_held(&mut self, _: &str) {}

        fn record_running(&mut self) {
            self.status.is_starting = false;
        }

        fn review(&mut self) {}

        fn record_stopping(&mut self) {
            self.status.cancellation = self.status.cancellation.and(Some(Cancellation::Started));
        }

        fn admit(&mut self) -> bool {
            self.status.is_starting = self.has_room;
            self.has_room
        }

        fn record_outcome(&mut self, outcome: Outcome) {
            self.status.has_ended = true;
            self.outcomes.push(outcome);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_driver_runs_at_most_once_and_has_one_outcome_that_is_true(events in prop::collection::vec(0..10u8, 0..30)) {
            let (mut owner, mut unit) = (Plain::default(), Unit::Absent);
            let (mut starts, mut did_its_work, mut was_stopped) = (0, false, false);
            for event in events.into_iter().chain([4, 9, 0, 9, 9]) {
                match event {
                    0 if unit == Unit::Starting => (unit, did_its_work) = (Unit::Succeeded, !was_stopped),
                    1 if unit == Unit::Starting => unit = Unit::Failed("boom".into()),
                    2 => owner.status.cancellation = owner.status.cancellation.or(Some(Cancellation::Requested)),
                    3 => owner.status.aborted = Some("no engine".into()),
                    4 => owner.has_room = true,
                    // The server dies between the commit and the effect.
                    5 => drop(advance(&mut owner, &unit)),
                    _ => match advance(&mut owner, &unit) {
                        Action::Start => {
                            prop_assert!(owner.has_room && owner.status.cancellation.is_none());
                            (unit, starts) = (Unit::Starting, starts + 1);
                        }
                        Action::Stop if unit == Unit::Absent => unit = Unit::Failed("stopped".into()),
                        Action::Stop => was_stopped = true,
                        Action::Remove(_) => {
                            prop_assert!(owner.status.has_ended);
                            unit = Unit::Absent;
                        }
                        Action::Wait => {}
                    },
                }
            }
            prop_assert!(starts <= 1 && unit == Unit::Absent && owner.outcomes.len() == 1);
            prop_assert!(owner.outcomes[0] != Outcome::Succeeded || did_its_work);
            prop_assert!(owner.outcomes[0] != Outcome::Cancelled || owner.status.cancellation.is_some());
        }
    }
}
