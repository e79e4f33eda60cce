//! From the requests of each API to workloads, and what is refused on the way.

#![cfg(test)]

use std::time::UNIX_EPOCH;

use hearth_aip::location::Location;
use hearth_aip::{Code, Result};
use hearth_api::{Message, dataproc};
use hearth_engines::{Program, Script, ToWorkload, Workload, accept_cluster, check_cluster_runs, check_job};
use hearth_model::batch;
use hearth_model::cluster::Cluster;
use hearth_model::gdc::Application;
use serde_json::{Value, json};

fn parse<M: Message>(message: Value) -> M {
    hearth_aip::json::from_str(&message.to_string()).unwrap()
}

fn cluster(software: Value) -> (Cluster, Vec<String>) {
    let requested = parse(json!({"clusterName": "c", "config": {"softwareConfig": software}}));
    accept_cluster(Location::new("p", "r").unwrap(), &requested, "u", UNIX_EPOCH).unwrap()
}

fn of_application(fields: Value) -> Result<Workload> {
    Application { public: parse(fields), ..Application::default() }.workload()
}

#[test]
fn gclouds_generation_suffix_is_dropped_and_a_folder_name_is_kept() {
    let job = json!({"pysparkJob": {
        "mainPythonFileUri": "gs://b/a.py#1798198129458690",
        "archiveUris": ["gs://b/x.zip#env", "gs://b/y.zip#2024"],
    }});
    let workload = parse::<dataproc::Job>(job).workload().unwrap();
    assert_eq!(workload.program, Program::Python { uri: "gs://b/a.py".into() });
    assert_eq!(workload.archives, ["gs://b/x.zip#env", "gs://b/y.zip#2024"]);
}

#[test]
fn a_job_type_that_is_not_built_is_refused_by_name() {
    for fields in [json!({}), json!({"mainClass": "a.B"})] {
        let error = check_job(&parse(json!({"flinkJob": fields}))).unwrap_err();
        assert!(error.code == Code::InvalidArgument && error.message.contains("flinkJob"));
    }
}

#[test]
fn each_type_names_what_it_lacks() {
    for kind in ["hadoopJob", "hiveJob", "pigJob", "prestoJob", "sparkRJob", "sparkSqlJob", "trinoJob"] {
        assert!(check_job(&parse(json!({kind: {}}))).unwrap_err().message.starts_with(&format!("{kind} must have")));
    }
}

#[test]
fn presto_and_trino_jobs_need_either_component() {
    let job = parse(json!({"prestoJob": {"queryFileUri": "gs://b/q"}}));
    let check = |component| check_cluster_runs(&job, &cluster(json!({"optionalComponents": [component]})).0);
    assert!(check("PIG").unwrap_err().message.contains("optionalComponents"));
    assert!(check("TRINO").is_ok() && check("PRESTO").is_ok());
}

#[test]
fn a_cluster_is_warned_of_the_components_and_properties_that_no_engine_has() {
    let properties = json!({"flink:a": "1", "pig:a": "1", "presto-jvm:a": "1", "yarn:a": "1"});
    let (_, warnings) =
        cluster(json!({"imageVersion": "2.2", "optionalComponents": ["PIG", "FLINK"], "properties": properties}));
    assert!(matches!(&warnings[..], [a, b] if a.ends_with("effect: flink:a") && b.ends_with("them: FLINK.")));
}

#[test]
fn a_batchs_properties_run_without_their_prefix() {
    let requested = parse(json!({"sparkBatch": {"mainClass": "A"}, "runtimeConfig": {"properties": {"spark.a": "1"}}}));
    let (batch, _) = batch::accept(Location::new("p", "r").unwrap(), "name", &requested, "u", UNIX_EPOCH).unwrap();
    assert_eq!(batch.workload().unwrap().properties["spark.a"], "1");
}

#[test]
fn every_field_of_an_applications_program_reaches_the_workload() {
    let python = json!({"mainPythonFileUri": "m.py", "args": ["1"], "pythonFileUris": ["p"], "jarFileUris": ["j"],
                        "fileUris": ["f"], "archiveUris": ["z"]});
    let fields = json!({"pysparkApplicationConfig": python, "dependencyImages": ["b", "a"], "labels": {"l": "1"},
                        "annotations": {"n": "2"}});
    let w = of_application(fields).unwrap();
    assert_eq!(w.program, Program::Python { uri: "m.py".into() });
    assert_eq!([w.args, w.python_files, w.jars, w.files, w.archives, w.dependency_images].concat().concat(), "1pjfzba");
    assert_eq!(json!([w.pod_labels, w.pod_annotations]), json!([{"l": "1"}, {"n": "2"}]));

    let jar =
        json!({"mainJarFileUri": "m", "args": ["1"], "jarFileUris": ["j"], "fileUris": ["f"], "archiveUris": ["z"]});
    let w = of_application(json!({"sparkApplicationConfig": jar})).unwrap();
    assert_eq!(w.program, Program::Jar { uri: "m".into() });
    assert_eq!([w.args, w.jars, w.files, w.archives].concat().concat(), "1jfz");

    let sql = json!({"queryList": {"queries": ["q"]}, "scriptVariables": {"v": "1"}, "jarFileUris": ["j"]});
    let w = of_application(json!({"sparkSqlApplicationConfig": sql})).unwrap();
    let (script, variables) = (Script::Queries(vec!["q".into()]), [("v".into(), "1".into())].into());
    assert_eq!((w.program, w.jars.concat()), (Program::Sql { script, variables }, "j".into()));
}

#[test]
fn an_applications_bad_program_is_refused_by_name() {
    for (fields, named) in [
        (json!({"sparkApplicationConfig": {}}), "mainClass"),
        (json!({"sparkApplicationConfig": {"mainClass": "M", "args": vec!["a"; 1001]}}), "args has 1001"),
        (json!({"sparkApplicationConfig": {"mainClass": "M", "fileUris": [""]}}), "fileUris"),
        (json!({"pysparkApplicationConfig": {"mainPythonFileUri": "a.txt"}}), "mainPythonFileUri"),
        (json!({"sparkSqlApplicationConfig": {"queryList": {}}}), "queryList"),
        (json!({"sparkRApplicationConfig": {}}), "sparkRApplicationConfig"),
    ] {
        let refusal = of_application(fields).unwrap_err();
        assert!(refusal.code == Code::InvalidArgument && refusal.message.contains(named), "{named}: {refusal}");
    }
}
