//! The one source of the time of day.

use std::time::SystemTime;

#[derive(Default)]
pub(crate) struct Clock;

impl Clock {
    pub(crate) fn now(&self) -> SystemTime {
        SystemTime::now()
    }
}
