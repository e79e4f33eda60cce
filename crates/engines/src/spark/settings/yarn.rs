//! Properties that Dataproc or YARN acts on as it places a Spark job, and that Spark itself would pass over.

use crate::config::{Properties, under};
use crate::job_type::workload::Workload;

pub(crate) const DRIVER_VARIABLE: &str = "spark.dataproc.driverEnv.";
pub(crate) const YARN_JARS: &str = "spark.yarn.dist.jars";

/// `asked` are the job's properties over the cluster's, as they were given.
pub(crate) fn driver_variables(asked: &Properties) -> Properties {
    // In cluster mode, YARN's application master is the driver.
    let is_master = asked.get("spark.submit.deployMode").is_some_and(|mode| mode.trim() == "cluster");
    let mut variables = if is_master { under(asked, "spark.yarn.appMasterEnv.") } else { Properties::new() };
    variables.extend(under(asked, DRIVER_VARIABLE));
    variables
}

/// Adds the files that YARN would distribute to the workload's own. Those that are given as `URI#NAME` are returned
/// apart, by that name.
pub(crate) fn add_yarn_inputs(workload: &mut Workload, asked: &Properties) -> Properties {
    let uris = |key: &str| {
        let entries = asked.get(key).into_iter().flat_map(|uris| uris.split(',')).map(str::trim);
        entries.filter(|entry| !entry.is_empty())
    };
    workload.archives.extend(uris("spark.yarn.dist.archives").map(String::from));
    let mut named = Properties::new();
    for (key, list) in [
        ("spark.yarn.dist.files", &mut workload.files),
        (YARN_JARS, &mut workload.jars),
        ("spark.yarn.dist.pyFiles", &mut workload.python_files),
    ] {
        for entry in uris(key) {
            let (uri, name) = entry.rsplit_once('#').unwrap_or((entry, ""));
            named.extend((!name.is_empty()).then(|| (name.to_owned(), uri.to_owned())));
            list.extend((name.is_empty() || !key.ends_with(".files")).then(|| uri.to_owned()));
        }
    }
    named
}

/// In local mode the driver runs the tasks, so it needs the system properties that were meant for executors. Those
/// that start with `user.` are left out, since they would change the session's time zone or locale too.
pub(crate) fn task_options(properties: &Properties) -> Vec<String> {
    let mut options = super::chosen_options(properties, "executor");
    options.retain(|option| option.starts_with("-D") && !option.starts_with("-Duser."));
    options
}
