//! What every unit of a cluster has in common: its environment and its guards.

use std::path::Path;

use serde_json::json;

use super::context::{ClusterContext, StorageAccess, added_class_path};
use super::home;
use super::private_folder::PrivateFolder;
use crate::config::{Properties, properties_of, text};

const LOOPBACK: &str = "127.0.0.1,localhost";
const REFUSING_ADDRESS: &str = "127.0.0.1:1";
/// Starts of the names of the server's variables that only initialization gets, since they may hold an index's password.
const INSTALLER_VARIABLES: [&str; 3] = ["PIP_", "CONDA", "MAMBA"];
/// Google's libraries warn of the engine's versions of Python and gRPC, which a job cannot change.
const IGNORED_WARNINGS: &str = "ignore::FutureWarning:google.api_core._python_version_support,\
                                ignore::FutureWarning:google.auth.transport.grpc";

/// The [`variables`] that keep Spark on loopback and in one folder, and so have no place in a pod.
pub(crate) const ON_THE_HOST: [&str; 4] =
    ["SPARK_LOCAL_DIRS", "SPARK_LOCAL_HOSTNAME", "SPARK_LOCAL_IP", "_SPARK_AUTH_SECRET"];
/// Starts of the names of the [`variables`] that no user's value replaces.
const FIXED: [&str; 9] = [
    "GCE_METADATA_",
    "HADOOP_CONF_DIR",
    "JAVA_HOME",
    "SPARK_CONF_DIR",
    "SPARK_DIST_CLASSPATH",
    "SPARK_HOME",
    "SPARK_LOCAL_",
    "SPARK_SCALA_VERSION",
    "_SPARK_AUTH_SECRET",
];

pub(crate) fn variables(cluster: &ClusterContext, conf: &Path, temporary: &Path) -> Properties {
    let install = &cluster.install;
    let mut env = cluster.inherited_env.clone();
    env.retain(|name, _| !INSTALLER_VARIABLES.iter().any(|start| name.starts_with(start)));
    env.extend(home::variables(cluster));
    env.extend(properties_of([
        ("PYSPARK_PYTHON", &text(cluster.python())),
        ("PYTHONNOUSERSITE", "1"),
        ("PYTHONWARNINGS", IGNORED_WARNINGS),
        ("TMPDIR", &text(temporary)),
    ]));
    add_chosen(cluster, &mut env, cluster.section("spark-env"));
    env.extend(properties_of([
        ("GCE_METADATA_HOST", REFUSING_ADDRESS),
        ("GCE_METADATA_IP", REFUSING_ADDRESS),
        ("GCE_METADATA_ROOT", REFUSING_ADDRESS),
        ("HADOOP_CONF_DIR", &text(conf)),
        ("JAVA_HOME", &text(&install.java_home)),
        ("SPARK_CONF_DIR", &text(conf)),
        ("SPARK_DIST_CLASSPATH", &added_class_path(install)),
        ("SPARK_HOME", &text(cluster.spark_home())),
        ("SPARK_LOCAL_DIRS", &text(temporary)),
        ("SPARK_LOCAL_HOSTNAME", "127.0.0.1"),
        ("SPARK_LOCAL_IP", "127.0.0.1"),
        ("SPARK_SCALA_VERSION", install.engine.scala()),
        ("_SPARK_AUTH_SECRET", &cluster.secret),
    ]));
    env
}

/// Lays a user's variables over `env`, as far as they leave its guards alone.
pub(crate) fn add_chosen(cluster: &ClusterContext, env: &mut Properties, chosen: Properties) {
    for (name, value) in chosen.into_iter().filter(|(name, _)| !is_fixed(name)) {
        let value = expand_own_name(&name, &value, env.get(&name).map_or("", String::as_str));
        env.insert(name, value);
    }
    env.entry("PATH".into()).and_modify(|path| *path = cluster.guarded_path(path));
    for name in ["NO_PROXY", "no_proxy"] {
        let hosts = env.entry(name.into()).or_insert_with(|| LOOPBACK.into());
        if !hosts.starts_with(LOOPBACK) {
            *hosts = format!("{LOOPBACK},{hosts}");
        }
    }
}

pub(crate) fn is_fixed(name: &str) -> bool {
    FIXED.iter().any(|start| name.starts_with(start))
}

/// Reads `PATH=${PATH}:/more` as a shell would. No other variable is expanded.
fn expand_own_name(name: &str, value: &str, earlier: &str) -> String {
    let value = value.replace(&format!("${{{name}}}"), earlier);
    let plain = format!("${name}");
    let mut parts = value.split(&plain);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let is_longer_name = part.starts_with(|c: char| c == '_' || c.is_ascii_alphanumeric());
        text + if is_longer_name { &plain } else { earlier } + part
    })
}

/// Points Google's Python library at Hearth's storage, unless the cluster sets these variables itself.
pub(crate) fn storage_variables(
    cluster: &ClusterContext,
    storage: &StorageAccess,
    folder: &mut PrivateFolder,
) -> Properties {
    // This kind of credential needs no key and names its own token endpoint. With an audience that is no workforce
    // pool, the library has nothing to look up at Google.
    let credentials = json!({
        "type": "external_account_authorized_user",
        "audience": "hearth",
        "client_id": "hearth",
        "client_secret": "none",
        "refresh_token": storage.token,
        "token_url": format!("{}/token", storage.endpoint),
    });
    let file = text(folder.add("credentials.json", credentials.to_string()));
    let mut variables = properties_of([
        ("API_ENDPOINT_OVERRIDE", &storage.endpoint),
        ("GOOGLE_APPLICATION_CREDENTIALS", &file),
        ("GOOGLE_CLOUD_PROJECT", &cluster.project),
    ]);
    let own = cluster.section("spark-env");
    variables.retain(|name, _| !own.contains_key(name));
    variables.extend(properties_of([("HEARTH_CREDENTIALS", &file)]));
    if let Some(authority) = &storage.authority {
        variables.insert("HEARTH_AUTHORITY_FILE".into(), text(folder.add("authority.pem", authority.clone())));
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_can_extend_itself() {
        assert_eq!(expand_own_name("PATH", "/a:$PATH:${PATH}:$PATHS:$HOME", "/b"), "/a:/b:/b:$PATHS:$HOME");
    }
}
