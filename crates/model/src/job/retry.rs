//! Whether a job whose driver has failed gets another attempt.

use std::time::{Duration, SystemTime};

use hearth_api::dataproc::JobScheduling;

/// A driver that fails more often than this in ten minutes is thrashing, and is not restarted.
const THRASHING: usize = 4;

/// `failures` has the time of each failed attempt, with the one that has just ended. A job with no limit set is
/// never retried.
pub(super) fn is_allowed(scheduling: JobScheduling, failures: &[SystemTime], now: SystemTime) -> bool {
    let within = |minutes: u64| failures.iter().filter(|time| **time + Duration::from_secs(60 * minutes) > now).count();
    let allows = |limit: i32, count: usize| limit == 0 || usize::try_from(limit).is_ok_and(|limit| count <= limit);
    scheduling != JobScheduling::default()
        && allows(scheduling.max_failures_per_hour, within(60))
        && allows(scheduling.max_failures_total, failures.len())
        && within(10) <= THRASHING
}
