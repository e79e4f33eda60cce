//! What a SparkR job adds to a driver.

use hearth_images::Addon;

use crate::config::{Properties, properties_of, text};
use crate::job_type::workload::{Program, Workload};
use crate::node::context::ClusterContext;
use crate::node::private_folder::PrivateFolder;

/// R refuses a temporary folder whose path has a space, so this gives the folder another path. The JVM reads files
/// there too, so the path names the process.
const RSCRIPT_WITH_SPACES: &str = r#"#!/bin/sh
exec 9<"$TMPDIR"
TMPDIR=/proc/$$/fd/9 exec "$HEARTH_RSCRIPT" "$@"
"#;

pub(super) fn addon(workload: &Workload) -> Option<Addon> {
    matches!(workload.program, Program::R { .. }).then_some(Addon::R)
}

/// `hearth.RHome` fills the Spark home that this names.
pub(crate) fn prepare(
    cluster: &ClusterContext,
    properties: &mut Properties,
    env: &mut Properties,
    folder: &mut PrivateFolder,
) {
    let r = cluster.install.addon(Addon::R).prefix.join("lib/R");
    let home = text(folder.path.join("spark"));
    properties.extend(properties_of([
        ("spark.hearth.r.package", &text(r.join("library/SparkR"))),
        ("spark.hearth.r.sparkHome", &text(cluster.spark_home())),
    ]));
    let mut rscript = text(r.join("bin/Rscript"));
    if home.contains(' ') {
        env.insert("HEARTH_RSCRIPT".into(), rscript.clone());
        properties.insert("spark.executorEnv.HEARTH_RSCRIPT".into(), rscript);
        rscript = text(folder.add("spark/R/Rscript", RSCRIPT_WITH_SPACES.into()));
    }
    properties.entry("spark.r.command".into()).or_insert(rscript);
    // Executors' pods have been given their image's home.
    properties.entry("spark.executorEnv.SPARK_HOME".into()).or_insert_with(|| home.clone());

    let path = env.get("PATH").map_or("", String::as_str);
    env.extend(properties_of([
        ("HEARTH_ENGINE", cluster.install.engine.name()),
        ("PATH", &format!("{}:{path}", text(r.join("bin")))),
        ("R_PROFILE", &text(folder.add("conf/profile.R", include_str!("profile.R").into()))),
        ("SPARKR_SUPPRESS_DEPRECATION_WARNING", "1"),
        ("SPARK_HOME", &home),
    ]));
    // A library of the job's own, so that what one job installs does not change the next.
    let library = env.entry("R_LIBS_USER".into()).or_insert_with(|| format!("{home}/R/lib"));
    properties.entry("spark.executorEnv.R_LIBS_USER".into()).or_insert_with(|| library.clone());
}
