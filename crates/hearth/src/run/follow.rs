//! Shows a workflow as it goes: its steps' states on stderr, and their drivers' output on stdout.

use std::collections::HashMap;
use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use console::{StyledObject, style};
use hearth_aip::location::Location;
use hearth_aip::message::unpack;
use hearth_api::dataproc::workflow_node::NodeState;
use hearth_api::dataproc::{ClusterOperationMetadata, GetJobRequest, WorkflowMetadata, WorkflowNode};
use hearth_api::longrunning::{GetOperationRequest, Operation, operation};
use hearth_api::methods::{GetJob, GetOperation};
use hearth_client::{Client, Error, OutputReader, WorkflowChange, WorkflowWatch};
use tokio::time::{sleep, timeout};

use super::outage::{OUTAGE, RECONNECT_AFTER};
use crate::say;

/// A connection can die without a word, so one that has been silent this long is replaced.
const LONGEST_SILENCE: Duration = Duration::from_secs(20);
/// Output is passed on in whole lines, so that parallel steps do not cut into each other's, up to this length.
const LONGEST_LINE: usize = 64 << 10;

struct Follower<'a> {
    client: &'a Client,
    location: &'a Location,
    started: Instant,
    last_contact: Instant,
    /// The last word shown for each step and for the cluster, and when.
    shown: HashMap<String, (&'static str, Instant)>,
    outputs: HashMap<String, Output>,
    failed_job: Option<String>,
}

struct Output {
    reader: OutputReader,
    unfinished_line: Vec<u8>,
}

/// Returns when the workflow has ended, with an error unless every step succeeded.
pub async fn follow(client: &Client, location: &Location, name: &str) -> Result<()> {
    let started = Instant::now();
    let mut follower = Follower {
        client,
        location,
        started,
        last_contact: started,
        shown: HashMap::new(),
        outputs: HashMap::new(),
        failed_job: None,
    };
    loop {
        match follower.attend(name).await {
            Ok(None) => {}
            Ok(Some(operation::Result::Error(status))) => match follower.failed_job {
                Some(job) => bail!("{}\n`hearth logs {job}` prints its output again.", status.message),
                None => bail!(status.message),
            },
            Ok(Some(operation::Result::Response(_))) => {
                say(format_args!("Workflow succeeded in {:.1} s", follower.started.elapsed().as_secs_f64()));
                return Ok(());
            }
            Err(Error::Transport(_) | Error::Refused { status: 500.., .. })
                if follower.last_contact.elapsed() < OUTAGE => {}
            Err(error) => return Err(error.into()),
        }
        sleep(RECONNECT_AFTER).await;
    }
}

