//! A cluster: what clients see of it, the nodes behind that, and its life.

mod plan;
mod spec;

use std::collections::BTreeMap;
use std::time::SystemTime;

use hearth_aip::{Error, Result};
pub use hearth_api::dataproc::cluster_status::State;
use hearth_api::dataproc::{self, ClusterConfig, ClusterStatus, InstanceGroupConfig};
use serde::{Deserialize, Serialize};

pub use plan::{Plan, Seen, Task};
pub use spec::accept;

use crate::location::Location;
use crate::machine::Machine;
use crate::time;

const STATUS_HISTORY: usize = 100;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cluster {
    pub public: dataproc::Cluster,
    pub private: Private,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub location: Location,
    /// What the cluster's daemons and drivers authenticate each other with.
    pub secret: String,
    /// The daemons' token for the project's storage.
    pub credential: String,
    /// The most workers that the host had room for when the cluster was made.
    pub worker_limit: u32,
    /// The operation in progress.
    pub operation: Option<String>,
    /// The workflow that manages this cluster.
    pub workflow: Option<String>,
    /// Whether the cluster's folder and buckets have been made.
    pub prepared: bool,
    pub nodes: Vec<Node>,
    pub metastore: Daemon,
    pub metastore_port: Option<u16>,
    /// Set while the Spark master is up. A single-node cluster has none.
    pub master_url: Option<String>,
    /// Where the metastore was told to find storage.
    endpoint: String,
    /// The last serial number given to a daemon.
    serial: u32,
}

/// An instance that really exists. A cluster that was scaled down to the host has fewer than it asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub instance: String,
    pub role: Role,
    pub daemon: Daemon,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Master,
    Worker,
    SecondaryWorker,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Daemon {
    /// Names the unit. A replacement gets a new one; 0 means that there is none yet.
    serial: u32,
    /// How many in a row have ended without ever being ready.
    failures: u32,
    ready: bool,
}

impl Cluster {
    pub fn name(&self) -> String {
        self.private.location.member("clusters", &self.public.cluster_name)
    }

    pub fn state(&self) -> State {
        self.public.status.as_ref().map_or(State::Unknown, ClusterStatus::state)
    }

    pub fn config(&self) -> &ClusterConfig {
        static NONE: std::sync::LazyLock<ClusterConfig> = std::sync::LazyLock::new(ClusterConfig::default);
        self.public.config.as_ref().unwrap_or(&NONE)
    }

    pub fn properties(&self) -> BTreeMap<String, String> {
        self.config().software_config.as_ref().map(|software| software.properties.clone()).unwrap_or_default()
    }

    pub fn group(&self, role: Role) -> Option<&InstanceGroupConfig> {
        match role {
            Role::Master => self.config().master_config.as_ref(),
            Role::Worker => self.config().worker_config.as_ref(),
            Role::SecondaryWorker => self.config().secondary_worker_config.as_ref(),
        }
    }

    fn group_mut(&mut self, role: Role) -> &mut Option<InstanceGroupConfig> {
        let config = self.public.config.get_or_insert_default();
        match role {
            Role::Master => &mut config.master_config,
            Role::Worker => &mut config.worker_config,
            Role::SecondaryWorker => &mut config.secondary_worker_config,
        }
    }

    pub fn requested(&self, role: Role) -> u32 {
        self.group(role).and_then(|group| group.num_instances.try_into().ok()).unwrap_or(0)
    }

    pub fn requested_workers(&self) -> u32 {
        self.requested(Role::Worker) + self.requested(Role::SecondaryWorker)
    }

    pub fn is_single_node(&self) -> bool {
        self.requested(Role::Worker) == 0
    }

    pub fn workers(&self) -> impl Iterator<Item = &Node> {
        self.private.nodes.iter().filter(|node| matches!(node.role, Role::Worker | Role::SecondaryWorker))
    }

    /// The machine that executors are sized for.
    pub fn worker_machine(&self) -> Machine {
        self.machine(if self.is_single_node() { Role::Master } else { Role::Worker })
    }

    pub fn machine(&self, role: Role) -> Machine {
        Machine::of(self.group(role).map_or("", |group| &group.machine_type_uri))
    }

    /// What the ids of all this cluster's units start with.
    pub fn unit_prefix(&self) -> String {
        format!("{}-", self.public.cluster_uuid)
    }

    pub fn accepts_jobs(&self) -> bool {
        matches!(self.state(), State::Running | State::Updating | State::ErrorDueToUpdate)
    }

    /// A wrong UUID means that the caller's cluster is gone, and this is another of the same name.
    pub fn check_uuid(&self, uuid: &str) -> Result<()> {
        if uuid.is_empty() || uuid == self.public.cluster_uuid {
            return Ok(());
        }
        Err(Error::not_found("Cluster", &format!("{} with UUID {uuid}", self.name())))
    }

    pub fn enter(&mut self, state: State, detail: &str, now: SystemTime) {
        let status = ClusterStatus {
            state: state.into(),
            detail: detail.to_owned(),
            state_start_time: time::stamp(now),
            substate: 0,
        };
        let history = &mut self.public.status_history;
        history.extend(self.public.status.replace(status));
        history.drain(..history.len().saturating_sub(STATUS_HISTORY));
    }

    /// The cluster as a finished operation holds it.
    pub fn as_operation_result(&self) -> dataproc::Cluster {
        let mut copy = self.clone();
        for role in [Role::Master, Role::Worker, Role::SecondaryWorker] {
            copy.group_mut(role).iter_mut().for_each(|group| group.instance_names.clear());
        }
        dataproc::Cluster { status: None, status_history: Vec::new(), metrics: None, ..copy.public }
    }
}

#[cfg(test)]
pub(crate) mod tests;
