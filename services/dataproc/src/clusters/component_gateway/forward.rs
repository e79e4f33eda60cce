//! One request to an engine's web port, and its answer.

use std::future::ready;
use std::sync::LazyLock;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use futures::{StreamExt, stream};
use hearth_aip::{Error, Result};
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode};
use reqwest::RequestBuilder;

use super::links::{Links, Style};

/// The first request to a daemon waits for its engine to be installed.
const SILENCE_LIMIT: Duration = Duration::from_secs(900);
/// A longer body is passed on as it is.
const MAX_REWRITTEN_BYTES: usize = 8 << 20;
/// Only these pass, so no credential or cookie does, and no engine can open its pages to other sites.
const REQUEST_HEADERS: &str = "accept accept-language content-length content-type if-modified-since if-none-match \
                               range user-agent x-requested-with x-xsrf-header";
const RESPONSE_HEADERS: &str = "accept-ranges cache-control content-disposition content-encoding content-length \
                                content-range content-security-policy content-type etag expires last-modified \
                                x-content-type-options";

static CLIENT: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
    // A daemon that is replaced leaves its idle connections dead.
    client.pool_max_idle_per_host(0).read_timeout(SILENCE_LIMIT).build()
});

/// `target` starts with a slash.
pub(crate) fn to_engine(method: Method, port: u16, target: &str, secret: &str) -> Result<RequestBuilder> {
    let client = CLIENT.as_ref().map_err(Error::internal)?;
    Ok(client.request(method, format!("http://127.0.0.1:{port}{target}")).bearer_auth(secret))
}

pub(super) fn with_request(to_engine: RequestBuilder, head: &Parts, body: Body, links: &Links) -> RequestBuilder {
    let mut request = to_engine.headers(only(REQUEST_HEADERS, &head.headers));
    if links.style == Style::Spark {
        request = request.header("x-forwarded-context", &links.prefix);
    }
    if body.is_end_stream() { request } else { request.body(reqwest::Body::wrap_stream(body.into_data_stream())) }
}

pub(super) async fn answer(mut engine: reqwest::Response, links: Links) -> Result<Response<Body>> {
    let (status, mut headers) = (engine.status(), only(RESPONSE_HEADERS, engine.headers()));
    let text = |name| engine.headers().get(name).and_then(|value: &HeaderValue| value.to_str().ok());
    if let Some(target) = text(LOCATION) {
        headers.insert(LOCATION, links.location(target).try_into().map_err(Error::internal)?);
    }
    let content_type = text(CONTENT_TYPE).unwrap_or_default().to_owned();
    let mut start = Vec::new();
    let mut is_whole = false;
    if status != StatusCode::PARTIAL_CONTENT && links.are_in(&content_type) {
        while !is_whole && start.len() <= MAX_REWRITTEN_BYTES {
            match engine.chunk().await.map_err(Error::internal)? {
                Some(chunk) => start.extend_from_slice(&chunk),
                None => is_whole = true,
            }
        }
    }
    let mut response = Response::new(if is_whole {
        headers.remove(CONTENT_LENGTH);
        let rewritten = tokio::task::spawn_blocking(move || links.rewrite(&content_type, &start));
        Body::from(rewritten.await.map_err(Error::internal)?)
    } else {
        Body::from_stream(stream::once(ready(Ok(Bytes::from(start)))).chain(engine.bytes_stream()))
    });
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    Ok(response)
}

fn only(names: &str, headers: &HeaderMap) -> HeaderMap {
    let listed = headers.iter().filter(|(name, _)| names.split_whitespace().any(|listed| listed == *name));
    listed.map(|(name, value)| (name.clone(), value.clone())).collect()
}
