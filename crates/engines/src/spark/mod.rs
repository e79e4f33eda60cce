//! Spark, which runs `sparkJob`, `pysparkJob`, `sparkRJob` and `sparkSqlJob`, and every batch and GDC application.

mod advice;
pub(crate) mod daemons;
mod driver;
pub(crate) mod history;
mod pods;
mod r;
pub(crate) mod requests;
pub(crate) mod settings;
pub mod warm;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_api::dataproc;
use hearth_images::Addon;
use hearth_model::warm::Role;
use hearth_runtime::UnitSpec;

use crate::config::checks::Checked;
use crate::config::{Properties, section};
use crate::job_type::JobType;
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, JobContext};
use crate::node::sizing::{Host, Sizing};

const FIELDS: &[Row] = &[
    ("Job OrderedJob", "sparkJob pysparkJob sparkRJob sparkSqlJob", Honoured),
    ("SparkJob", "mainJarFileUri mainClass args jarFileUris fileUris archiveUris", Honoured),
    ("PySparkJob", "mainPythonFileUri args pythonFileUris jarFileUris fileUris archiveUris", Honoured),
    ("SparkRJob", "mainRFileUri args fileUris archiveUris", Honoured),
    ("SparkSqlJob", "queryFileUri queryList scriptVariables jarFileUris", Honoured),
    ("PySparkJob SparkJob SparkRJob SparkSqlJob", "properties loggingConfig", Honoured),
];

#[derive(Debug)]
pub(crate) struct SparkJobs;

impl JobType for SparkJobs {
    fn read(&self, job: &dataproc::Job) -> Result<Option<Workload>> {
        requests::job::workload(job)
    }

    fn fields(&self) -> &'static [Row] {
        FIELDS
    }

    fn addon(&self, workload: &Workload) -> Option<Addon> {
        r::addon(workload)
    }

    fn driver(&self, cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
        driver::unit(cluster, job, workload)
    }

    fn driver_memory_mb(&self, cluster: &ClusterContext, workload: &Workload) -> u64 {
        settings::driver_memory_mb(cluster, workload)
    }

    fn runs_on_pods(&self) -> bool {
        true
    }

    fn warm_roles(&self, cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> Vec<Role> {
        warm::roles(cluster, job, workload)
    }

    fn check_cluster_property(&self, prefix: &str, name: &str, value: &str) -> Option<Checked> {
        (prefix == "spark").then(|| settings::checks::check_property(name, value))
    }

    fn sizing_warnings(&self, properties: &Properties, sizing: &Sizing, host: &Host) -> Vec<String> {
        settings::fit::to_cluster(&mut section(properties, "spark"), sizing, host)
    }

    fn cluster_files(&self, cluster: &ClusterContext) -> Properties {
        daemons::cluster_files(cluster)
    }

    fn advice(&self, cause: &str) -> Option<&'static str> {
        advice::advice(cause)
    }
}
