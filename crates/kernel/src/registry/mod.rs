//! How a service plugs in: its host names, methods, endpoints and resources.

mod endpoint;
mod kind;
mod methods;
mod registrations;
mod resource;

use std::sync::Arc;

use hearth_aip::Result;
use hearth_aip::fields::Row;
use hearth_api::methods::Method;
use hearth_gateway::{HostNames, Messages, Role};
use hearth_store::Key;

use crate::{BackupWriter, PassContext, Relocation, RequestContext, Rule};
use endpoint::RegisteredEndpoint;
pub use endpoint::{Authorizer, Endpoint};
pub(crate) use kind::ResourceKind;
use methods::RegisteredMethod;
pub(crate) use registrations::Registrations;
pub use resource::{Overview, Passes, Profile, Resource, Shutdown};

/// One of Google's APIs. `S` is what its handlers and passes find in their context's `state`.
pub trait Service<S>: Sync {
    fn hosts(&self) -> HostNames;

    /// What a job's or a daemon's credential may do here, in its own project.
    fn workload_role(&self) -> Option<Role> {
        None
    }

    fn register(&self, registry: &mut Registry<S>);
}

/// For a part of the server that keeps something outside the store, such as processes.
#[async_trait::async_trait]
pub trait Lifecycle: Send + Sync {
    /// Runs beside the passes, from before the first. It is dropped when they end.
    async fn run(&self);

    /// Clears up after a crash, at a server's start and again after a fault.
    async fn recover(&self, pass: &PassContext) -> Result<()>;

    /// Takes up what the last leader left.
    async fn take_over(&self, pass: &PassContext) -> Result<()>;

    /// Comes with each heartbeat. `term` is the version of the leader's lease, while this server holds it.
    fn confirm_term(&self, term: Option<i64>, has_changed: bool);

    fn end_pass(&self, key: &Key);

    /// Comes before any resource is told of the relocation.
    async fn relocate(&self, relocation: Relocation) -> Result<()>;
}

pub struct Registry<'a, S = ()> {
    registered: &'a mut Registrations,
    service: &'static str,
    workload_role: Option<Role>,
    state: S,
}

impl<S: Clone + Send + Sync + 'static> Registry<'_, S> {
    pub fn state(&self) -> &S {
        &self.state
    }

    /// For the parts of a service that need another state.
    pub fn with_state<T>(&mut self, state: T) -> Registry<'_, T> {
        Registry { registered: self.registered, service: self.service, workload_role: self.workload_role, state }
    }

    /// A resource comes after those that it may have to be beside, and before those that it starts.
    pub fn resource<R: Resource<S>>(&mut self) {
        self.registered.kinds.push(ResourceKind::of::<R, S>(self.state.clone()));
        self.fields(R::FIELDS);
        R::register(self);
    }

    /// For the messages that belong to no one resource.
    pub fn fields(&mut self, rows: &[Row]) {
        self.registered.fields.add(rows);
    }

    /// A handler reads, decides and commits once, so after a conflict it is simply run again.
    pub fn method<M, F>(&mut self, _method: M, handler: fn(RequestContext<S>, M::Request) -> F) -> &mut Rule
    where
        M: Method,
        F: Future<Output = Result<M::Response>> + Send + 'static,
    {
        self.add_method(M::PATH, methods::unary::<M, S, F>(self.state.clone(), handler))
    }

    /// For a handler that only reads, and answers with JSON as the store holds it.
    pub fn json_method<M, F>(&mut self, _method: M, handler: fn(RequestContext<S>, M::Request) -> F) -> &mut Rule
    where
        M: Method,
        F: Future<Output = Result<String>> + Send + 'static,
    {
        self.add_method(M::PATH, methods::json::<M, S, F>(self.state.clone(), handler))
    }

    /// The caller's rights are checked on the first message, and on each later one that names a resource. The audit log
    /// has the call under the first message's resource, with each document that it changes.
    pub fn streaming_method<M, F>(
        &mut self,
        _method: M,
        handler: fn(RequestContext<S>, Messages<M::Request>) -> F,
    ) -> &mut Rule
    where
        M: Method,
        F: Future<Output = Result<Messages<M::Response>>> + Send + 'static,
    {
        self.add_method(M::PATH, methods::streaming::<M, S, F>(self.state.clone(), handler))
    }

    pub fn endpoint(&mut self, endpoint: impl Endpoint<S>) {
        let entry = RegisteredEndpoint::new(endpoint, (self.service, self.workload_role), self.state.clone());
        self.registered.endpoints.push(entry);
    }

    pub fn lifecycle(&mut self, lifecycle: impl Lifecycle + 'static) {
        self.registered.lifecycles.push(Box::new(lifecycle));
    }

    pub fn backup_writer(&mut self, writer: impl BackupWriter + 'static) {
        self.registered.backup_writer = Some(Arc::new(writer));
    }

    fn add_method(&mut self, path: &'static str, install: methods::Install) -> &mut Rule {
        let entry = RegisteredMethod { path, rule: Rule::for_method(path), workload_role: self.workload_role, install };
        &mut self.registered.methods.push_mut(entry).rule
    }
}
