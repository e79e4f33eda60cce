//! What the specs of daemons and drivers promise.

#![cfg(test)]

use std::collections::BTreeMap;
use std::path::Path;

use hearth_engines::*;
use hearth_model::cluster::OnDemandDaemon;
use hearth_runtime::{Start, UnitSpec};
use serde_json::json;

const SECRET: &str = "the-cluster-secret";
const TOKEN: &str = "the-storage-token";

fn map(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn cluster(properties: &[(&str, &str)]) -> ClusterContext {
    ClusterContext {
        name: "c".into(),
        project: "local".into(),
        folder: "/data/c".into(),
        catalog_folder: "/data/c".into(),
        ports: [(OnDemandDaemon::Hdfs, 7002), (OnDemandDaemon::Metastore, 7001), (OnDemandDaemon::Yarn, 7003)].into(),
        work_dirs: "/data/{}".into(),
        secret: SECRET.into(),
        install: Install {
            prefix: "/image".into(),
            java_home: "/image/jvm".into(),
            python: "/image/bin/python".into(),
            spark_home: "/image/spark".into(),
            gcs_connector: "/image/connector.jar".into(),
            hearth_jar: "/image/hearth.jar".into(),
            examples_jar: "/image/examples.jar".into(),
            ..Install::default()
        },
        host: Host { cores: 2, memory_mb: 8192 },
        sizing: Sizing { workers: 2, worker_cores: 2, worker_memory_mb: 1536 },
        quick_compiler: false,
        properties: map(properties),
        inherited_env: BTreeMap::new(),
        customization: None,
    }
}

fn job() -> JobContext {
    JobContext {
        id: "j".into(),
        work_dir: "/data/j".into(),
        master_url: Some("spark://127.0.0.1:7000".into()),
        unit: "u".into(),
        storage: StorageAccess { endpoint: "http://127.0.0.1:7470".into(), token: TOKEN.into(), authority: None },
        pods: None,
        storage_folder: "gs://b/job".into(),
    }
}

fn workload(properties: &[(&str, &str)]) -> Workload {
    of_type("pysparkJob", properties)
}

fn of_type(job_type: &str, properties: &[(&str, &str)]) -> Workload {
    let main = match job_type {
        "pysparkJob" => "mainPythonFileUri",
        "sparkJob" | "hadoopJob" => "mainJarFileUri",
        _ => "queryFileUri",
    };
    let job = json!({job_type: {main: "gs://b/main", "properties": map(properties)}});
    hearth_aip::json::from_str::<hearth_api::dataproc::Job>(&job.to_string()).unwrap().workload().unwrap()
}

fn has_property(spec: &UnitSpec, line: &str) -> bool {
    spec.files[".hearth/conf/spark-defaults.conf"].lines().any(|written| written == line)
}

#[test]
fn every_unit_gets_the_cluster_environment_and_shows_no_secret() {
    let (cluster, job) = (cluster(&[("spark-env:MODE", "a b"), ("spark-env:GCE_METADATA_HOST", "localhost:2")]), job());
    let folder = Path::new("/data/unit");
    let metastore = metastore(&cluster, 7001, &job.storage, folder);
    assert_eq!(metastore.start, Start::OnFirstConnection { port: 7001 });
    let worker = worker(&cluster, "c-w-0", "spark://127.0.0.1:7000", folder);
    assert_eq!(worker.env["HEARTH_INSTANCE"], "c-w-0");
    for spec in [master(&cluster, 0, folder), worker, metastore, driver(&cluster, &job, &workload(&[]))] {
        assert_eq!((&*spec.env["MODE"], &*spec.env["GCE_METADATA_HOST"]), ("a b", "127.0.0.1:1"));
        let shown = format!("{:?} {cluster:?} {job:?} {:?}", spec.argv, cluster_files(&cluster));
        assert!(!shown.contains(SECRET) && !shown.contains(TOKEN));
    }
}

#[test]
fn job_properties_override_the_clusters_and_only_they_warn() {
    let cluster = cluster(&[("spark:spark.a", "1"), ("spark:spark.b", "1"), ("spark:spark.executor.memory", "20g")]);
    let workload = workload(&[("spark.b", "2"), ("spark.driver.memory", "30g")]);
    let spec = driver(&cluster, &job(), &workload);
    for line in ["spark.a=1", "spark.b=2", "spark.executor.memory=1536m"] {
        assert!(has_property(&spec, line), "{line}");
    }
    assert_eq!((driver_memory_mb(&cluster, &workload), &*spec.argv[1]), (2048, "-Xmx2048m"));
    let warnings = r#""warnings":["spark.driver.memory=30g does not fit this machine; using 2048m."]"#;
    assert!(spec.files[".hearth/plan.json"].contains(warnings));
}

#[test]
fn the_users_collector_replaces_hearths() {
    let spec = driver(&cluster(&[]), &job(), &workload(&[("spark.driver.extraJavaOptions", "-XX:+UseG1GC -Dk='a b'")]));
    let collectors: Vec<_> = spec.argv.iter().filter(|option| option.ends_with("GC")).collect();
    assert_eq!(collectors, ["-XX:+UseG1GC"]);
    assert!(spec.argv.contains(&"-Dk=a b".to_owned()));
}

#[test]
fn no_task_gets_the_optimising_compiler_from_a_server_that_has_turned_it_off() {
    for quick_compiler in [false, true] {
        let cluster = ClusterContext { quick_compiler, ..cluster(&[]) };
        let local = JobContext { master_url: None, ..job() };
        for (job, job_type) in [(local, "pysparkJob"), (job(), "pysparkJob"), (job(), "hadoopJob")] {
            let spec = driver(&cluster, &job, &of_type(job_type, &[]));
            let is_optimising = format!("{:?} {:?}", spec.argv, spec.files).contains("Tier4CompileThreshold");
            assert_eq!(is_optimising, !quick_compiler, "{job_type}");
        }
    }
}

#[test]
fn the_connector_stays_on_hearths_endpoint() {
    let cluster = cluster(&[("core:fs.gs.auth.type", "COMPUTE_ENGINE"), ("core:io.file.buffer.size", "8192")]);
    let spec = driver(&cluster, &job(), &workload(&[("spark.hadoop.fs.gs.grpc.enable", "true")]));
    let site = &spec.files[".hearth/conf/core-site.xml"];
    assert!(site.contains("http://127.0.0.1:7470/") && site.contains("io.file.buffer.size"));
    assert!(!site.contains("COMPUTE_ENGINE") && !has_property(&spec, "spark.hadoop.fs.gs.grpc.enable=true"));
}

#[test]
fn no_engines_file_takes_the_connector_to_google() {
    let keys = ["hive", "pig", "mapred", "hdfs"].map(|prefix| format!("{prefix}:fs.gs.auth.type"));
    let cluster = cluster(&keys.each_ref().map(|key| (key.as_str(), "COMPUTE_ENGINE")));
    for job_type in ["pysparkJob", "hadoopJob", "hiveJob", "pigJob"] {
        let workload = of_type(job_type, &[("fs.gs.auth.impersonation.service.account", "another")]);
        let spec = driver(&cluster, &job(), &workload);
        for (name, text) in spec.files.iter().filter(|(name, _)| name.contains("-site.xml") || name.contains("pig.")) {
            assert!(!text.contains("COMPUTE_ENGINE") && !text.contains("impersonation"), "{job_type} {name}");
        }
    }
}

#[test]
fn a_job_without_daemons_runs_locally_with_a_private_catalog() {
    let job = JobContext { master_url: None, ..job() };
    let spec = driver(&ClusterContext { ports: BTreeMap::new(), ..cluster(&[]) }, &job, &workload(&[]));
    assert!(has_property(&spec, "spark.master=local[2,4]"));
    assert!(spec.files[".hearth/conf/hive-site.xml"].contains("jdbc:derby:/data/j/.hearth/metastore"));
}

#[test]
fn only_spark_takes_the_time_zone_of_spark_env() {
    let cluster = cluster(&[("spark-env:TZ", "Asia/Tokyo")]);
    for job_type in ["pysparkJob", "hadoopJob", "hiveJob", "pigJob", "trinoJob"] {
        let spec = driver(&cluster, &job(), &of_type(job_type, &[]));
        assert_eq!(spec.env["TZ"], if job_type == "pysparkJob" { "Asia/Tokyo" } else { "Etc/UTC" });
        assert_eq!(spec.env["HOME"], "/data/c/home");
    }
}

#[test]
fn in_local_mode_a_jars_tasks_get_what_was_meant_for_executors() {
    let properties = [
        ("spark.executorEnv.MODE", "test"),
        ("spark.executor.extraJavaOptions", "-Da=task -Duser.timezone=CET -Xss9m"),
        ("spark.driver.extraJavaOptions", "-Da=driver"),
    ];
    let workload = of_type("sparkJob", &properties);
    let spec = driver(&cluster(&[]), &JobContext { master_url: None, ..job() }, &workload);
    assert_eq!(spec.env["MODE"], "test");
    let chosen =
        spec.argv.iter().filter(|word| ["-Da=", "-Duser.t", "-Xss"].iter().any(|start| word.starts_with(start)));
    assert_eq!(chosen.collect::<Vec<_>>(), ["-Da=task", "-Da=driver"]);
    assert!(!driver(&cluster(&[]), &job(), &workload).env.contains_key("MODE"));
}

#[test]
fn pig_leaves_work_with_mapreduce_settings_to_yarn() {
    for (properties, in_driver) in [(&[][..], true), (&[("mapreduce.output.basename", "rows")], false)] {
        let spec = driver(&cluster(&[]), &job(), &of_type("pigJob", properties));
        assert!(spec.files[".hearth/conf/pig.properties"].contains(&format!("pig.auto.local.enabled={in_driver}")));
    }
}

#[test]
fn an_executors_time_zone_and_locale_stay_out_of_a_driver_that_runs_the_tasks() {
    let asked = [("spark.executorEnv.LC_ALL", "C"), ("spark.executorEnv.MODE", "fast")];
    let mut workload = workload(&asked);
    workload.jars.push("gs://b/own.jar".into());
    let env = driver(&cluster(&[]), &JobContext { master_url: None, ..job() }, &workload).env;
    assert_eq!((env.get("MODE").map(String::as_str), env.get("LC_ALL")), (Some("fast"), None));
}

#[test]
fn the_server_and_hearth_java_agree_on_which_drivers_are_warm() {
    use hearth_model::warm::Role;
    let (cluster, options) = (cluster(&[]), "spark.driver.extraJavaOptions");
    let warm_jvm = warm::unit(&cluster, Role::Driver, Path::new("/data/w/work"), None).unwrap();
    for (properties, is_warm) in [
        (&[][..], true),
        (&[(options, "-Dspark.a=b")], true),
        (&[(options, "--add-opens java.base/a=b")], false),
        (&[("spark.driver.extraClassPath", "/a.jar:/b.jar")], false),
        (&[("spark.driver.memory", "512m")], false),
    ] {
        let spec = driver(&cluster, &job(), &workload(properties));
        let fits = warm::Invocation::parse(&spec.argv, &spec.env).is_some_and(|java| java.fits(&warm_jvm));
        let roles = warm_roles(&cluster, &job(), &workload(properties));
        assert_eq!((roles.contains(&Role::Driver), fits), (is_warm, is_warm), "{properties:?}");
    }
}
