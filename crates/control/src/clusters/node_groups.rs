//! The `NodeGroupController` service. A node group is a part of its cluster, and changes as the cluster does.

use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::node_group_operation_metadata::NodeGroupOperationType;
use hearth_api::dataproc::{CreateNodeGroupRequest, GetNodeGroupRequest, NodeGroup, ResizeNodeGroupRequest};
use hearth_api::longrunning;
use hearth_model::cluster::Cluster;
use hearth_model::fields;
use hearth_model::location::Location;

use super::{named, operation};
use crate::Control;
use crate::operations::Begun;
use crate::records::{Record, Stored};

/// The location, the cluster's name and the group's id.
fn parse(name: &str) -> Result<(Location, &str, &str)> {
    let (cluster, id) = name.split_once("/nodeGroups/").unwrap_or((name, ""));
    Location::parse_member(cluster, "clusters").map(|(location, cluster)| (location, cluster, id))
}

async fn with_group(control: &Control, name: &str) -> Result<Stored<Cluster>> {
    let (location, cluster, id) = parse(name)?;
    let cluster = named(control, &location, cluster, "").await?;
    let exists = cluster.config().auxiliary_node_groups.iter().any(|group| group.node_group_id == id);
    exists.then_some(cluster).ok_or_else(|| Error::not_found("Node Group", name))
}

pub(crate) async fn get(control: Control, request: GetNodeGroupRequest) -> Result<NodeGroup> {
    Ok(with_group(&control, &request.name).await?.node_group().cloned().unwrap_or_default())
}

pub(crate) async fn create(control: Control, request: CreateNodeGroupRequest) -> Result<longrunning::Operation> {
    let (location, cluster, _) = parse(&request.parent)?;
    let begin = async {
        let group = without_output_only(&request.node_group.unwrap_or_default())?;
        let warnings = fields::review(&group)?;
        let mut cluster = named(&control, &location, cluster, "").await?;
        cluster.add_node_group(&request.node_group_id, group, control.clock.now())?;
        begun(&control, &mut cluster, NodeGroupOperationType::Create, warnings)
    };
    control.operate(&location, ("createNodeGroup", &request.request_id), begin).await
}

pub(crate) async fn resize(control: Control, request: ResizeNodeGroupRequest) -> Result<longrunning::Operation> {
    let (location, ..) = parse(&request.name)?;
    let begin = async {
        let mut cluster = with_group(&control, &request.name).await?;
        cluster.resize_node_group(request.size, control.clock.now())?;
        begun(&control, &mut cluster, NodeGroupOperationType::Resize, Vec::new())
    };
    control.operate(&location, ("resizeNodeGroup", &request.request_id), begin).await
}

fn begun(
    control: &Control,
    cluster: &mut Stored<Cluster>,
    kind: NodeGroupOperationType,
    warnings: Vec<String>,
) -> Result<Begun> {
    let operation = operation::begin_for_node_group(cluster, kind, warnings, control.clock.now());
    Ok((operation.public.clone(), vec![cluster.save()?, operation.create()?]))
}
