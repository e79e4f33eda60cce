//! Hive on MapReduce, and `hiveJob`.

pub(crate) mod client;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_api::dataproc;
use hearth_api::dataproc::job::TypeJob;
use hearth_images::Addon;
use hearth_runtime::UnitSpec;

use crate::job_type::JobType;
use crate::job_type::request::script;
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, JobContext};

const FIELDS: &[Row] = &[
    ("Job OrderedJob", "hiveJob", Honoured),
    ("HiveJob", "queryFileUri queryList scriptVariables jarFileUris continueOnFailure properties", Honoured),
];

#[derive(Debug)]
pub(crate) struct HiveJobs;

impl JobType for HiveJobs {
    fn read(&self, job: &dataproc::Job) -> Result<Option<Workload>> {
        let Some(TypeJob::HiveJob(job)) = &job.type_job else { return Ok(None) };
        let job = job.clone();
        Ok(Some(Workload {
            continue_on_failure: job.continue_on_failure,
            jars: job.jar_file_uris,
            properties: job.properties,
            ..Workload::new(&Self, script!("hiveJob", hive_job, job.queries, job.script_variables)?)
        }))
    }

    fn fields(&self) -> &'static [Row] {
        FIELDS
    }

    fn addon(&self, _: &Workload) -> Option<Addon> {
        Some(Addon::Hive)
    }

    fn driver(&self, cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
        client::driver(cluster, job, workload)
    }

    fn property_prefixes(&self) -> &'static [&'static str] {
        &["hive-log4j2"]
    }
}
