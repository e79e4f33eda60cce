//! Clusters.

pub(crate) mod changes;
mod context;
mod custom;
mod diagnose;
mod gke;
mod handlers;
mod launch;
pub(crate) mod node_groups;
mod operation;
mod reconcile;
pub(crate) mod timeline;
mod view;

use hearth_aip::{Error, Result};
use hearth_api::dataproc;
use hearth_model::cluster::{Cluster, Private};
use hearth_model::location::Location;
use hearth_store::Query;

pub(crate) use context::{context, lone_context, run_context};
pub(crate) use diagnose::diagnose;
pub(crate) use gke::GkeMount;
pub(crate) use handlers::{begin_create, begin_delete, create, delete, get, list};
pub(crate) use launch::write_files;
pub(crate) use reconcile::{keep_log, reconcile};

use crate::Control;
use crate::auth::digest;
use crate::records::{self, Record, Stored, Tags, tag};

impl Record for Cluster {
    const KIND: &str = "cluster";
    const TITLE: &str = "Cluster";
    records::parts!(dataproc::Cluster, Private);

    fn name(&self) -> String {
        self.name()
    }

    fn tags(&self) -> Tags {
        let policy = crate::policies::name_for(self).ok().flatten().unwrap_or_default();
        let others = [
            (tag::STATE, self.state().as_str_name()),
            (tag::CLUSTER_NAME, &self.public.cluster_name),
            (tag::POLICY, &policy),
            (tag::UUID, &self.public.cluster_uuid),
            (tag::CREDENTIAL, &digest(&self.private.credential)),
        ];
        let mut tags = records::tags(&self.public.labels, self.has_daemons(), &others);
        let metastore = self
            .private
            .metastore_service
            .clone()
            .filter(|_| self.has_daemons() || self.private.jobs_may_finish_by.is_some());
        tags.extend(metastore.map(|name| (tag::METASTORE.to_owned(), name)));
        tags
    }
}

/// The cluster, which must have this UUID unless that is empty.
pub(crate) async fn named(control: &Control, location: &Location, name: &str, uuid: &str) -> Result<Stored<Cluster>> {
    let cluster = control.get::<Cluster>(&location.member("clusters", name)).await?;
    cluster.check_uuid(uuid).map(|()| cluster)
}

fn active_jobs(cluster: &Cluster) -> Query {
    let active = Query::of(hearth_model::job::Job::KIND).tagged(tag::ACTIVITY, tag::ACTIVE);
    let own =
        active.under(cluster.private.location.to_string()).tagged(tag::CLUSTER_UUID, &cluster.public.cluster_uuid);
    own.ordered(hearth_store::Order::OldestFirst)
}

/// Of the clusters that have all the labels and take jobs, the least busy.
pub(crate) async fn select(control: &Control, location: &Location, labels: &Tags) -> Result<Stored<Cluster>> {
    let mut candidates = Vec::new();
    // The index narrows the search by one label, since a request may have any number.
    let local = Query::of(Cluster::KIND).under(location.to_string());
    let query = labels.iter().take(1).fold(local, |query, (key, value)| query.tagged(format!("labels.{key}"), value));
    for cluster in control.all::<Cluster>(query).await? {
        if cluster.accepts_jobs() && labels.iter().all(|(key, value)| cluster.public.labels.get(key) == Some(value)) {
            candidates.push((control.documents(active_jobs(&cluster)).await?.len(), cluster));
        }
    }
    let chosen = candidates.into_iter().min_by_key(|(jobs, _)| *jobs).map(|(_, cluster)| cluster);
    chosen.ok_or_else(|| Error::precondition(format!("No running cluster in {location} has the labels {labels:?}")))
}
