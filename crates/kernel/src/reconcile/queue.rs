//! The resources that are due a pass. Requests for one key are merged, and a key never has two passes at once.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hearth_runtime::fault::backoff;
use hearth_store::Key;
use tokio::sync::Notify;

use crate::clock::Clock;
use crate::lock;

/// How many passes may work at once. One that waits for something slow leaves its slot.
const SLOTS: usize = 16;
/// A pass that lasts this long is waiting, whether or not it has said so.
const LONGEST_IN_SLOT: Duration = Duration::from_secs(1);
/// Timers stand still while a laptop sleeps, so the time of day is read again at least this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    due: HashMap<Key, Position>,
    order: BTreeSet<(Position, Key)>,
    running: HashSet<Key>,
    /// The running passes that have a slot, and since when.
    slots: HashMap<Key, SystemTime>,
    /// Those whose passes have failed, and not succeeded since.
    failing: HashMap<Key, Failing>,
    arrivals: u64,
}

struct Failing {
    count: u32,
    retry_at: SystemTime,
    cause: String,
}

/// By time, and then by arrival, so that a busy key cannot starve the others.
type Position = (SystemTime, u64);

impl Queue {
    pub fn wake(&self, key: Key) {
        self.wake_at(key, UNIX_EPOCH);
    }

    pub fn wake_at(&self, key: Key, time: SystemTime) {
        let mut state = lock(&self.state);
        if state.due.get(&key).is_some_and(|(earlier, _)| *earlier <= time) {
            return;
        }
        state.arrivals += 1;
        let position = (time, state.arrivals);
        if let Some(later) = state.due.insert(key.clone(), position) {
            state.order.remove(&(later, key.clone()));
        }
        state.order.insert((position, key));
        self.changed.notify_one();
    }

    /// The next key that is due. The caller must [`Self::finish`] it.
    pub async fn next(&self, clock: &Clock) -> Key {
        loop {
            match self.take(clock.now()) {
                Ok(key) => return key,
                Err(wait) => drop(tokio::time::timeout(wait.min(LONGEST_SLEEP), self.changed.notified()).await),
            }
        }
    }

    /// For when the clock has jumped.
    pub fn look_again(&self) {
        self.changed.notify_one();
    }

    pub fn finish(&self, key: &Key) {
        let mut state = lock(&self.state);
        state.running.remove(key);
        state.slots.remove(key);
        self.changed.notify_one();
    }

    /// For a pass that may wait on another machine. It goes on, and another can start.
    pub fn leave_slot(&self, key: &Key) {
        lock(&self.state).slots.remove(key);
        self.changed.notify_one();
    }

    /// Has a failed pass tried again, later each time. Says whether this failure counts: one that a change has brought
    /// on before the retry was due does not.
    pub fn retry(&self, key: &Key, cause: &str, now: SystemTime) -> bool {
        let mut state = lock(&self.state);
        let first = || Failing { count: 0, retry_at: now, cause: String::new() };
        let failing = state.failing.entry(key.clone()).or_insert_with(first);
        let counts = failing.retry_at <= now;
        if counts {
            let count = failing.count.saturating_add(1);
            *failing = Failing { count, retry_at: now + backoff(count), cause: cause.to_owned() };
        }
        let retry_at = failing.retry_at;
        drop(state);
        self.wake_at(key.clone(), retry_at);
        counts
    }

    /// Why the key's passes are failing, if they are.
    pub fn fault(&self, key: &Key) -> Option<String> {
        lock(&self.state).failing.get(key).map(|failing| failing.cause.clone())
    }

    /// For a pass that has succeeded. Says whether the last one had failed.
    pub fn forget_fault(&self, key: &Key) -> bool {
        lock(&self.state).failing.remove(key).is_some()
    }

    /// How many keys are due, and how many are having their pass.
    pub fn load(&self, now: SystemTime) -> (usize, usize) {
        let state = lock(&self.state);
        (state.order.iter().take_while(|((time, _), _)| *time <= now).count(), state.running.len())
    }

    /// A key that is due, or how long until one is. The caller must [`Self::finish`] it.
    pub fn take(&self, now: SystemTime) -> Result<Key, Duration> {
        let mut state = lock(&self.state);
        let first = state.order.iter().find(|(_, key)| !state.running.contains(key));
        let (position, key) = first.cloned().ok_or(Duration::MAX)?;
        if position.0 > now {
            return Err(position.0.duration_since(now).unwrap_or_default());
        }
        let left =
            |since: SystemTime| LONGEST_IN_SLOT.saturating_sub(now.duration_since(since).unwrap_or(Duration::MAX));
        state.slots.retain(|_, since| !left(*since).is_zero());
        if state.slots.len() >= SLOTS {
            return Err(state.slots.values().copied().map(left).min().unwrap_or_default());
        }
        state.slots.insert(key.clone(), now);
        state.order.remove(&(position, key.clone()));
        state.due.remove(&key);
        state.running.insert(key.clone());
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[test]
    fn passes_that_wait_keep_no_other_from_starting() {
        let (queue, key) = (Queue::default(), |number: usize| Key::new("cluster", number.to_string()));
        (0..SLOTS + 2).for_each(|number| queue.wake(key(number)));
        (0..SLOTS).for_each(|number| assert_eq!(queue.take(at(5)), Ok(key(number))));
        assert_eq!(queue.take(at(5)), Err(LONGEST_IN_SLOT));
        queue.leave_slot(&key(3));
        assert_eq!(queue.take(at(5)), Ok(key(SLOTS)));
        assert!(queue.take(at(5)).is_err());
        assert_eq!(queue.take(at(5) + LONGEST_IN_SLOT), Ok(key(SLOTS + 1)));
    }

    #[test]
    fn retries_come_later_each_time_until_a_pass_succeeds() {
        let (queue, key, mut now) = (Queue::default(), Key::new("job", "a"), at(5));
        for count in 1..10 {
            assert!(queue.retry(&key, "first", now) && !queue.retry(&key, "woken early", now));
            assert_eq!((queue.take(now), queue.fault(&key)), (Err(backoff(count)), Some("first".to_owned())));
            now += backoff(count);
            queue.finish(&queue.take(now).unwrap());
        }
        assert!(queue.forget_fault(&key) && queue.retry(&key, "again", now));
        assert_eq!(queue.take(now), Err(backoff(1)));
    }

    #[test]
    fn a_key_keeps_its_earliest_time_and_runs_alone() {
        let (queue, key) = (Queue::default(), Key::new("job", "a"));
        for seconds in [9, 5, 7] {
            queue.wake_at(key.clone(), at(seconds));
        }
        assert_eq!(queue.take(at(1)), Err(Duration::from_secs(4)));
        assert_eq!(queue.take(at(9)), Ok(key.clone()));
        queue.wake(key.clone());
        assert!(queue.take(at(9)).is_err());
        assert_eq!(queue.load(at(9)), (1, 1));
        queue.finish(&key);
        assert_eq!(queue.take(at(9)), Ok(key));
        assert!(queue.take(at(99)).is_err());
    }
}
