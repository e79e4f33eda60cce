//! The server's `config.properties` and Java options, from the cluster's properties.

use crate::config::{MIB, Properties, properties_of, section, size_mb};
use crate::jvm;
use crate::node::sizing::{Host, Sizing, max_driver_memory_mb};

/// Starts of the keys that decide the server's ports, guards and folders, and that it is the only node.
const RESERVED: [&str; 19] = [
    "catalog.config-dir",
    "catalog.management",
    "com.sun.management.jmxremote",
    "config",
    "coordinator",
    "discovery",
    "http-server.admin.",
    "http-server.authentication.",
    "http-server.http.",
    "http-server.https.",
    "http-server.process-forwarded",
    "internal-communication.",
    "jmx.rmi",
    "log.",
    "node-scheduler.include-coordinator",
    "node.",
    "plugin.dir",
    "web-ui.authentication.",
    "web-ui.user",
];
/// Presto's, which Trino refuses: `query.max-memory-per-node` now covers all of a query's memory.
const RETIRED: &str = "query.max-total-memory-per-node";
const QUERY_MEMORY: &str = "query.max-memory-per-node";
/// Each with the percentage of the heap that it may take. Trino does not start unless both fit.
const HEAP_SHARES: [(&str, u64); 2] = [(QUERY_MEMORY, 60), ("memory.heap-headroom-per-node", 25)];
const HEAP_OPTIONS: [&str; 2] = ["-Xmx", "-XX:MaxHeapSize="];
/// Sizes of parts of the heap.
const PART_OPTIONS: [&str; 3] = ["-Xms", "-Xmn", "-XX:InitialHeapSize="];

/// What the cluster's properties ask of the server, as far as it can have that.
pub(super) struct Settings {
    pub heap_mb: u64,
    pub java_options: Vec<String>,
    pub config: Properties,
    /// One for each property that is changed or left out.
    pub warnings: Vec<String>,
}

/// The properties of one file, such as `-jvm`, under either product's name. Trino's win.
pub(super) fn chosen(properties: &Properties, file: &str) -> Properties {
    ["presto", "trino"].iter().flat_map(|product| section(properties, &format!("{product}{file}"))).collect()
}

impl Settings {
    pub fn new(properties: &Properties, sizing: &Sizing, host: &Host) -> Self {
        let heap_mb = (sizing.worker_memory_mb * u64::from(sizing.workers.max(1))).min(max_driver_memory_mb(host));
        let mut settings = Self { heap_mb, java_options: Vec::new(), config: Properties::new(), warnings: Vec::new() };
        settings.add_java_options(&chosen(properties, "-jvm"), 2 * max_driver_memory_mb(host));
        settings.add_config(chosen(properties, ""));
        settings
    }

    fn add_java_options(&mut self, chosen: &Properties, max_heap_mb: u64) {
        let options: Vec<String> = chosen.iter().map(|(key, value)| java_option(key, value)).collect();
        let size = |option: &str, names: &[&str]| size_mb(names.iter().find_map(|name| option.strip_prefix(name))?, 1);
        if let Some(asked_mb) = options.iter().filter_map(|option| size(option, &HEAP_OPTIONS)).max() {
            self.heap_mb = asked_mb.min(max_heap_mb);
            if asked_mb > max_heap_mb {
                self.warnings
                    .push(format!("Trino's heap of {asked_mb} MB does not fit this machine; using {max_heap_mb} MB."));
            }
        }
        for option in options.into_iter().filter(|option| size(option, &HEAP_OPTIONS).is_none()) {
            let name = option.split('=').next().unwrap_or_default();
            // Trino reads Java's system properties as if they were in its file.
            if name.strip_prefix("-D").is_some_and(is_reserved) {
                self.warnings.push(format!("Trino's Java option {name} is Hearth's to set, and is ignored."));
            } else if size(&option, &PART_OPTIONS).is_some_and(|mb| mb > self.heap_mb) {
                self.warnings.push(format!("Trino's Java option {option} does not fit its heap, and is ignored."));
            } else {
                self.java_options.push(option);
            }
        }
        if !self.java_options.iter().any(|option| jvm::selects_collector(option)) {
            self.java_options.push("-XX:+UseParallelGC".into());
        }
    }

    fn add_config(&mut self, chosen: Properties) {
        self.config = properties_of([
            ("experimental.concurrent-startup", "true"),
            ("http-server.log.enabled", "false"),
            (QUERY_MEMORY, &format!("{}MB", self.heap_mb / 2)),
        ]);
        for (key, mut value) in chosen {
            if is_reserved(&key) {
                self.warnings.push(format!("Trino's property {key} is Hearth's to set, and is ignored."));
                continue;
            }
            if key == RETIRED {
                self.warnings.push(format!("Trino has no property {key}, so it is ignored."));
                continue;
            }
            let share = HEAP_SHARES.iter().find(|(name, _)| *name == key);
            if let Some(most_mb) = share.map(|(_, percent)| self.heap_mb * percent / 100)
                && data_size_mb(&value).is_some_and(|mb| mb > most_mb as f64)
            {
                self.warnings.push(format!("Trino's {key}={value} does not fit its heap; using {most_mb}MB."));
                value = format!("{most_mb}MB");
            }
            self.config.insert(key, value);
        }
    }
}

