//! A cluster: what clients see of it, the nodes behind that, and its life.

mod automatic;
mod change;
mod initialization;
mod nodes;
mod on_demand;
mod plan;
mod record;
mod spec;
pub mod timeline;
mod virtual_config;
pub mod web;

use std::collections::BTreeMap;
use std::time::SystemTime;

use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
pub use hearth_api::dataproc::cluster_status::State;
use hearth_api::dataproc::kubernetes_cluster_config::Config;
use hearth_api::dataproc::{self, ClusterConfig, ClusterStatus, Component};
use serde::{Deserialize, Serialize};

pub use automatic::{Automatic, assess, next_deadline, show_metrics};
pub use change::UPDATABLE;
pub use initialization::{PACKAGE_PROPERTIES, Step, steps};
pub use nodes::{Node, Role};
pub use on_demand::OnDemandDaemon;
pub use plan::{Plan, Seen, Task, plan};
pub use spec::{CONCURRENCY_PROPERTY, Software, accept};
pub use timeline::sample;
pub use virtual_config::whereabouts;
pub use web::{history_folder, show_web_pages, yarn_url};

use crate::autoscaling::{Window, policy_name};
use crate::image::{self, Spark};
use crate::peripherals::event_log_properties;
use crate::run::Placement;
use crate::time;
use crate::unit::with_wait;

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
    #[serde(rename = "services")]
    on_demand: BTreeMap<OnDemandDaemon, on_demand::HeldPort>,
    /// Where a record with no `services` has its metastore, which running jobs may know.
    metastore_port: Option<u16>,
    /// The name of the shared metastore that it uses in place of its own.
    pub metastore_service: Option<String>,
    /// Where another cluster's history server looks for this one's event logs.
    pub event_log_folder: Option<String>,
    /// Set while the Spark master is up. A single-node cluster has none.
    pub master_url: Option<String>,
    /// Where the on-demand daemons were told to find storage.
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
        let mut properties = web::properties(self);
        properties.extend(self.private.event_log_folder.iter().flat_map(|folder| event_log_properties(folder)));
        properties.extend(virtual_config::properties(self).or_else(own).unwrap_or_default());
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

    /// The name of its autoscaling policy, if it has one.
    pub fn policy(&self) -> Result<Option<String>> {
        self.policy_uri().map(|uri| policy_name(uri, &self.private.location)).transpose()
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

    pub fn is_virtual(&self) -> bool {
        self.public.virtual_cluster_config.is_some()
    }

    /// A virtual cluster's reference to its Kubernetes cluster, and its namespace.
    pub fn kubernetes_target(&self) -> Option<(&str, &str)> {
        let kubernetes = virtual_config::kubernetes(self)?;
        let Config::GkeClusterConfig(gke) = kubernetes.config.as_ref()?;
        Some((&gke.gke_cluster_target, &kubernetes.kubernetes_namespace))
    }

    pub fn has_gateway(&self) -> bool {
        self.config().endpoint_config.as_ref().is_some_and(|endpoint| endpoint.enable_http_port_access)
    }

    /// With no final slash.
    pub fn gateway_path(&self) -> String {
        format!("{}/{}", web::ROOT, self.public.cluster_uuid)
    }

    pub fn on_demand_daemons(&self) -> Vec<OnDemandDaemon> {
        let mut components = self.config().software_config.iter().flat_map(|software| software.optional_components());
        let has_trino = components.any(|component| matches!(component, Component::Trino | Component::Presto));
        let daemons = [
            (OnDemandDaemon::Hdfs, !self.is_virtual()),
            (OnDemandDaemon::Metastore, self.private.placement.is_none()),
            (OnDemandDaemon::Yarn, !self.is_virtual()),
            (OnDemandDaemon::Trino, has_trino),
            (OnDemandDaemon::History, self.has_gateway()),
        ];
        daemons.into_iter().filter_map(|(daemon, has)| has.then_some(daemon)).collect()
    }

    /// The loopback ports that are held now.
    pub fn ports(&self) -> BTreeMap<OnDemandDaemon, u16> {
        self.private.on_demand.iter().filter_map(|(daemon, held)| Some((*daemon, held.port?))).collect()
    }

    /// The id of the daemon's unit, if the cluster runs one.
    pub fn daemon_unit(&self, daemon: OnDemandDaemon) -> Option<String> {
        let serial = self.private.on_demand.get(&daemon).map(|held| held.daemon.serial).filter(|serial| *serial > 0)?;
        Some(format!("{}{}-{serial}", self.unit_prefix(), daemon.name()))
    }

    /// Why an on-demand daemon has ended since that time. Its clients saw only a closed connection.
    pub fn daemon_failure(&self, since: SystemTime) -> Option<String> {
        self.private.on_demand.iter().find_map(|(daemon, held)| {
            let (_, cause) = held.failure.as_ref().filter(|(time, _)| *time >= since)?;
            Some(format!("The cluster's {} service failed: {cause}", daemon.name()))
        })
    }

    pub fn show_wait(&mut self, what: Option<&str>) {
        if let Some(status) = &mut self.public.status {
            status.detail = with_wait(&status.detail, what);
        }
    }

    /// Has every daemon start anew, on new ports.
    pub fn forget_processes(&mut self) {
        let private = &mut self.private;
        private.nodes.iter_mut().for_each(|node| node.daemon = Default::default());
        (private.on_demand, private.metastore_port, private.master_url) = (BTreeMap::new(), None, None);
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
