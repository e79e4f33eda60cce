//! A typed client for the APIs that Hearth serves, over REST.

pub mod declarative;
pub mod document;
mod expansion;
mod storage;
mod watch;

use hearth_aip::json;
use hearth_aip::message::reflect;
use hearth_aip::template::Template;
use hearth_api::methods::{self, Method, Route};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prost_reflect::DynamicMessage;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;

pub use storage::OutputReader;
pub use watch::{WorkflowChange, WorkflowWatch};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not reach the server")]
    Transport(#[from] reqwest::Error),
    /// The server's own answer.
    #[error("{message}")]
    Refused { status: u16, message: String },
    #[error(transparent)]
    Message(#[from] hearth_aip::Error),
}

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    endpoint: String,
    token: String,
}

impl Client {
    /// `endpoint` is the server's root, such as `http://127.0.0.1:7470`.
    pub fn new(endpoint: &str, token: &str) -> Result<Self> {
        let mut http = reqwest::Client::builder();
        if endpoint.starts_with("http://") {
            // Reading the system's roots takes longer than most calls, and a proxy would see the token.
            http = http.tls_certs_only([]).no_proxy();
        }
        Ok(Self { http: http.build()?, endpoint: endpoint.trim_end_matches('/').to_owned(), token: token.to_owned() })
    }

    pub async fn is_healthy(&self) -> bool {
        send(self.request(reqwest::Method::GET, "/healthz")).await.is_ok()
    }

    /// A token with the rights of this client's named one, which works only from this host.
    pub async fn bound_token(&self) -> Result<String> {
        let token = utf8_percent_encode(&self.token, NON_ALPHANUMERIC);
        let form = format!("grant_type=refresh_token&refresh_token={token}");
        let granted: Value = send(self.request(reqwest::Method::POST, "/token").body(form)).await?.json().await?;
        let token = granted["access_token"].as_str().map(str::to_owned);
        Ok(token.ok_or_else(|| hearth_aip::Error::invalid("the server's answer has no access_token"))?)
    }

    pub async fn call<M: Method>(&self, _method: M, request: &M::Request) -> Result<M::Response> {
        let message = reflect(request)?;
        let routes = methods::ALL.iter().filter(|method| method.path == M::PATH).flat_map(|method| method.routes);
        let call = routes.into_iter().find_map(|route| self.on_route(route, &message));
        let call =
            call.ok_or_else(|| hearth_aip::Error::invalid(format!("the request fits no route of {}", M::PATH)))?;
        Ok(json::from_str(&send(call).await?.text().await?)?)
    }

    /// A request for `/hearth/SEGMENTS`, where the routes are that Google's APIs lack.
    pub fn own_route(&self, verb: reqwest::Method, segments: &[&str]) -> RequestBuilder {
        const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
        let path: String = segments.iter().map(|it| format!("/{}", utf8_percent_encode(it, ESCAPED))).collect();
        self.request(verb, &format!("/hearth{path}"))
    }

    pub fn endpoint(&self) -> &str {
        &self.endpoint
    }

    fn on_route(&self, route: &Route, message: &DynamicMessage) -> Option<RequestBuilder> {
        let options = prost_reflect::SerializeOptions::new().use_proto_field_name(true);
        let request = message.serialize_with_options(serde_json::value::Serializer, &options).ok()?;
        let template = Template::parse(route.template);
        let text = |path: &str| request.pointer(&format!("/{}", path.replace('.', "/")))?.as_str().map(str::to_owned);
        let call = self.request(route.verb.parse().ok()?, &template.expand(text)?);
        if route.body == "*" {
            return Some(call.json(&request));
        }
        let others = request.as_object()?.iter().filter(|(name, _)| *name != route.body && !template.binds(name));
        let query: Vec<_> =
            others.map(|(name, value)| (name, value.as_str().map_or(value.to_string(), str::to_owned))).collect();
        let call = call.query(&query);
        Some(if let Some(body) = request.get(route.body) { call.json(body) } else { call })
    }

    fn request(&self, verb: reqwest::Method, path: &str) -> RequestBuilder {
        self.http.request(verb, format!("{}{path}", self.endpoint)).bearer_auth(&self.token)
    }
}

/// Sends a request from [`Client::own_route`]. An answer other than a success is an error.
pub async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value = response.json().await.unwrap_or_default();
    let message = body["error"]["message"]
        .as_str()
        .or(body["error_description"].as_str())
        .map_or(status.to_string(), str::to_owned);
    Err(Error::Refused { status: status.as_u16(), message })
}

/// Turns one HTTP status, which the caller expects, into `None`.
fn unless<T>(expected: u16, result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Refused { status, .. }) if status == expected => Ok(None),
        other => other.map(Some),
    }
}
