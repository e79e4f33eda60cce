//! The units that install a cluster's packages and run its initialization actions, and the files that they expect.

use std::collections::BTreeMap;
use std::path::Path;

use hearth_model::cluster::{Cluster, PACKAGE_PROPERTIES, Role, Step};
use hearth_runtime::{Start, UnitSpec};
use serde_json::json;

use crate::config::formats::properties_file;
use crate::config::{properties_of, text};
use crate::hadoop::site_files;
use crate::node::context::{ClusterContext, StorageAccess};
use crate::node::private_folder::PrivateFolder;
use crate::node::view::{ROOT, User};
use crate::node::{environment, home, tools};

const COMMANDS: [&str; 7] = ["bdconfig", "conda", "curl", "get_metadata_value", "hostname", "mamba", "wget"];
/// An action is root already, or else must not become the host's.
const SUDO: &str = r#"#!/bin/sh
while :; do
  case $1 in -u | -g) shift 2 ;; -*) shift ;; *) exec env "$@" ;; esac
done
"#;
const EMPTY_SITE: &str = "<?xml version=\"1.0\"?>\n<configuration>\n</configuration>\n";
/// Starts of the names of the server's variables that say where its own installers and packages are, as opposed to where
/// packages come from.
const DESTINATIONS: [&str; 11] = [
    "CONDA_DEFAULT_ENV",
    "CONDA_EXE",
    "CONDA_PREFIX",
    "CONDA_PYTHON_EXE",
    "CONDA_SHLVL",
    "MAMBA_EXE",
    "MAMBA_ROOT_PREFIX",
    "PIP_PREFIX",
    "PIP_PYTHON",
    "PIP_ROOT",
    "PIP_TARGET",
];

/// The commands that only a customized cluster has, by path in its folder. All are to be executable.
pub fn tool_files(cluster: &ClusterContext) -> BTreeMap<String, String> {
    let in_folder = |folder: &str, name| (format!("{folder}/{name}"), tools::launcher(cluster, name));
    let mut files = BTreeMap::from(COMMANDS.map(|name| in_folder(home::COMMANDS, name)));
    files.insert(format!("{}/sudo", home::COMMANDS), SUDO.into());
    files.extend([in_folder(&format!("{ROOT}/usr/share/google"), "get_metadata_value")]);
    // In a view these hide the host's, from a script that has its own `PATH` or gives the whole path.
    for folder in ["usr/bin", "usr/local/bin"] {
        files.extend(tools::GOOGLES.map(|name| in_folder(&format!("{ROOT}/{folder}"), name)));
    }
    files
}

/// The configuration files that actions may edit, as they start out, by path in the cluster's folder.
pub fn editable_files(cluster: &ClusterContext) -> BTreeMap<String, String> {
    let files = [
        ("spark/conf/spark-defaults.conf", properties_file(&cluster.section("spark"))),
        ("spark/conf/spark-env.sh", String::new()),
        ("hadoop/conf/core-site.xml", EMPTY_SITE.into()),
        ("hive/conf/hive-site.xml", EMPTY_SITE.into()),
    ];
    files.into_iter().map(|(path, content)| (format!("{ROOT}/etc/{path}"), content)).collect()
}

/// The path in the cluster's folder, and the content, of what stands in for the metadata server.
pub fn metadata_file(cluster: &Cluster) -> (&'static str, String) {
    let (config, location) = (cluster.config(), &cluster.private.location);
    let machines = config.gce_cluster_config.clone().unwrap_or_default();
    let mut attributes = BTreeMap::from_iter(machines.metadata);
    attributes.extend(properties_of([
        ("dataproc-bucket", &config.config_bucket),
        ("dataproc-cluster-name", &cluster.public.cluster_name),
        ("dataproc-cluster-uuid", &cluster.public.cluster_uuid),
        ("dataproc-master", &format!("{}-m", cluster.public.cluster_name)),
        ("dataproc-master-additional", ""),
        ("dataproc-region", &location.region),
        ("dataproc-temp-bucket", &config.temp_bucket),
        ("dataproc-worker-count", &cluster.requested(Role::Worker).to_string()),
    ]));
    let name = |role| match role {
        Role::Master => "Master",
        Role::Worker | Role::SecondaryWorker => "Worker",
        Role::Driver => "Driver",
    };
    let roles: BTreeMap<_, _> = cluster.private.nodes.iter().map(|node| (&node.instance, name(node.role))).collect();
    let zone = machines.zone_uri.rsplit('/').next();
    let content = json!({"attributes": attributes, "roles": roles, "project": location.project, "zone": zone});
    ("metadata.json", content.to_string())
}

/// One step on one instance. `image_version` is as the cluster shows it, such as `2.2.60-debian12`.
pub fn initialize(
    cluster: &ClusterContext,
    instance: &str,
    step: &Step,
    image_version: &str,
    storage: &StorageAccess,
    work_dir: &Path,
) -> UnitSpec {
    let mut folder = PrivateFolder::new(work_dir);
    let step = match step {
        Step::Packages => {
            let [conda, pip] = PACKAGE_PROPERTIES.map(|key| cluster.properties.get(key).map_or("", String::as_str));
            json!({"conda": conda, "pip": pip})
        }
        Step::Action { index, uri, .. } => json!({"index": index, "uri": uri, "confined": cluster.view().is_some()}),
    };
    let mut argv = tools::command(cluster, "initialize").to_vec();
    argv.push(text(folder.add("step.json", step.to_string())));

    let mut env = cluster.inherited_env.clone();
    env.retain(|name, _| !DESTINATIONS.iter().any(|start| name.starts_with(start)));
    env.extend(environment::storage_variables(cluster, storage, &mut folder));
    let conf = cluster.folder.join(ROOT).join("etc/spark/conf");
    env.extend(environment::variables(&cluster.without_sparks_region(), &conf, &folder.temporary()));
    site_files::add_files(&mut folder, cluster, storage, None);
    env.insert("HADOOP_CONF_DIR".into(), text(folder.conf()));
    // Scripts often print their environment, and their output is kept in a bucket.
    env.remove("_SPARK_AUTH_SECRET");
    let version = image_version.split(['.', '-']).take(2).collect::<Vec<_>>().join(".");
    env.extend(properties_of([
        ("DATAPROC_IMAGE_VERSION", &version),
        ("DATAPROC_VERSION", &version),
        ("HEARTH_INSTANCE", instance),
        ("HEARTH_MICROMAMBA", &cluster.customization.as_ref().map(|own| text(&own.micromamba)).unwrap_or_default()),
        ("HOSTNAME", instance),
        ("PIP_ROOT_USER_ACTION", "ignore"),
        ("PIP_USER", "0"),
        // No other user exists in the namespace.
        ("TAR_OPTIONS", "--no-same-owner"),
        ("XDG_CACHE_HOME", &text(cluster.folder.join("cache"))),
    ]));
    if cluster.view().is_some() {
        env.extend(properties_of([("USER", "root"), ("LOGNAME", "root")]));
    }
    cluster.confine(UnitSpec { argv, env, files: folder.files, start: Start::Now, pod: None }, work_dir, User::Root)
}
