//! What a handler has beyond a pass: a caller, their rights, and the audit log.

use std::ops::Deref;
use std::sync::Arc;

use hearth_aip::{Code, Error, Result};
use hearth_gateway::{Caller, Role};
use hearth_record::{Record, tag, with_regions};
use hearth_store::Key;

use super::Context;
use crate::audit::{self, AuditEvent};
use crate::records::store_error;
use crate::rights;

#[derive(Clone)]
pub struct RequestContext<S = ()> {
    context: Context,
    caller: Caller,
    /// What the request's service lets a workload do in its own project.
    workload_role: Option<Role>,
    /// Only a request that changes something has one.
    event: Option<AuditEvent>,
    /// What the request's service was registered with.
    pub state: S,
}

impl<S> RequestContext<S> {
    pub(crate) fn new(ctx: &Context, caller: Caller, workload_role: Option<Role>, state: S) -> Self {
        let context = Context { author: Some(caller.clone()), ..Context::unattributed(Arc::clone(&ctx.kernel)) };
        Self { context, caller, workload_role, event: None, state }
    }

    pub(crate) fn with_state<T>(&self, state: T) -> RequestContext<T> {
        let (context, caller, event) = (self.context.clone(), self.caller.clone(), self.event.clone());
        RequestContext { context, caller, workload_role: self.workload_role, event, state }
    }

    /// Has every commit put down to this call in the audit log.
    #[must_use]
    pub fn audited(mut self, method: &str, resource: &str) -> Self {
        let event = AuditEvent::new(&self.caller, method, resource);
        self.context.store = audit::audited_store(&self, event.clone());
        Self { event: Some(event), ..self }
    }

    /// Logs an [`audited`](Self::audited) call that commits nothing of its own.
    pub async fn note(&self, outcome: &str) -> Result<()> {
        let Some(event) = &self.event else { return Ok(()) };
        audit::note(self, event, outcome).await
    }

    /// A refusal stands even if it cannot be noted.
    pub async fn note_refusal(&self) {
        if let Err(error) = self.note("PERMISSION_DENIED").await {
            tracing::warn!("a refusal is not in the audit log: {error}");
        }
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn workload_role(&self) -> Option<Role> {
        self.workload_role
    }

    pub fn caller_name(&self) -> &str {
        audit::name_of(&self.caller)
    }

    pub async fn has_role(&self, role: Role, resource: &str) -> Result<bool> {
        rights::has_role(self, (&self.caller, self.workload_role), role, resource).await
    }

    /// The refusal is the same whether or not the resource exists.
    pub async fn require_role(&self, role: Role, resource: &str) -> Result<()> {
        if self.has_role(role, resource).await? { Ok(()) } else { Err(rights::refusal(&self.caller, role, resource)) }
    }

    /// `action` completes "Only a server admin can".
    pub fn require_admin(&self, action: &str) -> Result<()> {
        if self.caller.is_admin() { Ok(()) } else { Err(Error::denied(format!("Only a server admin can {action}."))) }
    }

    /// Refuses more work of a kind that has too much unfinished under `parent`.
    pub async fn require_queue_room<R: Record>(&self, parent: &str) -> Result<()> {
        let (limit, collection) = (self.kernel.config.options.max_queued, Key::new(R::KIND, with_regions(parent)));
        if self.store().count(collection, tag::ACTIVITY, tag::ACTIVE).await.map_err(store_error)? < limit {
            return Ok(());
        }
        let why = format!(
            "{parent} has {limit} unfinished of the kind {}, which is the server's --max-queued-jobs. Wait for some \
             to end, or cancel some.",
            R::KIND
        );
        Err(Error::new(Code::ResourceExhausted, why))
    }
}

impl<S> Deref for RequestContext<S> {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
