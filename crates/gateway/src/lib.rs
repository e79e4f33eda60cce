//! One port for REST and gRPC. Both are translated to the same bytes-in, bytes-out [`Handlers`], so a handler and its
//! authentication are written once.

mod answer;
mod auth;
mod caller;
mod grpc;
mod handlers;
mod origin;
mod patience;
mod proxy;
mod rest;
mod server;
mod tls;
mod token;
mod traffic;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::Result;
use http::{Method, Request, Response};

pub use auth::{Authenticator, BOUND_TOKEN_PREFIX, NAMED_TOKEN_PREFIX, bearer_token};
pub use caller::{Caller, Role, User};
pub use grpc::is_grpc;
pub use handlers::Handlers;
use patience::Allowance;
pub use proxy::{Keys, PROXY_CREDENTIAL_PREFIX, Proxy, Service, proxy_credential};
pub use rest::{error_response, unserved};
pub use server::{Limits, Transport};
pub use tls::{Identity, IdentityError};

/// The most that a Dataproc request may hold. Storage bodies stream, and have no such limit.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;

/// An extension of each request that came inside TLS.
#[derive(Clone, Copy)]
pub struct Tls;

/// A plain HTTP API that shares the port, such as Cloud Storage.
#[async_trait::async_trait]
pub trait Mount: Send + Sync {
    /// A request that came through the proxy has its host's [`Service`] as an extension.
    fn serves(&self, request: &Request<Body>) -> bool;

    /// The request's label in the metrics, which must be one of a few.
    fn area<'a>(&self, path: &'a str) -> &'a str {
        path.split('/').nth(1).unwrap_or_default()
    }

    /// The hosts of Google's that this mount has to itself.
    fn service(&self) -> Option<Service> {
        None
    }

    /// `caller` is an error when the request has no valid token, which the mount must then refuse or stand in for.
    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body>;
}

/// Pages for browsers, which sign their users in themselves. A site comes before every mount and method.
#[async_trait::async_trait]
pub trait Site: Send + Sync {
    /// Its label in the metrics.
    fn name(&self) -> &'static str;

    fn serves(&self, request: &Request<Body>) -> bool;

    /// `caller` is as for a [`Mount`]. The site reaches the rest of the server through [`Gateway::answer_for`].
    async fn handle(&self, gateway: &Gateway, caller: Result<Caller>, request: Request<Body>) -> Response<Body>;
}

pub struct Gateway {
    handlers: Handlers,
    routes: rest::Routes,
    authenticator: Arc<dyn Authenticator>,
    mounts: Vec<Arc<dyn Mount>>,
    site: Option<Box<dyn Site>>,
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
        Self { handlers, routes: rest::Routes::new(), authenticator, mounts, site: None, proxy, connections }
    }

    #[must_use]
    pub fn with_site(self, site: impl Site + 'static) -> Self {
        Self { site: Some(Box::new(site)), ..self }
    }

    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { connections: server::Connections::new(limits), ..self }
    }

    pub async fn handle(&self, peer: IpAddr, request: Request<Body>) -> Response<Body> {
        let (started, verb, uri) = (Instant::now(), request.method().clone(), request.uri().clone());
        let (area, response) = self.route(peer, uri.path(), request).await;
        traffic::record_request(area, &verb, response.status(), started);
        // Over HTTP/2 nothing else would drop the body of an error.
        if verb == Method::HEAD { response.map(|_| Body::empty()) } else { response }
    }

    /// The response, after the name of the part of the server that gave it.
    async fn route<'a>(&self, peer: IpAddr, path: &'a str, request: Request<Body>) -> (&'a str, Response<Body>) {
        // At storage's host, any first segment is a bucket's name.
        let has_own_routes = request.extensions().get() != Some(&Service::Storage);
        if has_own_routes && path == "/healthz" {
            return ("healthz", "ok\n".into_response());
        }
        if let Some(site) = self.site.as_ref().filter(|site| has_own_routes && site.serves(&request)) {
            let request = patience::timed(request, Allowance::WholeBody, self.connections.limits.client_timeout);
            let caller = self.caller(request.headers(), peer).await;
            return (site.name(), site.handle(self, caller, request).await);
        }
        let is_exchange = has_own_routes && path == token::PATH;
        let mount = self.mount_for(&request).filter(|_| !is_exchange);
        let allowance = if mount.is_some() { Allowance::EachSilence } else { Allowance::WholeBody };
        let request = patience::timed(request, allowance, self.connections.limits.client_timeout);
        // Large futures are boxed, since every request would otherwise move their room about.
        if is_exchange {
            return ("token", Box::pin(self.exchange(peer, request)).await);
        }
        let caller = self.caller(request.headers(), peer).await;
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
        let owner = request.extensions().get::<Service>().copied().filter(|service| *service == Service::Storage);
        self.mounts.iter().find(|mount| (owner.is_none() || mount.service() == owner) && mount.serves(request))
    }

    /// Answers a REST or storage request for a caller who has shown something other than a token.
    pub async fn answer_for(&self, caller: Caller, request: Request<Body>) -> Response<Body> {
        if let Some(mount) = self.mount_for(&request) {
            return mount.handle(Ok(caller), request).await;
        }
        self.routes.handle(&self.handlers, Ok(caller), request).await.unwrap_or_else(|error| error_response(&error))
    }

    async fn handle_as(&self, service: Service, peer: IpAddr, mut request: Request<Body>) -> Response<Body> {
        request.extensions_mut().insert(service);
        let served = match service {
            Service::Dataproc => true,
            Service::Storage => self.mount_for(&request).is_some(),
            Service::Tokens => request.uri().path() == token::PATH,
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
