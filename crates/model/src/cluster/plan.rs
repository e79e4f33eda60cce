//! One pass over a cluster: from what was seen to its next state and the units that should exist.

use std::collections::BTreeMap;
use std::time::SystemTime;

use super::initialization::{self, Step};
use super::{Cluster, OnDemandDaemon, Role, State, on_demand, virtual_config};
use crate::supervisor::{Daemon, Policy, Verdict, cause_of_end};
use crate::unit::{Readiness, Unit};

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
    OnDemand {
        daemon: OnDemandDaemon,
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
    policy: Policy,
}

pub(super) struct Failure {
    /// The node that it is confined to, if any.
    pub instance: Option<String>,
    pub cause: String,
}

pub fn plan(cluster: &mut Cluster, seen: &Seen, now: SystemTime) -> Plan {
    let mut pass = Pass {
        seen,
        now,
        plan: Plan::default(),
        wanted: BTreeMap::new(),
        settled: true,
        prefix: cluster.unit_prefix(),
        serial: cluster.private.serial,
        // The end of a daemon of a cluster that is still coming up is a failure.
        policy: match cluster.state() {
            State::Creating | State::Starting => Policy::NEVER_RESTART,
            _ => Policy::RESTART,
        },
    };
    cluster.private.jobs_may_finish_by.take_if(|deadline| now >= *deadline);
    match (cluster.state(), &seen.engine) {
        // Jobs end first, so that none is left without its daemons.
        (State::Deleting | State::Stopping, _) if seen.has_jobs => return pass.plan,
        (State::Deleting | State::Stopping, _) if !seen.units.is_empty() => {}
        (State::Deleting, _) => (pass.plan.gone, pass.plan.finished) = (true, Some(Ok(()))),
        (State::Stopping, _) => come_to_rest(cluster, State::Stopped, Ok(()), &mut pass),
        (State::Stopped | State::Error, _) => {}
        (_, Readiness::Waiting(_)) => return pass.plan,
        (_, Readiness::Failed(cause)) => come_to_rest(cluster, State::Error, Err(cause.clone()), &mut pass),
        (_, Readiness::Ready) => converge(cluster, &mut pass),
    }
    cluster.private.serial = pass.serial;
    cluster.show_instances();
    let Pass { mut plan, wanted, .. } = pass;
    plan.remove = seen.units.keys().filter(|id| !wanted.contains_key(*id)).cloned().collect();
    let absent = |id: &String| seen.units.get(id).is_none_or(|unit| *unit == Unit::Absent);
    plan.start = wanted.into_iter().filter(|(id, _)| absent(id)).collect();
    plan
}

/// What the Spark master has reported under `key`.
pub(super) fn reported<'a>(cluster: &Cluster, seen: &'a Seen, key: &str) -> Option<&'a str> {
    let serial = cluster.private.nodes.first()?.daemon.serial;
    seen.units.get(&format!("{}master-{serial}", cluster.unit_prefix()))?.reported(key)
}

fn converge(cluster: &mut Cluster, pass: &mut Pass) {
    cluster.fit_nodes(pass.now);
    dismiss_workers(cluster, pass);
    while cluster.private.placement.is_none()
        && let Err(failure) = initialization::advance(cluster, pass).and_then(|()| tend_daemons(cluster, pass))
    {
        pass.wanted.clear();
        pass.settled = true;
        if !survive(cluster, &failure, pass) {
            return come_to_rest(cluster, State::Error, Err(failure.cause), pass);
        }
    }
    // A worker that has left counts until its process is gone.
    let settled = pass.settled && pass.seen.units.keys().all(|id| pass.wanted.contains_key(id));
    if settled && matches!(cluster.state(), State::Creating | State::Starting | State::Updating) {
        cluster.enter(State::Running, &virtual_config::whereabouts(cluster).unwrap_or_default(), pass.now);
        pass.plan.finished = Some(Ok(()));
    }
}

fn dismiss_workers(cluster: &mut Cluster, pass: &mut Pass) {
    let drained = reported(cluster, pass.seen, "drained").unwrap_or_default();
    cluster.private.nodes.retain(|node| {
        let Some(deadline) = node.leaves_by else { return true };
        let stays = pass.now < deadline && node.daemon.ready && !drained.split(',').any(|name| name == node.instance);
        pass.settled &= !stays;
        stays
    });
}

/// Carries on without the failed node, where Dataproc would.
fn survive(cluster: &mut Cluster, failure: &Failure, pass: &mut Pass) -> bool {
    let nodes = &cluster.private.nodes;
    let Some(node) = nodes.iter().find(|node| Some(&node.instance) == failure.instance.as_ref()) else {
        return false;
    };
    let (instance, role) = (node.instance.clone(), node.role);
    let others = nodes.iter().filter(|node| node.role == role).count() - 1;
    let least = cluster.group(role).and_then(|group| usize::try_from(group.min_num_instances).ok()).unwrap_or(0);
    match (cluster.state(), role) {
        (_, Role::Master) => return false,
        (State::Creating, Role::Worker) if least > 0 && others >= least.max(2) => {
            pass.plan.warnings.push(format!("{instance} was left out, as minNumInstances allows. {}", failure.cause));
        }
        (State::Updating, _) if role != Role::Worker || others >= 2 => {
            cluster.enter(State::ErrorDueToUpdate, &failure.cause, pass.now);
            pass.plan.finished = Some(Err(failure.cause.clone()));
        }
        (State::Running | State::ErrorDueToUpdate, _) if role != Role::Worker || others >= 2 => {}
        _ => return false,
    }
    cluster.give_up(&instance);
    true
}

fn tend_daemons(cluster: &mut Cluster, pass: &mut Pass) -> Result<(), Failure> {
    let (single_node, steps) = (cluster.is_single_node(), initialization::steps(cluster).len());
    if cluster.private.nodes.first().is_none_or(|master| master.initialized < steps) {
        return Ok(());
    }
    on_demand::tend(cluster, pass)?;
    let private = &mut cluster.private;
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

fn come_to_rest(cluster: &mut Cluster, state: State, outcome: Result<(), String>, pass: &mut Pass) {
    cluster.forget_processes();
    cluster.enter(state, outcome.as_ref().err().map_or("", String::as_str), pass.now);
    pass.plan.finished = Some(outcome);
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
        match daemon.review(&unit, self.policy, self.now) {
            Verdict::Keep => {}
            Verdict::Replace => daemon.replace(self.new_serial()),
            Verdict::GiveUp => {
                let on = instance.map(|instance| format!(" on {instance}")).unwrap_or_default();
                let cause = format!("The {kind}{on} could not start. {}", cause_of_end(&unit));
                return Err(Failure { instance: instance.cloned(), cause });
            }
        }
        Ok(self.unit(kind, daemon.serial))
    }

    pub fn want(&mut self, id: String, task: Task, daemon: &mut Daemon, ready: bool) {
        if ready {
            daemon.mark_ready();
        }
        self.settled &= ready;
        self.wanted.insert(id, task);
    }
}
