//! One pass over a control plane: from its processes and its own answers to its state.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{ControlPlane, State, Subject, spec};
use crate::supervisor::{Daemon, Policy, Verdict, cause_of_end};
use crate::unit::{Readiness, Unit};

/// How long a creation or an update may take, once Kubernetes is installed.
const OPERATION_LIMIT: Duration = Duration::from_secs(600);
/// A cluster that has run holds users' data, so its daemons are never given up.
const POLICY: Policy = Policy { max_failures: None, backoff: Duration::from_secs(2) };
/// Kubernetes says how it is only when it is asked.
const PROBE_WHILE_CHANGING: Duration = Duration::from_millis(250);
const PROBE_AT_REST: Duration = Duration::from_secs(10);

/// In the order that they start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Component {
    Etcd,
    ApiServer,
    ControllerManager,
    Scheduler,
}

/// What is stored of a component's daemon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Started {
    serial: u32,
    /// What it was started with. It is replaced when that changes.
    settings: String,
    restart_at: Option<SystemTime>,
}

/// What a ready API server has answered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub release: String,
    /// The subjects of Hearth's cluster-admin binding, sorted.
    pub admins: Vec<Subject>,
    /// Whether the controllers have made the default service account.
    pub has_service_account: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub engine: Readiness,
    pub units: BTreeMap<String, Unit>,
    /// `None` when the API server does not say that it is ready.
    pub health: Option<Health>,
    /// The server's address, where the API server has tokens reviewed.
    pub endpoint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// To be done first, since a replacement needs the same ports.
    pub remove: Vec<String>,
    pub start: Vec<(String, Component)>,
    pub bind_admins: bool,
    pub finished: Option<Result<(), String>>,
    pub gone: bool,
    pub next: Option<SystemTime>,
}

impl Component {
    const ALL: [Self; 4] = [Self::Etcd, Self::ApiServer, Self::ControllerManager, Self::Scheduler];

    pub fn program(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
        }
    }
}

impl ControlPlane {
    /// The address of the `kubernetes` service, which is the first of the services' range.
    pub fn service_address(&self) -> Option<Ipv4Addr> {
        let block = self.public.networking.as_ref()?.service_address_cidr_blocks.first()?;
        Some(Ipv4Addr::from_bits(spec::addresses(block, &(1..=30))?.start() + 1))
    }

    pub fn plan(&mut self, seen: &Seen, now: SystemTime) -> Plan {
        let mut plan = Plan::default();
        let mut wanted = Vec::new();
        match (self.public.state(), &seen.engine) {
            (State::Stopping, _) if seen.units.is_empty() => (plan.gone, plan.finished) = (true, Some(Ok(()))),
            (State::Stopping | State::Error, _) => {}
            (_, Readiness::Waiting(_)) => return plan,
            (_, Readiness::Failed(cause)) => {
                self.fail(cause.clone(), &mut plan, now);
                wanted.extend(seen.units.keys().cloned());
            }
            (_, Readiness::Ready) => {
                let faults = self.tend_daemons(seen, &mut wanted, &mut plan, now);
                self.judge(seen, faults, &mut plan, now);
            }
        }
        if self.public.state() == State::Error {
            (wanted, plan.start, plan.next) = (Vec::new(), Vec::new(), None);
        }
        plan.remove = seen.units.keys().filter(|id| !wanted.contains(id)).cloned().collect();
        plan
    }

    /// Returns what is wrong with each daemon that is not running, and whether that is because it has ended.
    fn tend_daemons(
        &mut self,
        seen: &Seen,
        wanted: &mut Vec<String>,
        plan: &mut Plan,
        now: SystemTime,
    ) -> Vec<(String, bool)> {
        let (prefix, release) = (self.unit_prefix(), self.release().to_owned());
        let serving = seen.health.as_ref().is_some_and(|health| health.release == release);
        let private = &mut self.private;
        let mut faults = Vec::new();
        for component in Component::ALL {
            let settings = match component {
                Component::Etcd => String::new(),
                Component::ApiServer => format!("{release} {} {:?}", seen.endpoint, private.exposure),
                _ => release.clone(),
            };
            let id = |daemon: &Daemon| format!("{prefix}{}-{}", component.program(), daemon.serial);
            let unit = |daemon: &Daemon| seen.units.get(&id(daemon)).unwrap_or(&Unit::Absent);
            let mut daemon = match private.daemons.remove(&component).filter(|started| started.settings == settings) {
                Some(Started { serial, restart_at, .. }) => Daemon { serial, restart_at, ..Daemon::default() },
                None => Daemon::default(),
            };
            if daemon.review(unit(&daemon), POLICY, now) == Verdict::Replace {
                // A controller may not be newer than its API server, and exits if that does not answer.
                if component > Component::ApiServer && !serving {
                    faults.push((format!("{} is waiting for the API server", component.program()), false));
                    continue;
                }
                private.serial += 1;
                daemon.replace(private.serial);
            }
            match unit(&daemon) {
                Unit::Running(_) => {}
                unit if unit.has_ended() => {
                    faults.push((format!("{} has ended. {}", component.program(), cause_of_end(unit)), true));
                }
                unit => {
                    plan.start.extend((*unit == Unit::Absent).then(|| (id(&daemon), component)));
                    faults.push((format!("{} is starting", component.program()), false));
                }
            }
            wanted.push(id(&daemon));
            private
                .daemons
                .insert(component, Started { serial: daemon.serial, settings, restart_at: daemon.restart_at });
        }
        faults
    }

    fn judge(&mut self, seen: &Seen, mut faults: Vec<(String, bool)>, plan: &mut Plan, now: SystemTime) {
        let state = self.public.state();
        plan.bind_admins = seen.health.as_ref().is_some_and(|health| health.admins != self.admins());
        match &seen.health {
            Some(health) if health.release == self.release() && health.has_service_account => {}
            Some(_) => faults.push(("The controllers are not ready".to_owned(), false)),
            None => faults.push(("The API server is not ready".to_owned(), false)),
        }
        let settled = faults.is_empty() && !plan.bind_admins;
        plan.next = Some(now + if settled { PROBE_AT_REST } else { PROBE_WHILE_CHANGING });
        let (causes, ended): (Vec<String>, Vec<bool>) = faults.into_iter().unzip();
        if !self.public.reconciling {
            return self.enter(if causes.is_empty() { State::Running } else { State::Degraded }, causes, now);
        }
        let deadline = *self.private.deadline.get_or_insert(now + OPERATION_LIMIT);
        if settled {
            self.private.deadline = None;
            self.enter(State::Running, Vec::new(), now);
            plan.finished = Some(Ok(()));
        } else if now >= deadline || (state == State::Provisioning && ended.contains(&true)) {
            self.fail(causes.join("\n"), plan, now);
        }
    }

    /// A cluster that has run holds users' data, so it is only ever DEGRADED, and is tended on.
    fn fail(&mut self, cause: String, plan: &mut Plan, now: SystemTime) {
        plan.finished = self.public.reconciling.then(|| Err(cause.clone()));
        plan.next = Some(now + PROBE_AT_REST);
        self.private.deadline = None;
        let state = if self.public.state() == State::Provisioning { State::Error } else { State::Degraded };
        self.enter(state, vec![cause], now);
    }
}
