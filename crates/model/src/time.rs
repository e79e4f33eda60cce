//! Times and durations, between the API's types and the standard ones.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use hearth_aip::error::Problems;
use prost_types::Timestamp;

pub const MINUTE: u64 = 60;
pub const DAY: u64 = 24 * 60 * MINUTE;

/// To the microsecond, like Google's.
pub fn stamp(time: SystemTime) -> Option<Timestamp> {
    let exact = Timestamp::from(time);
    Some(Timestamp { nanos: exact.nanos / 1000 * 1000, ..exact })
}

pub fn instant(timestamp: Option<Timestamp>) -> Option<SystemTime> {
    timestamp?.try_into().ok()
}

/// `None` for an absent or negative duration.
pub fn span(duration: Option<prost_types::Duration>) -> Option<Duration> {
    duration?.try_into().ok()
}

pub fn seconds(seconds: i64) -> Option<prost_types::Duration> {
    Some(prost_types::Duration { seconds, nanos: 0 })
}

/// A duration that is set must lie within `bounds`, in seconds.
pub fn check(
    field: &str,
    duration: Option<prost_types::Duration>,
    bounds: RangeInclusive<u64>,
    problems: &mut Problems,
) {
    let Some(given) = duration else { return };
    problems.require(span(duration).is_some_and(|span| bounds.contains(&span.as_secs())), || {
        format!("{field} must be between {}s and {}s, and is {}s", bounds.start(), bounds.end(), given.seconds)
    });
}
