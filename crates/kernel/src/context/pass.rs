//! What a pass has beyond a handler. Whatever starts or ends a process asks for one of these.

use std::ops::Deref;
use std::sync::Arc;

use hearth_aip::Result;
use hearth_store::{Document, Key};

use super::Context;
use crate::reconcile::Queue;
use crate::servers;

#[derive(Clone)]
pub struct PassContext<S = ()> {
    context: Context,
    key: Key,
    /// What the pass's service was registered with.
    pub state: S,
}

/// Asks for another pass over one resource, from a task that outlives the present one.
#[derive(Clone)]
pub struct Waker(Arc<Queue>, Key);

impl Waker {
    pub fn wake(&self) {
        self.0.wake(self.1.clone());
    }
}

impl PassContext {
    /// `None` if the key's passes are another server's to make. A server with a store of its own has every lease.
    pub(crate) async fn under_lease(ctx: &Context, key: &Key) -> Result<Option<Self>> {
        let Some(membership) = &ctx.kernel.membership else { return Ok(Some(Self::for_this_host(ctx, key))) };
        let host = servers::host_of(ctx, key).await?;
        let Some(fence) = membership.fence_for(host.as_deref()) else { return Ok(None) };
        let context = Context { subject: Some((key.clone(), host)), ..ctx.fenced(fence) };
        Ok(Some(Self { context, key: key.clone(), state: () }))
    }

    /// For this server's own processes and files, which the lock of its state folder guards.
    pub(crate) fn for_this_host(ctx: &Context, key: &Key) -> Self {
        Self { context: ctx.clone(), key: key.clone(), state: () }
    }
}

impl<S> PassContext<S> {
    pub fn with_state<T>(&self, state: T) -> PassContext<T> {
        PassContext { context: self.context.clone(), key: self.key.clone(), state }
    }

    /// The resource whose pass this is.
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn waker(&self, key: &Key) -> Waker {
        Waker(Arc::clone(&self.kernel.queue), key.clone())
    }

    /// The version of the leader's lease, in a pass that runs under it.
    pub fn term(&self) -> Option<i64> {
        let Context { fence: Some((_, version)), subject: Some((_, None)), .. } = &self.context else { return None };
        Some(*version)
    }

    /// For a pass that may wait on another machine. It goes on, and another can start.
    pub fn leave_slot(&self) {
        self.kernel.queue.leave_slot(&self.key);
    }

    /// What the resource's status is to say that it waits for. A fault stays there until a whole pass has succeeded, or
    /// each try would commit its removal and its return.
    pub fn wait_to_show(&self, own: Option<String>) -> Option<String> {
        self.kernel.queue.fault(&self.key).map(|cause| format!("a fault to pass: {cause}")).or(own)
    }

    /// Wakes every resource that may need a pass, of any service, and returns them.
    pub async fn wake_unfinished(&self) -> Result<Vec<Document>> {
        crate::reconcile::wake_unfinished(self).await
    }
}

impl<S> Deref for PassContext<S> {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
