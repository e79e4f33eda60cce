//! Lets drivers start in the order that they came, while their cluster and the host have room.

use std::collections::HashSet;
use std::sync::Mutex;

use hearth_aip::{Code, Error, Result};
use hearth_model::job::{Job, Occupancy};
use hearth_model::location::Location;
use hearth_store::{Document, Key, Order, Query};
use tokio::sync::MutexGuard;

use crate::records::{Record, Tags, store_error, tag, with_regions};
use crate::{Control, lock, runs};

const ADMISSION: &str = "admission";
const ADMITTED: &str = "admitted";
const MEMORY: &str = "memoryMb";

#[derive(Default)]
pub(crate) struct Admission {
    /// Held while a driver is being let in.
    deciding: tokio::sync::Mutex<()>,
    /// The jobs that are first in their lines and have found no room. A new server learns them from their first passes.
    blocked: Mutex<HashSet<Key>>,
}

/// What a driver's resource has as tags until it ends. `line` is the UUID of its cluster, or empty if it has none. One
/// that `stands_aside` has its place by age again when it returns.
pub(crate) fn tags(admitted_mb: Option<u64>, stands_aside: bool, line: &str) -> Tags {
    match admitted_mb {
        Some(memory_mb) => {
            [(ADMISSION.to_owned(), ADMITTED.to_owned()), (MEMORY.to_owned(), memory_mb.to_string())].into()
        }
        None if stands_aside => Tags::new(),
        None => [(ADMISSION.to_owned(), format!("waiting {line}"))].into(),
    }
}

pub(crate) fn admitted_jobs() -> Query {
    Query::of(Job::KIND).tagged(ADMISSION, ADMITTED)
}

pub(crate) fn first_waiting(kind: &str, line: &str) -> Query {
    Query { limit: Some(1), ..Query::of(kind).tagged(ADMISSION, format!("waiting {line}")).ordered(Order::OldestFirst) }
}

pub(crate) fn first_waiting_job(location: &Location, cluster_uuid: &str) -> Query {
    first_waiting(Job::KIND, cluster_uuid).under(location.to_string())
}

impl Control {
    /// Who is running, with a guard to hold until a decision based on that is committed.
    pub(crate) async fn occupancy(&self, cluster_uuid: &str) -> Result<(Occupancy, MutexGuard<'_, ()>)> {
        let guard = self.admission.deciding.lock().await;
        let mut running = self.documents(admitted_jobs()).await?;
        for kind in [runs::BATCH, runs::APPLICATION] {
            running.extend(self.documents(Query::of(kind).tagged(ADMISSION, ADMITTED)).await?);
        }
        let on_cluster =
            |driver: &&Document| driver.tags.get(tag::CLUSTER_UUID).is_some_and(|uuid| uuid == cluster_uuid);
        let here = running.iter().filter(|driver| self.is_here(&driver.tags));
        let occupancy = Occupancy {
            on_cluster: running.iter().filter(on_cluster).count() as u64,
            memory_mb: here.filter_map(|driver| driver.tags.get(MEMORY)?.parse::<u64>().ok()).sum(),
            host_memory_mb: self.config.host.memory_mb,
        };
        Ok((occupancy, guard))
    }

    /// Refuses more work of a kind that has too much unfinished under `parent`.
    pub(crate) async fn require_queue_room<R: Record>(&self, parent: &str) -> Result<()> {
        let (limit, collection) = (self.options.max_queued, Key::new(R::KIND, with_regions(parent)));
        if self.config.store.count(collection, tag::ACTIVITY, tag::ACTIVE).await.map_err(store_error)? < limit {
            return Ok(());
        }
        let why = format!(
            "{parent} has {limit} unfinished of the kind {}, which is the server's --max-queued-jobs. Wait for some \
             to end, or cancel some.",
            R::KIND
        );
        Err(Error::new(Code::ResourceExhausted, why))
    }

    pub(crate) async fn is_first(&self, line: Query, key: &Key) -> Result<bool> {
        Ok(self.documents(line).await?.first().is_none_or(|first| first.name == key.name))
    }

    /// Whether [`Self::wake_waiting`] is to wake the job. Set it before looking for room, or an end in between is missed.
    pub(crate) fn set_blocked(&self, job: &Key, is_blocked: bool) {
        let mut blocked = lock(&self.admission.blocked);
        if is_blocked {
            blocked.insert(job.clone());
        } else {
            blocked.remove(job);
        }
    }

    /// Wakes the first in every line that waits for room. An idle cluster has none, and costs nothing.
    pub(crate) async fn wake_waiting(&self) -> Result<()> {
        let blocked = std::mem::take(&mut *lock(&self.admission.blocked));
        blocked.into_iter().for_each(|job| self.queue.wake(job));
        for kind in [runs::BATCH, runs::APPLICATION] {
            self.wake_all(self.on_this_host(first_waiting(kind, ""))).await?;
        }
        Ok(())
    }

    pub(crate) async fn wake_all(&self, query: Query) -> Result<()> {
        self.documents(query).await?.iter().for_each(|document| self.queue.wake(document.key()));
        Ok(())
    }
}
