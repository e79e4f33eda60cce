//! What is refused or cut among the properties of clusters and jobs.

use std::collections::BTreeMap;

use hearth_engines::{Host, RequestedSize, check_cluster_properties, check_job_properties, size_cluster};

fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

#[test]
fn refusals_name_the_key() {
    for (key, value) in [
        ("spark.executor.memory", "1.5g"),
        ("spark.executor.memory", "100m"),
        ("spark.driver.memory", "99999999999999p"),
        ("spark.executor.memoryOverhead", "-1"),
        ("spark.executor.cores", "0"),
        ("spark.executor.instances", "many"),
        ("spark.scheduler.minRegisteredResourcesRatio", "NaN"),
        ("spark.authenticate", "false"),
        ("spark.dataproc.hearth.warm", "no"),
        ("spark.authenticate.secret", "mine"),
        ("spark.hadoop.fs.gs.storage.root.url", "http://127.0.0.1:1/"),
        ("spark.driver.extraJavaOptions", "-Da='b"),
        ("spark.executor.extraJavaOptions", "-Xmx9g"),
        ("spark.app.name", "a\0b"),
        ("spark.task.maxFailures", "0"),
        ("spark.dataproc.driverEnv.JAVA_HOME", "/mine"),
        ("spark.dataproc.driverEnv.A=B", "c"),
        ("spark.kubernetes.executor.podTemplateFile", "pod.yaml"),
    ] {
        assert!(check_job_properties(&map(&[(key, value)])).unwrap_err().message.contains(key), "{key}");
        let prefixed = format!("spark:{key}");
        assert!(check_cluster_properties(&map(&[(&prefixed, value)])).unwrap_err().message.contains(&prefixed));
    }
    for key in ["spark.executor.memory", "spark:", "spark-env:A=B", "core:fs.gs.auth.hearth.token"] {
        assert!(check_cluster_properties(&map(&[(key, "1g")])).unwrap_err().message.contains(key));
    }
}

#[test]
fn production_properties_pass() {
    let properties = map(&[
        ("spark:spark.executor.memory", "20G"),
        ("spark:spark.master", "yarn"),
        ("yarn:yarn.nodemanager.resource.memory-mb", "122880"),
        ("spark-env:MODE", "a b"),
    ]);
    check_cluster_properties(&properties).unwrap();
}

#[test]
fn a_production_spec_is_cut_with_a_warning_for_each_reduction() {
    let demand = RequestedSize { workers: 10, worker_cores: 32, worker_memory_mb: 131_072 };
    let (_, warnings) =
        size_cluster(&demand, &map(&[("spark:spark.executor.memory", "20g")]), &Host { cores: 2, memory_mb: 7800 });
    assert_eq!(
        warnings,
        [
            "10 workers do not fit this machine (2 cores, 7800 MB); using 4.",
            "32 cores for each instance do not fit this machine; using 2.",
            "131072 MB of memory for each instance do not fit this machine; using 1462 MB.",
            "spark.executor.memory=20g does not fit this machine; using 1462m.",
        ]
    );
}
