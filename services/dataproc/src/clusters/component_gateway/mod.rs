//! The component gateway, which leads to the web pages of a cluster's engines.

mod access;
pub(super) mod forward;
mod links;

mod pages;
pub(super) mod web_ports;

use std::time::{Duration, SystemTime};

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use hearth_aip::{Code, Error, Result};
use hearth_execution::{Execution, Request};
use hearth_gateway::error_response;
use hearth_kernel::{Authorizer, Endpoint, Stored};
use hearth_model::cluster::web::{JOB_HISTORY_UI, LIVE_SPARK_UI, PAGES, ROOT};
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_record::{Record, tag};
use hearth_store::Query;
use http::header::{REFERRER_POLICY, WWW_AUTHENTICATE, X_FRAME_OPTIONS};
use http::{HeaderValue, Method, Response, StatusCode};

use access::Intent;

use web_ports::WebPorts;

/// How often, and how far apart, the gateway looks for the reason that a service closed its connection.
const LOOKS_FOR_CAUSE: (u32, Duration) = (20, Duration::from_millis(100));

pub(super) struct ComponentGateway;

#[async_trait::async_trait]
impl Endpoint<Execution> for ComponentGateway {
    fn serves(&self, request: &http::Request<Body>) -> bool {
        // Any other path may be an object's, in a bucket that is named like this root.
        let rest = request.uri().path().strip_prefix(ROOT).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
        rest.is_some_and(|(cluster, _)| uuid::Uuid::try_parse(cluster).is_ok())
    }

    async fn handle(&self, authorizer: Authorizer<Execution>, request: http::Request<Body>) -> Result<Response<Body>> {
        let mut response = serve(authorizer, request).await.unwrap_or_else(|error| error_response(&error));
        let headers = response.headers_mut();
        if let Some(challenge) = headers.get_mut(WWW_AUTHENTICATE) {
            *challenge = HeaderValue::from_static("Basic realm=\"Hearth: the password is HEARTH_TOKEN\"");
        }
        // In another site's frame, a click could be stolen.
        headers.insert(X_FRAME_OPTIONS, HeaderValue::from_static("SAMEORIGIN"));
        headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        Ok(response)
    }
}

async fn serve(authorizer: Authorizer<Execution>, request: http::Request<Body>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let (ctx, intent) = access::admit(authorizer, &head).await?;
    let ctx = &ctx;
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let (uuid, name, path) = match head.uri.path().splitn(5, '/').skip(2).collect::<Vec<_>>()[..] {
        [uuid, name, path] => (uuid, name, format!("{path}{query}")),
        // Relative links need the slash.
        [uuid, name] if !name.is_empty() => {
            return Ok(Redirect::temporary(&format!("{ROOT}/{uuid}/{name}/{query}")).into_response());
        }
        _ => return Err(Error::unimplemented("A cluster's pages are in its endpointConfig.httpPorts.")),
    };
    let is_front_page =
        PAGES.iter().any(|page| page.ui == name && page.path == path) || (name.starts_with("job-") && path == "jobs/");
    let is_harmless = head.method == Method::GET && is_front_page;
    if intent == Intent::Doubtful && !is_harmless {
        return Ok(pages::confirmation(&format!("{}{query}", head.uri.path())));
    }

    let (cluster, started) = (running_cluster(ctx, uuid).await?, ctx.now());
    if let Some(server) = ctx.elsewhere(&cluster.stamps).await? {
        return Ok(Redirect::temporary(&format!("{server}{}{query}", head.uri.path())).into_response());
    }
    if !head.method.is_safe() {
        ctx.clone().audited(&format!("gateway {}", head.method), head.uri.path()).note("SENT").await?;
    }
    let mut ports = WebPorts::of(ctx, &cluster).await?;
    if name == LIVE_SPARK_UI && path.is_empty() {
        return Ok(pages::live_spark(&cluster, &ports));
    }
    // It has no held port of its own, and starts with YARN.
    if let (JOB_HISTORY_UI, None, Some(&yarn)) = (name, ports.get(name), cluster.ports().get(&OnDemandDaemon::Yarn)) {
        send(ctx, &cluster, started, forward::to_engine(Method::HEAD, yarn, "/", &cluster.private.secret)?).await?;
        ports = WebPorts::of(ctx, &cluster).await?;
    }
    let ui = ports.get(name).ok_or_else(|| {
        let hint = if name.starts_with("job-") { " Finished jobs are on the Spark History Server." } else { "" };
        Error::new(Code::NotFound, format!("Nothing on {} serves '{name}' now.{hint}", cluster.name()))
    })?;
    let links = ports.links(&cluster, name, ui);
    let request = forward::to_engine(head.method.clone(), ui.port, &format!("/{path}"), &cluster.private.secret)?;
    let response = send(ctx, &cluster, started, forward::with_request(request, &head, body, &links)).await?;
    // A running application's tracking URL. YARN's proxy drops the secret on its way to the application's own page.
    if let ("yarn", StatusCode::UNAUTHORIZED, Some(rest)) = (name, response.status(), path.strip_prefix("proxy/")) {
        let application = rest.split(['/', '?']).next().unwrap_or_default();
        return Ok(Redirect::temporary(&format!("{}/cluster/app/{application}", links.prefix)).into_response());
    }
    forward::answer(response, links).await
}

async fn running_cluster(ctx: &Request, uuid: &str) -> Result<Stored<Cluster>> {
    let found = ctx.all::<Cluster>(Query::of(Cluster::KIND).tagged(tag::UUID, uuid)).await?.pop();
    let cluster = found.filter(|cluster| cluster.has_gateway());
    let cluster = cluster.ok_or_else(|| Error::not_found("Cluster with the component gateway and the UUID", uuid))?;
    if !cluster.accepts_jobs() {
        let why = format!("{} is {}, and has no pages until it runs.", cluster.name(), cluster.state().as_str_name());
        return Err(Error::new(Code::Unavailable, why));
    }
    Ok(cluster)
}

/// A daemon that cannot start only closes the connection. The cluster's next pass records why.
async fn send(
    ctx: &Request,
    cluster: &Cluster,
    started: SystemTime,
    request: reqwest::RequestBuilder,
) -> Result<reqwest::Response> {
    let error = match request.send().await {
        Ok(response) => return Ok(response),
        Err(error) => error.without_url(),
    };
    for _ in 0..LOOKS_FOR_CAUSE.0 {
        if let Some(cause) = ctx.get::<Cluster>(&cluster.name()).await?.daemon_failure(started) {
            return Err(Error::new(Code::Unavailable, cause));
        }
        tokio::time::sleep(LOOKS_FOR_CAUSE.1).await;
    }
    Err(Error::new(Code::Unavailable, format!("The engine did not answer: {error}")))
}
