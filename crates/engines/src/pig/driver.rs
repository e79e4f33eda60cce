//! A Pig job's driver. It has Hive's jars and settings too, for HCatalog.

use hearth_images::Addon;
use hearth_runtime::UnitSpec;

use crate::config::formats::properties_file;
use crate::config::{Properties, properties_of, text};
use crate::hive;
use crate::hive::client::{HiveClient, IN_DRIVER_BYTES, add_job_properties};
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, JobContext};
use crate::node::private_folder::PrivateFolder;

const PIGGYBANK_JAR: &str = "piggybank-0.17.0.jar";
/// Leaves each MapReduce job's progress and summary in the output.
const LEVELS: [(&str, &str); 3] = [
    ("org.apache.pig.backend.hadoop.executionengine.mapReduceLayer.MapReduceLauncher", "INFO"),
    ("org.apache.pig.data.SchemaTupleBackend", "ERROR"),
    ("org.apache.pig.tools.pigstats.mapreduce.SimplePigStats", "INFO"),
];

pub(super) fn driver(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    let mut settings = properties_of([
        // Pig gives this folder to every input's file system, and the connector refuses one that names HDFS.
        ("mapreduce.job.working.dir", "/user/${user.name}"),
        ("pig.ats.enabled", "false"),
        ("pig.auto.local.input.maxbytes", IN_DRIVER_BYTES),
        ("pig.jobcontrol.sleep", "100"),
        ("stop.on.failure", &(!workload.continue_on_failure).to_string()),
    ]);
    settings.extend(cluster.section("pig"));
    add_job_properties(&mut settings, workload);
    // For work that it runs in the driver, Pig puts MapReduce's defaults back. `hearth.PigJob` looks at the script too.
    let own = [cluster.section("mapred"), cluster.section("pig"), workload.properties.clone()];
    let tunes_mapreduce = own.iter().flat_map(Properties::keys).any(|key| key.starts_with("mapred"));
    settings.entry("pig.auto.local.enabled".into()).or_insert_with(|| (!tunes_mapreduce).to_string());
    let mut warnings = Vec::new();
    if let Some(engine) = settings.get("exectype").filter(|engine| !runs_on_mapreduce(engine)) {
        warnings.push(format!("exectype={engine} is ignored: Hearth runs Pig on MapReduce"));
        settings.insert("exectype".into(), "mapreduce".into());
    }
    let mut folder = PrivateFolder::new(&job.work_dir);
    folder.add("conf/pig.properties", properties_file(&settings));

    let piggybank = text(cluster.install.addon(Addon::Pig).jars.join(PIGGYBANK_JAR));
    let program = HiveClient {
        main_class: "hearth.PigJob",
        addons: &[Addon::Pig, Addon::Hive],
        folder,
        warnings,
        image_files: properties_of([(r"/usr/lib/pig/(lib/)?piggybank[^/]*\.jar", &piggybank)]),
        default_levels: &LEVELS,
        log_settings: cluster.section("pig-log4j"),
    };
    hive::client::client(cluster, job, workload, program)
}

fn runs_on_mapreduce(engine: &str) -> bool {
    ["local", "mapred", "mapreduce", "mr"].iter().any(|name| engine.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_jar_that_stands_for_the_images_is_locked() {
        let (name, version) = PIGGYBANK_JAR.trim_end_matches(".jar").rsplit_once('-').unwrap();
        assert!(include_str!("../../../images/locks/pig.jars").contains(&format!(":{name}:{version}")));
    }
}
