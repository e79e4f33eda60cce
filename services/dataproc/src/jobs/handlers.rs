//! The `JobController` service.

use hearth_aip::error::Problems;
use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::location::Location;
use hearth_aip::{Error, Result, mask};
use hearth_api::dataproc::list_jobs_request::JobStateMatcher;
use hearth_api::dataproc::{
    self, CancelJobRequest, DeleteJobRequest, GetJobRequest, ListJobsRequest, SubmitJobRequest, UpdateJobRequest,
};
use hearth_api::{Message, longrunning};
use hearth_engines::ToWorkload;
use hearth_execution::Buckets;
use hearth_execution::drivers::output;
use hearth_execution::{Request, Site};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Context, Listing, RequestId, Storable, Stored, equals, new_credential, operations};
use hearth_model::cluster::Cluster;
use hearth_model::job::{Job, State};
use hearth_model::names;
use hearth_model::peripherals::Peripherals;
use hearth_record::{Record, tag};
use hearth_store::{Order, Write};

use crate::clusters;

const DIALECT: Dialect = Dialect { fields: &["labels.", tag::STATE, "insertTime"], allows_or: false };

pub(super) async fn submit(ctx: Request, request: SubmitJobRequest) -> Result<dataproc::Job> {
    let location = Location::new(&request.project_id, &request.region)?;
    let request_id = RequestId::read(&ctx, &location, "submitJob", &request.request_id).await?;
    if let Some(earlier) = request_id.earlier::<Job>(&ctx).await? {
        return Ok(earlier.record.public);
    }
    let begun = begin_queued(&ctx, &location, request.job).await;
    if begun.is_err()
        && let Some(twin) = request_id.made_meanwhile::<Job>(&ctx).await?
    {
        return Ok(twin.record.public);
    }
    let (job, guard) = begun?;
    ctx.commit([guard, job.create()?].into_iter().chain(request_id.answered_by(&job.name())).collect()).await?;
    Ok(job.public)
}

pub(super) async fn submit_as_operation(ctx: Request, request: SubmitJobRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let (mut job, guard) = begin_queued(&ctx, &location, request.job).await?;
        let metadata = super::metadata(&job);
        let mut operation =
            Operation::new(Operation::new_name(&ctx, &location), &job, &metadata.operation_type, &metadata);
        job.cluster_name().clone_into(&mut operation.private.cluster_name);
        operation.private.labels.clone_from(&job.public.labels);
        job.private.operation = Some(operation.name());
        Ok((operation.public.clone(), vec![guard, job.create()?, operation.create()?]))
    };
    operations::once(&ctx, &location, ("submitJobAsOperation", &request.request_id), begin).await
}

/// Everything that can be said against a job without its cluster.
pub(crate) fn check(requested: &dataproc::Job) -> Result<()> {
    hearth_engines::check_job(requested)?;
    hearth_engines::check_job_properties(&requested.workload()?.properties)
}

/// A client's own job. A workflow's steps are not held to the queue's limit, and its caller's rights were checked for all.
async fn begin_queued(ctx: &Request, location: &Location, requested: Option<dataproc::Job>) -> Result<(Job, Write)> {
    ctx.require_queue_room::<Job>(&location.to_string()).await?;
    let requested = requested.unwrap_or_default();
    let cluster = choose_cluster(ctx, location, &requested).await?;
    Site::of(&cluster.private.placement).authorize_use(ctx)?;
    begin_submit(ctx, &ctx.state.buckets, &cluster, &requested).await
}

pub(crate) async fn choose_cluster(
    ctx: &Context,
    location: &Location,
    requested: &dataproc::Job,
) -> Result<Stored<Cluster>> {
    check(requested)?;
    let placement = requested.placement.clone().unwrap_or_default();
    match (placement.cluster_name.as_str(), placement.cluster_labels.is_empty()) {
        ("", true) => Err(Error::invalid("The job must have placement.clusterName or placement.clusterLabels")),
        ("", false) => clusters::select(ctx, location, &placement.cluster_labels).await,
        (name, _) => clusters::named(ctx, location, name, "").await,
    }
}

/// A new job for the caller to commit, with a guard that fails the commit if its cluster has changed since.
pub(crate) async fn begin_submit(
    ctx: &Context,
    buckets: &Buckets,
    cluster: &Stored<Cluster>,
    requested: &dataproc::Job,
) -> Result<(Job, Write)> {
    Site::of(&cluster.private.placement).check_metastore(&Peripherals::of_cluster(&cluster.public).metastore)?;
    let mut job = hearth_engines::accept_job(requested, cluster, &ctx.new_uuid(), ctx.now())?;
    ctx.require_absent::<Job>(&job.name()).await?;
    // A deleted job of this id has left its output, whose end a client would take for this one's.
    if output::exists(buckets, &job.public.driver_output_resource_uri).await? {
        job.public.driver_output_resource_uri = job.own_output_uri();
    }
    job.private.credential = new_credential(Job::KIND);
    Ok((job, cluster.expect_unchanged()))
}

fn name(project: &str, region: &str, id: &str) -> Result<String> {
    Ok(Location::new(project, region)?.member("jobs", id))
}

pub(super) async fn get(ctx: Request, request: GetJobRequest) -> Result<String> {
    ctx.public_json::<Job>(&name(&request.project_id, &request.region, &request.job_id)?).await
}

pub(super) async fn list(ctx: Request, request: ListJobsRequest) -> Result<String> {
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
    listing.page_json::<Job>(&ctx, "jobs").await
}

pub(super) async fn update(ctx: Request, request: UpdateJobRequest) -> Result<dataproc::Job> {
    mask::paths(request.update_mask.as_ref(), &dataproc::Job::descriptor(), &["labels"])?;
    let labels = request.job.unwrap_or_default().labels;
    let mut problems = Problems::default();
    names::check_labels(&labels, &mut problems);
    problems.into_result()?;
    let mut job = ctx.get::<Job>(&name(&request.project_id, &request.region, &request.job_id)?).await?;
    job.public.labels = names::relabelled(&job.public.labels, &labels);
    ctx.save(&mut job, Vec::new()).await.map(|()| job.record.public)
}

pub(super) async fn cancel(ctx: Request, request: CancelJobRequest) -> Result<dataproc::Job> {
    cancel_named(&ctx, &name(&request.project_id, &request.region, &request.job_id)?).await
}

pub(super) async fn cancel_named(ctx: &Context, name: &str) -> Result<dataproc::Job> {
    let mut job = ctx.get::<Job>(name).await?;
    job.cancel(ctx.now())?;
    ctx.save(&mut job, Vec::new()).await?;
    Ok(job.record.public)
}

pub(super) async fn delete(ctx: Request, request: DeleteJobRequest) -> Result<()> {
    let job = ctx.get::<Job>(&name(&request.project_id, &request.region, &request.job_id)?).await?;
    job.check_deletable()?;
    ctx.commit(vec![job.delete()]).await
}
