//! Daemons of a cluster that start at the first connection to a port that is held for them.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::Cluster;
use super::plan::{Failure, Pass, Task};
use crate::supervisor::Daemon;
use crate::unit::Unit;

/// Each is told the ports of those before it. The names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OnDemandDaemon {
    Hdfs,
    Metastore,
    Yarn,
    Trino,
    History,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct HeldPort {
    pub daemon: Daemon,
    pub port: Option<u16>,
    /// When and why its unit last failed.
    pub failure: Option<(SystemTime, String)>,
}

impl OnDemandDaemon {
    /// As in the ids of units.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hdfs => "hdfs",
            Self::Metastore => "metastore",
            Self::Yarn => "yarn",
            Self::Trino => "trino",
            Self::History => "history",
        }
    }
}

pub(super) fn tend(cluster: &mut Cluster, pass: &mut Pass) -> Result<(), Failure> {
    let (daemons, shares_metastore) = (cluster.on_demand_daemons(), cluster.private.metastore_service.is_some());
    let private = &mut cluster.private;
    if let Some(port) = private.metastore_port.take() {
        private.on_demand.entry(OnDemandDaemon::Metastore).or_default().port = Some(port);
    }
    let storage_moved = std::mem::replace(&mut private.endpoint, pass.seen.endpoint.clone()) != pass.seen.endpoint;
    // Set from the first daemon whose port is unknown or has changed, which those after it were told.
    let mut is_outdated = false;
    for daemon in daemons {
        let held = private.on_demand.entry(daemon).or_default();
        if is_outdated || (storage_moved && daemon != OnDemandDaemon::Hdfs) {
            held.daemon = Daemon::default();
        }
        let known = held.port;
        if daemon == OnDemandDaemon::Metastore && shares_metastore {
            let shared = &pass.seen.shared_metastore;
            (held.port, held.failure) = (shared.port, shared.failure.clone());
        } else if !is_outdated {
            held.tend(daemon, pass)?;
        }
        pass.settled &= held.port.is_some() && !is_outdated;
        is_outdated |= held.port.is_none() || (known.is_some() && held.port != known);
    }
    Ok(())
}

impl HeldPort {
    fn tend(&mut self, daemon: OnDemandDaemon, pass: &mut Pass) -> Result<(), Failure> {
        if let (_, Unit::Failed(cause)) = pass.unit(daemon.name(), self.daemon.serial) {
            self.failure = Some((pass.now, cause));
        }
        let (id, unit) = pass.daemon(&mut self.daemon, daemon.name(), None)?;
        let port = unit.reported("port").and_then(|port| port.parse().ok());
        // Running jobs know the port, so a replacement takes the same one unless that has just failed.
        let earlier = self.port.filter(|_| self.daemon.failures == 0);
        self.port = port.or(earlier);
        pass.want(id, Task::OnDemand { daemon, port: earlier.unwrap_or(0) }, &mut self.daemon, port.is_some());
        Ok(())
    }
}
