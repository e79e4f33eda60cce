//! What the caller knows about a cluster and a job.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use hearth_images::Engine;
use hearth_model::cluster::OnDemandDaemon;
use hearth_model::image::Spark;

use super::sizing::{Host, Sizing};
use super::view::Customization;
use crate::config::{self, Properties, connector, text};

pub type Install = hearth_images::Installed;

#[derive(Clone, PartialEq, Eq)]
pub struct StorageAccess {
    /// Such as `http://127.0.0.1:7470`, with no final slash.
    pub endpoint: String,
    pub token: String,
    /// In PEM, the authority to trust for `endpoint`, unless that is a public one.
    pub authority: Option<String>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct ClusterContext {
    pub name: String,
    pub project: String,
    /// The cluster's own, deleted with it.
    pub folder: PathBuf,
    /// Has the metastore's database and the default warehouse: the cluster's own folder, or a shared metastore's.
    pub catalog_folder: PathBuf,
    /// The held port of each on-demand daemon. With no metastore, a job has a private catalog in its working folder.
    pub ports: BTreeMap<OnDemandDaemon, u16>,
    /// The working folder of any unit, with `{}` for its id.
    pub work_dirs: PathBuf,
    pub secret: String,
    pub install: Install,
    pub host: Host,
    pub sizing: Sizing,
    /// Whether JVMs that run tasks do without the optimising compiler, as all others do.
    pub quick_compiler: bool,
    /// With their prefixes, as in `spark:spark.executor.memory`.
    pub properties: BTreeMap<String, String>,
    /// The server's `USER`, and its proxy, CA, pip and conda variables. Its `HOME` is here too, and goes to no unit.
    pub inherited_env: BTreeMap<String, String>,
    /// `None` for a cluster with no initialization action and no packages.
    pub customization: Option<Customization>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobContext {
    pub id: String,
    /// The id of the driver's unit, which is the tag of its YARN applications.
    pub unit: String,
    pub work_dir: PathBuf,
    /// The `gs://` folder that has the driver's output.
    pub storage_folder: String,
    /// `None` runs Spark in local mode.
    pub master_url: Option<String>,

    pub storage: StorageAccess,
    /// Set for a driver that is a pod, and has pods as its executors.
    pub pods: Option<PodContext>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodContext {
    /// The id of the driver's unit.
    pub unit: String,
    pub namespace: String,
    /// The URL at which pods reach their API server.
    pub api_server: String,
    /// For a workload that names no image.
    pub image: String,
    /// For a workload that names no account.
    pub service_account: String,

    pub warnings: Vec<String>,
}

impl ClusterContext {
    /// The properties of one file, such as `spark`, without their prefix. No file may take the connector to Google.
    pub(crate) fn section(&self, prefix: &str) -> Properties {
        let (mut section, fixed) = (config::section(&self.properties, prefix), connector::fixed_settings());
        section.retain(|key, _| !fixed.contains_key(key) && !connector::is_impersonation(key));
        section
    }
}

// Written out so that a log line cannot carry the token or the secret.
impl fmt::Debug for StorageAccess {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StorageAccess").field("endpoint", &self.endpoint).finish_non_exhaustive()
    }
}

impl fmt::Debug for ClusterContext {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ClusterContext")
            .field("name", &self.name)
            .field("project", &self.project)
            .field("folder", &self.folder)
            .field("sizing", &self.sizing)
            .finish_non_exhaustive()
    }
}

pub fn engine_of(spark: Spark) -> Engine {
    match spark {
        Spark::V35Scala212 => Engine::Spark35,
        Spark::V35Scala213 => Engine::Spark35Scala213,
        Spark::V41 => Engine::Spark41,
    }
}

/// What the image adds to Spark's own jars.
pub(crate) fn added_class_path(install: &Install) -> String {
    format!("{}:{}", text(&install.gcs_connector), text(&install.hearth_jar))
}
