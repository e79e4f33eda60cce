//! Creating, reading and deleting clusters.

use std::time::Duration;

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::location::Location;
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::{
    self, CreateClusterRequest, DeleteClusterRequest, GetClusterRequest, ListClustersRequest, ListClustersResponse,
};
use hearth_api::longrunning;
use hearth_execution::{Request, Site, choose};
use hearth_kernel::operations::{Begun, Operation};
use hearth_kernel::{Context, Listing, Storable, Stored, new_credential, new_secret, operations};
use hearth_model::cluster::{self, Cluster, State};
use hearth_model::peripherals::Peripherals;
use hearth_record::{Record, tag};

use hearth_model::time::{self, MINUTE};
use hearth_store::Write;

use super::changes::begun;
use super::{context, named, operation};
use crate::{autoscaling_policies, peripherals};

const DIALECT: Dialect = Dialect { fields: &[tag::CLUSTER_NAME, "labels.", tag::STATE], allows_or: false };

pub(super) async fn create(ctx: Request, request: CreateClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let requested = request.cluster.as_ref().ok_or_else(|| Error::invalid("The request must have a cluster"))?;
        Ok(begin_create(&ctx, &location, requested, None).await?.1)
    };
    operations::once(&ctx, &location, ("createCluster", &request.request_id), begin).await
}

/// A new cluster. `workflow` is the name of the one that manages it, with its warnings.
pub(crate) async fn begin_create(
    ctx: &Request,
    location: &Location,
    requested: &dataproc::Cluster,
    workflow: Option<(String, Vec<String>)>,
) -> Result<(Cluster, Begun)> {
    let now = ctx.now();
    let (mut cluster, mut warnings) =
        hearth_engines::accept_cluster(location.clone(), requested, &ctx.new_uuid(), now)?;
    hearth_engines::check_cluster_properties(&cluster.properties())?;
    ctx.require_absent::<Cluster>(&cluster.name()).await?;
    cluster.private.placement = choose::for_cluster(ctx, location, cluster.kubernetes_target()).await?;
    if cluster.kubernetes_target().is_some() {
        warnings.extend(cluster::whereabouts(&cluster));
    }
    let (names, site) = (Peripherals::of_cluster(&cluster.public), Site::of(&cluster.private.placement));
    let attached = peripherals::attach(ctx, &names, location, &cluster.public.cluster_uuid, site).await?;
    (cluster.private.metastore_service, cluster.private.event_log_folder) =
        (attached.metastore, attached.event_log_folder);
    warnings.extend(attached.warnings);
    for bucket in cluster.buckets() {
        ctx.state.buckets.check(ctx, location, bucket).await?;
    }
    if let Some((name, more)) = workflow {
        cluster.private.workflow = Some(name);
        warnings.extend(more);
    }
    cluster.private.secret = new_secret();
    cluster.private.credential = new_credential(Cluster::KIND);
    cluster.private.worker_limit = hearth_engines::max_workers(&ctx.state.settings.host);
    if Site::of(&cluster.private.placement).is_host() {
        warnings.extend(context::sizing(&ctx.state, &cluster).1);
    }
    let (kind, description) = if cluster.is_virtual() {
        ("CREATE_VIRTUAL_GKE", "Create virtual cluster".to_owned())
    } else {
        ("CREATE", format!("Create cluster with {} workers", cluster.requested_workers()))
    };
    let operation = operation::begin(ctx, &mut cluster, kind, &description, warnings);
    let mut writes: Vec<Write> = vec![cluster.create()?, operation.create()?];
    writes.extend(autoscaling_policies::claim(ctx, &cluster).await?);
    Ok((cluster, (operation.public, writes)))
}

pub(super) async fn get(ctx: Request, request: GetClusterRequest) -> Result<dataproc::Cluster> {
    let location = Location::new(&request.project_id, &request.region)?;
    Ok(named(&ctx, &location, &request.cluster_name, "").await?.record.public)
}

pub(super) async fn list(ctx: Request, request: ListClustersRequest) -> Result<ListClustersResponse> {
    let location = Location::new(&request.project_id, &request.region)?;
    let listing = Listing {
        filter: Filter::parse(&request.filter, &DIALECT)?,
        is_state: |state| State::from_str_name(state).is_some(),
        default_page_size: 200,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (clusters, next_page_token) = listing.page::<Cluster>(&ctx).await?;
    Ok(ListClustersResponse { clusters, next_page_token })
}

pub(super) async fn delete(ctx: Request, request: DeleteClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let timeout = request.graceful_termination_timeout.filter(|timeout| *timeout != Default::default());
        let mut problems = hearth_aip::error::Problems::default();
        time::check("gracefulTerminationTimeout", timeout, MINUTE..=360 * MINUTE, &mut problems);
        problems.into_result()?;
        let cluster = named(&ctx, &location, &request.cluster_name, &request.cluster_uuid).await?;
        begin_delete(&ctx, cluster, time::span(timeout).unwrap_or_default()).await
    };
    operations::once(&ctx, &location, ("deleteCluster", &request.request_id), begin).await
}

/// Deletes the cluster, whose jobs have `grace` to finish. Any other operation in progress is cancelled.
pub(crate) async fn begin_delete(ctx: &Context, mut cluster: Stored<Cluster>, grace: Duration) -> Result<Begun> {
    if let (State::Deleting, Some(name)) = (cluster.state(), &cluster.private.operation) {
        return Ok((ctx.get::<Operation>(name).await?.record.public, vec![cluster.expect_unchanged()]));
    }
    let now = ctx.now();
    let interrupted = Err(Error::new(Code::Cancelled, "The cluster was deleted before the operation finished"));
    let ended = operation::advance(ctx, &mut cluster, Some(interrupted), &[]).await?;
    cluster.private.jobs_may_finish_by = (!grace.is_zero() && cluster.accepts_jobs()).then_some(now + grace);
    cluster.enter(State::Deleting, "", now);
    let (operation, writes) = begun(ctx, &mut cluster, "DELETE", "Delete cluster", Vec::new())?;
    Ok((operation, writes.into_iter().chain(ended).collect()))
}
