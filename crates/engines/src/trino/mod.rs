//! A cluster's Trino, which runs its `trinoJob` and `prestoJob` alike.

mod catalogs;
mod client;
pub(crate) mod server;
mod settings;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_api::dataproc::job::TypeJob;
use hearth_api::dataproc::{self, Component};
use hearth_images::Addon;
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_runtime::UnitSpec;

use crate::config::Properties;
use crate::config::checks::Checked;
use crate::job_type::JobType;
use crate::job_type::request::{log_levels, script};
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, JobContext};

/// The two types have the same fields.
macro_rules! read {
    ($field:literal, $module:ident, $job:ident) => {
        Workload {
            continue_on_failure: $job.continue_on_failure,
            plan_entries: vec![("outputFormat", $job.output_format.into()), ("clientTags", $job.client_tags.into())],
            properties: $job.properties,
            log_levels: log_levels($job.logging_config)?,
            ..Workload::new(&TrinoJobs, script!($field, $module, $job.queries, Properties::new())?)
        }
    };
}

const FIELDS: &[Row] = &[
    ("Job OrderedJob", "prestoJob trinoJob", Honoured),
    ("PrestoJob TrinoJob", "queryFileUri queryList outputFormat clientTags continueOnFailure", Honoured),
    ("PrestoJob TrinoJob", "properties loggingConfig", Honoured),
];

#[derive(Debug)]
pub(crate) struct TrinoJobs;

impl JobType for TrinoJobs {
    fn read(&self, job: &dataproc::Job) -> Result<Option<Workload>> {
        Ok(match job.type_job.clone() {
            Some(TypeJob::PrestoJob(job)) => Some(read!("prestoJob", presto_job, job)),
            Some(TypeJob::TrinoJob(job)) => Some(read!("trinoJob", trino_job, job)),
            _ => None,
        })
    }

    fn fields(&self) -> &'static [Row] {
        FIELDS
    }

    fn addon(&self, _: &Workload) -> Option<Addon> {
        Some(Addon::Trino)
    }

    fn driver(&self, cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
        client::driver(cluster, job, workload)
    }

    fn components(&self) -> &'static [Component] {
        &[Component::Trino, Component::Presto]
    }

    fn obstacle(&self, cluster: &Cluster) -> Option<&'static str> {
        let has_server = cluster.on_demand_daemons().contains(&OnDemandDaemon::Trino);
        (!has_server).then_some(
            "cannot run trinoJob or prestoJob. Create it with TRINO or PRESTO in softwareConfig.optionalComponents",
        )
    }

    fn property_prefixes(&self) -> &'static [&'static str] {
        &["trino", "trino-jvm", "trino-catalog", "presto", "presto-jvm", "presto-catalog"]
    }

    fn check_cluster_property(&self, prefix: &str, name: &str, _: &str) -> Option<Checked> {
        matches!(prefix, "trino-catalog" | "presto-catalog").then(|| catalogs::split_key(name).map(drop))
    }

    fn cluster_files(&self, cluster: &ClusterContext) -> Properties {
        client::cluster_files(cluster)
    }
}
