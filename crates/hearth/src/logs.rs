//! `hearth logs`.

use std::io::{ErrorKind, Write, stdout};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::Args;
use hearth_aip::location::Location;
use hearth_aip::message::unpack;
use hearth_api::dataproc::{GetBatchRequest, GetJobRequest, Job, ListJobsRequest, WorkflowMetadata};
use hearth_api::gdc::GetGdcResourceRequest;
use hearth_api::longrunning::GetOperationRequest;
use hearth_api::methods::{GetBatch, GetJob, GetOperation, GetSparkApplication, ListJobs};
use hearth_client::{Client, Error, OutputReader};
use hearth_model::names::AUTOMATIC_LABEL;
use jiff::Timestamp;

use crate::connection::Connection;
use crate::folders::Folders;
use crate::run::follow::follow;
use crate::table::table;
use crate::{LocationOptions, say};

/// As often as the server publishes output.
const LOOK_EVERY: Duration = Duration::from_millis(250);
const LISTED: i32 = 20;
const LONGEST_CAUSE: usize = 100;

#[derive(Args)]
pub struct Options {
    /// A job's, batch's or workflow's id, a step's id for its latest run, or INSTANCE/APPLICATION [default: the latest job]
    id: Option<String>,
    /// Go on until the work ends, and fail if it does
    #[arg(short, long)]
    follow: bool,
    /// List the latest jobs, and how each ended
    #[arg(short, long, conflicts_with_all = ["id", "follow"])]
    list: bool,
    #[command(flatten)]
    location: LocationOptions,
}

/// What has a driver, by its id.
enum Work {
    Job(String),
    Batch(String),
    Application(String, String),
}

struct Progress {
    output_uri: String,
    /// `None` until it has ended, and then the cause unless it succeeded.
    outcome: Option<Result<(), String>>,
}

struct Logs<'a> {
    client: &'a Client,
    location: Location,
    follow: bool,
}

pub async fn run(folders: &Folders, options: Options) -> Result<()> {
    let location = options.location.location()?;
    let mut connection = Connection::open(folders, Default::default()).await?;
    let client = connection.client.clone();
    let logs = Logs { client: &client, location, follow: options.follow };
    let show = async { if options.list { logs.list().await } else { logs.show(options.id.as_deref()).await } };
    let shown = connection.standing_by(show).await;
    connection.close().await?;
    match shown {
        // As for `head`.
        Err(error) if error.downcast_ref().is_some_and(|it: &std::io::Error| it.kind() == ErrorKind::BrokenPipe) => {
            Ok(())
        }
        other => other,
    }
}

/// `None` for what does not exist, or could not by that id.
fn found<T>(result: Result<T, Error>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused { status: 400 | 404, .. } | Error::Message(_)) => Ok(None),
        other => Ok(Some(other?)),
    }
}

