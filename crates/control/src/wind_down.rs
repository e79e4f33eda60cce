//! The server's part of `hearth down`.

use hearth_aip::{Code, Result};
use hearth_model::batch::Batch;
use hearth_model::cluster::{Cluster, State};
use hearth_model::gdc::Application;
use hearth_model::job::Job;
use hearth_model::run::Run;
use hearth_model::workflow::Workflow;
use hearth_store::{Document, Query};
use serde_json::{Value, json};

use crate::clusters::changes::begin_stop;
use crate::records::{Record, Stored, tag};
use crate::{Control, batches, jobs, workflows};

/// Cancels this host's work and, once that has ended, stops its clusters. Says what has not come to rest, so the
/// caller asks again until there is none.
pub(crate) async fn pass(control: &Control) -> Result<Value> {
    let work = cancel_work(control).await?;
    Ok(json!({"busy": if work.is_empty() { stop_clusters(control).await? } else { work }}))
}

impl Control {
    /// For a server that has yet to make a pass, after `hearth down` has ended the processes without one.
    pub async fn wind_down_at_once(&self) -> Result<()> {
        cancel_work(self).await?;
        stop_clusters(self).await.map(drop)
    }
}

async fn cancel_work(control: &Control) -> Result<Vec<Value>> {
    let mut busy = Vec::new();
    // Workflows first, so that they end as cancelled, and not as failed by their jobs.
    for kind in [Workflow::KIND, Job::KIND, Batch::KIND, Application::KIND] {
        let active = control.on_this_host(Query::of(kind).tagged(tag::ACTIVITY, tag::ACTIVE));
        for document in control.documents(active).await? {
            or_next_time(cancel(control, &document).await)?;
            busy.push(json!({"kind": kind, "name": document.name}));
        }
    }
    Ok(busy)
}

async fn stop_clusters(control: &Control) -> Result<Vec<Value>> {
    let mut busy = Vec::new();
    for mut cluster in control.all::<Cluster>(control.on_this_host(Query::of(Cluster::KIND))).await? {
        if cluster.is_virtual() || matches!(cluster.state(), State::Stopped | State::Error) {
            continue;
        }
        busy.push(json!({"kind": Cluster::KIND, "name": cluster.name()}));
        or_next_time(async { control.commit(begin_stop(control, &mut cluster)?.1).await }.await)?;
    }
    Ok(busy)
}

async fn cancel(control: &Control, document: &Document) -> Result<()> {
    match document.kind.as_str() {
        Workflow::KIND => workflows::cancel(control, &document.name).await,
        Job::KIND => jobs::cancel_named(control, &document.name).await.map(drop),
        Batch::KIND => batches::cancel(control, &document.name).await,
        _ => {
            let mut application = Stored::<Application>::decode(document)?;
            application.cancel("Cancelled by `hearth down`.", control.clock.now());
            control.save(&mut application, Vec::new()).await
        }
    }
}

/// A resource that has just changed, or is between two states, is for the next pass.
fn or_next_time(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if matches!(error.code, Code::Aborted | Code::FailedPrecondition | Code::NotFound) => Ok(()),
        other => other,
    }
}
