//! What stands between the gateway and a method's handler: the check of rights, the audit log and retries.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use hearth_aip::{Code, Error, Result};
use hearth_api::methods::Method;
use hearth_gateway::{Audience, Caller, Handlers, Messages, Role};

use crate::records::past_conflicts;
use crate::{Context, RequestContext, Rule};

/// How often a handler is run when other writers keep getting in first.
const ATTEMPTS: usize = 50;

pub(super) type Install = Box<dyn Fn(&mut Handlers, Arc<Guard>) + Send + Sync>;

pub(super) struct RegisteredMethod {
    pub path: &'static str,
    pub rule: Rule,
    pub workload_role: Option<Role>,
    pub install: Install,
}

impl RegisteredMethod {
    pub fn add_to(&self, handlers: &mut Handlers, ctx: &Context) {
        (self.install)(
            handlers,
            Arc::new(Guard { ctx: ctx.clone(), rule: self.rule, workload_role: self.workload_role }),
        );
    }
}

pub(super) struct Guard {
    ctx: Context,
    rule: Rule,
    workload_role: Option<Role>,
}

impl Guard {
    fn audience(&self) -> Audience {
        match self.workload_role {
            _ if self.rule.is_public => Audience::Anyone,
            Some(_) => Audience::UsersAndWorkloads,
            None => Audience::Users,
        }
    }

    async fn admit<M: Method>(&self, caller: Caller, request: &M::Request) -> Result<RequestContext> {
        let ctx = RequestContext::new(&self.ctx, caller, self.workload_role, ());
        // The owner's reads are most requests, and need not pay for finding the resource.
        if self.rule.is_public || (*ctx.caller() == Caller::Admin && !self.rule.is_change()) {
            return Ok(ctx);
        }
        let resource = self.rule.resource_of(request)?;
        let ctx = if self.rule.is_change() { ctx.audited(self.rule.method, &resource) } else { ctx };
        let checked = Box::pin(self.rule.check(&ctx, &resource)).await;
        noting_refusal(&ctx, checked).await.map(|()| ctx)
    }
}

async fn noting_refusal<T>(ctx: &RequestContext, result: Result<T>) -> Result<T> {
    if result.as_ref().is_err_and(|error| error.code == Code::PermissionDenied) {
        Box::pin(ctx.note_refusal()).await;
    }
    result
}

pub(super) fn unary<M, S, F>(state: S, handler: fn(RequestContext<S>, M::Request) -> F) -> Install
where
    M: Method,
    S: Clone + Send + Sync + 'static,
    F: Future<Output = Result<M::Response>> + Send + 'static,
{
    Box::new(move |handlers, guard| {
        let state = state.clone();
        handlers.add::<M, _>(guard.audience(), move |caller, request| {
            let (guard, state) = (Arc::clone(&guard), state.clone());
            async move {
                let ctx = guard.admit::<M>(caller, &request).await?;
                let answer = past_conflicts(ATTEMPTS, || handler(ctx.with_state(state.clone()), request.clone())).await;
                noting_refusal(&ctx, answer).await
            }
        });
    })
}

pub(super) fn json<M, S, F>(state: S, handler: fn(RequestContext<S>, M::Request) -> F) -> Install
where
    M: Method,
    S: Clone + Send + Sync + 'static,
    F: Future<Output = Result<String>> + Send + 'static,
{
    Box::new(move |handlers, guard| {
        let state = state.clone();
        handlers.add_json::<M, _>(guard.audience(), move |caller, request| {
            let (guard, state) = (Arc::clone(&guard), state.clone());
            async move { handler(guard.admit::<M>(caller, &request).await?.with_state(state), request).await }
        });
    })
}

pub(super) fn streaming<M, S, F>(state: S, handler: fn(RequestContext<S>, Messages<M::Request>) -> F) -> Install
where
    M: Method,
    S: Clone + Send + Sync + 'static,
    F: Future<Output = Result<Messages<M::Response>>> + Send + 'static,
{
    Box::new(move |handlers, guard| {
        let state = state.clone();
        handlers.add_streaming::<M, _>(guard.audience(), move |caller, mut requests| {
            let (guard, state) = (Arc::clone(&guard), state.clone());
            async move {
                let first = requests.try_next().await?.ok_or_else(|| Error::invalid("The call has no request"))?;
                let ctx = guard.admit::<M>(caller.clone(), &first).await?;
                let rest = requests.and_then(move |request| {
                    let (guard, caller) = (Arc::clone(&guard), caller.clone());
                    async move {
                        if guard.rule.names_resource(&request)? {
                            guard.admit::<M>(caller, &request).await?;
                        }
                        Ok(request)
                    }
                });
                handler(ctx.with_state(state), stream::iter([Ok(first)]).chain(rest).boxed()).await
            }
        });
    })
}
