//! From a job of one of Spark's four types to its workload.

use hearth_aip::Result;
use hearth_api::dataproc;
use hearth_api::dataproc::job::TypeJob;

use crate::job_type::request::{log_levels, main_class_or_jar, missing, script};
use crate::job_type::workload::{Program, Workload};
use crate::spark::SparkJobs;

pub(crate) fn workload(job: &dataproc::Job) -> Result<Option<Workload>> {
    let mut workload = match job.type_job.clone() {
        Some(TypeJob::SparkJob(job)) => Workload {
            args: job.args,
            jars: job.jar_file_uris,
            files: job.file_uris,
            archives: job.archive_uris,
            properties: job.properties,
            log_levels: log_levels(job.logging_config)?,
            ..Workload::new(&SparkJobs, main_class_or_jar!("sparkJob", spark_job, job.driver)?)
        },
        Some(TypeJob::PysparkJob(job)) if job.main_python_file_uri.is_empty() => {
            return Err(missing("pysparkJob", "mainPythonFileUri"));
        }
        Some(TypeJob::PysparkJob(job)) => Workload {
            args: job.args,
            jars: job.jar_file_uris,
            python_files: job.python_file_uris,
            files: job.file_uris,
            archives: job.archive_uris,
            properties: job.properties,
            log_levels: log_levels(job.logging_config)?,
            ..Workload::new(&SparkJobs, Program::Python { uri: job.main_python_file_uri })
        },
        Some(TypeJob::SparkRJob(job)) if job.main_r_file_uri.is_empty() => {
            return Err(missing("sparkRJob", "mainRFileUri"));
        }
        Some(TypeJob::SparkRJob(job)) => Workload {
            args: job.args,
            files: job.file_uris,
            archives: job.archive_uris,
            properties: job.properties,
            log_levels: log_levels(job.logging_config)?,
            ..Workload::new(&SparkJobs, Program::R { uri: job.main_r_file_uri })
        },
        Some(TypeJob::SparkSqlJob(job)) => Workload {
            jars: job.jar_file_uris,
            properties: job.properties,
            log_levels: log_levels(job.logging_config)?,
            ..Workload::new(&SparkJobs, script!("sparkSqlJob", spark_sql_job, job.queries, job.script_variables)?)
        },
        _ => return Ok(None),
    };
    if let Some(driver) = job.driver_scheduling_config {
        workload.properties.entry("spark.driver.memory".to_owned()).or_insert_with(|| format!("{}m", driver.memory_mb));
    }
    Ok(Some(workload))
}
