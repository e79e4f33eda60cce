//! One port for REST and gRPC. Both are translated to the same bytes-in, bytes-out [`Handlers`], so a handler and its
//! authentication are written once.

mod answer;
mod auth;
mod caller;
mod grpc;
mod handlers;
mod hosts;
mod log;
mod origin;

mod proxy;
mod rest;
mod server;
mod timeouts;
mod tls;
mod token;
mod traffic;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Error, Result};
use http::{Method, Request, Response};

pub use auth::{Authenticator, BOUND_TOKEN_PREFIX, NAMED_TOKEN_PREFIX, bearer_token};
pub use caller::{Caller, Role, User};
pub use grpc::is_grpc;
pub use handlers::{Audience, Handlers, Messages};
pub use hosts::HostNames;
pub use proxy::{Keys, PROXY_CREDENTIAL_PREFIX, Proxy, proxy_credential};
pub use rest::{error_response, unserved};
pub use server::{Limits, Transport};
use timeouts::Allowance;
pub use tls::{Identity, IdentityError};

/// The most that a method's request, or one message of a stream, may hold. A mount sets its own limits.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

/// An extension of each request that came inside TLS.
#[derive(Clone, Copy)]
pub struct Tls;

/// A plain HTTP API that shares the port, such as Cloud Storage.
#[async_trait::async_trait]
pub trait Mount: Send + Sync {
    /// A request that came through the proxy has its [`HostNames`] as an extension.
    fn serves(&self, request: &Request<Body>) -> bool;

    /// The request's label in the metrics, which must be one of a few.
    fn area<'a>(&self, path: &'a str) -> &'a str {
        path.split('/').nth(1).unwrap_or_default()
    }

    /// The path as the log may show it, without any secret.
    fn path_for_log<'a>(&self, path: &'a str) -> &'a str {
        path
    }

    /// The service that it belongs to, by its name in [`HostNames`].
    fn service(&self) -> &'static str;

    /// `caller` is an error when the request has no valid token, which the mount must then refuse or stand in for.
    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body>;
}

/// Pages for browsers, which sign their users in themselves. An app comes before every mount and method.
#[async_trait::async_trait]
pub trait WebApp: Send + Sync {
    /// Its label in the metrics.
    fn name(&self) -> &'static str;

    fn serves(&self, request: &Request<Body>) -> bool;

    /// `caller` is as for a [`Mount`]. The app reaches the rest of the server through [`Gateway::answer_for`].
    async fn handle(&self, gateway: &Gateway, caller: Result<Caller>, request: Request<Body>) -> Response<Body>;
}

pub struct Gateway {
    handlers: Handlers,
    routes: rest::Routes,
    authenticator: Arc<dyn Authenticator>,
    mounts: Vec<Arc<dyn Mount>>,
    hosts: Vec<HostNames>,
    web_app: Option<Box<dyn WebApp>>,
    proxy: Proxy,
    connections: server::Connections,
}

impl Gateway {
    pub fn new(
        handlers: Handlers,
        authenticator: Arc<dyn Authenticator>,
        mounts: Vec<Arc<dyn Mount>>,
        proxy: Proxy,
    ) -> Self {
        let connections = server::Connections::new(Limits::default());
        Self {
            handlers,
            routes: rest::Routes::new(),
            authenticator,
            mounts,
            hosts: Vec::new(),
            web_app: None,
            proxy,
            connections,
        }
    }

    #[must_use]
    pub fn with_web_app(self, web_app: impl WebApp + 'static) -> Self {
        Self { web_app: Some(Box::new(web_app)), ..self }
    }

