//! Turns changes in the store into passes, and tries a failed pass again with backoff.

mod faults;
mod queue;

use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;
use futures::future::{BoxFuture, join_all, pending};
use hearth_aip::{Code, Error, Result};
use hearth_store::{Document, Key};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::registry::ResourceKind;
use crate::upkeep::retention;
use crate::{Context, PassContext, Passes, metrics, servers};
pub use faults::{Fault, disk_error};
pub(crate) use queue::Queue;

pub const RETRY_AFTER: Duration = Duration::from_secs(2);
/// The kind of a pass that does what a new server does first.
const RECOVERY: &str = "recovery";

/// When the resource needs another pass even if nothing changes.
pub type Next = Option<SystemTime>;

/// A server only calls [`Self::run`]. A simulation takes its steps one at a time.
#[derive(Clone)]
pub struct Scheduler(pub(crate) Context);

impl Scheduler {
    /// Makes passes until the kernel is closed, or until the future is dropped. What they started keeps running.
    /// Boxed, so that it is compiled here and not in the binary's crate, which is not optimised.
    pub fn run(&self) -> BoxFuture<'_, Result<()>> {
        self.run_all().boxed()
    }

    async fn run_all(&self) -> Result<()> {
        let beside = join_all(self.0.kernel.registered.lifecycles.iter().map(|lifecycle| lifecycle.run()));
        tokio::select! {
            biased;
            never = beside.then(|_| pending()) => never,
            result = async { tokio::try_join!(self.make_passes(), servers::keep_leases(&self.0)) } => result.map(drop),
        }
    }

    async fn make_passes(&self) -> Result<()> {
        let (kernel, mut documents) = (&self.0.kernel, self.0.store().changes());
        self.recover().await?;
        if kernel.config.options.retention.or(kernel.config.options.audit_retention).is_some() {
            kernel.queue.wake(retention::key());
        }
        let mut passes = JoinSet::new();
        while !kernel.closing.is_cancelled() {
            let lagged = tokio::select! {
                key = kernel.queue.next(&kernel.clock) => {
                    passes.spawn(self.clone().pass(key));
                    false
                }
                Some(_) = passes.join_next() => false,
                key = documents.recv() => match key {
                    Ok(key) if key != Key::everything() => {
                        self.document_changed(key);
                        false
                    }
                    _ => true,
                },
                () = kernel.closing.cancelled() => false,
            };
            while lagged && wake_unfinished(&self.0).await.is_err() && !kernel.closing.is_cancelled() {
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
        passes.join_all().await;
        Ok(())
    }

    pub fn document_changed(&self, key: Key) {
        if self.kind_of(&key).is_some() {
            self.0.wake(key);
        }
    }

    /// A key that is due, or how long until one is. It must be given to [`Self::pass`].
    pub fn take_due(&self) -> std::result::Result<Key, Duration> {
        self.0.kernel.queue.take(self.0.now())
    }

    /// Asks for the first passes, and clears up what the last server left.
    pub async fn recover(&self) -> Result<()> {
        let pass = PassContext::for_this_host(&self.0, &Key::new(RECOVERY, ""));
        for lifecycle in &self.0.kernel.registered.lifecycles {
            lifecycle.recover(&pass).await?;
        }
        wake_unfinished(&self.0).await.map(drop)
    }

    pub async fn pass(self, key: Key) {
        let (started, queue) = (Instant::now(), &self.0.kernel.queue);
        // At this level, so that whatever the pass logs has its resource.
        let span = tracing::error_span!("pass", kind = %key.kind, name = %key.name);
        let result = unless_it_panics(self.attempt(&key)).instrument(span.clone()).await;
        metrics::record_pass(&key.kind, &result, started.elapsed());
        self.0.kernel.registered.lifecycles.iter().for_each(|lifecycle| lifecycle.end_pass(&key));
        match result {
            Ok(next) => {
                // A pass that failed may have committed, and not come to its wake-ups or its unit's removal. The next
                // sees no change, or even no resource, so that is made up for like a crash: once, when the fault is over.
                if queue.forget_fault(&key) && key.kind != RECOVERY {
                    queue.wake_at(Key::new(RECOVERY, ""), self.0.now() + RETRY_AFTER);
                    // Its status still names the fault.
                    queue.wake(key.clone());
                }
                next.into_iter().for_each(|time| queue.wake_at(key.clone(), time));
            }
            Err(error) if error.is_conflict() => queue.wake(key.clone()),
            Err(error) => self.try_again(&key, &error).instrument(span).await,
        }
        queue.finish(&key);
    }

    async fn attempt(&self, key: &Key) -> Result<Next> {
        if key.kind == RECOVERY {
            return self.recover().await.map(|()| None);
        }
        let pass = PassContext::under_lease(&self.0, key).await?;
        if key.kind == retention::KIND {
            if let Some(leader) = &pass {
                retention::sweep_store(leader).await?;
            }
            return retention::sweep_host(&self.0).await;
        }
        let Some(pass) = pass else { return Ok(None) };
        let result = match self.kind_of(key) {
            Some(kind) => kind.hooks.reconcile(&pass).await,
            None if key.kind == servers::TAKEOVER => servers::take_over(&pass).await.map(|()| None),
            None => Ok(None),
        };
        match result {
            Err(error) if error.is_conflict() && pass.is_fenced_out().await? => Ok(None),
            other => other,
        }
    }

    async fn try_again(&self, key: &Key, error: &Error) {
        let queue = &self.0.kernel.queue;
        let is_new = queue.fault(key).as_ref() != Some(&error.message);
        if !queue.retry(key, &error.message, self.0.now()) {
            return;
        }
        match is_new {
            true if error.code == Code::Internal => tracing::error!("{error}; trying again"),
            true => tracing::warn!("{error}; trying again"),
            false => tracing::debug!("{error}; trying again"),
        }
        let show = async {
            let Some((kind, pass)) = self.kind_of(key).zip(PassContext::under_lease(&self.0, key).await?) else {
                return Ok(());
            };
            kind.hooks.show_fault(&pass).await
        };
        // The fault may be the store's own. The next failure has another try at this.
        let _ = unless_it_panics(show).await;
    }

    fn kind_of(&self, key: &Key) -> Option<&ResourceKind> {
        self.0.kernel.registered.kind(&key.kind).filter(|kind| kind.profile.passes != Passes::Never)
    }
}

pub(crate) async fn wake_unfinished(ctx: &Context) -> Result<Vec<Document>> {
    let mut unfinished = Vec::new();
    for query in ctx.kernel.registered.kinds.iter().filter_map(ResourceKind::unfinished) {
        unfinished.extend(ctx.documents(query).await?);
    }
    unfinished.iter().for_each(|document| ctx.wake(document.key()));
    Ok(unfinished)
}

/// A pass keeps nothing but what it commits, so one that panics can be tried again like any other.
async fn unless_it_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(Error::internal("a pass panicked")))
}
