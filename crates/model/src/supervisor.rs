//! When a daemon is started again, and when it is given up. A cluster's daemons, shared metastores and Kubernetes
//! control planes all follow these rules, each with a [`Policy`] of its own.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::unit::Unit;

/// A daemon that ends this many times in a row without becoming ready will not be helped by another try.
pub(crate) const MAX_FAILURES: u32 = 3;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// How many failed starts in a row have the daemon given up. With 0, any end does.
    pub max_failures: Option<u32>,
    /// The pause between a unit's end and its replacement.
    pub backoff: Duration,
}

impl Policy {
    /// At once, for as long as the daemon can start.
    pub const RESTART: Self = Self { max_failures: Some(MAX_FAILURES), backoff: Duration::ZERO };
    pub const NEVER_RESTART: Self = Self { max_failures: Some(0), backoff: Duration::ZERO };
}

/// A series of run-once units, each of which replaces the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Daemon {
    /// Names the present unit. 0 means that there is none yet.
    pub serial: u32,
    /// How many units in a row have ended without ever being ready.
    pub failures: u32,
    /// Whether the present unit has been ready.
    pub ready: bool,
    /// Set during a backoff.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_at: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Keep,
    Replace,
    GiveUp,
}

impl Daemon {
    /// `unit` is the present one.
    pub fn review(&mut self, unit: &Unit, policy: Policy, now: SystemTime) -> Verdict {
        if unit.has_ended() && self.restart_at.is_none() {
            self.failures = if self.ready { 0 } else { self.failures + 1 };
            if self.has_failed(policy) {
                return Verdict::GiveUp;
            }
            self.restart_at = Some(now + policy.backoff);
        }
        if self.serial == 0 || self.restart_at.is_some_and(|at| now >= at) { Verdict::Replace } else { Verdict::Keep }
    }

    /// `serial` must be one that no earlier unit has had, since a unit runs only once.
    pub fn replace(&mut self, serial: u32) {
        *self = Self { serial, failures: self.failures, ..Self::default() };
    }

    pub fn mark_ready(&mut self) {
        (self.ready, self.failures) = (true, 0);
    }

    pub fn has_failed(&self, policy: Policy) -> bool {
        policy.max_failures.is_some_and(|most| self.failures >= most)
    }
}

/// Why a daemon's unit has ended. Even a clean exit is a fault.
pub(crate) fn cause_of_end(unit: &Unit) -> &str {
    if let Unit::Failed(cause) = unit { cause } else { "It exited." }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_an_ended_unit_is_replaced_after_its_backoff_and_only_failed_starts_count(
            max_failures in prop::option::of(0..4u32),
            backoff in 0..3u64,
            events in prop::collection::vec(0..5u8, 0..60),
        ) {
            let policy = Policy { max_failures, backoff: Duration::from_secs(backoff) };
            let (mut daemon, mut now) = (Daemon::default(), SystemTime::UNIX_EPOCH);
            prop_assert_eq!(daemon.review(&Unit::Absent, policy, now), Verdict::Replace);
            daemon.replace(1);
            let (mut ended, mut was_ready, mut failed_starts) = (None, false, 0);
            for event in events {
                match event {
                    0 if ended.is_none() => {
                        daemon.mark_ready();
                        (was_ready, failed_starts) = (true, 0);
                    }
                    1 if ended.is_none() => (ended, failed_starts) = (Some(now), failed_starts + u32::from(!was_ready)),
                    _ => now += Duration::from_secs(1),
                }
                let expected = match ended {
                    Some(_) if max_failures.is_some_and(|most| failed_starts >= most) => Verdict::GiveUp,
                    Some(time) if now >= time + policy.backoff => Verdict::Replace,
                    _ => Verdict::Keep,
                };
                let unit = if ended.is_some() { Unit::Succeeded } else { Unit::Starting };
                prop_assert_eq!(daemon.review(&unit, policy, now), expected);
                match expected {
                    Verdict::GiveUp => break,
                    Verdict::Replace => {
                        daemon.replace(daemon.serial + 1);
                        (ended, was_ready) = (None, false);
                    }
                    Verdict::Keep => {}
                }
            }
        }
    }
}
