//! Cuts Spark properties down to what a cluster can give, so that no job waits for room that cannot come.

use super::checks::MEMORY_KEYS;
use crate::config::{Properties, count, size_mb};
use crate::node::sizing::{Host, Sizing, max_driver_memory_mb, max_workers};

pub(crate) const MIN_EXECUTORS: &str = "spark.dynamicAllocation.minExecutors";
pub(crate) const INITIAL_EXECUTORS: &str = "spark.dynamicAllocation.initialExecutors";
pub(crate) const MAX_EXECUTORS: &str = "spark.dynamicAllocation.maxExecutors";

/// Changes `properties` to fit, and gives a warning for each change.
pub(crate) fn to_cluster(properties: &mut Properties, sizing: &Sizing, host: &Host) -> Vec<String> {
    let mut fitter = Fitter { properties, warnings: Vec::new() };
    fitter.memory(sizing, host);
    fitter.cores_and_executors(sizing, host);
    fitter.placement();
    fitter.warnings
}

struct Fitter<'a> {
    properties: &'a mut Properties,
    warnings: Vec<String>,
}

impl Fitter<'_> {
    fn memory(&mut self, sizing: &Sizing, host: &Host) {
        for (key, unit) in MEMORY_KEYS {
            let limit =
                if key.starts_with("spark.driver.") { max_driver_memory_mb(host) } else { sizing.worker_memory_mb };
            match self.properties.get(key).and_then(|value| size_mb(value, unit)) {
                Some(asked) if asked > limit => self.reduce(key, format!("{limit}m")),
                // Parts of Spark read a bare number as bytes, and others as MiB.
                Some(asked) => drop(self.properties.insert(key.into(), format!("{asked}m"))),
                None => {}
            }
        }
    }

    fn cores_and_executors(&mut self, sizing: &Sizing, host: &Host) {
        let worker_cores = u64::from(sizing.worker_cores);
        self.cap("spark.driver.cores", host.cores.into());
        let executor_limit = count(self.properties, "spark.cores.max").unwrap_or(worker_cores).min(worker_cores);
        self.cap("spark.executor.cores", executor_limit);
        let executor_cores = count(self.properties, "spark.executor.cores").unwrap_or(executor_limit).max(1);
        self.cap("spark.task.cpus", executor_cores);

        // A single node has no executors to count.
        if sizing.workers > 0 {
            let memory = self.properties.get("spark.executor.memory").and_then(|value| size_mb(value, 1));
            let by_memory = memory.map_or(u64::MAX, |memory| sizing.worker_memory_mb / memory.max(1));
            let room =
                u64::from(sizing.workers.min(max_workers(host))) * (worker_cores / executor_cores).min(by_memory);
            let limit = count(self.properties, MAX_EXECUTORS).unwrap_or(room).min(room);
            for key in ["spark.executor.instances", MIN_EXECUTORS, INITIAL_EXECUTORS] {
                self.cap(key, limit);
            }
        }
        let ratio = "spark.scheduler.minRegisteredResourcesRatio";
        if self.properties.get(ratio).and_then(|value| value.trim().parse::<f64>().ok()).is_some_and(|it| it > 1.0) {
            self.reduce(ratio, "1.0".into());
        }
    }

    fn placement(&mut self) {
        self.properties.retain(|key, value| {
            let is_resource = ["spark.driver.resource.", "spark.executor.resource.", "spark.task.resource."]
                .iter()
                .any(|start| key.starts_with(start));
            let reason = match (key.as_str(), value.trim()) {
                _ if is_resource => "workers have no GPUs or other special resources",
                ("spark.master", master) if master == "local" || master.starts_with("local[") => return true,
                // These two are Dataproc's defaults, and mean the job's own cluster.
                ("spark.master", "yarn") | ("spark.submit.deployMode", "client") => return false,
                ("spark.kubernetes.container.image", _) => "the job runs on the server's host",
                ("spark.master", _) => "a job runs on its own cluster",
                ("spark.submit.deployMode", _) => "the driver always runs in client mode",
                ("spark.shuffle.service.enabled", "true") => "executors serve their own shuffle files",
                _ => return true,
            };
            self.warnings.push(format!("{key}={value} is ignored: {reason}."));
            false
        });
    }

    fn cap(&mut self, key: &str, limit: u64) {
        if count(self.properties, key).is_some_and(|asked| asked > limit) {
            self.reduce(key, limit.to_string());
        }
    }

    fn reduce(&mut self, key: &str, used: String) {
        let asked = self.properties.insert(key.into(), used.clone()).unwrap_or_default();
        self.warnings.push(format!("{key}={asked} does not fit this machine; using {used}."));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::properties_of;

    const HOST: Host = Host { cores: 4, memory_mb: 16384 };
    const SIZING: Sizing = Sizing { workers: 2, worker_cores: 4, worker_memory_mb: 1536 };

    #[test]
    fn what_cannot_be_had_is_dropped_and_local_mode_is_kept() {
        let mut properties = properties_of([
            ("spark.master", "local[2]"),
            ("spark.submit.deployMode", "cluster"),
            ("spark.task.resource.gpu.amount", "1"),
        ]);
        assert_eq!(to_cluster(&mut properties, &SIZING, &HOST).len(), 2);
        assert_eq!(properties, properties_of([("spark.master", "local[2]")]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_task_fits_an_executor_that_fits_a_worker(
            (memory, cores, task_cpus, cores_max, instances) in (450..9000u64, 1..9u64, 1..9u64, 1..20u64, 0..20u64),
        ) {
            let asked = properties_of([
                ("spark.executor.memory", &format!("{memory}m")),
                ("spark.executor.cores", &cores.to_string()),
                ("spark.task.cpus", &task_cpus.to_string()),
                ("spark.cores.max", &cores_max.to_string()),
                ("spark.executor.instances", &instances.to_string()),
            ]);
            let mut used = asked.clone();
            let warnings = to_cluster(&mut used, &SIZING, &HOST);
            let number = |key| count(&used, key).unwrap();
            let memory = size_mb(&used["spark.executor.memory"], 1).unwrap();
            prop_assert!((1..=number("spark.executor.cores")).contains(&number("spark.task.cpus")));
            prop_assert!(number("spark.executor.cores") <= cores_max.min(4) && memory <= 1536);
            prop_assert!(number("spark.executor.instances") * number("spark.executor.cores") <= 2 * 4);
            prop_assert!(number("spark.executor.instances") * memory <= 2 * 1536);
            prop_assert_eq!(warnings.len(), asked.iter().filter(|(key, value)| used[*key] != **value).count());
            prop_assert_eq!(to_cluster(&mut used, &SIZING, &HOST), Vec::<String>::new());
        }
    }
}
