//! Serverless batches.

mod handlers;
mod reconcile;

use hearth_api::dataproc;
use hearth_model::batch::{Batch, Private};

pub(crate) use handlers::{cancel, create, delete, get, list};
pub(crate) use reconcile::reconcile;

use crate::admission;
use crate::auth::digest;
use crate::records::{self, Record, Tags, tag};

impl Record for Batch {
    const KIND: &str = "batch";
    const TITLE: &str = "Batch";
    records::parts!(dataproc::Batch, Private);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let others = [
            (tag::STATE, self.public.state().as_str_name()),
            ("batch_id", self.id()),
            ("batch_uuid", &self.public.uuid),
            ("create_time", &self.public.create_time.unwrap_or_default().to_string()),
            (handlers::COHORT, self.public.runtime_config.as_ref().map_or("", |runtime| &runtime.cohort)),
        ];
        let mut tags = records::tags(&self.public.labels, !self.has_ended(), &others);
        if !self.has_ended() {
            tags.insert(tag::UUID.to_owned(), self.public.uuid.clone());
            tags.insert(tag::CREDENTIAL.to_owned(), digest(&self.private.credential));
            tags.extend(admission::tags(self.private.admitted_mb, ""));
        }
        tags
    }
}
