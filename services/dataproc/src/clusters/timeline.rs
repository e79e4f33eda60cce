//! A cluster's timeline. It has a document of its own, so that requests which read the cluster do not pay for it.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Error, Result};
use hearth_execution::Execution;
use hearth_gateway::Role;
use hearth_kernel::{Authorizer, Context, Endpoint};
use hearth_model::cluster::Cluster;
use hearth_model::cluster::timeline::{Decision, Timeline};
use hearth_store::{Document, Write};
use http::{Method, Response};
use serde_json::json;

const ROOT: &str = "/hearth/overview/timelines/";
const KIND: &str = "timeline";

async fn find(ctx: &Context, cluster: &Cluster) -> Result<Option<Document>> {
    ctx.document(KIND, &cluster.public.cluster_uuid).await
}

fn decode(document: Option<&Document>) -> Result<Timeline> {
    document.map_or(Ok(Timeline::default()), |it| serde_json::from_str(&it.body).map_err(Error::internal))
}

/// For the console, since Google's API has no such thing.
pub(super) struct TimelineEndpoint;

#[async_trait::async_trait]
impl Endpoint<Execution> for TimelineEndpoint {
    fn serves(&self, request: &http::Request<Body>) -> bool {
        request.method() == Method::GET && request.uri().path().starts_with(ROOT)
    }

    async fn handle(&self, authorizer: Authorizer<Execution>, request: http::Request<Body>) -> Result<Response<Body>> {
        let name = request.uri().path().trim_start_matches(ROOT).to_owned();
        let ctx = authorizer.require_role(Role::Viewer, &name).await?;
        let mut answer = json!(decode(find(&ctx, &ctx.get::<Cluster>(&name).await?.record).await?.as_ref())?);
        answer["now"] = json!(jiff::Timestamp::try_from(ctx.now()).unwrap_or_default().as_millisecond());
        Ok(Json(answer).into_response())
    }
}

/// What to commit with the cluster, so that its timeline has its present load and the decision.
pub(super) async fn entry(ctx: &Context, cluster: &Cluster, decision: Option<Decision>) -> Result<Option<Write>> {
    let stored = find(ctx, cluster).await?;
    let before = decode(stored.as_ref())?;
    let mut timeline = before.clone();
    timeline.record(hearth_model::cluster::sample(cluster), decision, ctx.now());
    let body = serde_json::to_string(&timeline).map_err(Error::internal)?;
    let new = || Document { kind: KIND.to_owned(), name: cluster.public.cluster_uuid.clone(), ..Document::default() };
    Ok((timeline != before).then(|| Write::Put(Document { body, ..stored.unwrap_or_else(new) })))
}

pub(super) async fn deletion(ctx: &Context, cluster: &Cluster) -> Result<Option<Write>> {
    Ok(find(ctx, cluster).await?.map(|document| Write::Delete(document.key(), document.version)))
}
