//! Turns changes in the store and in the runtime into passes.

use std::collections::HashSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use futures::FutureExt;
use hearth_aip::{Error, Result};
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::job::Job;
use hearth_model::metastore::Metastore;
use hearth_model::workflow::Workflow;
use hearth_runtime::Runtime;
use hearth_store::{Document, Key, Query};
use tokio::task::JoinSet;

use crate::records::{Record, is_conflict, tag};
use crate::units::{owner_uuid, remove_in_time};
use crate::{Control, azure, clusters, gdc, jobs, metastores, retention, runs, team, web, workflows};

pub(crate) const RETRY_AFTER: Duration = Duration::from_secs(2);
/// The kind of a pass that does what a new server does first.
const RECOVERY: &str = "recovery";
const RECONCILED: [&[&str]; 3] =
    [&[Cluster::KIND, Job::KIND, Batch::KIND, Workflow::KIND, Metastore::KIND], azure::RECONCILED, gdc::RECONCILED];

/// When the resource needs another pass even if nothing changes.
pub(crate) type Next = Option<SystemTime>;

impl Control {
    /// Runs the reconcilers until [`Self::close`], or until the future is dropped. What they started keeps running.
    /// Boxed, so that it is compiled here and not in the binary's crate, which is not optimised.
    pub fn reconcile(&self) -> futures::future::BoxFuture<'_, Result<()>> {
        Box::pin(async { tokio::try_join!(self.make_passes(), self.keep_leases()).map(drop) })
    }

    async fn make_passes(&self) -> Result<()> {
        let (mut documents, mut units) = (self.config.store.changes(), self.config.runtime.changes());
        self.recover().await?;
        if self.options.retention.or(self.options.audit_retention).is_some() {
            self.queue.wake(retention::key());
        }
        let mut passes = JoinSet::new();
        while !self.closing.is_cancelled() {
            let lagged = tokio::select! {
                key = self.queue.next(&self.clock) => {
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
                unit = units.recv() => unit.map(|unit| self.unit_changed(&unit)).is_err(),
                () = self.closing.cancelled() => false,
            };
            while lagged && self.wake_unfinished().await.is_err() && !self.closing.is_cancelled() {
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
        passes.join_all().await;
        Ok(())
    }

    pub(crate) fn document_changed(&self, key: Key) {
        if RECONCILED.iter().any(|kinds| kinds.contains(&key.kind.as_str())) {
            self.queue.wake(key);
        }
    }

    /// Besides the first passes, removes units whose outcome was stored just before the last server stopped.
    pub(crate) async fn recover(&self) -> Result<()> {
        let local = self.config.runtime.list().await.map_err(Error::internal)?;
        self.remove_orphans(local, self.used_runtimes().await?).await
    }

    /// Wakes every unfinished resource, and removes those of the `local` units and of the runtimes' that have none.
    pub(crate) async fn remove_orphans(&self, local: Vec<String>, runtimes: Vec<Arc<dyn Runtime>>) -> Result<()> {
        let mut pods = Vec::new();
        for runtime in runtimes {
            pods.extend(runtime.list().await.map_err(Error::internal)?.into_iter().map(|id| (runtime.clone(), id)));
        }
        let unfinished = self.wake_unfinished().await?;
        let here = unfinished.iter().filter(|owner| self.is_here(&owner.tags));
        let owners: HashSet<&str> = here.filter_map(|owner| owner.tags.get(tag::UUID)).map(String::as_str).collect();
        for unit in local.iter().filter(|unit| !owners.contains(owner_uuid(unit))) {
            self.remove_unit(unit).await?;
        }
        // Their API server may be one that a pass has yet to start.
        for (runtime, unit) in pods.into_iter().filter(|(_, unit)| !owners.contains(owner_uuid(unit))) {
            remove_in_time(&runtime, unit);
        }
        Ok(())
    }

    pub(crate) async fn wake_unfinished(&self) -> Result<Vec<Document>> {
        let mut unfinished = Vec::new();
        for kind in RECONCILED.concat() {
            // A cluster at rest may still be on its way to being deleted.
            let query = if kind == Cluster::KIND {
                Query::of(kind)
            } else {
                Query::of(kind).tagged(tag::ACTIVITY, tag::ACTIVE)
            };
            unfinished.extend(self.documents(query).await?);
        }
        unfinished.iter().for_each(|document| self.queue.wake(document.key()));
        Ok(unfinished)
    }

    pub(crate) async fn pass(self, key: Key) {
        let started = Instant::now();
        let pass = async {
            if key.kind == RECOVERY {
                return self.recover().await.map(|()| None);
            }
            let entitled = self.entitled(&key).await?;
            if key.kind == retention::KIND {
                if let Some(leader) = &entitled {
                    retention::reconcile(leader).await?;
                }
                return self.tidy_host().await;
            }
            let Some(control) = &entitled else { return Ok(None) };
            let result = match key.kind.as_str() {
                Cluster::KIND => clusters::reconcile(control, &key).await,
                kind if azure::RECONCILED.contains(&kind) => {
                    self.queue.leave_slot(&key);
                    azure::reconcile(control, &key).await
                }
                kind if gdc::RECONCILED.contains(&kind) => gdc::reconcile(control, &key).await,
                Metastore::KIND => metastores::reconcile(control, &key).await,
                Job::KIND => jobs::reconcile(control, &key).await,
                Batch::KIND => runs::reconcile::<Batch>(control, &key).await,
                team::TAKEOVER => control.take_over().await,
                _ => workflows::reconcile(control, &key).await,
            };
            match result {
                Err(error) if is_conflict(&error) && control.is_fenced_out().await? => Ok(None),
                other => other,
            }
        };
        let result = unless_it_panics(pass).await;
        web::record_pass(&key.kind, &result, started.elapsed());
        self.installs.end_pass(&key);
        match result {
            Ok(next) => {
                // A pass that failed may have committed, and not come to its wake-ups or its unit's removal. The next
                // sees no change, or even no resource, so that is made up for like a crash: once, when the fault is over.
                if self.queue.forget_fault(&key) && key.kind != RECOVERY {
                    self.queue.wake_at(Key::new(RECOVERY, ""), self.clock.now() + RETRY_AFTER);
                    // Its status still names the fault.
                    self.queue.wake(key.clone());
                }
                next.into_iter().for_each(|time| self.queue.wake_at(key.clone(), time));
            }
            Err(error) if is_conflict(&error) => self.queue.wake(key.clone()),
            Err(error) => self.try_again(&key, &error).await,
        }
        self.queue.finish(&key);
    }

    async fn try_again(&self, key: &Key, error: &Error) {
        if !self.queue.retry(key, &error.message, self.clock.now()) {
            return;
        }
        tracing::warn!("{}: {error}; trying again", key.name);
        let show = async {
            let Some(control) = self.entitled(key).await? else { return Ok(()) };
            control.show_fault(key).await
        };
        // The fault may be the store's own. The next failure has another try at this.
        let _ = unless_it_panics(show).await;
    }
}

/// A pass keeps nothing but what it commits, so one that panics can be tried again like any other.
async fn unless_it_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(Error::internal("a pass panicked")))
}
