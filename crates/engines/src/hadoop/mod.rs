//! HDFS, YARN and MapReduce, and `hadoopJob`.

pub(crate) mod client;
mod commands;
pub(crate) mod daemons;
mod launch;
mod logging;
mod ownership;
mod settings;
pub(crate) mod site_files;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_api::dataproc;
use hearth_api::dataproc::job::TypeJob;
use hearth_images::Addon;
use hearth_runtime::UnitSpec;

use crate::config::Properties;
use crate::job_type::JobType;
use crate::job_type::request::{log_levels, main_class_or_jar};
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, JobContext};

const FIELDS: &[Row] = &[
    ("Job OrderedJob", "hadoopJob", Honoured),
    ("HadoopJob", "mainJarFileUri mainClass args jarFileUris fileUris archiveUris properties loggingConfig", Honoured),
];

#[derive(Debug)]
pub(crate) struct HadoopJobs;

impl JobType for HadoopJobs {
    fn read(&self, job: &dataproc::Job) -> Result<Option<Workload>> {
        let Some(TypeJob::HadoopJob(job)) = &job.type_job else { return Ok(None) };
        let job = job.clone();
        Ok(Some(Workload {
            args: job.args,
            jars: job.jar_file_uris,
            files: job.file_uris,
            archives: job.archive_uris,
            properties: job.properties,
            log_levels: log_levels(job.logging_config)?,
            ..Workload::new(&Self, main_class_or_jar!("hadoopJob", hadoop_job, job.driver)?)
        }))
    }

    fn fields(&self) -> &'static [Row] {
        FIELDS
    }

    fn addon(&self, _: &Workload) -> Option<Addon> {
        Some(Addon::Hadoop)
    }

    fn driver(&self, cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
        client::driver(cluster, job, workload)
    }

    fn property_prefixes(&self) -> &'static [&'static str] {
        &[
            "hdfs",
            "yarn",
            "mapred",
            "capacity-scheduler",
            "distcp",
            "hadoop-env",
            "mapred-env",
            "yarn-env",
            "hadoop-log4j",
        ]
    }

    fn cluster_files(&self, cluster: &ClusterContext) -> Properties {
        commands::cluster_files(cluster)
    }
}
