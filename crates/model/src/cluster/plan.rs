//! One pass over a cluster: from what was seen to its next state and the units that should exist.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::{Cluster, Daemon, Node, Role, State};
use crate::unit::{Readiness, Unit};

/// A daemon that ends this many times in a row without becoming ready will not be helped by another try.
const MAX_FAILURES: u32 = 3;

#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub engine: Readiness,
    /// Every unit whose id has the cluster's prefix.
    pub units: BTreeMap<String, Unit>,
    pub active_jobs: usize,
    /// The server's address, which may differ after a restart.
    pub endpoint: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    /// On this port, or on any for 0.
    Metastore {
        port: u16,
    },
    Master,
    Worker {
        instance: String,
        master_url: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// To be started, once the cluster is committed.
    pub start: Vec<(String, Task)>,
    pub remove: Vec<String>,
    /// How the operation in progress ended, if it just has.
    pub finished: Option<Result<(), String>>,
    /// Nothing is left of the cluster, and it can be forgotten.
    pub gone: bool,
}

/// The units that a pass wants, and what it has learnt about them.
struct Pass<'a> {
    seen: &'a Seen,
    prefix: String,
    serial: u32,
    /// A daemon of a cluster that is still coming up is not replaced: its end is the cluster's failure.
    replaces: bool,
    wanted: BTreeMap<String, Task>,
    all_ready: bool,
}

impl Cluster {
    pub fn plan(&mut self, seen: &Seen, now: SystemTime) -> Plan {
        let mut plan = Plan::default();
        let mut wanted = BTreeMap::new();
        match self.state() {
            // Jobs end first, so that none is left without its daemons.
            State::Deleting | State::Stopping if seen.active_jobs > 0 => return plan,
            State::Deleting | State::Stopping if !seen.units.is_empty() => {}
            State::Deleting => (plan.gone, plan.finished) = (true, Some(Ok(()))),
            State::Stopping => {
                self.forget_daemons();
                self.enter(State::Stopped, "", now);
                plan.finished = Some(Ok(()));
            }
            State::Stopped | State::Error => {}
            state => match self.converge(seen) {
                Ok(pass) => {
                    if pass.all_ready && matches!(state, State::Creating | State::Starting | State::Updating) {
                        self.enter(State::Running, "", now);
                        plan.finished = Some(Ok(()));
                    }
                    wanted = pass.wanted;
                }
                Err(cause) => {
                    self.forget_daemons();
                    self.enter(State::Error, &cause, now);
                    plan.finished = Some(Err(cause));
                }
            },
        }
        plan.remove = seen.units.keys().filter(|id| !wanted.contains_key(*id)).cloned().collect();
        plan.start =
            wanted.into_iter().filter(|(id, _)| seen.units.get(id).is_none_or(|unit| *unit == Unit::Absent)).collect();
        plan
    }

