//! One seed's run: requests and misfortunes, a rest, the deletion of all that is left, and another rest.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;
use futures::FutureExt;
use hearth_engines::Host;
use hearth_execution::bucket_and_name;
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::job::Job;
use hearth_record::Record;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::ambient::{self, Ambient};
use super::at_rest;
use super::clients::{Answer, Client};
use super::requests::{self, Kind};
use super::server::{Machine, Server};
use super::tasks::{self, Pause, Step, Task};
use super::world::Invariant::*;
use super::world::{Actor, SharedWorld, last_segment};

const MOST_MOVES: u32 = 5_000;
/// A later timer is not waited for, or a batch's time to live would make up for a lost wake-up.
const LONGEST_WAIT: Duration = Duration::from_secs(61);

/// How a seed's world behaves. Each chance is one in so many.
#[derive(Debug)]
struct Temper {
    /// That a task gives way at a pause.
    switch: u32,
    /// That the server dies just before or just after an effect.
    crash: u32,
    crashes_left: u32,
    /// The weight of the next request, and of a unit's next step, against a running task's 20.
    haste: u32,
    /// That a move begins with each of these.
    death: Option<u32>,
    outage: Option<u32>,
    shortage: Option<u32>,
    leap: Option<u32>,
    twin: Option<u32>,
}

enum Ending {
    Recovery(hearth_aip::Result<()>),
    Pass,
    Answer(usize, Answer),
}

struct Schedule<'a> {
    io: &'a Runtime,
    world: &'a SharedWorld,
    machine: Machine,
    server: Server,
    tasks: Vec<(Actor, Task<Ending>)>,
    script: VecDeque<Kind>,
    clients: Vec<Client>,
    temper: Temper,
}

/// Runs until the end, or until `world` has a violation.
pub fn run(world: &SharedWorld) {
    let mut rng = world.lock().rng.fork();
    let _ambient = Ambient::enter(rng.fork());
    let folder = folder();
    let io = tasks::io_runtime();
    let _context = io.enter();
    // The smaller host has room for one driver at a time.
    let host = Host { cores: 2, memory_mb: rng.choice([1024, 16384]).unwrap() };
    let machine = Machine::new(world, folder.path(), host);
    let (script, temper) = (requests::script(&mut rng), Temper::new(&mut rng));
    world.lock().trace.clear();
    world.lock().log(format_args!("{script:?} on {host:?} with {temper:?}"));
    let (server, script) = (machine.boot(), script.into());
    let mut schedule = Schedule { io: &io, world, machine, server, tasks: vec![], script, clients: vec![], temper };
    schedule.recover();
    schedule.run_to_rest();
    schedule.check_outputs();
    schedule.delete_everything();
}

/// In memory if it can be, where a sync costs nothing.
pub fn folder() -> TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

impl Temper {
    fn new(rng: &mut Rng) -> Self {
        let mut sometimes = |chance| (rng.u32(..3) == 0).then_some(chance);
        let (death, outage, leap, twin) = (sometimes(80), sometimes(60), sometimes(150), sometimes(3));
        let shortage = sometimes(25);
        let mut one_of = |values: [u32; 3]| rng.choice(values).unwrap();
        let (switch, crash, haste) = (one_of([2, 5, 20]), one_of([8, 25, 60]), one_of([1, 3, 10]));
        Self { switch, crash, crashes_left: rng.u32(..=6), haste, death, outage, shortage, leap, twin }
    }
}