impl Logs<'_> {
    async fn show(&self, id: Option<&str>) -> Result<()> {
        let Location { project, region } = &self.location;
        let Some(id) = id else {
            let none = || format!("no job has run in {project}/{region}; run one, or choose --project and --region");
            return self.copy(&self.latest_job(String::new()).await?.with_context(none)?).await;
        };
        let candidates = match id.split_once('/') {
            Some((instance, id)) => vec![Work::Application(instance.to_owned(), id.to_owned())],
            None => vec![Work::Job(id.to_owned()), Work::Batch(id.to_owned())],
        };
        for work in candidates {
            if found(self.progress(&work).await)?.is_some() {
                return self.copy(&work).await;
            }
        }
        let name = self.location.member("operations", id);
        let operation = found(self.client.call(GetOperation, &GetOperationRequest { name: name.clone() }).await)?;
        if let Some(workflow) = operation.and_then(|operation| unpack(operation.metadata.as_ref())) {
            return if self.follow {
                follow(self.client, &self.location, &name).await
            } else {
                self.steps(workflow).await
            };
        }
        let step = format!("labels.{AUTOMATIC_LABEL}workflow-step-id = {:?}", id.to_lowercase());
        match self.latest_job(step).await? {
            Some(job) => self.copy(&job).await,
            None => bail!(
                "{project}/{region} has no job, batch, workflow, step or application '{id}'; `hearth logs --list` lists \
                 its latest jobs, and `hearth status` what is running anywhere"
            ),
        }
    }

    async fn list(&self) -> Result<()> {
        let rows = self.latest_jobs(String::new(), LISTED).await?.into_iter().map(|job| {
            let status = job.status.unwrap_or_default();
            let since = status.state_start_time.and_then(|time| Timestamp::from_second(time.seconds).ok());
            [
                job.reference.unwrap_or_default().job_id,
                status.state().as_str_name().to_owned(),
                since.map(|since| since.to_string()).unwrap_or_default(),
                status.details.chars().take_while(|each| !each.is_control()).take(LONGEST_CAUSE).collect(),
            ]
        });
        Ok(write!(stdout(), "{}", table(["JOB", "STATE", "SINCE", "CAUSE"], rows))?)
    }

    async fn latest_jobs(&self, filter: String, page_size: i32) -> Result<Vec<Job>> {
        let Location { project: project_id, region } = self.location.clone();
        let request = ListJobsRequest { project_id, region, filter, page_size, ..Default::default() };
        Ok(found(self.client.call(ListJobs, &request).await)?.unwrap_or_default().jobs)
    }

    async fn latest_job(&self, filter: String) -> Result<Option<Work>> {
        Ok(self.latest_jobs(filter, 1).await?.pop().map(|job| {
            let id = job.reference.unwrap_or_default().job_id;
            say(format_args!("Job {id}: {}", job.status.unwrap_or_default().state().as_str_name()));
            Work::Job(id)
        }))
    }

    async fn steps(&self, workflow: WorkflowMetadata) -> Result<()> {
        for node in workflow.graph.unwrap_or_default().nodes {
            let job = Work::Job(node.job_id.clone());
            say(format_args!("Step {}: {}", node.step_id, node.state().as_str_name()));
            if !node.job_id.is_empty() && found(self.progress(&job).await)?.is_some() {
                self.copy(&job).await?;
            }
        }
        Ok(())
    }

    async fn copy(&self, work: &Work) -> Result<()> {
        let (mut uri, mut reader) = (String::new(), OutputReader::new(""));
        loop {
            // Asked first, since all the output is there once the work has ended.
            let Progress { output_uri, outcome } = self.progress(work).await?;
            if !uri.is_empty() {
                self.drain(&mut reader).await?;
            }
            // Each attempt of a job that restarts has an output of its own.
            if output_uri != uri {
                (reader, uri) = (OutputReader::new(&output_uri), output_uri);
                self.drain(&mut reader).await?;
            }
            match outcome {
                Some(Err(cause)) if self.follow => bail!(cause),
                None if self.follow => tokio::time::sleep(LOOK_EVERY).await,
                _ => return Ok(()),
            }
        }
    }

    async fn drain(&self, reader: &mut OutputReader) -> Result<()> {
        while let Some(bytes) = reader.read(self.client).await? {
            stdout().write_all(&bytes).and_then(|()| stdout().flush())?;
        }
        Ok(())
    }

    async fn progress(&self, work: &Work) -> Result<Progress, Error> {
        let Location { project, region } = self.location.clone();
        let parent = format!("projects/{project}/locations/{region}");
        let (output_uri, state, cause) = match work {
            Work::Job(id) => {
                let request = GetJobRequest { project_id: project, region, job_id: id.clone() };
                let job = self.client.call(GetJob, &request).await?;
                let status = job.status.unwrap_or_default();
                (job.driver_output_resource_uri, status.state().as_str_name(), status.details)
            }
            Work::Batch(id) => {
                let batch =
                    self.client.call(GetBatch, &GetBatchRequest { name: format!("{parent}/batches/{id}") }).await?;
                let state = batch.state().as_str_name();
                (batch.runtime_info.unwrap_or_default().output_uri, state, batch.state_message)
            }
            Work::Application(instance, id) => {
                let name = format!("{parent}/serviceInstances/{instance}/sparkApplications/{id}");
                let request = GetGdcResourceRequest { name };
                let application = self.client.call(GetSparkApplication, &request).await?;
                let state = application.state().as_str_name();
                (application.output_uri, state, application.state_message)
            }
        };
        let outcome = match state {
            "DONE" | "SUCCEEDED" => Some(Ok(())),
            "ERROR" | "FAILED" | "CANCELLED" => Some(Err(format!("it ended as {state}. {cause}"))),
            _ => None,
        };
        Ok(Progress { output_uri, outcome })
    }
}
