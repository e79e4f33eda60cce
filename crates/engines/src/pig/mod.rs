//! Pig on MapReduce, and `pigJob`.

mod driver;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_api::dataproc::job::TypeJob;
use hearth_api::dataproc::{self, Component};
use hearth_images::Addon;
use hearth_runtime::UnitSpec;

use crate::job_type::JobType;
use crate::job_type::request::{log_levels, script};
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, JobContext};

const FIELDS: &[Row] = &[
    ("Job OrderedJob", "pigJob", Honoured),
    (
        "PigJob",
        "queryFileUri queryList scriptVariables jarFileUris continueOnFailure properties loggingConfig",
        Honoured,
    ),
];

#[derive(Debug)]
pub(crate) struct PigJobs;

impl JobType for PigJobs {
    fn read(&self, job: &dataproc::Job) -> Result<Option<Workload>> {
        let Some(TypeJob::PigJob(job)) = &job.type_job else { return Ok(None) };
        let job = job.clone();
        Ok(Some(Workload {
            continue_on_failure: job.continue_on_failure,
            jars: job.jar_file_uris,
            properties: job.properties,
            log_levels: log_levels(job.logging_config)?,
            ..Workload::new(&Self, script!("pigJob", pig_job, job.queries, job.script_variables)?)
        }))
    }

    fn fields(&self) -> &'static [Row] {
        FIELDS
    }

    fn addon(&self, _: &Workload) -> Option<Addon> {
        Some(Addon::Pig)
    }

    fn driver(&self, cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
        driver::driver(cluster, job, workload)
    }

    fn components(&self) -> &'static [Component] {
        &[Component::Pig]
    }

    fn property_prefixes(&self) -> &'static [&'static str] {
        &["pig", "pig-log4j"]
    }
}
