//! Whether a driver may start now.

use crate::cluster::{CONCURRENCY_PROPERTY, Cluster, Role};

/// The drivers that have been let in and have not ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Occupancy {
    pub on_cluster: u64,
    pub memory_mb: u64,
    pub host_memory_mb: u64,
}

impl Occupancy {
    /// The first driver always has room, or a large one would wait forever.
    pub fn has_memory_for(&self, memory_mb: u64) -> bool {
        self.memory_mb == 0 || self.memory_mb + memory_mb <= self.host_memory_mb / 10 * 9
    }

    /// Why a job that needs `memory_mb` must wait, if it must.
    pub fn obstacle(&self, cluster: &Cluster, memory_mb: u64) -> Option<String> {
        let by_master = (cluster.machine(Role::Master).memory_mb.saturating_sub(3584) / 1024).max(5);
        let on_host = cluster.private.placement.is_none();
        let limit = own_limit(cluster).unwrap_or(if on_host { by_master } else { u64::MAX });
        if self.on_cluster >= limit {
            return Some(format!("Too many running jobs (current={} max={limit})", self.on_cluster));
        }
        (on_host && !self.has_memory_for(memory_mb)).then(|| "Not enough free memory on the host".to_owned())
    }
}

/// On such a cluster a job may count on what an earlier one has written, so none overtakes another.
pub fn runs_one_at_a_time(cluster: &Cluster) -> bool {
    own_limit(cluster) == Some(1)
}

fn own_limit(cluster: &Cluster) -> Option<u64> {
    cluster.properties().get(CONCURRENCY_PROPERTY)?.parse().ok()
}
