//! Jobs.

mod handlers;
mod reconcile;

use hearth_api::dataproc::{self, JobMetadata};
use hearth_model::job::{Job, Private};
use hearth_model::time;

pub(crate) use handlers::{
    begin_submit, cancel, cancel_named, check, delete, get, list, submit, submit_as_operation, update,
};
pub(crate) use reconcile::reconcile;

use crate::admission;
use crate::auth::digest;
use crate::records::{self, Record, Tags, tag};

impl Record for Job {
    const KIND: &str = "job";
    const TITLE: &str = "Job";
    records::parts!(dataproc::Job, Private);

    fn name(&self) -> String {
        self.name()
    }

    fn tags(&self) -> Tags {
        let submitted = self.submit_time().and_then(time::stamp).unwrap_or_default().to_string();
        let others = [
            (tag::STATE, self.state().as_str_name()),
            (tag::CLUSTER_NAME, self.cluster_name()),
            (tag::CLUSTER_UUID, self.cluster_uuid()),
            ("insertTime", &submitted),
        ];
        let mut tags = records::tags(&self.public.labels, !self.public.done, &others);
        if !self.public.done {
            tags.insert(tag::UUID.to_owned(), self.public.job_uuid.clone());
            tags.insert(tag::CREDENTIAL.to_owned(), digest(&self.private.credential));
            tags.extend(admission::tags(self.private.admitted_mb, self.private.stands_aside, self.cluster_uuid()));
        }
        tags
    }
}

/// The job as far as the names of one attempt's unit and output go.
pub(crate) fn attempt(job: &Job, attempt: u32) -> Job {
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
