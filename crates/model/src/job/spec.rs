//! From a submitted job to the stored job and its workload.

use std::collections::BTreeMap;
use std::time::SystemTime;

use hearth_aip::error::Problems;
use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::job::TypeJob;
use hearth_api::dataproc::logging_config::Level;
use hearth_api::dataproc::{self, JobReference, LoggingConfig, spark_job, spark_sql_job};

use super::{Job, Private, State};
use crate::cluster::{Cluster, Role};
use crate::workload::{Program, Script, Workload};
use crate::{fields, names};

/// Everything that can be said about a job without its cluster. Returns the warnings.
pub fn check(job: &dataproc::Job) -> Result<Vec<String>> {
    let mut problems = Problems::default();
    if let Some(reference) = job.reference.as_ref().filter(|reference| !reference.job_id.is_empty()) {
        names::JOB.require(&reference.job_id, &mut problems);
    }
    names::check_labels(&job.labels, &mut problems);
    let scheduling = job.scheduling.unwrap_or_default();
    for (field, value, limit) in [
        ("maxFailuresPerHour", scheduling.max_failures_per_hour, 10),
        ("maxFailuresTotal", scheduling.max_failures_total, 240),
    ] {
        problems.require((0..=limit).contains(&value), || format!("scheduling.{field} must be between 0 and {limit}"));
    }
    problems
        .require(job.driver_scheduling_config.is_none_or(|driver| driver.memory_mb > 0 && driver.vcores > 0), || {
            "driverSchedulingConfig must have memoryMb and vcores".to_owned()
        });
    problems.into_result()?;
    workload(job)?;
    fields::review(job)
}

/// The new job, in PENDING, placed on `cluster`.
pub fn accept(requested: &dataproc::Job, cluster: &Cluster, uuid: &str, now: SystemTime) -> Result<Job> {
    let location = cluster.private.location.clone();
    let mut public = without_output_only(requested)?;
    let reference = public.reference.take().unwrap_or_default();
    if !reference.project_id.is_empty() && reference.project_id != location.project {
        return Err(Error::invalid(format!(
            "job.reference.projectId '{}' does not match the request's project '{}'",
            reference.project_id, location.project
        )));
    }
    if !cluster.accepts_jobs() {
        return Err(Error::precondition(format!(
            "Unable to submit job, cluster '{}' is in state {} and cannot accept jobs.",
            cluster.public.cluster_name,
            cluster.state().as_str_name()
        )));
    }
    if public.driver_scheduling_config.is_some() && cluster.requested(Role::Driver) == 0 {
        return Err(Error::precondition("driverSchedulingConfig needs a cluster with a driver node group"));
    }
    let job_id = if reference.job_id.is_empty() { uuid.to_owned() } else { reference.job_id };

    public.driver_control_files_uri = format!("{}/jobs/{job_id}/", cluster.metainfo_uri());
    public.driver_output_resource_uri = format!("{}driveroutput", public.driver_control_files_uri);
    public.reference = Some(JobReference { project_id: location.project.clone(), job_id });
    let placement = public.placement.get_or_insert_default();
    placement.cluster_name.clone_from(&cluster.public.cluster_name);
    placement.cluster_uuid.clone_from(&cluster.public.cluster_uuid);
    uuid.clone_into(&mut public.job_uuid);

    let private = Private { location, placement: cluster.private.placement.clone(), ..Private::default() };
    let mut job = Job { public, private };
    job.enter(State::Pending, "", now);
    Ok(job)
}

pub fn workload(job: &dataproc::Job) -> Result<Workload> {
    let not_built = |field| {
        Err(Error::invalid(format!("Hearth cannot run {field}. It runs sparkJob, pysparkJob and sparkSqlJob.")))
    };
    let mut workload =
        match job.type_job.clone().ok_or_else(|| Error::invalid("The job must have a type, such as pysparkJob"))? {
            TypeJob::SparkJob(job) => Workload {
                args: job.args,
                jars: job.jar_file_uris,
                files: job.file_uris,
                archives: job.archive_uris,
                properties: job.properties,
                log_levels: log_levels(job.logging_config)?,
                ..Workload::of(match job.driver {
                    Some(spark_job::Driver::MainJarFileUri(uri)) if !uri.is_empty() => Program::Jar { uri },
                    Some(spark_job::Driver::MainClass(name)) if !name.is_empty() => Program::Class { name },
                    _ => return Err(Error::invalid("sparkJob must have mainClass or mainJarFileUri")),
                })
            },
            TypeJob::PysparkJob(job) if job.main_python_file_uri.is_empty() => {
                return Err(Error::invalid("pysparkJob must have mainPythonFileUri"));
            }
            TypeJob::PysparkJob(job) => Workload {
                args: job.args,
                jars: job.jar_file_uris,
                python_files: job.python_file_uris,
                files: job.file_uris,
                archives: job.archive_uris,
                properties: job.properties,
                log_levels: log_levels(job.logging_config)?,
                ..Workload::of(Program::Python { uri: job.main_python_file_uri })
            },
            TypeJob::SparkSqlJob(job) => {
                let script = match job.queries {
                    Some(spark_sql_job::Queries::QueryFileUri(uri)) if !uri.is_empty() => Script::File { uri },
                    Some(spark_sql_job::Queries::QueryList(list)) if !list.queries.is_empty() => {
                        Script::Queries(list.queries)
                    }
                    _ => return Err(Error::invalid("sparkSqlJob must have queryFileUri or queryList.queries")),
                };
                Workload {
                    jars: job.jar_file_uris,
                    properties: job.properties,
                    log_levels: log_levels(job.logging_config)?,
                    ..Workload::of(Program::Sql { script, variables: job.script_variables })
                }
            }
            TypeJob::HadoopJob(_) => return not_built("hadoopJob"),
            TypeJob::HiveJob(_) => return not_built("hiveJob"),
            TypeJob::PigJob(_) => return not_built("pigJob"),
            TypeJob::SparkRJob(_) => return not_built("sparkRJob"),
            TypeJob::PrestoJob(_) => return not_built("prestoJob"),
            TypeJob::TrinoJob(_) => return not_built("trinoJob"),
            TypeJob::FlinkJob(_) => return not_built("flinkJob"),
        };
    if let Some(driver) = job.driver_scheduling_config {
        workload.properties.entry("spark.driver.memory".to_owned()).or_insert_with(|| format!("{}m", driver.memory_mb));
    }
    Ok(workload.without_generations())
}

fn log_levels(config: Option<LoggingConfig>) -> Result<BTreeMap<String, String>> {
    let levels = config.unwrap_or_default().driver_log_levels.into_iter();
    levels
        .filter(|(_, level)| *level != i32::from(Level::Unspecified))
        .map(|(logger, level)| match Level::try_from(level) {
            Ok(level) => Ok((logger, level.as_str_name().to_owned())),
            Err(_) => Err(Error::invalid(format!("loggingConfig.driverLogLevels['{logger}'] is not a level"))),
        })
        .collect()
}
