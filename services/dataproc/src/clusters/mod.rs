//! Clusters.

mod changes;
mod component_gateway;
mod context;
mod custom;
mod detach;
mod diagnose;
mod gke;
mod handlers;
mod launch;
mod metrics;
mod node_groups;
mod operation;
mod reconcile;
mod timeline;
mod view;

use std::time::SystemTime;

use hearth_aip::fields::Class::{Honoured, Recorded, Warned};
use hearth_aip::fields::Row;
use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_api::methods;
use hearth_execution::{Execution, Pass, Request, Site};
use hearth_kernel::{
    Affinity, Context, Loss, Next, Overview, Passes, Profile, Registry, Relocation, Resource, Sheet, Shutdown, Stored,
};
use hearth_model::cluster::{Cluster, State};
use hearth_model::tags::CLUSTER_UUID;
use hearth_record::Record;
use hearth_record::{Tags, tag};
use hearth_store::Query;

use crate::{data_folder, metastores};

pub(crate) use context::launch_context;
pub(crate) use handlers::{begin_create, begin_delete};

pub(crate) struct Clusters;

#[async_trait::async_trait]
impl Resource<Execution> for Clusters {
    type Record = Cluster;

    const PROFILE: Profile = Profile {
        // One at rest may still be on its way to being deleted.
        passes: Passes::Always,
        iam_collection: Some("clusters"),
        marks_restricted: true,
        overview: Overview::Always,
        shutdown: Some(Shutdown::Stop),
        data: Some(data_folder::of(|cluster| cluster.tags.get(tag::UUID).cloned(), "tables and HDFS")),
        ..Profile::DEFINITION
    };

    const FIELDS: &[Row] = &[
        ("CreateClusterRequest", "projectId region cluster requestId", Honoured),
        ("CreateClusterRequest", "actionOnFailedPrimaryWorkers", Recorded),
        (
            "UpdateClusterRequest",
            "projectId region clusterName cluster gracefulDecommissionTimeout updateMask requestId",
            Honoured,
        ),
        ("StopClusterRequest StartClusterRequest", "projectId region clusterName clusterUuid requestId", Honoured),
        (
            "DeleteClusterRequest",
            "projectId region clusterName clusterUuid requestId gracefulTerminationTimeout",
            Honoured,
        ),
        ("GetClusterRequest", "projectId region clusterName", Honoured),
        ("ListClustersRequest", "projectId region filter pageSize pageToken", Honoured),
        ("DiagnoseClusterRequest", "projectId region clusterName tarballGcsDir job jobs", Honoured),
        ("DiagnoseClusterRequest", "tarballAccess", Recorded),
        ("DiagnoseClusterRequest", "diagnosisInterval", Warned("the archive has the end of every log.")),
        (
            "DiagnoseClusterRequest",
            "yarnApplicationId yarnApplicationIds",
            Warned("the archive has YARN's own log, and no application's."),
        ),
        ("CreateNodeGroupRequest", "parent nodeGroup nodeGroupId requestId", Honoured),
        ("ResizeNodeGroupRequest", "name size requestId", Honoured),
        ("ResizeNodeGroupRequest", "gracefulDecommissionTimeout parentOperationId", Recorded),
        ("GetNodeGroupRequest", "name", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateCluster, handlers::create);
        registry.method(methods::ListClusters, handlers::list);
        registry.method(methods::GetCluster, handlers::get).about("clusters", "cluster_name");
        registry.method(methods::UpdateCluster, changes::update).about("clusters", "cluster_name");
        registry.method(methods::StopCluster, changes::stop).about("clusters", "cluster_name");
        registry.method(methods::StartCluster, changes::start).about("clusters", "cluster_name");
        registry.method(methods::DiagnoseCluster, diagnose::diagnose).about("clusters", "cluster_name");
        registry.method(methods::DeleteCluster, handlers::delete).about("clusters", "cluster_name");
        registry.method(methods::CreateNodeGroup, node_groups::create);
        registry.method(methods::GetNodeGroup, node_groups::get);
        registry.method(methods::ResizeNodeGroup, node_groups::resize);
        registry.endpoint(component_gateway::ComponentGateway);
        registry.endpoint(gke::GkeEndpoint);
        registry.endpoint(timeline::TimelineEndpoint);
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        reconcile::reconcile(pass).await
    }

    async fn show_fault(pass: &Pass, what: Option<&str>) -> Result<()> {
        pass.amend::<Cluster>(&pass.key().name, |cluster| cluster.show_wait(what)).await
    }

    async fn affinity(ctx: &Context, cluster: &Cluster) -> Result<Affinity> {
        let (site, metastore) = (Site::of(&cluster.private.placement), cluster.private.metastore_service.as_deref());
        metastores::affinity_of_user(ctx, site, metastore, cluster.spark()).await
    }

    async fn cancel_operation(_: &Context, _: &str) -> Result<()> {
        Err(Error::precondition("An operation on a cluster cannot be cancelled. Delete the cluster instead."))
    }

    fn is_busy(cluster: &Cluster) -> bool {
        !cluster.is_virtual() && !matches!(cluster.state(), State::Stopped | State::Error)
    }

    async fn wind_down(ctx: &Context, mut cluster: Stored<Cluster>) -> Result<()> {
        ctx.commit(changes::begin_stop(ctx, &mut cluster)?.1).await
    }

    fn abandon(cluster: &mut Stored<Cluster>, loss: &Loss) {
        detach::abandon(cluster, loss);
    }

    fn relocate(execution: &Execution, cluster: &mut Cluster, relocation: Relocation, _: SystemTime) -> Result<()> {
        detach::relocate(execution, cluster, relocation).map_err(Error::internal)
    }

    async fn add_metrics(ctx: &Request, sheet: &mut Sheet) -> Result<()> {
        metrics::add(ctx, sheet).await
    }
}

/// The cluster, which must have this UUID unless that is empty.
pub(crate) async fn named(ctx: &Context, location: &Location, name: &str, uuid: &str) -> Result<Stored<Cluster>> {
    let cluster = ctx.get::<Cluster>(&location.member("clusters", name)).await?;
    cluster.check_uuid(uuid).map(|()| cluster)
}

fn active_jobs(cluster: &Cluster) -> Query {
    let active = Query::of(hearth_model::job::Job::KIND).tagged(tag::ACTIVITY, tag::ACTIVE);
    let own = active.under(cluster.private.location.to_string()).tagged(CLUSTER_UUID, &cluster.public.cluster_uuid);
    own.ordered(hearth_store::Order::OldestFirst)
}

/// Of the clusters that have all the labels and take jobs, the least busy.
pub(crate) async fn select(ctx: &Context, location: &Location, labels: &Tags) -> Result<Stored<Cluster>> {
    let mut candidates = Vec::new();
    // The index narrows the search by one label, since a request may have any number.
    let local = Query::of(Cluster::KIND).under(location.to_string());
    let query = labels.iter().take(1).fold(local, |query, (key, value)| query.tagged(format!("labels.{key}"), value));
    for cluster in ctx.all::<Cluster>(query).await? {
        if cluster.accepts_jobs() && labels.iter().all(|(key, value)| cluster.public.labels.get(key) == Some(value)) {
            candidates.push((ctx.documents(active_jobs(&cluster)).await?.len(), cluster));
        }
    }
    let chosen = candidates.into_iter().min_by_key(|(jobs, _)| *jobs).map(|(_, cluster)| cluster);
    chosen.ok_or_else(|| Error::precondition(format!("No running cluster in {location} has the labels {labels:?}")))
}
