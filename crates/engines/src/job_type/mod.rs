//! What a type of job has to say for itself, and what the types share in saying it.

pub(crate) mod image_files;
pub(crate) mod plan;
pub(crate) mod request;
pub(crate) mod workload;

use hearth_aip::Result;
use hearth_aip::fields::Row;
use hearth_api::dataproc::{self, Component};
use hearth_images::Addon;
use hearth_model::cluster::Cluster;
use hearth_model::warm::Role;
use hearth_runtime::UnitSpec;

use self::workload::Workload;
use crate::config::Properties;
use crate::config::checks::Checked;
use crate::node::context::{ClusterContext, JobContext};
use crate::node::sizing::{Host, Sizing};

/// The heap of a driver that only submits work and waits for it.
pub(crate) const CLIENT_MEMORY_MB: u64 = 1024;

/// A type of job, or several that one engine runs. Each has a folder of its own, and a line in `registry.rs`.
pub(crate) trait JobType: std::fmt::Debug + Sync {
    /// Checks the type's part of a job or of a workflow's step. `None` for a job of another type.
    fn read(&self, job: &dataproc::Job) -> Result<Option<Workload>>;

    /// The class of the type's field of `Job` and `OrderedJob`, and of every field inside it.
    fn fields(&self) -> &'static [Row];

    /// What must be installed, beside Spark, before a driver on this host starts.
    fn addon(&self, workload: &Workload) -> Option<Addon>;

    fn driver(&self, cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec;

    /// The heap that [`Self::driver`] gives this workload.
    fn driver_memory_mb(&self, _cluster: &ClusterContext, _workload: &Workload) -> u64 {
        CLIENT_MEMORY_MB
    }

    /// Whether a virtual cluster takes it.
    fn runs_on_pods(&self) -> bool {
        false
    }

    /// The roles in which warm JVMs can serve this job.
    fn warm_roles(&self, _cluster: &ClusterContext, _job: &JobContext, _workload: &Workload) -> Vec<Role> {
        Vec::new()
    }

    /// The `optionalComponents` that stand for its engine.
    fn components(&self) -> &'static [Component] {
        &[]
    }

    /// Why the cluster cannot run it, as the end of a sentence that starts with the cluster's name.
    fn obstacle(&self, _cluster: &Cluster) -> Option<&'static str> {
        None
    }

    /// The prefixes of the properties that its engine reads, on a cluster that has nodes of its own.
    fn property_prefixes(&self) -> &'static [&'static str] {
        &[]
    }

    /// `None` leaves a cluster's property to the checks that all have.
    fn check_cluster_property(&self, _prefix: &str, _name: &str, _value: &str) -> Option<Checked> {
        None
    }

    /// A warning for each of a cluster's properties that has to be cut to fit. They have their prefixes.
    fn sizing_warnings(&self, _properties: &Properties, _sizing: &Sizing, _host: &Host) -> Vec<String> {
        Vec::new()
    }

    /// Its engine's files in every cluster's folder, by relative path.
    fn cluster_files(&self, _cluster: &ClusterContext) -> Properties {
        Properties::new()
    }

    /// What to do about a failure with this cause.
    fn advice(&self, _cause: &str) -> Option<&'static str> {
        None
    }
}
