//! The `JobController` service.

use hearth_aip::error::Problems;
use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::{Error, Result, mask};
use hearth_api::dataproc::list_jobs_request::JobStateMatcher;
use hearth_api::dataproc::{
    self, CancelJobRequest, DeleteJobRequest, GetJobRequest, ListJobsRequest, SubmitJobRequest, UpdateJobRequest,
};
use hearth_api::{Message, longrunning};
use hearth_engines::ToWorkload;
use hearth_model::job::{Job, State};
use hearth_model::location::Location;
use hearth_model::names;
use hearth_model::peripherals::Peripherals;
use hearth_store::{Order, Write};

use crate::auth::new_credential;
use crate::listing::{Listing, equals};
use crate::operations::Operation;
use crate::records::{Record, tag};
use crate::requests::RequestId;
use crate::{Control, clusters, new_uuid, peripherals};

const DIALECT: Dialect = Dialect { fields: &["labels.", tag::STATE, "insertTime"], allows_or: false };

pub(crate) async fn submit(control: Control, request: SubmitJobRequest) -> Result<dataproc::Job> {
    let location = Location::new(&request.project_id, &request.region)?;
    let request_id = RequestId::read(&control, &location, "submitJob", &request.request_id).await?;
    if let Some(earlier) = request_id.earlier::<Job>(&control).await? {
        return Ok(earlier.record.public);
    }
    let begun = begin_queued(&control, &location, request.job).await;
    if begun.is_err()
        && let Some(twin) = request_id.made_meanwhile::<Job>(&control).await?
    {
        return Ok(twin.record.public);
    }
    let (job, guard) = begun?;
    control.commit([guard, job.create()?].into_iter().chain(request_id.answered_by(&job.name())).collect()).await?;
    Ok(job.public)
}

pub(crate) async fn submit_as_operation(control: Control, request: SubmitJobRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let (mut job, guard) = begin_queued(&control, &location, request.job).await?;
        let metadata = super::metadata(&job);
        let mut operation = Operation::new(Operation::new_name(&location), &job, &metadata.operation_type, &metadata);
        job.cluster_name().clone_into(&mut operation.private.cluster_name);
        operation.private.labels.clone_from(&job.public.labels);
        job.private.operation = Some(operation.name());
        Ok((operation.public.clone(), vec![guard, job.create()?, operation.create()?]))
    };
    control.operate(&location, ("submitJobAsOperation", &request.request_id), begin).await
}

/// Everything that can be said against a job without its cluster.
pub(crate) fn check(requested: &dataproc::Job) -> Result<()> {
    hearth_engines::check_job(requested)?;
    hearth_engines::check_job_properties(&requested.workload()?.properties)
}

/// As [`begin_submit`], for a client's own job. A workflow's steps are not held to the queue's limit.
async fn begin_queued(
    control: &Control,
    location: &Location,
    requested: Option<dataproc::Job>,
) -> Result<(Job, Write)> {
    control.require_queue_room::<Job>(&location.to_string()).await?;
    begin_submit(control, location, &requested.unwrap_or_default()).await
}

/// A new job for the caller to commit, with a guard that fails the commit if its cluster has changed since.
pub(crate) async fn begin_submit(
    control: &Control,
    location: &Location,
    requested: &dataproc::Job,
) -> Result<(Job, Write)> {
    check(requested)?;
    let placement = requested.placement.clone().unwrap_or_default();
    let cluster = match (placement.cluster_name.as_str(), placement.cluster_labels.is_empty()) {
        ("", true) => return Err(Error::invalid("The job must have placement.clusterName or placement.clusterLabels")),
        ("", false) => clusters::select(control, location, &placement.cluster_labels).await?,
        (name, _) => clusters::named(control, location, name, "").await?,
    };
    control.require_pods(cluster.private.placement.as_ref())?;
    peripherals::check_metastore(&Peripherals::of_cluster(&cluster.public), cluster.private.placement.is_none())?;
    let mut job = hearth_engines::accept_job(requested, &cluster, &new_uuid(), control.clock.now())?;
    control.require_absent::<Job>(&job.name()).await?;
    // A deleted job of this id has left its output, whose end a client would take for this one's.
    if control.has_chunk(&job.public.driver_output_resource_uri, 0).await? {
        job.public.driver_output_resource_uri = job.own_output_uri();
    }
    job.private.credential = new_credential(Job::KIND);
    Ok((job, cluster.expect_unchanged()))
}

fn name(project: &str, region: &str, id: &str) -> Result<String> {
    Ok(Location::new(project, region)?.member("jobs", id))
}

pub(crate) async fn get(control: Control, request: GetJobRequest) -> Result<String> {
    control.public_json::<Job>(&name(&request.project_id, &request.region, &request.job_id)?).await
}

pub(crate) async fn list(control: Control, request: ListJobsRequest) -> Result<String> {
    let location = Location::new(&request.project_id, &request.region)?;
    let mut conditions = vec![Filter::parse(&request.filter, &DIALECT)?];
    if !request.cluster_name.is_empty() {
        conditions.push(equals(tag::CLUSTER_NAME, &request.cluster_name));
    }
    if request.filter.is_empty() && request.job_state_matcher() != JobStateMatcher::All {
        conditions.push(equals(tag::STATE, request.job_state_matcher().as_str_name()));
    }
    let listing = Listing {
        filter: Filter::All(conditions),
        is_state: |state| State::from_str_name(state).is_some(),
        order: Order::NewestFirst,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    listing.page_json::<Job>(&control, "jobs").await
}

pub(crate) async fn update(control: Control, request: UpdateJobRequest) -> Result<dataproc::Job> {
    mask::paths(request.update_mask.as_ref(), &dataproc::Job::descriptor(), &["labels"])?;
    let labels = request.job.unwrap_or_default().labels;
    let mut problems = Problems::default();
    names::check_labels(&labels, &mut problems);
    problems.into_result()?;
    let mut job = control.get::<Job>(&name(&request.project_id, &request.region, &request.job_id)?).await?;
    job.public.labels = names::relabelled(&job.public.labels, &labels);
    control.save(&mut job, Vec::new()).await.map(|()| job.record.public)
}

pub(crate) async fn cancel(control: Control, request: CancelJobRequest) -> Result<dataproc::Job> {
    cancel_named(&control, &name(&request.project_id, &request.region, &request.job_id)?).await
}

pub(crate) async fn cancel_named(control: &Control, name: &str) -> Result<dataproc::Job> {
    let mut job = control.get::<Job>(name).await?;
    job.cancel(control.clock.now())?;
    control.save(&mut job, Vec::new()).await?;
    Ok(job.record.public)
}

pub(crate) async fn delete(control: Control, request: DeleteJobRequest) -> Result<()> {
    let job = control.get::<Job>(&name(&request.project_id, &request.region, &request.job_id)?).await?;
    job.check_deletable()?;
    control.commit(vec![job.delete()]).await
}
