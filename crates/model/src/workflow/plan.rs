//! A running workflow. Each pass turns what was seen of its cluster and jobs into commands. Those are writes to the
//! store, committed together with the workflow, so none is ever given twice.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use hearth_aip::location::Location;
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::workflow_metadata::State;
use hearth_api::dataproc::workflow_node::NodeState;
use hearth_api::dataproc::workflow_template_placement::Placement;
use hearth_api::dataproc::{
    self, ClusterOperation, JobPlacement, JobReference, OrderedJob, WorkflowGraph, WorkflowMetadata, WorkflowNode,
    WorkflowTemplate,
};
use serde::{Deserialize, Serialize};

use super::template::{placement, step_job};
use crate::{names, time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workflow {
    pub public: WorkflowMetadata,
    pub private: Private,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub location: Location,
    /// The id of the workflow's operation.
    pub id: String,
    /// With its parameters filled in.
    #[serde(with = "hearth_aip::json::embedded")]
    pub template: WorkflowTemplate,
    /// Why no more steps start. The first reason stands.
    halt: Option<Halt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Halt {
    StepFailed { step: String, cause: String },
    NoCluster { cause: String },
    Cancelled,
    TimedOut,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StepOutcome {
    Succeeded,
    Failed(String),
    Cancelled,
}

#[derive(Clone, Debug, Default)]
pub struct Seen {
    /// How the operation on the managed cluster that is being waited for ended, if it has.
    pub cluster_operation: Option<std::result::Result<(), String>>,
    /// By step id, for running steps whose jobs have ended.
    pub steps: BTreeMap<String, StepOutcome>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Submit { step: String, job: Box<dataproc::Job> },
    CancelJob { job_id: String },
    DeleteCluster,
    Finish(Result<()>),
}

impl Workflow {
    /// `template` has its parameters filled in. The caller then gives the workflow its cluster.
    pub fn new(location: Location, id: &str, template: WorkflowTemplate, now: SystemTime) -> Result<Self> {
        if template.jobs.is_empty() {
            return Err(Error::invalid("The template must have at least one job to be instantiated"));
        }
        if placement(&template).is_none() {
            return Err(Error::invalid("The template must have placement.managedCluster or placement.clusterSelector"));
        }
        let node = |step: &OrderedJob| WorkflowNode {
            step_id: step.step_id.clone(),
            prerequisite_step_ids: step.prerequisite_step_ids.clone(),
            state: if step.prerequisite_step_ids.is_empty() { NodeState::Runnable } else { NodeState::Blocked }.into(),
            ..WorkflowNode::default()
        };
        let public = WorkflowMetadata {
            template: template.id.clone(),
            version: template.version,
            graph: Some(WorkflowGraph { nodes: template.jobs.iter().map(node).collect() }),
            state: State::Pending.into(),
            start_time: time::stamp(now),
            dag_timeout: template.dag_timeout,
            ..WorkflowMetadata::default()
        };
        Ok(Self { public, private: Private { location, id: id.to_owned(), template, halt: None } })
    }

    /// The name of the workflow's operation.
    pub fn name(&self) -> String {
        self.private.location.member("operations", &self.private.id)
    }

    pub fn nodes(&self) -> &[WorkflowNode] {
        self.public.graph.as_ref().map_or(&[], |graph| &graph.nodes)
    }

    /// The labels that a cluster must have, if the workflow selects one.
    pub fn selector(&self) -> Option<&BTreeMap<String, String>> {
        match placement(&self.private.template)? {
            Placement::ClusterSelector(selector) => Some(&selector.cluster_labels),
            Placement::ManagedCluster(_) => None,
        }
    }

    pub fn managed_cluster(&self) -> Option<dataproc::Cluster> {
        let Placement::ManagedCluster(managed) = placement(&self.private.template)? else { return None };
        Some(dataproc::Cluster {
            cluster_name: self.suffixed(&managed.cluster_name),
            config: managed.config.clone(),
            labels: self.labels(&managed.labels),
            ..dataproc::Cluster::default()
        })
    }

    pub fn job(&self, step: &OrderedJob) -> dataproc::Job {
        let mut labels = self.labels(&step.labels);
        names::add_automatic_labels(&mut labels, &[("workflow-step-id", &step.step_id)]);
        dataproc::Job {
            reference: Some(JobReference { job_id: self.suffixed(&step.step_id), ..JobReference::default() }),
            placement: Some(JobPlacement { cluster_name: self.public.cluster_name.clone(), ..JobPlacement::default() }),
            labels,
            ..step_job(step)
        }
    }

    /// The template's labels and the workflow's own, under `own`.
    pub fn labels(&self, own: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let template = &self.private.template;
        let mut labels = template.labels.clone();
        labels.extend(own.clone());
        names::add_automatic_labels(&mut labels, &[("workflow-instance-id", &self.private.id)]);
        if !template.id.is_empty() {
            names::add_automatic_labels(&mut labels, &[("workflow-template-id", &template.id)]);
        }
        labels
    }

    fn suffixed(&self, name: &str) -> String {
        format!("{name}-{}", self.private.id.chars().rev().filter(|c| *c != '-').take(13).collect::<String>())
    }

    /// The operation on the managed cluster that has not been seen to end.
    pub fn awaited_operation(&self) -> Option<&str> {
        let operation = self.public.delete_cluster.as_ref().or(self.public.create_cluster.as_ref())?;
        (!operation.done).then_some(&operation.operation_id)
    }

    pub fn deadline(&self) -> Option<SystemTime> {
        let deadline = time::instant(self.public.dag_start_time)? + time::span(self.public.dag_timeout)?;
        (self.private.halt.is_none() && self.public.dag_end_time.is_none()).then_some(deadline)
    }

    pub fn cancel(&mut self) {
        // Once every step has completed there is nothing left to cancel, and the workflow has succeeded.
        if self.nodes().iter().any(|node| node.state() != NodeState::Completed) {
            self.private.halt.get_or_insert(Halt::Cancelled);
        }
    }

    /// Records that a step's job ended, or could not be submitted.
    pub fn end_step(&mut self, step: &str, outcome: &StepOutcome) {
        let mut nodes = self.public.graph.iter_mut().flat_map(|graph| &mut graph.nodes);
        let Some(node) = nodes.find(|node| node.step_id == step) else { return };
        let (error, cause) = match outcome {
            StepOutcome::Succeeded => return node.set_state(NodeState::Completed),
            StepOutcome::Failed(cause) => (format!("Job failed: {cause}"), cause.clone()),
            StepOutcome::Cancelled => ("Job cancelled".to_owned(), "its job was cancelled".to_owned()),
        };
        node.set_state(NodeState::Failed);
        node.error = error;
        self.private.halt.get_or_insert(Halt::StepFailed { step: step.to_owned(), cause });
    }

    /// Records the operation that [`Command::DeleteCluster`] led to, or that the cluster was gone already.
    pub fn deleting_cluster(&mut self, operation: Option<String>) {
        let (done, operation_id) = (operation.is_none(), operation.unwrap_or_default());
        self.public.delete_cluster = Some(ClusterOperation { operation_id, done, error: String::new() });
        self.public.create_cluster.iter_mut().for_each(|create| create.done = true);
    }

    pub fn plan(&mut self, seen: &Seen, now: SystemTime) -> Vec<Command> {
        self.public.set_state(State::Running);
        self.absorb(seen, now);
        let commands = match self.private.halt.clone() {
            Some(halt) => self.wind_down(&halt),
            None if self.awaited_operation().is_some() => return Vec::new(),
            None => self.start_steps(now),
        };
        if self.nodes().iter().any(|node| !matches!(node.state(), NodeState::Completed | NodeState::Failed)) {
            return commands;
        }
        if self.public.dag_start_time.is_some() && self.public.dag_end_time.is_none() {
            self.public.dag_end_time = time::stamp(now);
        }
        if self.public.create_cluster.is_some() && self.public.delete_cluster.is_none() {
            return vec![Command::DeleteCluster];
        }
        if self.awaited_operation().is_some() {
            return Vec::new();
        }
        self.public.set_state(State::Done);
        self.public.end_time = time::stamp(now);
        vec![Command::Finish(self.private.halt.as_ref().map_or(Ok(()), |halt| Err(halt.error())))]
    }

    fn absorb(&mut self, seen: &Seen, now: SystemTime) {
        let deleting = self.public.delete_cluster.is_some();
        let awaited = self.public.delete_cluster.as_mut().or(self.public.create_cluster.as_mut());
        if let Some((operation, result)) = awaited.zip(seen.cluster_operation.clone()) {
            operation.done = true;
            if let Err(cause) = result {
                operation.error.clone_from(&cause);
                if !deleting {
                    self.private.halt.get_or_insert(Halt::NoCluster { cause });
                }
            }
        }
        for (step, outcome) in &seen.steps {
            self.end_step(step, outcome);
        }
        let unfinished = self.nodes().iter().any(|node| node.state() != NodeState::Completed);
        if unfinished && self.deadline().is_some_and(|deadline| now >= deadline) {
            self.private.halt = Some(Halt::TimedOut);
        }
    }

    fn start_steps(&mut self, now: SystemTime) -> Vec<Command> {
        let completed = self.nodes().iter().filter(|node| node.state() == NodeState::Completed);
        let completed: BTreeSet<String> = completed.map(|node| node.step_id.clone()).collect();
        let mut nodes = self.nodes().to_vec();
        let mut commands = Vec::new();
        for (node, step) in nodes.iter_mut().zip(&self.private.template.jobs) {
            let waiting = matches!(node.state(), NodeState::Blocked | NodeState::Runnable);
            if waiting && node.prerequisite_step_ids.iter().all(|id| completed.contains(id)) {
                node.set_state(NodeState::Running);
                node.job_id = self.suffixed(&node.step_id);
                commands.push(Command::Submit { step: node.step_id.clone(), job: Box::new(self.job(step)) });
            }
        }
        self.public.graph = Some(WorkflowGraph { nodes });
        if self.public.dag_timeout.is_some() && self.public.dag_start_time.is_none() {
            self.public.dag_start_time = time::stamp(now);
        }
        commands
    }

    fn wind_down(&mut self, halt: &Halt) -> Vec<Command> {
        let mut commands = Vec::new();
        for node in self.public.graph.iter_mut().flat_map(|graph| &mut graph.nodes) {
            match node.state() {
                NodeState::Running => commands.push(Command::CancelJob { job_id: node.job_id.clone() }),
                NodeState::Blocked | NodeState::Runnable => {
                    node.set_state(NodeState::Failed);
                    node.error = halt.skip_reason();
                }
                _ => {}
            }
        }
        commands
    }
}

impl Halt {
    fn skip_reason(&self) -> String {
        match self {
            Self::StepFailed { step, .. } => format!("Skipped, node {step} failed"),
            Self::NoCluster { .. } => "Skipped, the cluster could not be created".to_owned(),
            Self::Cancelled => "Skipped, the workflow was cancelled".to_owned(),
            Self::TimedOut => "Skipped, the workflow timed out".to_owned(),
        }
    }

    fn error(&self) -> Error {
        match self {
            Self::StepFailed { step, cause } => {
                Error::new(Code::Aborted, format!("Workflow failed at step '{step}': {cause}"))
            }
            Self::NoCluster { cause } => {
                Error::new(Code::Aborted, format!("Workflow failed to create its cluster: {cause}"))
            }
            Self::Cancelled => Error::new(Code::Cancelled, "Workflow cancelled"),
            Self::TimedOut => {
                Error::new(Code::DeadlineExceeded, "Workflow failed: its steps did not finish within dagTimeout")
            }
        }
    }
}
