//! What the console and `hearth status` need and Google's API cannot say: which projects and regions are in use, and
//! what is running in any of them.

use std::collections::BTreeSet;

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Error, Result};
use hearth_gateway::{Caller, unserved};
use hearth_record::tag;
use hearth_store::{Document, Query};
use http::{Method, Request, Response};
use serde_json::{Value, json};

use crate::registry::ResourceKind;
use crate::rights::WORKLOAD_REFUSAL;
use crate::{Authorizer, Context, Endpoint, Overview};

const ROOT: &str = "/hearth/overview/";
const MAX_LOCATIONS: usize = 200;
/// Of each kind.
const MAX_RUNNING: u32 = 1000;

pub(crate) struct OverviewEndpoint;

#[async_trait::async_trait]
impl Endpoint for OverviewEndpoint {
    fn serves(&self, request: &Request<Body>) -> bool {
        request.method() == Method::GET && request.uri().path().starts_with(ROOT)
    }

    async fn handle(&self, authorizer: Authorizer, request: Request<Body>) -> Result<Response<Body>> {
        let (ctx, uri) = (authorizer.require_token()?, request.into_parts().0.uri);
        let projects = match ctx.caller() {
            caller if caller.is_admin() => None,
            Caller::User(user) => Some(Vec::from_iter(user.roles.keys())),
            _ => return Err(Error::denied(WORKLOAD_REFUSAL)),
        };
        let of = |projects: &Vec<_>| projects.iter().map(|project| format!("projects/{project}/")).collect();
        // The starts of the names that the caller may see, by their roles on whole projects.
        let scopes = projects.as_ref().map_or_else(|| vec!["projects/".to_owned()], of);
        let answer = match uri.path().trim_start_matches(ROOT) {
            "locations" => {
                json!({"caller": ctx.caller_name(), "locations": locations(&ctx, &scopes).await?, "projects": projects})
            }
            "running" => running(&ctx, &scopes).await?,
            _ => return Err(unserved("GET", uri.path())),
        };
        Ok(Json(answer).into_response())
    }
}

fn kinds(ctx: &Context, least: Overview) -> impl Iterator<Item = &ResourceKind> {
    ctx.kernel.registered.kinds.iter().filter(move |kind| kind.profile.overview >= least)
}

/// The least name after all those in the folder, since `0` follows `/`.
fn past(folder: &str) -> String {
    format!("{}0", folder.trim_end_matches('/'))
}

fn within(kind: &str, scope: &str, limit: u32) -> Query {
    Query { name_from: Some(scope.to_owned()), name_before: Some(past(scope)), limit: Some(limit), ..Query::of(kind) }
}

/// Reads one document for each location, however many it has.
async fn locations(ctx: &Context, scopes: &[String]) -> Result<BTreeSet<String>> {
    let mut found = BTreeSet::new();
    for scope in scopes {
        for kind in kinds(ctx, Overview::Location) {
            let mut query = within(kind.name, scope, 1);
            while found.len() < MAX_LOCATIONS
                && let Some(first) = ctx.documents(query.clone()).await?.pop()
                && let parts @ [_, project, _, region] = &first.name.split('/').take(4).collect::<Vec<_>>()[..]
            {
                found.insert(format!("{project}/{region}"));
                query.name_from = Some(past(&parts.join("/")));
            }
        }
    }
    Ok(found)
}

async fn running(ctx: &Context, scopes: &[String]) -> Result<Value> {
    let (mut resources, mut is_partial) = (Vec::new(), false);
    for kind in kinds(ctx, Overview::WhileActive) {
        for scope in scopes {
            let all = within(kind.name, scope, MAX_RUNNING);
            let query =
                if kind.profile.overview == Overview::Always { all } else { all.tagged(tag::ACTIVITY, tag::ACTIVE) };
            let documents = ctx.documents(query).await?;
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
