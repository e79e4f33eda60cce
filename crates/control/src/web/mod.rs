//! The component gateway, which leads to the web pages of a cluster's engines, and `/metrics`.

mod access;
mod forward;
mod links;
mod metrics;
mod pages;
mod sites;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use hearth_aip::{Code, Error, Result};
use hearth_gateway::{Caller, Mount, error_response};
use hearth_model::cluster::web::{JOB_HISTORY_UI, LIVE_SPARK_UI, PAGES, ROOT};
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_store::Query;
use http::header::{REFERRER_POLICY, WWW_AUTHENTICATE, X_FRAME_OPTIONS};
use http::{HeaderValue, Method, Request, Response, StatusCode};

use crate::Control;
use crate::audit::Deed;
use crate::records::{Record, Stored, tag};
use access::Intent;
pub(crate) use metrics::record_pass;
use sites::Sites;

/// How often, and how far apart, the gateway looks for the reason that a service closed its connection.
const LOOKS_FOR_CAUSE: (u32, Duration) = (20, Duration::from_millis(100));

pub(crate) fn mounts(control: &Control) -> Vec<Arc<dyn Mount>> {
    vec![Arc::new(GatewayMount(control.clone())), Arc::new(metrics::MetricsMount(control.clone()))]
}

struct GatewayMount(Control);

#[async_trait::async_trait]
impl Mount for GatewayMount {
    fn serves(&self, request: &Request<Body>) -> bool {
        // Any other path may be an object's, in a bucket that is named like this root.
        let rest = request.uri().path().strip_prefix(ROOT).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
        rest.is_some_and(|(cluster, _)| uuid::Uuid::try_parse(cluster).is_ok())
    }

    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
        let mut response = serve(&self.0, caller, request).await.unwrap_or_else(|error| error_response(&error));
        let headers = response.headers_mut();
        if let Some(challenge) = headers.get_mut(WWW_AUTHENTICATE) {
            *challenge = HeaderValue::from_static("Basic realm=\"Hearth: the password is HEARTH_TOKEN\"");
        }
        // In another site's frame, a click could be stolen.
        headers.insert(X_FRAME_OPTIONS, HeaderValue::from_static("SAMEORIGIN"));
        headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        response
    }
}

async fn serve(control: &Control, caller: Result<Caller>, request: Request<Body>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let (caller, intent) = access::admit(control, caller, &head).await?;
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

    let (cluster, started) = (running_cluster(control, uuid).await?, control.clock.now());
    if let Some(server) = control.elsewhere(&cluster.stamps).await? {
        return Ok(Redirect::temporary(&format!("{server}{}{query}", head.uri.path())).into_response());
    }
    if !head.method.is_safe() {
        control.note(&Deed::new(Some(&caller), &format!("gateway {}", head.method), head.uri.path()), "SENT").await?;
    }
    let mut sites = Sites::of(control, &cluster).await?;
    if name == LIVE_SPARK_UI && path.is_empty() {
        return Ok(pages::live_spark(&cluster, &sites));
    }
    // It has no held port of its own, and starts with YARN.
    if let (JOB_HISTORY_UI, None, Some(&yarn)) = (name, sites.get(name), cluster.ports().get(&OnDemandDaemon::Yarn)) {
        send(control, &cluster, started, forward::to_engine(Method::HEAD, yarn, "/", &cluster.private.secret)?).await?;
        sites = Sites::of(control, &cluster).await?;
    }
    let site = sites.get(name).ok_or_else(|| {
        let hint = if name.starts_with("job-") { " Finished jobs are on the Spark History Server." } else { "" };
        Error::new(Code::NotFound, format!("Nothing on {} serves '{name}' now.{hint}", cluster.name()))
    })?;
    let links = sites.links(&cluster, name, site);
    let request = forward::to_engine(head.method.clone(), site.port, &format!("/{path}"), &cluster.private.secret)?;
    let response = send(control, &cluster, started, forward::with_request(request, &head, body, &links)).await?;
    // A running application's tracking URL. YARN's proxy drops the secret on its way to the application's own page.
    if let ("yarn", StatusCode::UNAUTHORIZED, Some(rest)) = (name, response.status(), path.strip_prefix("proxy/")) {
        let application = rest.split(['/', '?']).next().unwrap_or_default();
        return Ok(Redirect::temporary(&format!("{}/cluster/app/{application}", links.prefix)).into_response());
    }
    forward::answer(response, links).await
}

async fn running_cluster(control: &Control, uuid: &str) -> Result<Stored<Cluster>> {
    let found = control.all::<Cluster>(Query::of(Cluster::KIND).tagged(tag::UUID, uuid)).await?.pop();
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
    control: &Control,
    cluster: &Cluster,
    started: SystemTime,
    request: reqwest::RequestBuilder,
) -> Result<reqwest::Response> {
    let error = match request.send().await {
        Ok(response) => return Ok(response),
        Err(error) => error.without_url(),
    };
    for _ in 0..LOOKS_FOR_CAUSE.0 {
        if let Some(cause) = control.get::<Cluster>(&cluster.name()).await?.daemon_failure(started) {
            return Err(Error::new(Code::Unavailable, cause));
        }
        tokio::time::sleep(LOOKS_FOR_CAUSE.1).await;
    }
    Err(Error::new(Code::Unavailable, format!("The engine did not answer: {error}")))
}
