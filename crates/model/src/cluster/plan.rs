//! One pass over a cluster: from what was seen to its next state and the units that should exist.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::initialization::Step;
use super::nodes::Daemon;
use super::{Cluster, Role, Service, State};
use crate::unit::{Readiness, Unit, with_wait};

/// A daemon that ends this many times in a row without becoming ready will not be helped by another try.
pub(crate) const MAX_FAILURES: u32 = 3;

#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub engine: Readiness,
    /// Every unit whose id has the cluster's prefix.
    pub units: BTreeMap<String, Unit>,
    /// Whether any job on the cluster has not ended.
    pub has_jobs: bool,
    /// The server's address, which may differ after a restart.
    pub endpoint: String,
    /// The state of the shared metastore that the cluster names.
    pub shared_metastore: crate::metastore::Private,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// On this port, or on any for 0.
    Service {
        service: Service,
        port: u16,
    },
    Master,
    Worker {
        instance: String,
        master_url: String,
    },
    Initialize {
        instance: String,
        role: Role,
        step: Step,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Units whose output is to be kept at these URIs, before the cluster is committed.
    pub logs: Vec<(String, String)>,
    /// To be started, once the cluster is committed.
    pub start: Vec<(String, Task)>,
    pub remove: Vec<String>,
    /// How the operation in progress ended, if it just has.
    pub finished: Option<Result<(), String>>,
    pub warnings: Vec<String>,
    /// Nothing is left of the cluster, and it can be forgotten.
    pub gone: bool,
}

/// The units that a pass wants, and what it has learnt about them.
pub(super) struct Pass<'a> {
    pub seen: &'a Seen,
    pub now: SystemTime,
    pub plan: Plan,
    pub wanted: BTreeMap<String, Task>,
    pub settled: bool,
    prefix: String,
    serial: u32,
    /// A daemon of a cluster that is still coming up is not replaced: its end is a failure.
    replaces: bool,
}

pub(super) struct Failure {
    /// The node that it is confined to, if any.
    pub instance: Option<String>,
    pub cause: String,
}

impl Cluster {
    pub fn plan(&mut self, seen: &Seen, now: SystemTime) -> Plan {
        let mut pass = Pass {
            seen,
            now,
            plan: Plan::default(),
            wanted: BTreeMap::new(),
            settled: true,
            prefix: self.unit_prefix(),
            serial: self.private.serial,
            replaces: !matches!(self.state(), State::Creating | State::Starting),
        };
        self.private.jobs_may_finish_by.take_if(|deadline| now >= *deadline);
        match (self.state(), &seen.engine) {
            // Jobs end first, so that none is left without its daemons.
            (State::Deleting | State::Stopping, _) if seen.has_jobs => return pass.plan,
            (State::Deleting | State::Stopping, _) if !seen.units.is_empty() => {}
            (State::Deleting, _) => (pass.plan.gone, pass.plan.finished) = (true, Some(Ok(()))),
            (State::Stopping, _) => self.come_to_rest(State::Stopped, Ok(()), &mut pass),
            (State::Stopped | State::Error, _) => {}
            (_, Readiness::Waiting(_)) => return pass.plan,
            (_, Readiness::Failed(cause)) => self.come_to_rest(State::Error, Err(cause.clone()), &mut pass),
            (_, Readiness::Ready) => self.converge(&mut pass),
        }
        self.private.serial = pass.serial;
        self.show_instances();
        let Pass { mut plan, wanted, .. } = pass;
        plan.remove = seen.units.keys().filter(|id| !wanted.contains_key(*id)).cloned().collect();
        let absent = |id: &String| seen.units.get(id).is_none_or(|unit| *unit == Unit::Absent);
        plan.start = wanted.into_iter().filter(|(id, _)| absent(id)).collect();
        plan
    }

    pub fn show_wait(&mut self, what: Option<&str>) {
        if let Some(status) = &mut self.public.status {
            status.detail = with_wait(&status.detail, what);
        }
    }

