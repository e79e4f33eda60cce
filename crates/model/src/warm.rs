//! Which warm JVMs a host should have. Nothing here is stored: a new server learns it all from the units.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use crate::unit::Unit;

/// How long a JVM waits for a job.
pub const RELEASE_AFTER: Duration = Duration::from_secs(600);
/// How long a cluster is without jobs before it gets spares, whose warming would slow a job that follows at once.
const SPARES_AFTER: Duration = Duration::from_secs(2);
/// What a JVM is taken to need until it has said.
const EXPECTED_MB: u64 = 640;
const MARK: &str = "warm-";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Driver,
    Executor,
}

/// JVMs of one kind can stand in for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub role: Role,
    pub version: u64,
}

/// How many JVMs of each kind.
pub type Demand = BTreeMap<Kind, usize>;

impl Role {
    /// What the ids of a cluster's JVMs of this role start with. `cluster` is the prefix of all its units.
    pub fn prefix(self, cluster: &str) -> String {
        format!("{cluster}{MARK}{}-", if self == Self::Driver { "driver" } else { "executor" })
    }
}

impl Kind {
    pub fn prefix(self, cluster: &str) -> String {
        format!("{}{:x}-", self.role.prefix(cluster), self.version)
    }
}

/// What the ids of all a cluster's warm JVMs start with.
pub fn prefix(cluster: &str) -> String {
    format!("{cluster}{MARK}")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Warming,
    Idle { since: SystemTime, memory_mb: u64 },
    Busy,
    Leaving,
}

#[derive(Debug, Default)]
struct Use {
    /// By the unit of each running job.
    jobs: BTreeMap<String, Demand>,
    quiet_since: Option<SystemTime>,
    /// A spare that fails, or is released, is not replaced until the cluster has been used again.
    has_had_spares: bool,
}

#[derive(Debug, Default)]
pub struct Pool {
    budget_mb: u64,
    jvms: BTreeMap<String, State>,
    clusters: BTreeMap<String, Use>,
    /// The clusters whose spares wait until no JVM is warming.
    deferred: BTreeSet<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub spares: Vec<Kind>,
    /// Of any cluster.
    pub dismiss: Vec<String>,
    pub next: Option<SystemTime>,
}

impl Pool {
    /// The budget is for JVMs that have no job.
    pub fn new(budget_mb: u64) -> Self {
        Self { budget_mb, ..Self::default() }
    }

    /// `units` are all the cluster's warm JVMs.
    pub fn observe(&mut self, cluster: &str, units: &BTreeMap<String, Unit>, now: SystemTime) {
        self.jvms.retain(|id, _| !id.starts_with(cluster) || units.get(id).is_some_and(|unit| !unit.has_ended()));
        for (id, unit) in units.iter().filter(|(_, unit)| !unit.has_ended()) {
            let state = match unit.reported("state") {
                None => State::Warming,
                Some("busy") => State::Busy,
                Some("idle") => State::Idle {
                    since: if let Some(State::Idle { since, .. }) = self.jvms.get(id) { *since } else { now },
                    memory_mb: unit.reported("memoryMb").and_then(|mb| mb.parse().ok()).unwrap_or(EXPECTED_MB),
                },
                Some(_) => State::Leaving,
            };
            self.jvms.insert(id.clone(), state);
        }
    }

    /// Notes a job that takes JVMs, and returns those that are lacking for the cluster's jobs.
    pub fn job_starts(&mut self, cluster: &str, unit: &str, demand: &Demand) -> Vec<Kind> {
        let used = self.clusters.entry(cluster.to_owned()).or_default();
        used.jobs.insert(unit.to_owned(), demand.clone());
        (used.quiet_since, used.has_had_spares) = (None, false);
        let in_all = |kind: &Kind| (*kind, used.jobs.values().filter_map(|demand| demand.get(kind)).sum());
        let total = demand.keys().map(in_all).collect();
        let mut lacking = self.lacking(cluster, &total);
        // Other jobs may be running cold, and have no use for one now.
        let mut allowed = demand.clone();
        lacking
            .retain(|kind| allowed.get_mut(kind).and_then(|left| left.checked_sub(1).map(|it| *left = it)).is_some());
        lacking
    }

