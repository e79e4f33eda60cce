//! Creating, reading, updating and deleting Azure clusters.

use hearth_aip::location::Location;
use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result, mask};
use hearth_api::multicloud::{
    AzureCluster, AzureK8sVersionInfo, AzureServerConfig, CreateAzureClusterRequest, DeleteAzureClusterRequest,
    GetAzureClusterRequest, GetAzureServerConfigRequest, ListAzureClustersRequest, ListAzureClustersResponse,
    UpdateAzureClusterRequest,
};
use hearth_api::{Message, longrunning};
use hearth_execution::Request;
use hearth_kernel::operations::Operation;
use hearth_kernel::{Context, Listing, Storable, Stored, new_secret, operations};
use hearth_model::azure::{self, ControlPlane, NodePool, RELEASES, State, UPDATABLE};
use hearth_record::{Record, with_regions};
use hearth_store::{Key, Query, Write};

use super::pools_of;
use crate::progress::{done, operation, supersede};
use crate::{DEFAULT_PAGE_SIZE, clients};

/// Any region is accepted, since nothing is made there. These are for clients that pick one from the list.
const REGIONS: [&str; 5] = ["eastus", "eastus2", "northeurope", "westeurope", "westus2"];

pub(crate) async fn named(ctx: &Context, name: &str) -> Result<Stored<ControlPlane>> {
    let (location, id) = Location::parse_member(name, "azureClusters")?;
    ctx.get(&location.located("azureClusters", id)).await
}

pub(super) async fn create(ctx: Request, request: CreateAzureClusterRequest) -> Result<longrunning::Operation> {
    let (location, now) = (Location::parse(&request.parent)?, ctx.now());
    let (id, requested) = (&request.azure_cluster_id, request.azure_cluster.unwrap_or_default());
    let (mut cluster, warnings) =
        azure::accept(location.clone(), id, &requested, &ctx.new_uuid(), &ctx.state.settings.endpoint, now)?;
    ctx.require_absent::<ControlPlane>(&cluster.name()).await?;
    let claim = clients::claim(&ctx, &cluster).await?;
    let operation = operation(&ctx, &location, &cluster, "create", &warnings);
    if request.validate_only {
        return done(&ctx, operation, pack(&cluster.public), Vec::new()).await;
    }
    (cluster.private.signing_key, cluster.private.review_secret) = (new_secret(), new_secret());
    cluster.private.operation = Some(operation.name());
    ctx.commit([cluster.create()?, operation.create()?].into_iter().chain(claim).collect())
        .await
        .map(|()| operation.public)
}

pub(super) async fn get(ctx: Request, request: GetAzureClusterRequest) -> Result<AzureCluster> {
    Ok(named(&ctx, &request.name).await?.record.public)
}

pub(super) async fn list(ctx: Request, request: ListAzureClustersRequest) -> Result<ListAzureClustersResponse> {
    let location = Location::parse(&request.parent)?;
    let listing = Listing {
        default_page_size: DEFAULT_PAGE_SIZE,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (azure_clusters, next_page_token) = listing.page::<ControlPlane>(&ctx).await?;
    Ok(ListAzureClustersResponse { azure_clusters, next_page_token })
}

pub(super) async fn update(ctx: Request, request: UpdateAzureClusterRequest) -> Result<longrunning::Operation> {
    let paths = mask::paths(request.update_mask.as_ref(), &AzureCluster::descriptor(), &UPDATABLE)?;
    let (patch, now) = (request.azure_cluster.unwrap_or_default(), ctx.now());
    let mut cluster = named(&ctx, &patch.name).await?;
    let warnings = cluster.update(&patch, &paths, now)?;
    let claim = clients::claim(&ctx, &cluster).await?;
    let operation = operation(&ctx, &cluster.private.location, &cluster.record, "update", &warnings);
    if request.validate_only {
        return done(&ctx, operation, pack(&cluster.public), Vec::new()).await;
    }
    cluster.private.operation = Some(operation.name());
    ctx.save(&mut cluster, claim.into_iter().chain([operation.create()?]).collect()).await.map(|()| operation.public)
}

pub(super) async fn delete(ctx: Request, request: DeleteAzureClusterRequest) -> Result<longrunning::Operation> {
    let (location, _) = Location::parse_member(&request.name, "azureClusters")?;
    let now = ctx.now();
    let target = ControlPlane {
        public: AzureCluster { name: request.name.clone(), ..Default::default() },
        ..Default::default()
    };
    let operation = operation(&ctx, &location, &target, "delete", &[]);
    let mut cluster = match named(&ctx, &request.name).await {
        Err(error) if error.code == Code::NotFound && request.allow_missing => {
            return done(&ctx, operation, operations::empty(), Vec::new()).await;
        }
        found => found?,
    };
    cluster.check_etag(&request.etag)?;
    let no_pools = require_no_pools(&ctx, &cluster).await?;
    if request.validate_only {
        return done(&ctx, operation, operations::empty(), Vec::new()).await;
    }
    if let Some(earlier) = cluster.private.operation.as_ref().filter(|_| cluster.public.state() == State::Stopping) {
        return Ok(ctx.get::<Operation>(earlier).await?.record.public);
    }
    let mut writes = supersede(&ctx, &mut cluster.private.operation, &operation).await?;
    writes.push(no_pools);
    cluster.enter(State::Stopping, Vec::new(), now);
    ctx.save(&mut cluster, writes).await.map(|()| operation.public)
}

pub(super) async fn server_config(_: Request, request: GetAzureServerConfigRequest) -> Result<AzureServerConfig> {
    Location::parse(request.name.trim_end_matches("/azureServerConfig"))?;
    let info = |release: &&str| AzureK8sVersionInfo {
        version: azure::version_of(release),
        enabled: true,
        ..Default::default()
    };
    Ok(AzureServerConfig {
        name: request.name,
        valid_versions: RELEASES.iter().rev().map(info).collect(),
        supported_azure_regions: REGIONS.map(str::to_owned).into(),
    })
}

/// To commit with a cluster's deletion, so that it fails if a pool has been created meanwhile.
async fn require_no_pools(ctx: &Context, cluster: &ControlPlane) -> Result<Write> {
    if let Some(pool) = ctx.documents(Query { limit: Some(1), ..pools_of(cluster) }).await?.first() {
        return Err(Error::precondition(format!(
            "A cluster with node pools cannot be deleted, and it has {}",
            pool.name
        )));
    }
    Ok(Write::ExpectNoChildren(Key::new(NodePool::KIND, with_regions(&cluster.public.name))))
}
