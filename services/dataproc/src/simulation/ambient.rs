//! The time and the ids that the server gets, on a thread that is running a schedule.

use std::cell::RefCell;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use uuid::{Builder, Uuid};

const START: Duration = Duration::from_secs(1_800_000_000);

thread_local! {
    static AMBIENT: RefCell<Option<(Duration, Rng)>> = const { RefCell::new(None) };
}

/// In force until it is dropped.
pub struct Ambient;

impl Ambient {
    pub fn enter(ids: Rng) -> Self {
        AMBIENT.set(Some((Duration::ZERO, ids)));
        Self
    }
}

impl Drop for Ambient {
    fn drop(&mut self) {
        AMBIENT.set(None);
    }
}

pub fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + START + elapsed().unwrap()
}

pub fn elapsed() -> Option<Duration> {
    AMBIENT.with_borrow(|ambient| Some(ambient.as_ref()?.0))
}

pub fn advance(span: Duration) {
    AMBIENT.with_borrow_mut(|ambient| ambient.as_mut().unwrap().0 += span);
}

pub fn uuid() -> Uuid {
    let bits = AMBIENT.with_borrow_mut(|ambient| ambient.as_mut().unwrap().1.u128(..));
    Builder::from_random_bytes(bits.to_be_bytes()).into_uuid()
}