    pub fn job_ended(&mut self, unit: &str) {
        self.clusters.values_mut().for_each(|used| drop(used.jobs.remove(unit)));
    }

    pub fn started(&mut self, id: String) {
        self.jvms.insert(id, State::Warming);
    }

    /// For a cluster that has stopped or gone.
    pub fn forget(&mut self, cluster: &str) {
        self.clusters.remove(cluster);
        self.jvms.retain(|id, _| !id.starts_with(cluster));
    }

    /// `kinds` has every kind that the cluster can use, with how many it should have ready.
    pub fn plan(&mut self, cluster: &str, kinds: &Demand, has_jobs: bool, now: SystemTime) -> Plan {
        let mut plan = Plan::default();
        let mut held_mb = 0;
        for (id, since, memory_mb) in self.idle_newest_first() {
            let is_own = id.starts_with(cluster);
            let is_outdated = is_own && !kinds.keys().any(|kind| id.starts_with(&kind.prefix(cluster)));
            if is_outdated || now >= since + RELEASE_AFTER || held_mb + memory_mb > self.budget_mb {
                plan.dismiss.push(id.to_owned());
            } else {
                held_mb += memory_mb;
                plan.next = is_own.then_some(since + RELEASE_AFTER).or(plan.next);
            }
        }

        let is_working = |(id, state): (&String, &State)| match state {
            State::Warming => true,
            State::Busy | State::Leaving => id.starts_with(cluster),
            State::Idle { .. } => false,
        };
        // One cluster warms at a time, and not until it is known which of its JVMs stay.
        let must_wait = self.jvms.iter().any(is_working);
        let (lacking, is_warming) = (self.lacking(cluster, kinds), self.is_warming());
        let used = self.clusters.entry(cluster.to_owned()).or_default();
        if has_jobs {
            used.quiet_since = None;
        } else if !used.has_had_spares {
            used.jobs.clear();
            let due = *used.quiet_since.get_or_insert(now) + SPARES_AFTER;
            if now < due {
                plan.next = plan.next.into_iter().chain([due]).min();
            } else if is_warming && !lacking.is_empty() {
                self.deferred.insert(cluster.to_owned());
            } else if !must_wait {
                used.has_had_spares = true;
                let room = self.budget_mb.saturating_sub(held_mb) / EXPECTED_MB;
                plan.spares = lacking.into_iter().take(room.try_into().unwrap_or(usize::MAX)).collect();
            }
        }
        plan
    }

    /// The clusters that are to be planned again, since their turn to warm may have come.
    pub fn take_deferred(&mut self) -> BTreeSet<String> {
        if self.is_warming() { BTreeSet::new() } else { std::mem::take(&mut self.deferred) }
    }

    fn is_warming(&self) -> bool {
        self.jvms.values().any(|state| *state == State::Warming)
    }

    fn idle_newest_first(&self) -> Vec<(&str, SystemTime, u64)> {
        let mut idle = Vec::new();
        for (id, state) in &self.jvms {
            if let State::Idle { since, memory_mb } = state {
                idle.push((id.as_str(), *since, *memory_mb));
            }
        }
        idle.sort_by_key(|(_, since, _)| std::cmp::Reverse(*since));
        idle
    }