    /// What the Spark master has reported under `key`.
    pub(super) fn reported<'a>(&self, seen: &'a Seen, key: &str) -> Option<&'a str> {
        let serial = self.private.nodes.first()?.daemon.serial;
        seen.units.get(&format!("{}master-{serial}", self.unit_prefix()))?.reported(key)
    }

    fn converge(&mut self, pass: &mut Pass) {
        self.fit_nodes(pass.now);
        self.dismiss_workers(pass);
        while self.private.placement.is_none()
            && let Err(failure) = self.initialize(pass).and_then(|()| self.tend_daemons(pass))
        {
            pass.wanted.clear();
            pass.settled = true;
            if !self.survive(&failure, pass) {
                return self.come_to_rest(State::Error, Err(failure.cause), pass);
            }
        }
        // A worker that has left counts until its process is gone.
        let settled = pass.settled && pass.seen.units.keys().all(|id| pass.wanted.contains_key(id));
        if settled && matches!(self.state(), State::Creating | State::Starting | State::Updating) {
            self.enter(State::Running, &self.whereabouts().unwrap_or_default(), pass.now);
            pass.plan.finished = Some(Ok(()));
        }
    }

    fn dismiss_workers(&mut self, pass: &mut Pass) {
        let drained = self.reported(pass.seen, "drained").unwrap_or_default();
        self.private.nodes.retain(|node| {
            let Some(deadline) = node.leaves_by else { return true };
            let stays =
                pass.now < deadline && node.daemon.ready && !drained.split(',').any(|name| name == node.instance);
            pass.settled &= !stays;
            stays
        });
    }

    /// Carries on without the failed node, where Dataproc would.
    fn survive(&mut self, failure: &Failure, pass: &mut Pass) -> bool {
        let nodes = &self.private.nodes;
        let Some(node) = nodes.iter().find(|node| Some(&node.instance) == failure.instance.as_ref()) else {
            return false;
        };
        let (instance, role) = (node.instance.clone(), node.role);
        let others = nodes.iter().filter(|node| node.role == role).count() - 1;
        let least = self.group(role).and_then(|group| usize::try_from(group.min_num_instances).ok()).unwrap_or(0);
        match (self.state(), role) {
            (_, Role::Master) => return false,
            (State::Creating, Role::Worker) if least > 0 && others >= least.max(2) => {
                pass.plan
                    .warnings
                    .push(format!("{instance} was left out, as minNumInstances allows. {}", failure.cause));
            }
            (State::Updating, _) if role != Role::Worker || others >= 2 => {
                self.enter(State::ErrorDueToUpdate, &failure.cause, pass.now);
                pass.plan.finished = Some(Err(failure.cause.clone()));
            }
            (State::Running | State::ErrorDueToUpdate, _) if role != Role::Worker || others >= 2 => {}
            _ => return false,
        }
        self.give_up(&instance);
        true
    }

    fn tend_daemons(&mut self, pass: &mut Pass) -> Result<(), Failure> {
        let (single_node, steps) = (self.is_single_node(), self.steps().len());
        if self.private.nodes.first().is_none_or(|master| master.initialized < steps) {
            return Ok(());
        }
        self.tend_services(pass)?;
        let private = &mut self.private;
        let Some((master, others)) = private.nodes.split_first_mut().filter(|_| !single_node) else { return Ok(()) };

        let (id, master_unit) = pass.daemon(&mut master.daemon, "master", None)?;
        private.master_url = master_unit.reported("url").map(str::to_owned);
        pass.want(id, Task::Master, &mut master.daemon, private.master_url.is_some());
        let registered = master_unit.reported("workers").unwrap_or_default();
        for node in others.iter_mut().filter(|node| node.role.is_worker() && node.initialized >= steps) {
            let Some(master_url) = private.master_url.clone() else {
                // A worker belongs to one master, and is replaced with it.
                node.daemon = Daemon::default();
                continue;
            };
            let (id, unit) = pass.daemon(&mut node.daemon, "worker", Some(&node.instance))?;
            let ready = matches!(unit, Unit::Running(_)) && registered.split(',').any(|name| name == node.instance);
            pass.want(id, Task::Worker { instance: node.instance.clone(), master_url }, &mut node.daemon, ready);
        }
        Ok(())
    }

    fn come_to_rest(&mut self, state: State, outcome: Result<(), String>, pass: &mut Pass) {
        self.forget_processes();
        self.enter(state, outcome.as_ref().err().map_or("", String::as_str), pass.now);
        pass.plan.finished = Some(outcome);
    }
}

impl Pass<'_> {
    pub fn new_serial(&mut self) -> u32 {
        self.serial += 1;
        self.serial
    }

    pub fn unit(&self, kind: &str, serial: u32) -> (String, Unit) {
        let id = format!("{}{kind}-{serial}", self.prefix);
        let unit = self.seen.units.get(&id).cloned().unwrap_or_default();
        (id, unit)
    }

    /// The id and state of the daemon's unit, which is a new one if the last has ended.
    pub fn daemon(
        &mut self,
        daemon: &mut Daemon,
        kind: &str,
        instance: Option<&String>,
    ) -> Result<(String, Unit), Failure> {
        let (_, unit) = self.unit(kind, daemon.serial);
        if unit.has_ended() {
            daemon.failures += u32::from(!daemon.ready);
            if !self.replaces || daemon.failures >= MAX_FAILURES {
                let cause = if let Unit::Failed(cause) = &unit { cause } else { "It exited." };
                let on = instance.map(|instance| format!(" on {instance}")).unwrap_or_default();
                return Err(Failure {
                    instance: instance.cloned(),
                    cause: format!("The {kind}{on} could not start. {cause}"),
                });
            }
        }
        if unit.has_ended() || daemon.serial == 0 {
            (daemon.serial, daemon.ready) = (self.new_serial(), false);
        }
        Ok(self.unit(kind, daemon.serial))
    }

    pub fn want(&mut self, id: String, task: Task, daemon: &mut Daemon, ready: bool) {
        if ready {
            (daemon.ready, daemon.failures) = (true, 0);
        }
        self.settled &= ready;
        self.wanted.insert(id, task);
    }
}
