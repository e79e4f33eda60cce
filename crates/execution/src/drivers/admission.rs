//! Lets drivers start in the order that they came, while their cluster and the host have room.

use std::collections::BTreeSet;
use std::sync::Mutex;

use hearth_aip::Result;
use hearth_aip::location::Location;
use hearth_kernel::{Context, lock};
use hearth_model::job::{Job, Occupancy};
use hearth_model::tags::{self, ADMISSION, ADMITTED, CLUSTER_UUID, MEMORY};
use hearth_record::Record;
use hearth_store::{Document, Key, Order, Query};
use tokio::sync::MutexGuard;

use crate::Pass;

#[derive(Default)]
pub(crate) struct Admission {
    /// Held while a driver is being let in.
    deciding: tokio::sync::Mutex<()>,
    /// Those that are first in their queues and have found no room. A new server learns them from their first passes.
    blocked: Mutex<BTreeSet<Key>>,
}

/// The work that waits for room on one cluster, or else that of one kind on this host.
pub struct AdmissionQueue {
    waiting: Query,
    cluster_uuid: String,
}

pub enum Capacity {
    /// With this much memory.
    Granted(u64),
    /// There is room, and earlier work is about to take its turn.
    Behind,
    /// With the obstacle.
    Lacking(String),
}

pub fn admitted_jobs(cluster_uuid: &str) -> Query {
    Query::of(Job::KIND).tagged(ADMISSION, ADMITTED).tagged(CLUSTER_UUID, cluster_uuid)
}

impl AdmissionQueue {
    pub fn of_cluster(location: &Location, uuid: &str) -> Self {
        Self { waiting: waiting(Job::KIND, uuid).under(location.to_string()), cluster_uuid: uuid.to_owned() }
    }

    pub fn of_host(ctx: &Context, kind: &str) -> Self {
        Self { waiting: ctx.on_this_host(waiting(kind, "")), cluster_uuid: String::new() }
    }

    /// Only that one can have anything to do.
    pub async fn wake_first(&self, ctx: &Context) -> Result<()> {
        ctx.wake_all(self.waiting.clone()).await
    }

    /// For when work has left this queue, or given room back. An idle cluster costs nothing here.
    pub(super) async fn advance(&self, pass: &Pass) -> Result<()> {
        std::mem::take(&mut *lock(&pass.state.admission.blocked)).into_iter().for_each(|key| pass.wake(key));
        self.wake_first(pass).await
    }

    /// The guard is to be held until a decision based on the answer is committed.
    pub(super) async fn ask<'a>(
        &self,
        pass: &'a Pass,
        memory_mb: u64,
        obstacle: impl FnOnce(&Occupancy) -> Option<String>,
    ) -> Result<(Capacity, MutexGuard<'a, ()>)> {
        let (admission, key) = (&pass.state.admission, pass.key());
        // Before looking for room, or an end in between is missed.
        lock(&admission.blocked).insert(key.clone());
        let guard = admission.deciding.lock().await;
        let obstacle = obstacle(&self.occupancy(pass).await?);
        let is_first = pass.documents(self.waiting.clone()).await?.first().is_none_or(|first| first.name == key.name);
        if !is_first || obstacle.is_none() {
            lock(&admission.blocked).remove(key);
        }
        Ok((
            obstacle.map_or(if is_first { Capacity::Granted(memory_mb) } else { Capacity::Behind }, Capacity::Lacking),
            guard,
        ))
    }

    async fn occupancy(&self, pass: &Pass) -> Result<Occupancy> {
        let mut running = Vec::new();
        for kind in pass.kinds_that_take_memory() {
            running.extend(pass.documents(Query::of(kind).tagged(ADMISSION, ADMITTED)).await?);
        }
        let on_cluster = |driver: &&Document| driver.tags.get(CLUSTER_UUID) == Some(&self.cluster_uuid);
        let here = running.iter().filter(|driver| pass.is_here(&driver.tags));
        Ok(Occupancy {
            on_cluster: running.iter().filter(on_cluster).count() as u64,
            memory_mb: here.filter_map(|driver| driver.tags.get(MEMORY)?.parse::<u64>().ok()).sum(),
            host_memory_mb: pass.state.settings.host.memory_mb,
        })
    }
}

fn waiting(kind: &str, cluster_uuid: &str) -> Query {
    let queue = Query::of(kind).tagged(ADMISSION, tags::waiting(cluster_uuid));
    Query { limit: Some(1), ..queue.ordered(Order::OldestFirst) }
}
