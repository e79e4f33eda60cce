//! What units do, with or without a server: they come up, report, print, end and die.

use std::collections::BTreeMap;

use hearth_runtime::{Exit, Observation, Start, UnitSpec};
use tokio::sync::broadcast;

use super::requests::work_in;
use super::world::{Sabotage, World};

const FAILURES: [Observation; 3] =
    [Observation::Exited(Exit::Code(1)), Observation::Exited(Exit::Signal(9)), Observation::Lost];

#[derive(Clone, PartialEq, Eq)]
pub enum Role {
    Driver { work: String },
    Service { port: u16 },
    Master,
    Worker { instance: String, master_url: String },
    StoppedFirst,
}

pub struct Process {
    pub role: Role,
    pub state: Observation,
    pub output: String,
    is_stopping: bool,
}

pub struct Processes {
    by_id: BTreeMap<String, Process>,
    pub changes: broadcast::Sender<String>,
}

impl Default for Processes {
    fn default() -> Self {
        Self { by_id: BTreeMap::new(), changes: broadcast::Sender::new(256) }
    }
}

impl Processes {
    pub fn get(&self, id: &str) -> Option<&Process> {
        self.by_id.get(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Process)> {
        self.by_id.iter()
    }

    /// What the unit would report now.
    fn report(&self, id: &str) -> Observation {
        let report = match &self.by_id[id].role {
            Role::Service { port } => vec![("port", port.to_string())],
            Role::Master => {
                let registered = self.by_id.values().filter_map(|process| match (&process.role, &process.state) {
                    (Role::Worker { instance, master_url }, Observation::Running { .. }) if *master_url == url(id) => {
                        Some(instance.as_str())
                    }
                    _ => None,
                });
                vec![("url", url(id)), ("workers", Vec::from_iter(registered).join(","))]
            }
            _ => Vec::new(),
        };
        Observation::Running { report: report.into_iter().map(|(key, value)| (key.to_owned(), value)).collect() }
    }
}

impl Process {
    pub fn is_alive(&self) -> bool {
        matches!(self.state, Observation::Pending | Observation::Running { .. })
    }

    pub fn is_driver(&self) -> bool {
        matches!(self.role, Role::Driver { .. })
    }
}

fn url(master: &str) -> String {
    format!("spark://{master}")
}

impl World {
    pub fn ensure(&mut self, id: &str, spec: &UnitSpec) {
        if self.processes.get(id).is_some() {
            return;
        }
        let role = match (spec.start, spec.env.get("HEARTH_INSTANCE")) {
            _ if id.contains("-driver-") => {
                Role::Driver { work: spec.files.values().find_map(|text| work_in(text)).unwrap().to_owned() }
            }
            (Start::OnFirstConnection { port: 0 }, _) => Role::Service { port: self.rng.u16(1024..) },
            (Start::OnFirstConnection { port }, _) => Role::Service { port },
            (_, Some(instance)) => {
                Role::Worker { instance: instance.clone(), master_url: spec.argv.last().unwrap().clone() }
            }
            (_, None) => Role::Master,
        };
        self.started(id, &role);
        self.add(id, role, Observation::Pending);
        if !self.one_in(4) {
            self.enter(id, self.processes.report(id));
        }
    }

    pub fn stop(&mut self, id: &str) {
        match self.processes.by_id.get_mut(id) {
            Some(process) => process.is_stopping = true,
            None => self.add(id, Role::StoppedFirst, Observation::Exited(Exit::NotStarted("stopped first".into()))),
        }
    }

    pub fn remove(&mut self, id: &str) {
        if self.sabotage == Some(Sabotage::RemovesNoDriver) && self.processes.get(id).is_some_and(Process::is_driver) {
            return;
        }
        if self.processes.by_id.remove(id).is_some() {
            self.announce(id);
        }
    }

    /// Has one unit do what it must do sooner or later. A driver whose work was cancelled runs until it is stopped, so
    /// that a lost cancel shows.
    pub fn progress(&mut self) -> bool {
        let due = self.alive(|process| match &process.role {
            _ if process.is_stopping || process.state == Observation::Pending => true,
            Role::Driver { work } => !self.ledger.works[work].is_cancelled,
            _ => false,
        });
        let Some(id) = &self.rng.choice(due) else { return false };
        let process = &self.processes.by_id[id];
        let state = match self.rng.u32(..10) {
            // Being told to stop, it may well exit with 0.
            draw if process.is_stopping => Observation::Exited(Exit::Code(if draw < 3 { 0 } else { 143 })),
            _ if process.state == Observation::Pending => self.processes.report(id),
            0..2 => return self.print(id),
            2..5 => self.rng.choice(FAILURES).unwrap(),
            _ => Observation::Exited(Exit::Code(0)),
        };
        self.enter(id, state);
        true
    }

    pub fn kill_daemon(&mut self) -> bool {
        let daemons = self.alive(|process| !process.is_driver());
        let Some((id, state)) = self.rng.choice(daemons).zip(self.rng.choice(FAILURES)) else { return false };
        self.enter(&id, state);
        true
    }

    fn alive(&self, fits: impl Fn(&Process) -> bool) -> Vec<String> {
        let found = self.processes.iter().filter(|(_, process)| process.is_alive() && fits(process));
        found.map(|(id, _)| id.clone()).collect()
    }

    fn add(&mut self, id: &str, role: Role, state: Observation) {
        self.processes.by_id.insert(id.to_owned(), Process { role, state, output: String::new(), is_stopping: false });
        self.announce(id);
    }

    fn print(&mut self, id: &str) -> bool {
        self.log(format_args!("unit {id} prints"));
        self.processes.by_id.get_mut(id).unwrap().output.push_str("a line\n");
        self.announce(id);
        true
    }

    fn enter(&mut self, id: &str, state: Observation) {
        self.log(format_args!("unit {id} is {state:?}"));
        let process = self.processes.by_id.get_mut(id).unwrap();
        process.state = state;
        if let (Role::Driver { work }, false) = (&process.role, process.is_alive()) {
            let work = self.ledger.works.get_mut(work).unwrap();
            work.has_succeeded = process.state == Observation::Exited(Exit::Code(0)) && !process.is_stopping;
            work.printed = process.output.len() as u64;
            if self.sabotage == Some(Sabotage::ForgetsExits) {
                self.processes.by_id.remove(id);
            }
        }
        self.announce(id);
    }

    /// A master hears at once of a worker that has come or gone.
    fn announce(&mut self, id: &str) {
        if self.sabotage != Some(Sabotage::AnnouncesNothing) {
            let _ = self.processes.changes.send(id.to_owned());
        }
        let is_up = |process: &Process| process.role == Role::Master && process.state != Observation::Pending;
        for master in self.alive(is_up) {
            let report = self.processes.report(&master);
            if self.processes.by_id[&master].state != report {
                self.enter(&master, report);
            }
        }
    }
}
