//! The runs themselves, and the tests of the simulation.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use fastrand::Rng;
use hearth_store::{Error, Store};
use regex::Regex;

use super::documents::Call;
use super::schedule;
use super::world::{Counts, Invariant, Sabotage, SharedWorld};

const QUICK_SHARE: u64 = 40;

fn world(seed: u64, sabotage: Option<Sabotage>) -> SharedWorld {
    SharedWorld::new(Rng::with_seed(seed), sabotage)
}

fn run(world: SharedWorld) -> SharedWorld {
    schedule::run(&world);
    world
}

/// With each UUID cut to its first group.
fn readable(world: &SharedWorld) -> String {
    let uuid = Regex::new("([0-9a-f]{8})(-[0-9a-f]{4}){3}-[0-9a-f]{12}").unwrap();
    uuid.replace_all(&world.lock().trace.join("\n"), "$1").into_owned()
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect(name))
}

/// `cargo xtask simulate` sets the variables.
#[test]
fn schedules_keep_every_invariant() {
    let first = setting("SIMULATION_SEED").unwrap_or(0);
    let schedules = setting("SIMULATION_SCHEDULES").unwrap_or(QUICK_SHARE);
    let (started, mut total, mut failures) = (Instant::now(), Counts::default(), Vec::new());
    for seed in (0..schedules).map(|index| first.wrapping_add(index)) {
        let world = world(seed, None);
        let has_panicked = catch_unwind(AssertUnwindSafe(|| schedule::run(&world))).is_err();
        total.add(world.lock().counts);
        let violation = world.lock().violation.clone().map(|(invariant, problem)| format!("{invariant:?}: {problem}"));
        if let Some(problem) = violation.or(has_panicked.then(|| "a panic".to_owned())) {
            println!("seed {seed}: {problem}");
            failures.push((seed, readable(&world)));
        } else if schedules == 1 {
            println!("{}", readable(&world));
        }
    }
    println!("{schedules} schedules in {:.0?}, of which {} failed. {total:?}", started.elapsed(), failures.len());
    if let Some((seed, trace)) = failures.iter().min_by_key(|(_, trace)| trace.len()) {
        panic!("the shortest failure, which `cargo xtask simulate --seed {seed}` replays:\n{trace}");
    }
}

#[test]
fn a_seed_replays_its_trace() {
    let traces = || Vec::from_iter((0..6).map(|seed| run(world(seed, None)).lock().trace.join("\n")));
    let first = traces();
    assert_eq!(first, traces());
    assert!(first[0] != first[1] && first.iter().any(|trace| trace.contains("CRASH")));
}

#[test]
fn the_checks_catch_a_store_or_a_runtime_that_breaks_its_word() {
    for (sabotage, invariant) in [
        (Sabotage::DropsRequests, Invariant::NothingLost),
        (Sabotage::ForgetsRequestIds, Invariant::NothingDoubled),
        (Sabotage::ForgetsExits, Invariant::StartsOnce),
        (Sabotage::HidesFailures, Invariant::NoFalseSuccess),
        (Sabotage::AnnouncesNothing, Invariant::EverythingEnds),
        (Sabotage::RemovesNoDriver, Invariant::NoLeak),
    ] {
        let caught = (0..100).find_map(|seed| run(world(seed, Some(sabotage))).lock().violation.clone());
        assert_eq!(caught.map(|(invariant, _)| invariant), Some(invariant), "{sabotage:?}");
    }
}

#[test]
fn the_fake_store_answers_as_sqlite_does() {
    let (runtime, mut conflicts) = (tokio::runtime::Builder::new_current_thread().build().unwrap(), 0);
    for seed in 0..4 {
        let world = world(seed, None);
        world.lock().documents.history = Some(Vec::new());
        let history = run(world).lock().documents.history.take().unwrap();
        let folder = schedule::folder();
        let store = Store::open(&folder.path().join("hearth.db")).unwrap();
        for call in history {
            match call {
                Call::List(query, None, found) => assert_eq!(runtime.block_on(store.list(query)).unwrap(), found),
                Call::List(query, Some(range), found) => {
                    assert_eq!(runtime.block_on(store.list_within(query, range)).unwrap(), found)
                }
                Call::Commit(writes, outcome) => {
                    conflicts += u32::from(outcome.is_err());
                    let real = runtime.block_on(store.commit(writes)).map_err(|error| match error {
                        Error::Conflict(key) => key,
                        other => panic!("{other}"),
                    });
                    assert_eq!(real, outcome);
                }
            }
        }
    }
    assert!(conflicts > 0);
}
