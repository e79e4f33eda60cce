//! Trino's command line: as a job's driver, and as a command for other jobs.

use hearth_images::Addon;
use hearth_model::cluster::OnDemandDaemon;
use hearth_runtime::UnitSpec;

use super::catalogs::Catalogs;
use super::server::port_of;
use super::settings::Settings;
use crate::config::formats::shell_words;
use crate::config::{Properties, properties_of, text};
use crate::hadoop::site_files;
use crate::job_type::CLIENT_MEMORY_MB;
use crate::job_type::plan::driver_plan;
use crate::job_type::workload::Workload;
use crate::jvm;
use crate::jvm::log4j2::log_files;
use crate::node::context::{ClusterContext, JobContext};
use crate::node::environment;
use crate::node::private_folder::PrivateFolder;
use crate::node::view::User;

/// A request to the server's port has Trino installed, and is answered once it runs.
const AWAIT_SERVER: &str = "import http.client as h, sys; c = h.HTTPConnection(sys.argv[1]); \
                            c.request('HEAD', '/'); c.getresponse()";

/// The driver's output starts with a warning for each of the cluster's Trino properties that had to be changed.
pub(super) fn driver(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    let mut folder = PrivateFolder::new(&job.work_dir);
    let (conf, temporary) = (folder.conf(), folder.temporary());
    site_files::add_files(&mut folder, cluster, &job.storage, Some(job));
    for (name, content) in log_files(&workload.log_levels, &Properties::new()) {
        folder.add(&format!("conf/{name}"), content);
    }
    let mut warnings = Settings::new(&cluster.properties, &cluster.sizing, &cluster.host).warnings;
    warnings.extend(Catalogs::new(&cluster.properties).warnings);
    let plan = folder.add("plan.json", driver_plan(cluster, workload, &warnings).to_string());

    let mut options = jvm::common_options(&temporary, &conf);
    options.extend(java_options(cluster));
    // Spark's jars come last, for the Hadoop client that fetches a script.
    let class_path = class_path(cluster).into_iter().chain([text(&conf)]).collect();
    let mut argv = jvm::before_image_jars(cluster, CLIENT_MEMORY_MB, class_path, options).argv();
    argv.extend(["hearth.TrinoDriver", &text(plan), "--catalog=hive", "--schema=default"].map(String::from));
    argv.extend(is_debugged(&workload.log_levels).then(|| "--debug".into()));

    let env = environment::variables(&cluster.without_sparks_region(), &conf, &temporary);
    cluster.confine(UnitSpec { argv, env, files: folder.files, ..UnitSpec::default() }, &job.work_dir, User::Server)
}

/// The commands `trino` and `presto`. They find the secret in a job's environment.
pub(super) fn cluster_files(cluster: &ClusterContext) -> Properties {
    if !cluster.ports.contains_key(&OnDemandDaemon::Trino) {
        return Properties::new();
    }
    let marker = shell_words(&[text(&cluster.install.addon(Addon::Trino).marker)]);
    let address = format!("127.0.0.1:{}", port_of(cluster, OnDemandDaemon::Trino));
    let install = shell_words(&[text(&cluster.install.python), "-Ic".into(), AWAIT_SERVER.into(), address]);
    let mut options = java_options(cluster);
    options.push("-XX:-UsePerfData".into());
    let class_path = class_path(cluster).into_iter().chain([text(&cluster.install.hearth_jar)]).collect();
    let java = shell_words(&jvm::java(cluster, CLIENT_MEMORY_MB, class_path, options).argv());
    let script = format!(
        "#!/bin/sh\ntest -e {marker} || {install} || exit\n\
         exec {java} \"-Djava.io.tmpdir=${{TMPDIR:-/tmp}}\" hearth.TrinoCommand \"$@\"\n"
    );
    properties_of([("bin/presto", &script), ("bin/trino", &script)])
}

fn class_path(cluster: &ClusterContext) -> [String; 2] {
    let addon = cluster.install.addon(Addon::Trino);
    [text(&addon.hearth_jar), text(addon.jars.join("*"))]
}

fn java_options(cluster: &ClusterContext) -> Vec<String> {
    let port = format!("-Dhearth.trino.port={}", port_of(cluster, OnDemandDaemon::Trino));
    let own = ["-XX:+UseSerialGC", "-Dorg.jline.terminal.dumb=true", &port];
    let archive = jvm::archive(&cluster.install.addon(Addon::Trino).class_data);
    jvm::COORDINATING.iter().chain(&own).map(ToString::to_string).chain(archive).collect()
}

/// The command line logs next to nothing. What it has instead is an option that adds the server's stack to a failure.
fn is_debugged(levels: &Properties) -> bool {
    let level = ["io.trino.cli", "io.trino", "io", "root"].iter().find_map(|name| levels.get(*name));
    level.is_some_and(|level| ["all", "trace", "debug"].iter().any(|verbose| level.eq_ignore_ascii_case(verbose)))
}