    fn converge<'a>(&mut self, seen: &'a Seen) -> Result<Pass<'a>, String> {
        let mut pass = Pass {
            seen,
            prefix: self.unit_prefix(),
            serial: self.private.serial,
            replaces: !matches!(self.state(), State::Creating | State::Starting),
            wanted: BTreeMap::new(),
            all_ready: true,
        };
        self.fit_nodes();
        match &seen.engine {
            Readiness::Ready => {}
            Readiness::Failed(cause) => return Err(cause.clone()),
            Readiness::Installing => {
                // Whatever runs already is left alone.
                pass.wanted = seen.units.keys().map(|id| (id.clone(), Task::Master)).collect();
                return Ok(Pass { all_ready: false, ..pass });
            }
        }
        let result = self.tend_daemons(&mut pass);
        self.private.serial = pass.serial;
        result.map(|()| pass)
    }

    fn tend_daemons(&mut self, pass: &mut Pass) -> Result<(), String> {
        let single_node = self.is_single_node();
        let private = &mut self.private;
        if private.endpoint != pass.seen.endpoint {
            private.endpoint.clone_from(&pass.seen.endpoint);
            (private.metastore, private.metastore_port) = (Daemon::default(), None);
        }
        // Running jobs know the metastore's port, so a replacement takes the same one unless that has just failed.
        let unit = pass.unit(&mut private.metastore, "metastore", "The metastore")?;
        let port = unit.1.reported("port").and_then(|port| port.parse().ok());
        let earlier = private.metastore_port.filter(|_| private.metastore.failures == 0);
        private.metastore_port = port.or(earlier);
        pass.want(unit.0, Task::Metastore { port: earlier.unwrap_or(0) }, &mut private.metastore, port.is_some());
        if single_node {
            return Ok(());
        }

        let Some((master, others)) = private.nodes.split_first_mut() else { return Ok(()) };
        let (id, master_unit) = pass.unit(&mut master.daemon, "master", "The Spark master")?;
        private.master_url = master_unit.reported("url").map(str::to_owned);
        pass.want(id, Task::Master, &mut master.daemon, private.master_url.is_some());
        let registered = master_unit.reported("workers").unwrap_or_default();
        for node in others {
            let Some(master_url) = private.master_url.clone() else {
                // A worker belongs to one master, and is replaced with it.
                node.daemon = Daemon::default();
                continue;
            };
            let (id, unit) = pass.unit(&mut node.daemon, "worker", &format!("Worker {}", node.instance))?;
            let ready = matches!(unit, Unit::Running(_)) && registered.split(',').any(|name| name == node.instance);
            pass.want(id, Task::Worker { instance: node.instance.clone(), master_url }, &mut node.daemon, ready);
        }
        Ok(())
    }

    /// Adds and drops nodes until each group has the size asked for, as far as the host has room.
    fn fit_nodes(&mut self) {
        let limit = self.private.worker_limit;
        let primary = self.requested(Role::Worker).min(limit);
        let secondary = self.requested(Role::SecondaryWorker).min(limit - primary);
        for (role, size) in [(Role::Master, 1), (Role::Worker, primary), (Role::SecondaryWorker, secondary)] {
            let instances: Vec<String> = (0..size).map(|index| self.instance_name(role, index)).collect();
            let nodes = &mut self.private.nodes;
            nodes.retain(|node| node.role != role || instances.contains(&node.instance));
            for instance in &instances {
                if !nodes.iter().any(|node| node.instance == *instance) {
                    nodes.push(Node { instance: instance.clone(), role, daemon: Daemon::default() });
                }
            }
            if let Some(group) = self.group_mut(role) {
                group.instance_names = instances;
            }
        }
    }

    fn instance_name(&self, role: Role, index: u32) -> String {
        let cluster = &self.public.cluster_name;
        match role {
            Role::Master => format!("{cluster}-m"),
            Role::Worker => format!("{cluster}-w-{index}"),
            Role::SecondaryWorker => format!("{cluster}-sw-{index:04}"),
        }
    }

    fn forget_daemons(&mut self) {
        let private = &mut self.private;
        private.nodes.iter_mut().for_each(|node| node.daemon = Daemon::default());
        (private.metastore, private.metastore_port, private.master_url) = (Daemon::default(), None, None);
    }
}

impl Pass<'_> {
    /// The id and state of the daemon's unit, which is a new one if the last has ended.
    fn unit(&mut self, daemon: &mut Daemon, kind: &str, title: &str) -> Result<(String, Unit), String> {
        let id = |daemon: &Daemon| format!("{}{kind}-{}", self.prefix, daemon.serial);
        let unit = self.seen.units.get(&id(daemon)).cloned().unwrap_or_default();
        if unit.has_ended() {
            daemon.failures += u32::from(!daemon.ready);
            if !self.replaces || daemon.failures >= MAX_FAILURES {
                let cause = if let Unit::Failed(cause) = &unit { cause } else { "It exited." };
                return Err(format!("{title} could not start. {cause}"));
            }
        } else if daemon.serial != 0 {
            return Ok((id(daemon), unit));
        }
        self.serial += 1;
        (daemon.serial, daemon.ready) = (self.serial, false);
        Ok((id(daemon), Unit::Absent))
    }

    fn want(&mut self, id: String, task: Task, daemon: &mut Daemon, ready: bool) {
        if ready {
            (daemon.ready, daemon.failures) = (true, 0);
        }
        self.all_ready &= ready;
        self.wanted.insert(id, task);
    }
}
