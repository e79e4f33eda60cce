//! From a submitted job to the stored job.

use std::time::SystemTime;

use hearth_aip::error::Problems;
use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::{self, JobReference};

use super::{Job, Private, State};
use crate::cluster::{Cluster, Role};
use crate::names;

/// Checks the fields that every type of job has. Each type checks its own, in `hearth_engines`.
pub fn check_common_fields(job: &dataproc::Job) -> Result<()> {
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
    problems.into_result()
}

/// The new job, in PENDING, placed on `cluster`.
pub fn place_on(requested: &dataproc::Job, cluster: &Cluster, uuid: &str, now: SystemTime) -> Result<Job> {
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
