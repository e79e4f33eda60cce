//! A cluster: what clients see of it, the nodes behind that, and its life.

mod automatic;
mod change;
mod initialization;
mod nodes;
mod plan;
mod services;
mod spec;
pub mod timeline;
mod virtual_config;
pub mod web;

use std::collections::BTreeMap;
use std::time::SystemTime;

use hearth_aip::{Error, Result};
pub use hearth_api::dataproc::cluster_status::State;
use hearth_api::dataproc::{self, ClusterConfig, ClusterStatus};
use serde::{Deserialize, Serialize};

pub use automatic::Automatic;
pub use change::UPDATABLE;
pub use initialization::{PACKAGE_PROPERTIES, Step};
pub use nodes::{Node, Role};
pub(crate) use plan::MAX_FAILURES;
pub use plan::{Plan, Seen, Task};
pub use services::Service;
pub use spec::{MAX_INSTANCES, accept};

use crate::autoscaling::Window;
use crate::image::{self, Spark};
use crate::location::Location;
use crate::peripherals::event_log_properties;
use crate::run::Placement;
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
    /// Where a virtual cluster's jobs run. One with none is a single node on the server's host.
    pub placement: Option<Placement>,
    /// The master comes first.
    pub nodes: Vec<Node>,
    pub diagnoses: Vec<Diagnosis>,
    /// Set while a cluster that is being deleted lets its jobs run on.
    pub jobs_may_finish_by: Option<SystemTime>,
    initializing: Option<initialization::Initializing>,
    window: Option<Window>,
    services: BTreeMap<Service, services::Held>,
    /// Where a record with no `services` has its metastore, which running jobs may know.
    metastore_port: Option<u16>,
    /// The name of the shared metastore that it uses in place of its own.
    pub metastore_service: Option<String>,
    /// Where another cluster's history server looks for this one's event logs.
    pub event_log_folder: Option<String>,
    /// Set while the Spark master is up. A single-node cluster has none.
    pub master_url: Option<String>,
    /// Where the services were told to find storage.
    endpoint: String,
    /// The last serial number given to a daemon.
    serial: u32,
}

/// A request for an archive of the cluster's logs and configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnosis {
    pub operation: String,
    pub archive_uri: String,
    /// The ids of the jobs to include, or none for the latest.
    pub jobs: Vec<String>,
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
        let own = || Some(self.config().software_config.as_ref()?.properties.clone());
        let mut properties = self.web_properties();
        properties.extend(self.private.event_log_folder.iter().flat_map(|folder| event_log_properties(folder)));
        properties.extend(self.virtual_properties().or_else(own).unwrap_or_default());
        properties
    }

    pub fn spark(&self) -> Spark {
        image::spark_of_image(self.config().software_config.as_ref().map_or("", |software| &software.image_version))
    }

    pub fn staging_bucket(&self) -> &str {
        self.public.virtual_cluster_config.as_ref().map_or(&self.config().config_bucket, |it| &it.staging_bucket)
    }

    /// The buckets that the cluster needs.
    pub fn buckets(&self) -> impl Iterator<Item = &str> {
        [self.staging_bucket(), &self.config().temp_bucket].into_iter().filter(|bucket| !bucket.is_empty())
    }

    pub fn policy_uri(&self) -> Option<&str> {
        self.config().autoscaling_config.as_ref().map(|config| config.policy_uri.as_str()).filter(|uri| !uri.is_empty())
    }

    /// The folder in the staging bucket that the service writes to.
    pub fn metainfo_uri(&self) -> String {
        format!("gs://{}/google-cloud-dataproc-metainfo/{}", self.staging_bucket(), self.public.cluster_uuid)
    }

    /// Whether the cluster is up or on its way up.
    pub fn has_daemons(&self) -> bool {
        !matches!(self.state(), State::Deleting | State::Error | State::Stopping | State::Stopped)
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

    /// Has every daemon start anew, on new ports.
    pub fn forget_processes(&mut self) {
        let private = &mut self.private;
        private.nodes.iter_mut().for_each(|node| node.daemon = Default::default());
        (private.services, private.metastore_port, private.master_url) = (BTreeMap::new(), None, None);
        private.initializing = None;
    }

    /// Has the cluster's folder set up again, and every node initialized again.
    pub fn forget_preparation(&mut self) {
        self.private.prepared = false;
        self.private.nodes.iter_mut().for_each(|node| node.initialized = 0);
    }

    /// The cluster as a finished operation holds it.
    pub fn as_operation_result(&self) -> dataproc::Cluster {
        let mut copy = self.clone();
        for role in Role::ALL {
            copy.group_mut(role).into_iter().for_each(|group| group.instance_names.clear());
        }
        dataproc::Cluster { status: None, status_history: Vec::new(), metrics: None, ..copy.public }
    }
}

#[cfg(test)]
pub(crate) mod tests;
