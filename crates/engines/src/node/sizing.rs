//! How many workers a host runs, and how large each is.

use serde::{Deserialize, Serialize};

/// Dataproc's default machine. Its user chose no size, so a reduction from it is not worth a warning.
const DEFAULT_MACHINE_CORES: u32 = 4;
const DEFAULT_MACHINE_MEMORY_MB: u64 = 16 * 1024;
/// Spark does not start with much less than half of this.
const SMALLEST_HEAP_MB: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Host {
    pub cores: u32,
    pub memory_mb: u64,
}

/// What a cluster's spec asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RequestedSize {
    /// 0 for a single node, whose machine the other fields then describe.
    pub workers: u32,
    pub worker_cores: u32,
    pub worker_memory_mb: u64,
}

/// What a cluster gets. A worker's size does not depend on `workers`, which may be changed up to [`max_workers`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sizing {
    pub workers: u32,
    /// The most that one job uses on one worker.
    pub worker_cores: u32,
    pub worker_memory_mb: u64,
}

pub fn max_workers(host: &Host) -> u32 {
    let by_memory = u32::try_from(host.memory_mb / 2048).unwrap_or(u32::MAX);
    host.cores.saturating_mul(2).min(by_memory).clamp(4, 16)
}

pub(crate) fn max_driver_memory_mb(host: &Host) -> u64 {
    (host.memory_mb / 4).max(SMALLEST_HEAP_MB)
}

/// Scales a spec to the host, with a warning for each reduction.
pub(crate) fn fit_to_host(requested: &RequestedSize, host: &Host) -> (Sizing, Vec<String>) {
    let memory_limit = (host.memory_mb / 4 * 3 / u64::from(max_workers(host))).max(SMALLEST_HEAP_MB);
    let sizing = Sizing {
        workers: requested.workers.min(max_workers(host)),
        worker_cores: requested.worker_cores.min(host.cores).max(1),
        worker_memory_mb: requested.worker_memory_mb.clamp(SMALLEST_HEAP_MB, memory_limit),
    };

    let mut warnings = Vec::new();
    if sizing.workers < requested.workers {
        warnings.push(format!(
            "{} workers do not fit this machine ({} cores, {} MB); using {}.",
            requested.workers, host.cores, host.memory_mb, sizing.workers
        ));
    }
    if requested.worker_cores > sizing.worker_cores.max(DEFAULT_MACHINE_CORES) {
        warnings.push(format!(
            "{} cores for each instance do not fit this machine; using {}.",
            requested.worker_cores, sizing.worker_cores
        ));
    }
    if requested.worker_memory_mb > sizing.worker_memory_mb.max(DEFAULT_MACHINE_MEMORY_MB) {
        warnings.push(format!(
            "{} MB of memory for each instance do not fit this machine; using {} MB.",
            requested.worker_memory_mb, sizing.worker_memory_mb
        ));
    }
    (sizing, warnings)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const LAPTOP: Host = Host { cores: 2, memory_mb: 7800 };

    #[test]
    fn a_laptop_runs_four_default_workers_without_a_warning() {
        let requested = RequestedSize { workers: 4, worker_cores: 4, worker_memory_mb: 16384 };
        let expected = Sizing { workers: 4, worker_cores: 2, worker_memory_mb: 1462 };
        assert_eq!(fit_to_host(&requested, &LAPTOP), (expected, vec![]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn workers_fit_the_host_and_keep_their_size(
            (workers, other_count, worker_cores, worker_memory_mb) in (0..40u32, any::<u32>(), 0..200u32, any::<u64>()),
            (cores, memory_mb) in (1..256u32, 4096..2_000_000u64),
        ) {
            let host = Host { cores, memory_mb };
            let size = |workers| {
                fit_to_host(&RequestedSize { workers, worker_cores, worker_memory_mb }, &host).0
            };
            let sizing = size(workers);
            prop_assert!((workers.min(4)..=workers).contains(&sizing.workers));
            prop_assert!((1..=cores).contains(&sizing.worker_cores));
            prop_assert!(u64::from(max_workers(&host)) * sizing.worker_memory_mb <= memory_mb);
            prop_assert_eq!(Sizing { workers: sizing.workers, ..size(other_count) }, sizing);
        }
    }
}
