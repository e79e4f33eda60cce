//! Creating, reading, updating and deleting node pools.

use hearth_aip::message::pack;
use hearth_aip::{Error, Result, mask};
use hearth_api::multicloud::azure_node_pool::State;
use hearth_api::multicloud::{
    AzureNodePool, CreateAzureNodePoolRequest, DeleteAzureNodePoolRequest, GetAzureNodePoolRequest,
    ListAzureNodePoolsRequest, ListAzureNodePoolsResponse, UpdateAzureNodePoolRequest,
};
use hearth_api::{Message, longrunning};
use hearth_model::azure::{ControlPlane, NodePool, PoolPrivate};
use hearth_store::{Key, Query, Write};

use super::{DEFAULT_PAGE_SIZE, clusters, done, operation, supersede};
use crate::listing::Listing;
use crate::operations::{self, Operation};
use crate::records::{self, Record, Stored, Tags};
use crate::{Control, new_uuid};

impl Record for NodePool {
    const KIND: &str = "azure-node-pool";
    const TITLE: &str = "Azure Node Pool";
    records::parts!(AzureNodePool, PoolPrivate);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        records::tags(&Tags::new(), true, &[])
    }
}

pub(super) fn of(cluster: &ControlPlane) -> Query {
    Query::of(NodePool::KIND).under(records::with_regions(&cluster.public.name))
}

/// To commit with a cluster's deletion, so that it fails if a pool has been created meanwhile.
pub(super) async fn require_none(control: &Control, cluster: &ControlPlane) -> Result<Write> {
    if let Some(pool) = control.documents(Query { limit: Some(1), ..of(cluster) }).await?.first() {
        return Err(Error::precondition(format!(
            "A cluster with node pools cannot be deleted, and it has {}",
            pool.name
        )));
    }
    Ok(Write::ExpectNoChildren(Key::new(NodePool::KIND, records::with_regions(&cluster.public.name))))
}

pub(super) async fn named(control: &Control, name: &str) -> Result<(Stored<ControlPlane>, Stored<NodePool>)> {
    let (_, cluster, name) = NodePool::parse_name(name)?;
    let pool = control.get(&name).await?;
    Ok((control.get(&cluster).await?, pool))
}

pub(crate) async fn create(control: Control, request: CreateAzureNodePoolRequest) -> Result<longrunning::Operation> {
    let (cluster, now) = (clusters::named(&control, &request.parent).await?, control.clock.now());
    let (id, requested) = (&request.azure_node_pool_id, request.azure_node_pool.unwrap_or_default());
    let (mut pool, warnings) = NodePool::accept(&cluster, id, &requested, &new_uuid(), now)?;
    control.require_absent::<NodePool>(&pool.name()).await?;
    let operation = operation(&cluster.private.location, &pool, "create", &warnings, now);
    if request.validate_only {
        return done(&control, operation, pack(&pool.public), Vec::new()).await;
    }
    pool.private.operation = Some(operation.name());
    control.commit(vec![pool.create()?, operation.create()?, cluster.expect_unchanged()]).await?;
    Ok(operation.public)
}

pub(crate) async fn get(control: Control, request: GetAzureNodePoolRequest) -> Result<AzureNodePool> {
    Ok(named(&control, &request.name).await?.1.record.public)
}

pub(crate) async fn list(control: Control, request: ListAzureNodePoolsRequest) -> Result<ListAzureNodePoolsResponse> {
    let cluster = clusters::named(&control, &request.parent).await?;
    let listing = Listing {
        default_page_size: DEFAULT_PAGE_SIZE,
        ..Listing::under(&cluster.name(), request.page_size, &request.page_token)
    };
    let (azure_node_pools, next_page_token) = listing.page::<NodePool>(&control).await?;
    Ok(ListAzureNodePoolsResponse { azure_node_pools, next_page_token })
}

pub(crate) async fn update(control: Control, request: UpdateAzureNodePoolRequest) -> Result<longrunning::Operation> {
    let paths = mask::paths(request.update_mask.as_ref(), &AzureNodePool::descriptor(), &NodePool::UPDATABLE)?;
    let (patch, now) = (request.azure_node_pool.unwrap_or_default(), control.clock.now());
    let (cluster, mut pool) = named(&control, &patch.name).await?;
    let warnings = pool.update(&cluster, &patch, &paths, now)?;
    let operation = operation(&cluster.private.location, &pool.record, "update", &warnings, now);
    if request.validate_only {
        return done(&control, operation, pack(&pool.public), Vec::new()).await;
    }
    pool.private.operation = Some(operation.name());
    control.save(&mut pool, vec![operation.create()?]).await.map(|()| operation.public)
}

pub(crate) async fn delete(control: Control, request: DeleteAzureNodePoolRequest) -> Result<longrunning::Operation> {
    let ((location, _, name), now) = (NodePool::parse_name(&request.name)?, control.clock.now());
    let target = NodePool { public: AzureNodePool { name: name.clone(), ..Default::default() }, ..Default::default() };
    let operation = operation(&location, &target, "delete", &[], now);
    let mut pool = match control.find::<NodePool>(&name).await? {
        None if request.allow_missing => return done(&control, operation, operations::empty(), Vec::new()).await,
        found => found.ok_or_else(|| Error::not_found(NodePool::TITLE, &name))?,
    };
    pool.check_etag(&request.etag)?;
    if request.validate_only {
        return done(&control, operation, operations::empty(), Vec::new()).await;
    }
    pool.private.ignore_errors |= request.ignore_errors;
    if let Some(earlier) = pool.private.operation.clone().filter(|_| pool.public.state() == State::Stopping) {
        control.save(&mut pool, Vec::new()).await?;
        return Ok(control.get::<Operation>(&earlier).await?.record.public);
    }
    let writes = supersede(&control, &mut pool.private.operation, &operation).await?;
    pool.enter(State::Stopping, Vec::new(), now);
    control.save(&mut pool, writes).await.map(|()| operation.public)
}
