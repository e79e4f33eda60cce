//! Clusters.

mod context;
mod handlers;
mod operation;
mod reconcile;

use hearth_aip::{Error, Result};
use hearth_api::dataproc;
use hearth_model::cluster::{Cluster, Private, State};
use hearth_model::location::Location;
use hearth_store::Query;

pub(crate) use context::context;
pub(crate) use handlers::{begin_create, begin_delete, create, delete, get, list};
pub(crate) use reconcile::reconcile;

use crate::Control;
use crate::auth::digest;
use crate::records::{self, Record, Stored, Tags, tag};

impl Record for Cluster {
    const KIND: &str = "cluster";
    const TITLE: &str = "Cluster";
    type Public = dataproc::Cluster;
    type Private = Private;

    fn from_parts(public: Self::Public, private: Private) -> Self {
        Self { public, private }
    }

    fn parts(&self) -> (&Self::Public, &Private) {
        (&self.public, &self.private)
    }

    fn name(&self) -> String {
        self.name()
    }

    fn tags(&self) -> Tags {
        let active = !matches!(self.state(), State::Deleting | State::Error | State::Stopping | State::Stopped);
        let others = [
            (tag::STATE, self.state().as_str_name()),
            (tag::CLUSTER_NAME, &self.public.cluster_name),
            (tag::UUID, &self.public.cluster_uuid),
            (tag::CREDENTIAL, &digest(&self.private.credential)),
        ];
        records::tags(&self.public.labels, active, &others)
    }
}

pub(crate) fn active_jobs(cluster: &Cluster) -> Query {
    let active = Query::of(hearth_model::job::Job::KIND).tagged(tag::ACTIVITY, tag::ACTIVE);
    active.tagged(tag::CLUSTER_UUID, &cluster.public.cluster_uuid)
}

/// Of the clusters that have all the labels and take jobs, the least busy.
pub(crate) async fn select(control: &Control, location: &Location, labels: &Tags) -> Result<Stored<Cluster>> {
    let mut candidates = Vec::new();
    for cluster in control.all::<Cluster>(Query::of(Cluster::KIND).under(location.to_string())).await? {
        if cluster.accepts_jobs() && labels.iter().all(|(key, value)| cluster.public.labels.get(key) == Some(value)) {
            candidates.push((control.documents(active_jobs(&cluster)).await?.len(), cluster));
        }
    }
    let chosen = candidates.into_iter().min_by_key(|(jobs, _)| *jobs).map(|(_, cluster)| cluster);
    chosen.ok_or_else(|| Error::precondition(format!("No running cluster in {location} has the labels {labels:?}")))
}