    fn lacking(&self, cluster: &str, demand: &Demand) -> Vec<Kind> {
        let lacking = |(kind, wanted): (&Kind, &usize)| {
            let prefix = kind.prefix(cluster);
            let usable = self.jvms.iter().filter(|(id, state)| id.starts_with(&prefix) && **state != State::Leaving);
            vec![*kind; wanted.saturating_sub(usable.count())]
        };
        demand.iter().flat_map(lacking).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::time::UNIX_EPOCH;

    use proptest::prelude::*;

    use super::*;

    const DRIVER: Kind = Kind { role: Role::Driver, version: 1 };
    const EXECUTOR: Kind = Kind { role: Role::Executor, version: 1 };

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn reporting(state: &str, memory_mb: u64) -> Unit {
        Unit::Running([("state".into(), state.into()), ("memoryMb".into(), memory_mb.to_string())].into())
    }

    #[test]
    fn a_quiet_cluster_gets_one_round_of_spares_that_fit() {
        let (mut pool, kinds) = (Pool::new(2 * EXPECTED_MB), Demand::from([(DRIVER, 1), (EXECUTOR, 2)]));
        assert_eq!(pool.plan("a-", &kinds, false, at(0)), Plan { next: Some(at(2)), ..Plan::default() });
        assert_eq!(pool.plan("a-", &kinds, false, at(2)).spares, [DRIVER, EXECUTOR]);
        assert_eq!(pool.plan("a-", &kinds, false, at(9)), Plan::default());
    }

    #[test]
    fn only_a_cluster_that_waited_for_its_turn_is_planned_again() {
        let (mut pool, kinds, id) = (Pool::new(9999), Demand::from([(DRIVER, 1)]), DRIVER.prefix("a-") + "x");
        pool.started(id.clone());
        for seconds in [0, 2] {
            assert_eq!(pool.plan("b-", &kinds, false, at(seconds)).spares, []);
            pool.plan("no-spares-", &[(DRIVER, 0)].into(), false, at(seconds));
        }
        assert!(pool.take_deferred().is_empty());
        pool.observe("a-", &[(id, reporting("idle", 1))].into(), at(3));
        assert_eq!(pool.take_deferred(), ["b-".to_owned()].into());
        assert_eq!(pool.plan("b-", &kinds, false, at(3)).spares, [DRIVER]);
    }

    #[test]
    fn a_job_gets_a_new_jvm_only_when_the_others_are_taken() {
        let (mut pool, one) = (Pool::new(9999), Demand::from([(DRIVER, 1)]));
        pool.observe("a-", &[(DRIVER.prefix("a-") + "x", reporting("busy", 0))].into(), at(0));
        assert_eq!(pool.job_starts("a-", "first", &one), []);
        assert_eq!(pool.job_starts("a-", "second", &one), [DRIVER]);
        assert_eq!(pool.job_starts("a-", "third", &one), [DRIVER]);
        ["first", "second", "third"].iter().for_each(|unit| pool.job_ended(unit));
        assert_eq!(pool.job_starts("a-", "fourth", &one), []);
        assert_eq!(pool.job_starts("b-", "other", &one), [DRIVER]);
    }

    #[test]
    fn a_jvm_of_an_older_kind_is_dismissed() {
        let (mut pool, id) = (Pool::new(9999), DRIVER.prefix("a-") + "x");
        pool.observe("a-", &[(id.clone(), reporting("idle", 1))].into(), at(0));
        assert_eq!(pool.plan("a-", &[(DRIVER, 1)].into(), true, at(1)).next, Some(at(600)));
        assert_eq!(pool.plan("a-", &[(Kind { version: 2, ..DRIVER }, 1)].into(), true, at(1)).dismiss, [id]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_is_kept_is_recent_and_within_the_budget_and_no_busy_jvm_goes(
            budget_mb in 0..4000u64,
            events in prop::collection::vec(("[ab]-", 0..4u8, "idle|busy|leaving", 100..1500u64, 0..400u64), 1..30),
        ) {
            let (mut pool, mut units, mut now) = (Pool::new(budget_mb), BTreeMap::new(), 0);
            for (cluster, number, state, memory_mb, seconds) in events {
                now += seconds;
                units.insert(format!("{}{number}", DRIVER.prefix(&cluster)), reporting(&state, memory_mb));
                let mut own = units.clone();
                own.retain(|id, _| id.starts_with(&cluster));
                pool.observe(&cluster, &own, at(now));
                let plan = pool.plan(&cluster, &[(DRIVER, 1)].into(), false, at(now));
                prop_assert!(plan.dismiss.iter().all(|id| units[id].reported("state") == Some("idle")));
                let mut kept = pool.idle_newest_first();
                kept.retain(|(id, ..)| !plan.dismiss.iter().any(|gone| gone == id));
                prop_assert!(kept.iter().all(|(_, since, _)| at(now) < *since + RELEASE_AFTER));
                let spares_mb = plan.spares.len() as u64 * EXPECTED_MB;
                prop_assert!(kept.iter().map(|(.., mb)| mb).sum::<u64>() + spares_mb <= budget_mb);
                prop_assert!(plan.next.is_none_or(|next| next > at(now)));
            }
        }
    }
}
