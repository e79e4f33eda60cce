//! Everything that outlives a crash of the server.

use std::fmt::Display;
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;

use super::ambient;
use super::documents::Documents;
use super::ledger::Ledger;
use super::processes::Processes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    /// What was accepted is stored and carried out, and its outcome and output are kept.
    NothingLost,
    /// A request takes effect once however often it is sent, and not at all if it is refused.
    NothingDoubled,
    StartsOnce,
    PrerequisitesFirst,
    NoFalseSuccess,
    EverythingEnds,
    NoLeak,
    /// A passing fault ends nothing, and no status names it once it is over.
    FaultsPass,
}

/// A broken promise of the store or the runtime, by which the checks are themselves tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    DropsRequests,
    ForgetsRequestIds,
    ForgetsExits,
    HidesFailures,
    AnnouncesNothing,
    RemovesNoDriver,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub requests: u64,
    pub repeats: u64,
    pub passes: u64,
    pub effects: u64,
    pub conflicts: u64,
    pub crashes: u64,
    pub store_errors: u64,
    pub shortages: u64,
    pub units: u64,
    pub drivers: u64,
}

impl Counts {
    pub fn add(&mut self, other: Self) {
        self.requests += other.requests;
        self.repeats += other.repeats;
        self.passes += other.passes;
        self.effects += other.effects;
        self.conflicts += other.conflicts;
        self.crashes += other.crashes;
        self.store_errors += other.store_errors;
        self.shortages += other.shortages;
        self.units += other.units;
        self.drivers += other.drivers;
    }
}

/// Whose turn it is.
#[derive(Clone, Default)]
pub struct Actor {
    pub name: String,
    /// The number of the request that it is answering.
    pub request: Option<usize>,
}

pub struct World {
    pub rng: Rng,
    pub documents: Documents,
    pub processes: Processes,
    pub ledger: Ledger,
    pub actor: Actor,
    /// How many of the next calls to the store fail.
    pub outage: u32,
    /// How many of the next calls to the runtime find no file descriptor.
    pub shortage: u32,
    pub sabotage: Option<Sabotage>,
    pub counts: Counts,
    pub trace: Vec<String>,
    /// The first.
    pub violation: Option<(Invariant, String)>,
}

#[derive(Clone)]
pub struct SharedWorld(Arc<Mutex<World>>);

impl SharedWorld {
    pub fn new(rng: Rng, sabotage: Option<Sabotage>) -> Self {
        let (documents, processes, ledger, actor, outage, shortage, counts, trace, violation) = Default::default();
        let world =
            World { rng, documents, processes, ledger, actor, outage, shortage, sabotage, counts, trace, violation };
        Self(Arc::new(Mutex::new(world)))
    }

    pub fn lock(&self) -> MutexGuard<'_, World> {
        hearth_kernel::lock(&self.0)
    }
}

impl World {
    pub fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    pub fn log(&mut self, event: impl Display) {
        let seconds = ambient::elapsed().unwrap_or_default().as_secs_f64();
        self.trace.push(format!("{seconds:9.3} {event}"));
    }

    pub fn log_effect(&mut self, effect: impl Display) {
        self.counts.effects += 1;
        self.log(format!("  {}: {effect}", self.actor.name));
    }

    pub fn require(&mut self, invariant: Invariant, holds: bool, problem: impl FnOnce() -> String) {
        if !holds && self.violation.is_none() {
            let problem = problem();
            self.log(format_args!("VIOLATED {invariant:?}: {problem}"));
            self.violation = Some((invariant, problem));
        }
    }
}

pub fn last_segment(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}
