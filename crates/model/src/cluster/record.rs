//! How a cluster is stored.

use hearth_api::dataproc;
use hearth_record::{Record, Tags, digest, tag};

use super::{Cluster, Private};
use crate::tags;

impl Record for Cluster {
    const KIND: &str = "cluster";
    const TITLE: &str = "Cluster";
    hearth_record::parts!(dataproc::Cluster, Private);

    fn name(&self) -> String {
        self.name()
    }

    fn tags(&self) -> Tags {
        let policy = self.policy().ok().flatten().unwrap_or_default();
        let others = [
            (tag::STATE, self.state().as_str_name()),
            (tag::CLUSTER_NAME, &self.public.cluster_name),
            (tags::POLICY, &policy),
            (tag::UUID, &self.public.cluster_uuid),
            (tag::CREDENTIAL, &digest(&self.private.credential)),
        ];
        let mut tags = hearth_record::tags(&self.public.labels, self.has_daemons(), &others);
        let metastore = self
            .private
            .metastore_service
            .clone()
            .filter(|_| self.has_daemons() || self.private.jobs_may_finish_by.is_some());
        tags.extend(metastore.map(|name| (tags::METASTORE.to_owned(), name)));
        tags
    }
}
