//! `GET /hearth/watch/OPERATION`: tells a client when to look at a workflow again, which Google's API cannot.
//!
//! The response ends only with the server. It has a line for each change after its head was sent: a job's id
//! when that job has more output, or an empty line when anything may have changed.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use hearth_aip::message::unpack;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::WorkflowMetadata;
use hearth_execution::Execution;
use hearth_gateway::Role;
use hearth_kernel::operations::{Operation, canonical_name};
use hearth_kernel::{Authorizer, Context, Endpoint, Storable};
use hearth_record::Record;
use hearth_store::Key;
use http::{Method, Response};
use tokio::sync::broadcast::Receiver;
use tokio::sync::broadcast::error::RecvError;

const ROOT: &str = "/hearth/watch/";
/// The last asks a reverse proxy not to hold lines back.
const HEADERS: [(&str, &str); 3] =
    [("content-type", "text/plain"), ("cache-control", "no-store"), ("x-accel-buffering", "no")];

pub(super) struct WatchEndpoint;

struct Watch {
    changes: Receiver<Key>,
    operation: Key,
    /// What comes before a job's id in the names of its output.
    jobs_folder: String,
}

#[async_trait::async_trait]
impl Endpoint<Execution> for WatchEndpoint {
    fn serves(&self, request: &http::Request<Body>) -> bool {
        let name = request.uri().path().strip_prefix(ROOT);
        request.method() == Method::GET && name.is_some_and(|name| name.starts_with("projects/"))
    }

    async fn handle(&self, authorizer: Authorizer<Execution>, request: http::Request<Body>) -> Result<Response<Body>> {
        let name = request.uri().path().trim_start_matches(ROOT).to_owned();
        let ctx = authorizer.require_role(Role::Viewer, &name).await?;
        let lines = stream::unfold(Watch::open(&ctx, &name).await?, Watch::next).take_until(ctx.closing());
        Ok((HEADERS, Body::from_stream(lines)).into_response())
    }
}

impl Watch {
    async fn open(ctx: &Context, name: &str) -> Result<Self> {
        let operation = ctx.get::<Operation>(&canonical_name(name)?).await?;
        let workflow: WorkflowMetadata = unpack(operation.public.metadata.as_ref())
            .ok_or_else(|| Error::invalid(format!("Operation {name} is not a workflow's")))?;
        Ok(Self {
            changes: ctx.store().changes(),
            operation: Operation::key_of(&operation.name()),
            jobs_folder: format!("/{}/jobs/", workflow.cluster_uuid),
        })
    }

    async fn next(mut self) -> Option<(std::result::Result<String, Infallible>, Self)> {
        let line = loop {
            match self.changes.recv().await {
                Ok(key) if key == self.operation || key == Key::everything() => break "\n".to_owned(),
                Ok(key) => {
                    let job = key.name.split_once(&self.jobs_folder).and_then(|(_, rest)| rest.split_once('/'));
                    if let Some((job_id, _)) = job {
                        break format!("{job_id}\n");
                    }
                }
                Err(RecvError::Lagged(_)) => break "\n".to_owned(),
                Err(RecvError::Closed) => return None,
            }
        };
        Some((Ok(line), self))
    }
}
