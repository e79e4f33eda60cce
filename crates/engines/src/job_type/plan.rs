//! The JSON form of `hearth.Plan`, which every kind of driver reads.

use serde_json::{Value, json};

use super::image_files::image_files;
use super::workload::{Program, Script, Workload};
use crate::node::context::ClusterContext;

/// A driver may set further keys, which `hearth.Plan` must have.
pub(crate) fn driver_plan(cluster: &ClusterContext, workload: &Workload, warnings: &[String]) -> Value {
    let (key, program) = match &workload.program {
        Program::Jar { uri } => ("mainJar", json!(uri)),
        Program::Class { name } => ("mainClass", json!(name)),
        Program::Python { uri } => ("mainPython", json!(uri)),
        Program::R { uri } => ("mainR", json!(uri)),
        Program::Sql { script: Script::File { uri }, variables } => {
            ("sql", json!({"uri": uri, "variables": variables}))
        }
        Program::Sql { script: Script::Queries(queries), variables } => {
            ("sql", json!({"queries": queries, "variables": variables}))
        }
    };
    let mut plan = json!({
        key: program,
        "warnings": warnings,
        "imageFiles": image_files(&cluster.install),
        "args": workload.args,
        "jars": workload.jars,
        "pythonFiles": workload.python_files,
        "files": workload.files,
        "archives": workload.archives,
        "properties": workload.properties,
        "continueOnFailure": workload.continue_on_failure,
        "outputFormat": "",
        "clientTags": [],
    });
    for (key, value) in &workload.plan_entries {
        plan[key] = value.clone();
    }
    plan
}
