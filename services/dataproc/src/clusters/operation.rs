//! A cluster's operations. It has at most one in progress, besides any diagnoses.

use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::message::{pack, unpack};
use hearth_api::dataproc::cluster_operation_status::State;
use hearth_api::dataproc::node_group_operation_metadata::NodeGroupOperationType;
use hearth_api::dataproc::{ClusterOperationMetadata, ClusterOperationStatus, NodeGroupOperationMetadata};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Context, operations};
use hearth_model::cluster::{self, Cluster};
use hearth_model::time;
use hearth_store::Write;
use prost_types::Any;

pub(super) fn new(ctx: &Context, cluster: &Cluster, kind: &str, description: &str, warnings: Vec<String>) -> Operation {
    let metadata = ClusterOperationMetadata {
        cluster_name: cluster.public.cluster_name.clone(),
        cluster_uuid: cluster.public.cluster_uuid.clone(),
        status: Some(status(State::Pending, ctx.now())),
        operation_type: kind.to_owned(),
        description: description.to_owned(),
        warnings,
        ..ClusterOperationMetadata::default()
    };
    let mut operation = Operation::new(Operation::new_name(ctx, &cluster.private.location), cluster, kind, &metadata);
    operation.private.cluster_name = metadata.cluster_name;
    operation.private.labels.clone_from(&cluster.public.labels);
    operation
}

/// Gives the cluster a new operation in progress, for the caller to commit.
pub(super) fn begin(
    ctx: &Context,
    cluster: &mut Cluster,
    kind: &str,
    description: &str,
    warnings: Vec<String>,
) -> Operation {
    let operation = new(ctx, cluster, kind, description, warnings);
    cluster.private.operation = Some(operation.public.name.clone());
    operation
}

pub(super) fn begin_for_node_group(
    ctx: &Context,
    cluster: &mut Cluster,
    kind: NodeGroupOperationType,
    warnings: Vec<String>,
) -> Operation {
    let mut operation = begin(ctx, cluster, kind.as_str_name(), "", Vec::new());
    operation.public.metadata = Some(pack(&NodeGroupOperationMetadata {
        node_group_id: cluster
            .config()
            .auxiliary_node_groups
            .iter()
            .map(|group| group.node_group_id.as_str())
            .collect(),
        cluster_uuid: cluster.public.cluster_uuid.clone(),
        status: Some(status(State::Pending, ctx.now())),
        operation_type: kind.into(),
        warnings,
        ..NodeGroupOperationMetadata::default()
    }));
    operation
}

/// Moves the operation in progress to RUNNING or, given how it `ended`, to DONE.
pub(super) async fn advance(
    ctx: &Context,
    cluster: &mut Cluster,
    ended: Option<Result<()>>,
    warnings: &[String],
) -> Result<Option<Write>> {
    let Some(name) = cluster.private.operation.clone() else { return Ok(None) };
    let mut operation = ctx.get::<Operation>(&name).await?;
    cluster.private.operation.take_if(|_| ended.is_some());
    let response = |()| match cluster.node_group() {
        _ if cluster.state() == cluster::State::Deleting => operations::empty(),
        Some(group) if unpack::<NodeGroupOperationMetadata>(operation.public.metadata.as_ref()).is_some() => {
            pack(group)
        }
        _ => pack(&cluster.as_operation_result()),
    };
    let result = ended.map(|ended| ended.map(response));
    progress(&mut operation, result, warnings, ctx.now());
    operation.is_changed().then(|| operation.save()).transpose()
}

pub(super) fn progress(operation: &mut Operation, result: Option<Result<Any>>, warnings: &[String], now: SystemTime) {
    let states = [(!operation.private.started).then_some(State::Running), result.is_some().then_some(State::Done)];
    let enter = |current: &mut Option<ClusterOperationStatus>, history: &mut Vec<_>, noted: &mut Vec<String>| {
        let earlier = states.into_iter().flatten().filter_map(|state| current.replace(status(state, now)));
        history.extend(earlier.map(|status| ClusterOperationStatus { inner_state: String::new(), ..status }));
        noted.extend_from_slice(warnings);
    };
    if let Some(mut metadata) = unpack::<ClusterOperationMetadata>(operation.public.metadata.as_ref()) {
        enter(&mut metadata.status, &mut metadata.status_history, &mut metadata.warnings);
        operation.report(&metadata);
    } else if let Some(mut metadata) = unpack::<NodeGroupOperationMetadata>(operation.public.metadata.as_ref()) {
        enter(&mut metadata.status, &mut metadata.status_history, &mut metadata.warnings);
        operation.report(&metadata);
    }
    result.into_iter().for_each(|result| operation.finish(result));
}

fn status(state: State, now: SystemTime) -> ClusterOperationStatus {
    ClusterOperationStatus {
        state: state.into(),
        inner_state: state.as_str_name().to_owned(),
        details: String::new(),
        state_start_time: time::stamp(now),
    }
}
