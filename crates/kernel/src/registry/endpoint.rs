//! Plain HTTP routes, for what is no method of a protobuf service.

use std::sync::Arc;

use axum::body::Body;
use hearth_aip::Result;
use hearth_gateway::{Caller, Mount, Role, error_response};
use http::{Request, Response};

use crate::{Context, RequestContext};

#[async_trait::async_trait]
pub trait Endpoint<S = ()>: Send + Sync + 'static {
    /// Whether it takes what no other endpoint does.
    const IS_FALLBACK: bool = false;

    fn serves(&self, request: &Request<Body>) -> bool;

    /// The request's label in the metrics, which must be one of a few.
    fn area<'a>(&self, path: &'a str) -> &'a str {
        path.split('/').nth(1).unwrap_or_default()
    }

    /// The path as the log may show it, without any secret.
    fn path_for_log<'a>(&self, path: &'a str) -> &'a str {
        path
    }

    async fn handle(&self, authorizer: Authorizer<S>, request: Request<Body>) -> Result<Response<Body>>;
}

/// An endpoint's only way to a context, so it has to say whom it serves. Unless the request is a read, what it commits
/// goes into the audit log, under its service's name and its path.
pub struct Authorizer<S = ()> {
    ctx: Context,
    caller: Result<Caller>,
    workload_role: Option<Role>,
    audited_as: Option<(&'static str, String)>,
    state: S,
}

impl<S: Clone> Authorizer<S> {
    pub async fn require_role(&self, role: Role, resource: &str) -> Result<RequestContext<S>> {
        let ctx = self.require_token()?;
        ctx.require_role(role, resource).await.map(|()| ctx)
    }

    /// `action` completes "Only a server admin can".
    pub fn require_admin(&self, action: &str) -> Result<RequestContext<S>> {
        let ctx = self.require_token()?;
        ctx.require_admin(action).map(|()| ctx)
    }

    /// For an endpoint that learns only later what the caller's rights have to cover.
    pub fn require_token(&self) -> Result<RequestContext<S>> {
        Ok(self.context_for(self.caller.clone()?))
    }

    /// For a request whose URL is its credential. The caller has no role anywhere.
    pub fn anonymous(&self) -> RequestContext<S> {
        self.context_for(Caller::Anonymous)
    }

    /// For a token that came some other way than as a bearer's, such as a browser's password.
    pub async fn with_token(&self, token: &str) -> Result<Option<RequestContext<S>>> {
        Ok(crate::holder_of_token(&self.ctx, token, false).await?.map(|caller| self.context_for(caller)))
    }

    fn context_for(&self, caller: Caller) -> RequestContext<S> {
        let ctx = RequestContext::new(&self.ctx, caller, self.workload_role, self.state.clone());
        self.audited_as.iter().fold(ctx, |ctx, (service, path)| ctx.audited(service, path))
    }
}

pub(super) struct RegisteredEndpoint {
    pub is_fallback: bool,
    pub mount: Box<dyn Fn(Context) -> Arc<dyn Mount> + Send + Sync>,
}

impl RegisteredEndpoint {
    pub fn new<E: Endpoint<S>, S: Clone + Send + Sync + 'static>(
        endpoint: E,
        (service, workload_role): (&'static str, Option<Role>),
        state: S,
    ) -> Self {
        let endpoint = Arc::new(endpoint);
        let mount = move |ctx| -> Arc<dyn Mount> {
            Arc::new(Mounted { endpoint: Arc::clone(&endpoint), ctx, service, workload_role, state: state.clone() })
        };
        Self { is_fallback: E::IS_FALLBACK, mount: Box::new(mount) }
    }
}

struct Mounted<E, S> {
    endpoint: Arc<E>,
    ctx: Context,
    service: &'static str,
    workload_role: Option<Role>,
    state: S,
}

#[async_trait::async_trait]
impl<E: Endpoint<S>, S: Clone + Send + Sync> Mount for Mounted<E, S> {
    fn serves(&self, request: &Request<Body>) -> bool {
        self.endpoint.serves(request)
    }

    fn area<'a>(&self, path: &'a str) -> &'a str {
        self.endpoint.area(path)
    }

    fn path_for_log<'a>(&self, path: &'a str) -> &'a str {
        self.endpoint.path_for_log(path)
    }

    fn service(&self) -> &'static str {
        self.service
    }

    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
        let (ctx, state) = (self.ctx.clone(), self.state.clone());
        let audited_as = (!request.method().is_safe())
            .then(|| (self.service, self.endpoint.path_for_log(request.uri().path()).to_owned()));
        let authorizer = Authorizer { ctx, caller, workload_role: self.workload_role, audited_as, state };
        self.endpoint.handle(authorizer, request).await.unwrap_or_else(|error| error_response(&error))
    }
}
