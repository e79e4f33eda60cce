//! The few fields of a Kubernetes object that are read. For kinds other than Pod, only `metadata` has any.

use std::collections::BTreeMap;

use hearth_runtime::pod::WORK_DIR;
use serde::Deserialize;

/// The label whose value tells one runtime's pods from another's.
pub const RUNTIME_LABEL: &str = "hearth.local/runtime";
/// The annotation whose value tells a unit's pod and Secret from those of any other unit with the same id.
pub const CLAIM_ANNOTATION: &str = "hearth.local/claim";
pub const FINALIZER: &str = "hearth.local/outcome";
pub const SCHEDULING_GATE: &str = "hearth.local/recorded";

macro_rules! partial {
    ($($name:ident { $($field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $(pub $field: $type,)* }
    )*};
}

partial! {
    List { metadata: Metadata, items: Vec<Object>, }
    Object { metadata: Metadata, spec: Spec, status: Status, }
    Metadata {
        name: String,
        uid: String,
        resource_version: String,
        labels: BTreeMap<String, String>,
        annotations: BTreeMap<String, String>,
        finalizers: Vec<String>,
        deletion_timestamp: Option<String>,
    }
    Spec { node_name: String, containers: Vec<ContainerSpec>, scheduling_gates: Vec<Named>, }
    Named { name: String, }
    ContainerSpec { name: String, working_dir: String, }
    Status {
        phase: String,
        reason: String,
        message: String,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<Container>,
        container_statuses: Vec<Container>,
    }
    Condition { r#type: String, status: String, reason: String, message: String, }
    Container { name: String, image: String, state: ContainerState, last_state: ContainerState, }
    ContainerState { waiting: Option<Detail>, running: Option<Detail>, terminated: Option<Detail>, }
    Detail { reason: String, message: String, exit_code: i32, signal: i32, }
}

impl Object {
    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn claim(&self) -> Option<&str> {
        self.metadata.annotations.get(CLAIM_ANNOTATION).map(String::as_str)
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().any(|name| name == FINALIZER)
    }

    pub fn is_gated(&self) -> bool {
        self.spec.scheduling_gates.iter().any(|gate| gate.name == SCHEDULING_GATE)
    }

    /// Whether no container of the pod runs, or ever will. A deleted pod is never given a node.
    pub fn is_over(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
            || (self.is_deleted() && self.spec.node_name.is_empty())
    }

    /// The container of the unit's program. A service mesh may have put one of its own before it.
    pub fn main_name(&self) -> &str {
        self.spec.containers.iter().find(|it| it.working_dir == WORK_DIR).map_or("", |container| &container.name)
    }

    pub fn main(&self) -> Option<&Container> {
        self.status.container_statuses.iter().find(|container| container.name == self.main_name())
    }

    pub fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == kind && condition.status == status)
    }
}
