//! How a job is stored.

use hearth_api::dataproc;
use hearth_record::{Record, Tags, digest, tag};

use super::{Job, Private};
use crate::{tags, time};

impl Record for Job {
    const KIND: &str = "job";
    const TITLE: &str = "Job";
    hearth_record::parts!(dataproc::Job, Private);

    fn name(&self) -> String {
        self.name()
    }

    fn tags(&self) -> Tags {
        let submitted = self.submit_time().and_then(time::stamp).unwrap_or_default().to_string();
        let others = [
            (tag::STATE, self.state().as_str_name()),
            (tag::CLUSTER_NAME, self.cluster_name()),
            (tags::CLUSTER_UUID, self.cluster_uuid()),
            ("insertTime", &submitted),
        ];
        let mut tags = hearth_record::tags(&self.public.labels, !self.public.done, &others);
        if !self.public.done {
            tags.insert(tag::UUID.to_owned(), self.public.job_uuid.clone());
            tags.insert(tag::CREDENTIAL.to_owned(), digest(&self.private.credential));
            tags.extend(tags::of_admission(self.private.admitted_mb, self.private.stands_aside, self.cluster_uuid()));
        }
        tags
    }
}
