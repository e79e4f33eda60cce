//! Azure clusters. Each is a real Kubernetes control plane on this host; nothing is made in Azure.

mod csr;
mod nodes;
mod plan;
mod pool;
mod record;
mod spec;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::SystemTime;

use hearth_aip::location::Location;
use hearth_api::multicloud::AzureCluster;
pub use hearth_api::multicloud::azure_cluster::State;
pub use record::CLIENT_TAG;
use serde::{Deserialize, Serialize};

pub use csr::Claim;
pub use nodes::{Node, Nodes, PoolPlan, SigningRequest};
pub use plan::{Component, Health, Plan, Seen};
pub use pool::{NodePool, POOL_LABEL, PoolPrivate, Taint};
pub use spec::{UPDATABLE, accept, accept_client, client_name};

/// The Kubernetes releases that can be installed, oldest first.
pub const RELEASES: [&str; 3] = ["1.32.3", "1.33.4", "1.34.3"];

/// A release as Google spells it.
pub fn version_of(release: &str) -> String {
    format!("{release}-gke.100")
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ControlPlane {
    pub public: AzureCluster,
    pub private: Private,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub location: Location,
    /// Signs the cluster's access tokens.
    pub signing_key: String,
    /// What the API server shows when it asks who a token stands for.
    pub review_secret: String,
    /// The operation in progress, and when it gives up.
    pub operation: Option<String>,
    deadline: Option<SystemTime>,
    /// Set once the cluster's keys and certificates are in its folder.
    pub ports: Option<Ports>,
    /// `None` while the API server listens on loopback alone.
    pub exposure: Option<Exposure>,
    daemons: BTreeMap<Component, plan::Started>,
    serial: u32,
    /// Counts the changes that clients can see, for the etag.
    revision: u64,
}

/// Kubernetes cannot take any free port and say which, so these are chosen once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ports {
    pub api: u16,
    pub etcd: u16,
    pub etcd_peer: u16,
}

/// Where other hosts reach an API server.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exposure {
    /// A name or an address.
    pub host: String,
    /// For the endpoint of the `kubernetes` service, which cannot be a name.
    pub address: Option<Ipv4Addr>,
}

/// A user or a group, in the terms of a role binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Subject {
    pub kind: String,
    pub name: String,
}

impl ControlPlane {
    pub fn version(&self) -> &str {
        self.public.control_plane.as_ref().map_or("", |plane| &plane.version)
    }

    /// The version less Google's suffix.
    pub fn release(&self) -> &str {
        self.version().split('-').next().unwrap_or_default()
    }

    pub fn unit_prefix(&self) -> String {
        format!("{}-", self.public.uid)
    }

    /// Who should be a cluster admin, sorted.
    pub fn admins(&self) -> Vec<Subject> {
        let authorization = self.public.authorization.clone().unwrap_or_default();
        let users = authorization.admin_users.into_iter().map(|user| ("User", user.username));
        let groups = authorization.admin_groups.into_iter().map(|group| ("Group", group.group));
        let mut admins: Vec<_> =
            users.chain(groups).map(|(kind, name)| Subject { kind: kind.to_owned(), name }).collect();
        admins.sort();
        admins
    }

    /// Sets where the API server is reached. A change has it replaced.
    pub fn expose(&mut self, ports: Ports, exposure: Option<Exposure>, now: SystemTime) {
        let endpoint = match exposure.as_ref().map_or("127.0.0.1", |exposure| &exposure.host) {
            host if host.parse::<Ipv6Addr>().is_ok() => format!("[{host}]:{}", ports.api),
            host => format!("{host}:{}", ports.api),
        };
        self.private.exposure = exposure;
        if endpoint != self.public.endpoint {
            self.public.endpoint = endpoint;
            self.revise(now);
        }
    }

    /// Has every daemon start anew.
    pub fn forget_processes(&mut self, now: SystemTime) {
        (self.private.daemons, self.private.deadline) = (BTreeMap::new(), None);
        if self.public.state() == State::Running {
            self.enter(State::Degraded, vec!["The control plane is starting".to_owned()], now);
        }
    }

    /// For a copy of a cluster, whose original has the ports.
    pub fn forget_address(&mut self) {
        self.private.ports = None;
        self.public.endpoint.clear();
    }

    pub fn enter(&mut self, state: State, errors: Vec<String>, now: SystemTime) {
        let errors = errors.into_iter().map(|message| hearth_api::multicloud::AzureClusterError { message }).collect();
        let before = self.public.clone();
        self.public.set_state(state);
        self.public.reconciling = matches!(state, State::Provisioning | State::Reconciling | State::Stopping);
        self.public.errors = errors;
        if self.public != before {
            self.revise(now);
        }
    }

    fn revise(&mut self, now: SystemTime) {
        self.private.revision += 1;
        self.public.etag = format!("{}-{}", self.public.uid.get(..8).unwrap_or_default(), self.private.revision);
        self.public.update_time = crate::time::stamp(now);
    }
}

#[cfg(test)]
mod tests;