impl Follower<'_> {
    /// Shows each change until the workflow ends, or the server stops telling of them.
    async fn attend(&mut self, name: &str) -> Result<Option<operation::Result>, Error> {
        // Opened before the first look, so that nothing falls between the two. An older server refuses, and is then
        // looked at once for each attempt.
        let mut watch = self.client.watch_workflow(name).await.ok();
        let mut change = Some(WorkflowChange::Any);
        loop {
            match change {
                Some(WorkflowChange::Any) => {
                    if let Some(result) = self.look(name).await? {
                        return Ok(Some(result));
                    }
                }
                Some(WorkflowChange::Output(job_id)) if self.outputs.contains_key(&job_id) => {
                    self.copy_output(&job_id, false).await?;
                }
                Some(WorkflowChange::Output(_)) => {}
                None => return Ok(None),
            }
            self.last_contact = Instant::now();
            change = next_change(watch.as_mut()).await;
        }
    }

    async fn operation(&self, name: &str) -> Result<Operation, Error> {
        self.client.call(GetOperation, &GetOperationRequest { name: name.to_owned() }).await
    }

    async fn look(&mut self, name: &str) -> Result<Option<operation::Result>, Error> {
        let operation = self.operation(name).await?;
        let workflow: WorkflowMetadata = unpack(operation.metadata.as_ref()).unwrap_or_default();
        let cluster = format!("cluster {}", workflow.cluster_name);
        if let Some(create) = workflow.create_cluster.filter(|_| workflow.delete_cluster.is_none()) {
            if self.show(&cluster, "creating") {
                let metadata =
                    unpack::<ClusterOperationMetadata>(self.operation(&create.operation_id).await?.metadata.as_ref());
                for warning in metadata.unwrap_or_default().warnings {
                    say(format_args!("{} {warning}", style("warning:").yellow().for_stderr()));
                }
            }
            if create.done && create.error.is_empty() {
                self.show(&cluster, "ready");
            }
        }
        // Steps that have ended come first, so that a step is shown to start after those it waited for.
        let mut nodes = workflow.graph.unwrap_or_default().nodes;
        nodes.sort_by_key(|node| (node.job_id.is_empty(), node.state() == NodeState::Running));
        for node in &nodes {
            self.step(node).await?;
        }
        if workflow.delete_cluster.is_some_and(|delete| delete.done) {
            self.shown.remove(&cluster);
            self.show(&cluster, "deleted");
        }
        Ok(operation.result)
    }

    async fn step(&mut self, node: &WorkflowNode) -> Result<(), Error> {
        let subject = format!("step {}", node.step_id);
        let word = match node.state() {
            NodeState::Running => "running",
            NodeState::Completed => "done",
            NodeState::Failed if node.job_id.is_empty() => "skipped",
            NodeState::Failed if node.error == "Job cancelled" => "cancelled",
            NodeState::Failed => "failed",
            _ => return Ok(()),
        };
        if word != "running" && self.shown.get(&subject).is_some_and(|(shown, _)| *shown == word) {
            return Ok(());
        }
        if !node.job_id.is_empty() {
            self.show(&subject, "running");
            self.copy_output(&node.job_id, word != "running").await?;
        }
        if word == "failed" && self.outputs.contains_key(&node.job_id) {
            self.failed_job.get_or_insert_with(|| node.job_id.clone());
        }
        self.show(&subject, word);
        Ok(())
    }

    async fn copy_output(&mut self, job_id: &str, ended: bool) -> Result<(), Error> {
        if !self.outputs.contains_key(job_id) {
            let Location { project, region } = self.location.clone();
            let job = match self
                .client
                .call(GetJob, &GetJobRequest { project_id: project, region, job_id: job_id.to_owned() })
                .await
            {
                // The step failed because its job was refused.
                Err(Error::Refused { status: 404, .. }) => return Ok(()),
                job => job?,
            };
            let reader = OutputReader::new(&job.driver_output_resource_uri);
            self.outputs.insert(job_id.to_owned(), Output { reader, unfinished_line: Vec::new() });
        }
        let Some(output) = self.outputs.get_mut(job_id) else { return Ok(()) };
        while let Some(bytes) = output.reader.read(self.client).await? {
            output.unfinished_line.extend_from_slice(&bytes);
            output.flush(false);
        }
        output.flush(ended);
        Ok(())
    }

    /// Says that the subject has reached this state, unless it has been said. Returns whether it was new.
    fn show(&mut self, subject: &str, word: &'static str) -> bool {
        let before = self.shown.get(subject).copied();
        let is_start = matches!(word, "creating" | "running");
        if before.is_some_and(|(shown, _)| shown == word || is_start) {
            return false;
        }
        let took = before.map(|(_, since)| format!(" ({:.1} s)", since.elapsed().as_secs_f64())).unwrap_or_default();
        say(format_args!("{:>9} {subject}{took}", coloured(word)));
        self.shown.insert(subject.to_owned(), (word, Instant::now()));
        true
    }
}

impl Output {
    fn flush(&mut self, ended: bool) {
        let pending = &mut self.unfinished_line;
        let whole_lines = pending.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let length = if ended || pending.len() - whole_lines > LONGEST_LINE { pending.len() } else { whole_lines };
        // A reader that has gone, such as `head`, does not end the workflow.
        let mut stdout = std::io::stdout();
        let _ = stdout.write_all(pending.drain(..length).as_slice()).and_then(|()| stdout.flush());
    }
}

async fn next_change(watch: Option<&mut WorkflowWatch>) -> Option<WorkflowChange> {
    timeout(LONGEST_SILENCE, watch?.next()).await.ok()?
}

fn coloured(word: &str) -> StyledObject<&str> {
    let styled = style(word).bold().for_stderr();
    match word {
        "done" | "ready" => styled.green(),
        "failed" => styled.red(),
        "skipped" | "cancelled" => styled.yellow(),
        _ => styled.cyan(),
    }
}
