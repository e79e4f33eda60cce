//! What the console and `hearth status` need and Google's API cannot say: which projects and regions are in use, what
//! is running in any of them, and a cluster's timeline.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::Result;
use hearth_gateway::{Caller, Mount, Role, error_response, unserved};
use hearth_model::azure::ControlPlane;
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::gdc::Application;
use hearth_model::job::Job;
use hearth_model::workflow::Workflow;
use hearth_store::{Document, Query};
use http::{Method, Request, Response};
use serde_json::{Value, json};

use crate::clusters::timeline;
use crate::operations::Operation;
use crate::records::{Record, tag};
use crate::workflows::templates::Template;
use crate::{Control, rights};

const ROOT: &str = "/hearth/overview/";
const MAX_LOCATIONS: usize = 200;
/// Of each kind.
const MAX_RUNNING: u32 = 1000;

pub(crate) struct OverviewMount(pub Control);

#[async_trait::async_trait]
impl Mount for OverviewMount {
    fn serves(&self, request: &Request<Body>) -> bool {
        request.method() == Method::GET && request.uri().path().starts_with(ROOT)
    }

    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
        let path = request.uri().path().trim_start_matches(ROOT).to_owned();
        let answer = async { answer(&self.0, caller?, &path).await };
        answer.await.map_or_else(|error| error_response(&error), |answer| Json(answer).into_response())
    }
}

async fn answer(control: &Control, caller: Caller, path: &str) -> Result<Value> {
    if let Some(name) = path.strip_prefix("timelines/") {
        control.require_role(&caller, Role::Viewer, name).await?;
        let mut answer = json!(timeline::of(control, &control.get::<Cluster>(name).await?.record).await?);
        answer["now"] = json!(jiff::Timestamp::try_from(control.clock.now()).unwrap_or_default().as_millisecond());
        return Ok(answer);
    }
    if let Caller::Workload { .. } = caller {
        return Err(rights::denied("A job's credential is for its project's storage only."));
    }
    let control = &control.for_caller(caller, None);
    match path {
        "locations" => locations(control).await,
        "running" => running(control).await,
        _ => Err(unserved("GET", &format!("{ROOT}{path}"))),
    }
}

/// The starts of the names that the caller may see, by their roles on whole projects.
fn scopes(control: &Control) -> Vec<String> {
    let of = |user: &hearth_gateway::User| user.roles.keys().map(|project| format!("projects/{project}/")).collect();
    control.limited_user().map_or_else(|| vec!["projects/".to_owned()], of)
}

/// The least name after all those in the folder, since `0` follows `/`.
fn past(folder: &str) -> String {
    format!("{}0", folder.trim_end_matches('/'))
}

fn within(kind: &str, scope: &str, limit: u32) -> Query {
    Query { name_from: Some(scope.to_owned()), name_before: Some(past(scope)), limit: Some(limit), ..Query::of(kind) }
}

/// Reads one document for each location, however many it has.
async fn locations(control: &Control) -> Result<Value> {
    let mut found = BTreeSet::new();
    for scope in scopes(control) {
        // All else is made by an operation, which retention may have removed since.
        for kind in [Cluster::KIND, Job::KIND, Template::KIND, Operation::KIND, ControlPlane::KIND, Batch::KIND] {
            let mut query = within(kind, &scope, 1);
            while found.len() < MAX_LOCATIONS
                && let Some(first) = control.documents(query.clone()).await?.pop()
                && let parts @ [_, project, _, region] = &first.name.split('/').take(4).collect::<Vec<_>>()[..]
            {
                found.insert(format!("{project}/{region}"));
                query.name_from = Some(past(&parts.join("/")));
            }
        }
    }
    let projects = control.limited_user().map(|user| Vec::from_iter(user.roles.keys()));
    Ok(json!({"caller": control.caller_name(), "locations": found, "projects": projects}))
}

/// Every cluster, and the work that has not ended.
async fn running(control: &Control) -> Result<Value> {
    let (mut resources, mut is_partial) = (Vec::new(), false);
    for kind in [Cluster::KIND, ControlPlane::KIND, Workflow::KIND, Job::KIND, Batch::KIND, Application::KIND] {
        for scope in scopes(control) {
            let all = within(kind, &scope, MAX_RUNNING);
            let query = if kind == Cluster::KIND { all } else { all.tagged(tag::ACTIVITY, tag::ACTIVE) };
            let documents = control.documents(query).await?;
            is_partial |= documents.len() == MAX_RUNNING as usize;
            resources.extend(documents.iter().map(summary));
        }
    }
    Ok(json!({"version": env!("CARGO_PKG_VERSION"), "resources": resources, "partial": is_partial}))
}

fn summary(document: &Document) -> Value {
    let body: Value = serde_json::from_str(&document.body).unwrap_or_default();
    let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| body.pointer(pointer));
    json!({
        "kind": document.kind,
        "name": document.name,
        "state": first(&["/status/state", "/state"]),
        "since": first(&["/status/stateStartTime", "/stateTime", "/startTime", "/updateTime"]),
    })
}