impl Schedule<'_> {
    fn run_to_rest(&mut self) {
        for _ in 0..MOST_MOVES {
            if self.world.lock().violation.is_some() {
                return;
            }
            // The last case drops a request that has found nothing to aim at.
            if !(self.make_a_move() || self.wait_for_timer() || self.script.pop_front().is_some()) {
                self.world.lock().log("at rest");
                self.world.lock().require(EverythingEnds, self.tasks.is_empty(), || "tasks are deadlocked".into());
                return at_rest::check_at_rest(&mut self.world.lock(), &self.clients);
            }
        }
        self.world.lock().require(EverythingEnds, false, || format!("there is no rest in {MOST_MOVES} moves"));
    }

    fn delete_everything(&mut self) {
        let count = |kind| self.world.lock().documents.of(kind).count();
        self.script.extend([Kind::DeleteCluster].repeat(count(Cluster::KIND)));
        self.script.extend([Kind::DeleteWork].repeat(count(Job::KIND) + count(Batch::KIND)));
        self.run_to_rest();
        let mut world = self.world.lock();
        let left = world.documents.of(Cluster::KIND).next().map(|cluster| cluster.name.clone());
        world.require(NothingLost, left.is_none(), || format!("{left:?} was not deleted"));
        // A shared metastore's folder holds its tables, and is meant to stay.
        let folders = std::fs::read_dir(self.machine.clusters_folder()).into_iter().flatten().flatten();
        let left = folders.map(|it| it.file_name()).find(|name| !name.to_string_lossy().starts_with("metastore."));
        world.require(NoLeak, left.is_none(), || format!("the folder {left:?} is left"));
    }

    fn check_outputs(&mut self) {
        let outputs = at_rest::outputs(&self.world.lock());
        for (work, uri, printed) in outputs {
            let size = |chunk| {
                let uri = format!("{uri}.{chunk:09}");
                let (bucket, name) = bucket_and_name(&uri);
                self.io.block_on(self.machine.storage.size(bucket, name)).unwrap()
            };
            let is_whole = size(0) == Some(printed) && (printed == 0 || size(1) == Some(0));
            self.world.lock().require(NothingLost, is_whole, || format!("the output of {work} is not whole"));
        }
    }

    /// Tries the kinds of move in a random order, the heavier more likely first, until one can be made.
    fn make_a_move(&mut self) -> bool {
        ambient::advance(Duration::from_millis(self.world.lock().rng.u64(..20)));
        self.misfortune();
        type Move<S> = (u32, fn(&mut S) -> bool);
        let haste = self.temper.haste;
        let mut moves: Vec<Move<Self>> = vec![
            (20, Self::resume_task),
            (40, |it| it.server.has_recovered && it.server.hear_documents()),
            (40, |it| it.server.has_recovered && it.server.hear_units()),
            (10, Self::start_pass),
            (10, Self::send_again),
            (haste, Self::send_next),
            (haste, |it| it.world.lock().progress()),
        ];
        while !moves.is_empty() {
            let mut draw = self.world.lock().rng.u32(..moves.iter().map(|(weight, _)| weight).sum::<u32>());
            let index =
                moves.iter().position(|(weight, _)| draw.checked_sub(*weight).map(|rest| draw = rest).is_none());
            if moves.swap_remove(index.unwrap()).1(self) {
                return true;
            }
        }
        false
    }

    fn misfortune(&mut self) {
        let mut world = self.world.lock();
        if self.temper.death.is_some_and(|chance| world.one_in(chance)) && world.kill_daemon() && world.rng.bool() {
            self.temper.death = None;
        }
        if self.temper.outage.is_some_and(|chance| world.one_in(chance)) {
            world.outage = world.rng.u32(1..=3);
            self.temper.outage.take_if(|_| world.rng.bool());
        }
        if self.temper.shortage.is_some_and(|chance| world.one_in(chance)) {
            world.shortage = world.rng.u32(1..=8);
            self.temper.shortage.take_if(|_| world.one_in(3));
        }
        if self.temper.leap.is_some_and(|chance| world.one_in(chance)) {
            ambient::advance(Duration::from_secs(world.rng.choice([40, 700, 5 * 3600]).unwrap()));
            world.log("the clock leaps");
        }
    }

    fn wait_for_timer(&mut self) -> bool {
        match self.server.due() {
            Err(wait) if wait > LONGEST_WAIT => return false,
            Err(wait) => ambient::advance(wait),
            Ok(key) => unreachable!("{key:?} was due"),
        }
        true
    }

    fn spawn(&mut self, name: String, request: Option<usize>, future: impl Future<Output = Ending> + 'static) {
        self.tasks.push((Actor { name, request }, Task::new(future)));
    }

    fn recover(&mut self) {
        let scheduler = self.server.scheduler.clone();
        self.spawn("recovery".into(), None, async move { Ending::Recovery(scheduler.recover().await) });
    }

    fn start_pass(&mut self) -> bool {
        let Ok(key) = self.server.due() else { return false };
        self.world.lock().counts.passes += 1;
        let name = format!("pass over {} {}", key.kind, last_segment(&key.name));
        self.spawn(name, None, self.server.scheduler.clone().pass(key).map(|()| Ending::Pass));
        true
    }

    fn send_next(&mut self) -> bool {
        let Some(kind) = self.script.front() else { return false };
        let number = self.clients.len();
        let request =
            requests::request(&mut self.world.lock(), *kind, number, |earlier| self.clients[earlier].is_done());
        let Some(request) = request else { return false };
        self.script.pop_front();
        self.clients.push(Client::new(request));
        self.send(number);
        // A client that has lost patience sends a copy while the first is still being worked on.
        if self.temper.twin.is_some_and(|chance| self.world.lock().one_in(chance)) {
            self.send(number);
        }
        true
    }

    fn send_again(&mut self) -> bool {
        self.clients.iter().position(Client::must_send).map(|number| self.send(number)).is_some()
    }

    fn send(&mut self, number: usize) {
        let (client, mut world) = (&mut self.clients[number], self.world.lock());
        let request = &client.request;
        if client.sent == 0 {
            world.counts.requests += 1;
            world.log(format_args!("request {number}: {} {} {}", request.verb, request.path, request.body));
        } else {
            world.counts.repeats += 1;
            world.log(format_args!("request {number} is sent again"));
        }
        (client.sent, client.in_flight) = (client.sent + 1, client.in_flight + 1);
        let call = self.server.call(request).map(move |answer| Ending::Answer(number, answer));
        self.spawn(format!("request {number}"), Some(number), call);
    }

    fn resume_task(&mut self) -> bool {
        let runnable = Vec::from_iter((0..self.tasks.len()).filter(|index| self.tasks[*index].1.is_runnable()));
        let Some(index) = self.world.lock().rng.choice(runnable) else { return false };
        self.world.lock().actor = self.tasks[index].0.clone();
        loop {
            match self.tasks[index].1.step(self.io) {
                Step::Paused(pause) if self.is_fatal(pause) => self.crash(&format!("{pause:?}")),
                Step::Paused(_) if !self.world.lock().one_in(self.temper.switch) => continue,
                Step::Paused(_) | Step::Blocked => {}
                Step::Done(ending) => self.finish(index, ending),
            }
            return true;
        }
    }

    fn is_fatal(&self, pause: Pause) -> bool {
        pause != Pause::BeforeRead && self.temper.crashes_left > 0 && self.world.lock().one_in(self.temper.crash)
    }

    fn finish(&mut self, index: usize, ending: Ending) {
        self.tasks.remove(index);
        match ending {
            Ending::Recovery(Ok(())) => self.server.has_recovered = true,
            Ending::Recovery(Err(error)) => {
                let counts = self.world.lock().counts;
                assert!(counts.store_errors + counts.shortages > 0, "recovery failed: {error}");
                self.crash("its failure");
            }
            Ending::Pass => {}
            Ending::Answer(number, answer) => self.clients[number].receive(number, answer, &mut self.world.lock()),
        }
    }

    /// Dropping the tasks leaves nothing of the old server that could have an effect. Units carry on meanwhile.
    fn crash(&mut self, moment: &str) {
        self.tasks.clear();
        self.clients.iter_mut().for_each(|client| client.in_flight = 0);
        self.temper.crashes_left = self.temper.crashes_left.saturating_sub(1);
        let mut world = self.world.lock();
        world.counts.crashes += 1;
        let event = format!("CRASH in {}, at {moment}", world.actor.name);
        world.log(event);
        ambient::advance(Duration::from_millis(world.rng.u64(..5000)));
        while world.rng.bool() && world.progress() {}
        drop(world);
        self.server = self.machine.boot();
        self.recover();
    }
}
