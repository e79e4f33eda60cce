//! Jobs.

mod handlers;
mod reconcile;

use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_api::dataproc::JobMetadata;
use hearth_api::methods;
use hearth_execution::drivers::{PODS_STAY, output};
use hearth_execution::{Execution, Pass, Site};
use hearth_kernel::{Affinity, Context, Loss, Next, Profile, Registry, Relocation, Resource, Storable, Stored};
use hearth_model::cluster::Cluster;
use hearth_model::job::Job;
use hearth_model::time;
use hearth_store::Key;

pub(crate) use handlers::{begin_submit, check, choose_cluster};

pub(crate) struct Jobs;

#[async_trait::async_trait]
impl Resource<Execution> for Jobs {
    type Record = Job;

    const PROFILE: Profile = Profile { iam_collection: Some("jobs"), creator_may_edit: true, ..Profile::WORK };

    const FIELDS: &[Row] = &[
        ("SubmitJobRequest", "projectId region job requestId", Honoured),
        ("GetJobRequest CancelJobRequest DeleteJobRequest", "projectId region jobId", Honoured),
        ("ListJobsRequest", "projectId region pageSize pageToken clusterName jobStateMatcher filter", Honoured),
        ("UpdateJobRequest", "projectId region jobId job updateMask", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        let cluster = "job.placement.cluster_name";
        registry.method(methods::SubmitJob, handlers::submit).about("clusters", cluster);
        registry.method(methods::SubmitJobAsOperation, handlers::submit_as_operation).about("clusters", cluster);
        registry.json_method(methods::GetJob, handlers::get).about("jobs", "job_id");
        registry.json_method(methods::ListJobs, handlers::list);
        registry.method(methods::UpdateJob, handlers::update).about("jobs", "job_id");
        registry.method(methods::CancelJob, handlers::cancel).about("jobs", "job_id");
        registry.method(methods::DeleteJob, handlers::delete).about("jobs", "job_id");
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        reconcile::reconcile(pass).await
    }

    async fn show_fault(pass: &Pass, what: Option<&str>) -> Result<()> {
        pass.amend::<Job>(&pass.key().name, |job| job.show_wait(what)).await
    }

    async fn affinity(_: &Context, job: &Job) -> Result<Affinity> {
        Ok(Affinity::With(cluster_key(job)))
    }

    async fn cancel_operation(ctx: &Context, name: &str) -> Result<()> {
        handlers::cancel_named(ctx, name).await.map(drop)
    }

    async fn wind_down(ctx: &Context, job: Stored<Job>) -> Result<()> {
        Self::cancel_operation(ctx, &job.name()).await
    }

    fn abandon(job: &mut Stored<Job>, loss: &Loss) {
        job.abort(loss.cause.clone());
    }

    fn relocate(_: &Execution, job: &mut Job, relocation: Relocation, _: SystemTime) -> Result<()> {
        if relocation.is_copy && !Site::of(&job.private.placement).is_host() {
            job.abort(PODS_STAY.to_owned());
        }
        Ok(())
    }

    async fn release(pass: &Pass, job: &Job) -> Result<()> {
        for number in 0..=job.private.attempt {
            output::delete(pass, &attempt(job, number).own_output_uri()).await?;
        }
        let folder = &job.public.driver_control_files_uri;
        output::delete(pass, &format!("{folder}driveroutput")).await?;
        pass.state.buckets.delete_prefix(pass, &format!("{folder}staging/")).await
    }
}

fn cluster_key(job: &Job) -> Key {
    Cluster::key_of(&job.private.location.member("clusters", job.cluster_name()))
}

/// The job as far as the names of one attempt's unit and output go.
fn attempt(job: &Job, attempt: u32) -> Job {
    let mut job = job.clone();
    job.private.attempt = attempt;
    job
}

fn metadata(job: &Job) -> JobMetadata {
    JobMetadata {
        job_id: job.id().to_owned(),
        status: job.public.status.clone(),
        operation_type: "SUBMIT_JOB".to_owned(),
        start_time: job.submit_time().and_then(time::stamp),
    }
}
