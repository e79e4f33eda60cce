//! Creating, reading, updating and deleting node pools.

use hearth_aip::message::pack;
use hearth_aip::{Error, Result, mask};
use hearth_api::multicloud::azure_node_pool::State;
use hearth_api::multicloud::{
    AzureNodePool, CreateAzureNodePoolRequest, DeleteAzureNodePoolRequest, GetAzureNodePoolRequest,
    ListAzureNodePoolsRequest, ListAzureNodePoolsResponse, UpdateAzureNodePoolRequest,
};
use hearth_api::{Message, longrunning};
use hearth_execution::Request;
use hearth_kernel::operations::Operation;
use hearth_kernel::{Context, Listing, Storable, Stored, operations};
use hearth_model::azure::{ControlPlane, NodePool};
use hearth_record::Record;

use crate::progress::{done, operation, supersede};
use crate::{DEFAULT_PAGE_SIZE, clusters};

pub(super) async fn named(ctx: &Context, name: &str) -> Result<(Stored<ControlPlane>, Stored<NodePool>)> {
    let (_, cluster, name) = NodePool::parse_name(name)?;
    let pool = ctx.get(&name).await?;
    Ok((ctx.get(&cluster).await?, pool))
}

pub(super) async fn create(ctx: Request, request: CreateAzureNodePoolRequest) -> Result<longrunning::Operation> {
    let (cluster, now) = (clusters::named(&ctx, &request.parent).await?, ctx.now());
    let (id, requested) = (&request.azure_node_pool_id, request.azure_node_pool.unwrap_or_default());
    let (mut pool, warnings) = NodePool::accept(&cluster, id, &requested, &ctx.new_uuid(), now)?;
    ctx.require_absent::<NodePool>(&pool.name()).await?;
    let operation = operation(&ctx, &cluster.private.location, &pool, "create", &warnings);
    if request.validate_only {
        return done(&ctx, operation, pack(&pool.public), Vec::new()).await;
    }
    pool.private.operation = Some(operation.name());
    ctx.commit(vec![pool.create()?, operation.create()?, cluster.expect_unchanged()]).await?;
    Ok(operation.public)
}

pub(super) async fn get(ctx: Request, request: GetAzureNodePoolRequest) -> Result<AzureNodePool> {
    Ok(named(&ctx, &request.name).await?.1.record.public)
}

pub(super) async fn list(ctx: Request, request: ListAzureNodePoolsRequest) -> Result<ListAzureNodePoolsResponse> {
    let cluster = clusters::named(&ctx, &request.parent).await?;
    let listing = Listing {
        default_page_size: DEFAULT_PAGE_SIZE,
        ..Listing::under(&cluster.name(), request.page_size, &request.page_token)
    };
    let (azure_node_pools, next_page_token) = listing.page::<NodePool>(&ctx).await?;
    Ok(ListAzureNodePoolsResponse { azure_node_pools, next_page_token })
}

pub(super) async fn update(ctx: Request, request: UpdateAzureNodePoolRequest) -> Result<longrunning::Operation> {
    let paths = mask::paths(request.update_mask.as_ref(), &AzureNodePool::descriptor(), &NodePool::UPDATABLE)?;
    let (patch, now) = (request.azure_node_pool.unwrap_or_default(), ctx.now());
    let (cluster, mut pool) = named(&ctx, &patch.name).await?;
    let warnings = pool.update(&cluster, &patch, &paths, now)?;
    let operation = operation(&ctx, &cluster.private.location, &pool.record, "update", &warnings);
    if request.validate_only {
        return done(&ctx, operation, pack(&pool.public), Vec::new()).await;
    }
    pool.private.operation = Some(operation.name());
    ctx.save(&mut pool, vec![operation.create()?]).await.map(|()| operation.public)
}

pub(super) async fn delete(ctx: Request, request: DeleteAzureNodePoolRequest) -> Result<longrunning::Operation> {
    let ((location, _, name), now) = (NodePool::parse_name(&request.name)?, ctx.now());
    let target = NodePool { public: AzureNodePool { name: name.clone(), ..Default::default() }, ..Default::default() };
    let operation = operation(&ctx, &location, &target, "delete", &[]);
    let mut pool = match ctx.find::<NodePool>(&name).await? {
        None if request.allow_missing => return done(&ctx, operation, operations::empty(), Vec::new()).await,
        found => found.ok_or_else(|| Error::not_found(NodePool::TITLE, &name))?,
    };
    pool.check_etag(&request.etag)?;
    if request.validate_only {
        return done(&ctx, operation, operations::empty(), Vec::new()).await;
    }
    pool.private.ignore_errors |= request.ignore_errors;
    if let Some(earlier) = pool.private.operation.clone().filter(|_| pool.public.state() == State::Stopping) {
        ctx.save(&mut pool, Vec::new()).await?;
        return Ok(ctx.get::<Operation>(&earlier).await?.record.public);
    }
    let writes = supersede(&ctx, &mut pool.private.operation, &operation).await?;
    pool.enter(State::Stopping, Vec::new(), now);
    ctx.save(&mut pool, writes).await.map(|()| operation.public)
}