    /// Has the proxy answer for these.
    #[must_use]
    pub fn with_hosts(self, hosts: Vec<HostNames>) -> Self {
        Self { hosts, ..self }
    }

    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { connections: server::Connections::new(limits), ..self }
    }

    pub async fn handle(&self, peer: IpAddr, request: Request<Body>) -> Response<Body> {
        let (started, verb, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
        let mount = self.mount_for(&request);
        let (area, response) = self.route(peer, (uri.path(), mount), request).await;
        let path = mount.map_or(uri.path(), |mount| mount.path_for_log(uri.path()));
        if let Some(error) = response.extensions().get::<Error>() {
            log::failure(format_args!("{verb} {path}"), error);
        }
        traffic::record_request(area, &verb, response.status(), started);
        // Over HTTP/2 nothing else would drop the body of an error.
        if verb == Method::HEAD {
            return response.map(|_| Body::empty());
        }
        response.map(|body| log::failure_of_body(|| format!("{verb} {path}"), body))
    }

    /// The response, after the name of the part of the server that gave it.
    async fn route<'a>(
        &self,
        peer: IpAddr,
        (path, mount): (&'a str, Option<&Arc<dyn Mount>>),
        request: Request<Body>,
    ) -> (&'a str, Response<Body>) {
        let has_own_routes = !request.extensions().get::<HostNames>().is_some_and(|names| names.is_exclusive);
        if has_own_routes && path == "/healthz" {
            return ("healthz", "ok\n".into_response());
        }
        if let Some(web_app) = self.web_app.as_ref().filter(|web_app| has_own_routes && web_app.serves(&request)) {
            let request = timeouts::timed(request, Allowance::WholeBody, self.connections.limits.client_timeout);
            let caller = auth::identify(self, request.headers(), peer).await;
            return (web_app.name(), web_app.handle(self, caller, request).await);
        }
        let is_exchange = has_own_routes && path == token::PATH;
        let mount = mount.filter(|_| !is_exchange);
        let is_long = mount.is_some() || self.handlers.is_streaming(path);
        let allowance = if is_long { Allowance::EachSilence } else { Allowance::WholeBody };
        let request = timeouts::timed(request, allowance, self.connections.limits.client_timeout);
        // Large futures are boxed, since every request would otherwise move their room about.
        if is_exchange {
            return ("token", Box::pin(token::exchange(self, peer, request)).await);
        }
        let caller = auth::identify(self, request.headers(), peer).await;
        if let Some(mount) = mount {
            (mount.area(path), mount.handle(caller, request).await)
        } else if grpc::is_grpc(&request) {
            ("grpc", Box::pin(grpc::handle(&self.handlers, caller, request)).await)
        } else {
            let answer = self.routes.handle(&self.handlers, caller, request).await;
            ("rest", answer.unwrap_or_else(|error| error_response(&error)))
        }
    }

    fn mount_for(&self, request: &Request<Body>) -> Option<&Arc<dyn Mount>> {
        let exclusive = request.extensions().get::<HostNames>().filter(|names| names.is_exclusive);
        let mut mounts = self.mounts.iter().filter(|mount| exclusive.is_none_or(|it| it.service == mount.service()));
        mounts.find(|mount| mount.serves(request))
    }

    /// Answers a REST or storage request for a caller who has shown something other than a token.
    pub async fn answer_for(&self, caller: Caller, request: Request<Body>) -> Response<Body> {
        if let Some(mount) = self.mount_for(&request) {
            return mount.handle(Ok(caller), request).await;
        }
        self.routes.handle(&self.handlers, Ok(caller), request).await.unwrap_or_else(|error| error_response(&error))
    }

    async fn handle_as(&self, names: HostNames, peer: IpAddr, mut request: Request<Body>) -> Response<Body> {
        request.extensions_mut().insert(names);
        let served = match names {
            hosts::OAUTH => request.uri().path() == token::PATH,
            _ => !names.is_exclusive || self.mount_for(&request).is_some(),
        };
        if !served {
            let error = unserved(request.method().as_str(), request.uri().path());
            return if is_grpc(&request) { grpc::refusal(error) } else { error_response(&error) };
        }
        request.extensions_mut().insert(Tls);
        self.handle(peer, request).await
    }
}

#[cfg(test)]
mod tests;
