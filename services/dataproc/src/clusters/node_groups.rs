//! The `NodeGroupController` service. A node group is a part of its cluster, and changes as the cluster does.

use hearth_aip::location::Location;
use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::node_group_operation_metadata::NodeGroupOperationType;
use hearth_api::dataproc::{CreateNodeGroupRequest, GetNodeGroupRequest, NodeGroup, ResizeNodeGroupRequest};
use hearth_api::longrunning;
use hearth_execution::Request;
use hearth_kernel::operations::Begun;
use hearth_kernel::{Context, Storable, Stored, operations};
use hearth_model::cluster::Cluster;
use hearth_model::fields;

use super::{named, operation};

/// The location, the cluster's name and the group's id.
fn parse(name: &str) -> Result<(Location, &str, &str)> {
    let (cluster, id) = name.split_once("/nodeGroups/").unwrap_or((name, ""));
    Location::parse_member(cluster, "clusters").map(|(location, cluster)| (location, cluster, id))
}

async fn with_group(ctx: &Context, name: &str) -> Result<Stored<Cluster>> {
    let (location, cluster, id) = parse(name)?;
    let cluster = named(ctx, &location, cluster, "").await?;
    let exists = cluster.config().auxiliary_node_groups.iter().any(|group| group.node_group_id == id);
    exists.then_some(cluster).ok_or_else(|| Error::not_found("Node Group", name))
}

pub(super) async fn get(ctx: Request, request: GetNodeGroupRequest) -> Result<NodeGroup> {
    Ok(with_group(&ctx, &request.name).await?.node_group().cloned().unwrap_or_default())
}

pub(super) async fn create(ctx: Request, request: CreateNodeGroupRequest) -> Result<longrunning::Operation> {
    let (location, cluster, _) = parse(&request.parent)?;
    let begin = async {
        let group = without_output_only(&request.node_group.unwrap_or_default())?;
        let warnings = fields::review(&group)?;
        let mut cluster = named(&ctx, &location, cluster, "").await?;
        cluster.add_node_group(&request.node_group_id, group, ctx.now())?;
        begun(&ctx, &mut cluster, NodeGroupOperationType::Create, warnings)
    };
    operations::once(&ctx, &location, ("createNodeGroup", &request.request_id), begin).await
}

pub(super) async fn resize(ctx: Request, request: ResizeNodeGroupRequest) -> Result<longrunning::Operation> {
    let (location, ..) = parse(&request.name)?;
    let begin = async {
        let mut cluster = with_group(&ctx, &request.name).await?;
        cluster.resize_node_group(request.size, ctx.now())?;
        begun(&ctx, &mut cluster, NodeGroupOperationType::Resize, Vec::new())
    };
    operations::once(&ctx, &location, ("resizeNodeGroup", &request.request_id), begin).await
}

fn begun(
    ctx: &Context,
    cluster: &mut Stored<Cluster>,
    kind: NodeGroupOperationType,
    warnings: Vec<String>,
) -> Result<Begun> {
    let operation = operation::begin_for_node_group(ctx, cluster, kind, warnings);
    Ok((operation.public.clone(), vec![cluster.save()?, operation.create()?]))
}