fn is_reserved(key: &str) -> bool {
    RESERVED.iter().any(|start| key.starts_with(start))
}

/// Dataproc takes an option without its hyphen, or just the name of one that starts with `-XX:`.
fn java_option(key: &str, value: &str) -> String {
    let name = key.trim_start_matches('-');
    let is_bare = !key.starts_with('-') && !name.starts_with('X') && name.chars().all(|c| c.is_ascii_alphanumeric());
    let start = if key.starts_with("--") { "--" } else { "-" };
    match (name.strip_prefix("XX:").or(is_bare.then_some(name)), value) {
        (Some(flag), "true" | "") if !flag.starts_with(['+', '-']) && !flag.contains('=') => format!("-XX:+{flag}"),
        (Some(flag), "false") if !flag.starts_with(['+', '-']) => format!("-XX:-{flag}"),
        (Some(flag), _) if is_bare => format!("-XX:{flag}={value}"),
        _ if value.is_empty() || ["Xmx", "Xms", "Xmn", "Xss"].contains(&name) => format!("{start}{name}{value}"),
        _ => format!("{start}{name}={value}"),
    }
}

/// Trino's sizes, unlike Spark's, may have a fraction.
fn data_size_mb(text: &str) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let steps = ["B", "kB", "MB", "GB", "TB", "PB"].iter().position(|name| *name == unit.trim())?;
    Some(number.trim().parse::<f64>().ok()? * (1u64 << (10 * steps)) as f64 / MIB as f64)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn settings(properties: &Properties) -> Settings {
        let sizing = Sizing { workers: 2, worker_cores: 2, worker_memory_mb: 1500 };
        Settings::new(properties, &sizing, &Host { cores: 2, memory_mb: 16_000 })
    }

    #[test]
    fn every_spelling_of_a_java_option_is_understood() {
        for (key, value, option) in [
            ("XX:+HeapDumpOnOutOfMemoryError", "", "-XX:+HeapDumpOnOutOfMemoryError"),
            ("-XX:G1HeapRegionSize", "32M", "-XX:G1HeapRegionSize=32M"),
            ("MaxHeapSize", "4g", "-XX:MaxHeapSize=4g"),
            ("DisableExplicitGC", "true", "-XX:+DisableExplicitGC"),
            ("XX:UseTLAB", "false", "-XX:-UseTLAB"),
            ("Duser.timezone", "a b", "-Duser.timezone=a b"),
            ("Xss", "2m", "-Xss2m"),
            ("-Xmx4g", "", "-Xmx4g"),
            ("--add-opens", "a/b=c", "--add-opens=a/b=c"),
        ] {
            assert_eq!(java_option(key, value), option);
        }
    }

    #[test]
    fn a_production_presto_is_fitted_and_keeps_hearths_ports() {
        let fitted = settings(&properties_of([
            ("presto-jvm:MaxHeapSize", "85196m"),
            ("presto-jvm:Xms", "80g"),
            ("presto-jvm:Dnode.bind-ip", "0.0.0.0"),
            ("presto:query.max-memory-per-node", "49.9GB"),
            ("presto:query.max-total-memory-per-node", "51117MB"),
            ("presto:http-server.http.port", "8060"),
            ("presto:query.max-history", "1"),
            ("trino:query.max-history", "2"),
        ]));
        assert_eq!((fitted.heap_mb, fitted.java_options), (8000, vec!["-XX:+UseParallelGC".to_owned()]));
        assert_eq!([&fitted.config[QUERY_MEMORY], &fitted.config["query.max-history"]], ["4800MB", "2"]);
        assert!(!fitted.config.contains_key("http-server.http.port") && !fitted.config.contains_key(RETIRED));
        assert_eq!(fitted.warnings.len(), 6);
        assert_eq!(settings(&Properties::new()).heap_mb, 3000);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_option_is_never_a_file_or_a_class(key in "[-@XDa:+=é ]{1,6}", value in "(true|false|[a =]{0,3})") {
            prop_assert!(java_option(&key, &value).starts_with('-'));
        }

        #[test]
        fn a_querys_memory_always_fits(heap in 1..100_000u64, size in "[0-9]{1,22}(\\.[0-9])? ?[kMGTP]?B") {
            let heap = format!("{heap}m");
            let chosen = properties_of([("trino-jvm:Xmx", &heap), ("trino:query.max-memory-per-node", &size)]);
            let fitted = settings(&chosen);
            prop_assert!(data_size_mb(&fitted.config[QUERY_MEMORY]).unwrap() <= fitted.heap_mb as f64 * 0.6 + 0.01);
        }
    }
}
