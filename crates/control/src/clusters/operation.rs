//! A cluster's operation in progress. It has at most one.

use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::message::{pack, unpack};
use hearth_api::dataproc::cluster_operation_status::State;
use hearth_api::dataproc::{ClusterOperationMetadata, ClusterOperationStatus};
use hearth_model::cluster::{self, Cluster};
use hearth_model::time;
use hearth_store::Write;

use crate::Control;
use crate::operations::{self, Operation};

/// Gives the cluster a new operation, for the caller to commit.
pub(super) fn begin(
    cluster: &mut Cluster,
    kind: &str,
    description: &str,
    warnings: Vec<String>,
    now: SystemTime,
) -> Operation {
    let metadata = ClusterOperationMetadata {
        cluster_name: cluster.public.cluster_name.clone(),
        cluster_uuid: cluster.public.cluster_uuid.clone(),
        status: Some(status(State::Pending, now)),
        operation_type: kind.to_owned(),
        description: description.to_owned(),
        warnings,
        ..ClusterOperationMetadata::default()
    };
    let mut operation = Operation::new(Operation::new_name(&cluster.private.location), cluster, kind, &metadata);
    operation.private.cluster_name = metadata.cluster_name;
    operation.private.labels.clone_from(&cluster.public.labels);
    cluster.private.operation = Some(operation.public.name.clone());
    operation
}

/// Moves the operation in progress to RUNNING or, given how it `ended`, to DONE.
pub(super) async fn advance(
    control: &Control,
    cluster: &mut Cluster,
    ended: Option<Result<()>>,
) -> Result<Option<Write>> {
    let Some(name) = cluster.private.operation.clone() else { return Ok(None) };
    let mut operation = control.get::<Operation>(&name).await?;
    let mut metadata: ClusterOperationMetadata = unpack(operation.public.metadata.as_ref()).unwrap_or_default();
    let mut enter = |state| metadata.status_history.extend(metadata.status.replace(status(state, control.clock.now())));
    if !operation.private.started {
        enter(State::Running);
    }
    if let Some(result) = ended {
        enter(State::Done);
        cluster.private.operation = None;
        let deleted = cluster.state() == cluster::State::Deleting;
        operation
            .finish(result.map(|()| if deleted { operations::empty() } else { pack(&cluster.as_operation_result()) }));
    }
    operation.report(&metadata);
    operation.is_changed().then(|| operation.save()).transpose()
}

fn status(state: State, now: SystemTime) -> ClusterOperationStatus {
    ClusterOperationStatus {
        state: state.into(),
        inner_state: state.as_str_name().to_owned(),
        details: String::new(),
        state_start_time: time::stamp(now),
    }
}
