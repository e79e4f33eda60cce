//! The server's catalogs, and the plugins that they need.

use std::collections::{BTreeMap, BTreeSet};

use super::settings::chosen;
use crate::config::{Properties, properties_of};

const CONNECTOR: &str = "connector.name";
const RESOURCES: &str = "hive.config.resources";
const METASTORE_TIMEOUT: &str = "hive.metastore-timeout";
const MAX_NAME_BYTES: usize = 64;
/// Each is a catalog of the same name.
const DEFAULT_CONNECTORS: [&str; 4] = ["hive", "memory", "tpcds", "tpch"];
/// Those that find tables in a metastore, and read them through Hadoop.
const LAKE_CONNECTORS: [&str; 4] = ["delta_lake", "hive", "hudi", "iceberg"];
/// Plugins that add functions, and take no time to load.
const FUNCTION_PLUGINS: [&str; 2] = ["geospatial", "teradata-functions"];
/// Connectors whose plugin's folder is not their name with hyphens.
const PLUGIN_OF: [(&str, &str); 3] =
    [("gsheets", "google-sheets"), ("localfile", "local-file"), ("trino_thrift", "thrift")];
/// Starts of the keys that would take `gs://` to Google.
const RESERVED: [&str; 3] = ["fs.native-gcs.", "gcs.", "hive.gcs."];

/// Hadoop's files for a lake connector. A catalog's own come between the two.
pub(super) struct SiteFiles<'a> {
    pub cluster: &'a str,
    pub storage: &'a str,
}

pub(super) struct Catalogs {
    pub by_name: BTreeMap<String, Properties>,
    pub warnings: Vec<String>,
}

/// A catalog's name is that of a file, so it is held to these characters.
pub(super) fn split_key(key: &str) -> Result<(&str, &str), String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == '-';
    let is_name = |name: &str| (1..=MAX_NAME_BYTES).contains(&name.len()) && name.chars().all(is_plain);
    key.split_once('.').filter(|(name, key)| is_name(name) && !key.is_empty()).ok_or_else(|| {
        format!("must be CATALOG.KEY, where a catalog's name has up to {MAX_NAME_BYTES} of a-z, 0-9, _ and -")
    })
}

impl Catalogs {
    pub fn new(properties: &Properties) -> Self {
        let defaults = DEFAULT_CONNECTORS.map(|name| (name.to_owned(), properties_of([(CONNECTOR, name)])));
        let (mut by_name, mut warnings) = (BTreeMap::from(defaults), Vec::new());
        for (whole_key, value) in chosen(properties, "-catalog") {
            let problem = match split_key(&whole_key) {
                Err(problem) => problem,
                Ok((_, key)) if RESERVED.iter().any(|start| key.starts_with(start)) => "is Hearth's to set".into(),
                Ok((name, key)) => {
                    let value = if key == CONNECTOR { current_name(&value) } else { value };
                    by_name.entry(name.into()).or_default().insert(key.into(), value);
                    continue;
                }
            };
            warnings.push(format!("Trino's catalog property {whole_key} {problem}, and is ignored."));
        }
        Self { by_name, warnings }
    }

    /// Names of folders.
    pub fn plugins(&self) -> BTreeSet<String> {
        let folder = |connector: &String| match PLUGIN_OF.iter().find(|(name, _)| name == connector) {
            Some((_, folder)) => (*folder).to_owned(),
            None => connector.replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
        };
        let connectors = self.by_name.values().filter_map(|catalog| catalog.get(CONNECTOR));
        connectors.filter(|name| !name.is_empty()).map(folder).chain(FUNCTION_PLUGINS.map(String::from)).collect()
    }

    /// Gives lake connectors the cluster's metastore and file systems, unless they name their own.
    pub fn connect(&mut self, metastore_uri: &str, site: &SiteFiles) {
        for catalog in self.by_name.values_mut() {
            let Some(connector) = catalog.get(CONNECTOR).filter(|name| LAKE_CONNECTORS.contains(&name.as_str())) else {
                continue;
            };
            let mut whole = lake_defaults(connector);
            if uses_thrift(catalog) {
                whole.insert("hive.metastore.uri".into(), metastore_uri.into());
                // The metastore starts at the first call. Trino refuses this setting beside its older name.
                if !catalog.contains_key(METASTORE_TIMEOUT) {
                    whole.insert("hive.metastore.thrift.client.read-timeout".into(), "5m".into());
                }
            }
            whole.append(catalog);
            let files = [Some(site.cluster), whole.get(RESOURCES).map(String::as_str), Some(site.storage)];
            let files = files.into_iter().flatten().collect::<Vec<_>>().join(",");
            whole.insert(RESOURCES.into(), files);
            *catalog = whole;
        }
    }
}

/// Presto's names for connectors that Trino has renamed.
fn current_name(connector: &str) -> String {
    match connector.trim() {
        "hive-hadoop2" => "hive",
        "delta" | "delta-lake" => "delta_lake",
        other => other,
    }
    .into()
}

fn uses_thrift(catalog: &Properties) -> bool {
    let is = |key: &str, default: &str| catalog.get(key).is_none_or(|kind| kind.eq_ignore_ascii_case(default));
    is("hive.metastore", "thrift") && is("iceberg.catalog.type", "hive_metastore")
}

/// Nothing is cached between queries, since Hive and Spark change the same tables.
fn lake_defaults(connector: &str) -> Properties {
    let mut defaults = match connector {
        "hive" => properties_of([
            ("hive.hive-views.enabled", "true"),
            ("hive.metastore-stats-cache-ttl", "0s"),
            ("hive.non-managed-table-writes-enabled", "true"),
            ("hive.security", "allow-all"),
            // One path would have to serve as the staging folder on the host and on HDFS.
            ("hive.temporary-staging-directory-enabled", "false"),
        ]),
        "delta_lake" => properties_of([
            ("delta.metadata.cache-ttl", "0s"),
            ("delta.metadata.live-files.cache-ttl", "0s"),
            ("delta.register-table-procedure.enabled", "true"),
        ]),
        "iceberg" => properties_of([("iceberg.register-table-procedure.enabled", "true")]),
        _ => Properties::new(),
    };
    // Trino would let everyone on the host write to the folders that it makes.
    defaults.insert("hive.fs.new-directory-permissions".into(), "skip".into());
    defaults
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_catalog_of_the_users_own_gets_the_clusters_storage_last() {
        let mut catalogs = Catalogs::new(&properties_of([
            ("presto-catalog:onprem.connector.name", "hive-hadoop2"),
            ("presto-catalog:onprem.hive.config.resources", "/own.xml"),
            ("presto-catalog:onprem.hive.metastore.uri", "thrift://own"),
            ("presto-catalog:onprem.hive.gcs.json-key-file-path", "/key.json"),
            ("trino-catalog:rest.connector.name", "iceberg"),
            ("trino-catalog:rest.iceberg.catalog.type", "rest"),
            ("trino-catalog:lake.connector.name", "delta_lake"),
        ]));
        catalogs.connect("thrift://cluster", &SiteFiles { cluster: "cluster.xml", storage: "storage.xml" });
        let metastore = |name: &str| catalogs.by_name[name].get("hive.metastore.uri").map(String::as_str);
        assert_eq!(["onprem", "lake", "rest"].map(metastore), [Some("thrift://own"), Some("thrift://cluster"), None]);
        assert_eq!(catalogs.by_name["onprem"][RESOURCES], "cluster.xml,/own.xml,storage.xml");
        assert!(matches!(&catalogs.warnings[..], [only] if only.contains("json-key-file-path")));
        let plugins = ["delta-lake", "geospatial", "hive", "iceberg", "memory", "teradata-functions", "tpcds", "tpch"];
        assert_eq!(Vec::from_iter(catalogs.plugins()), plugins);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_name_leaves_its_folder(name in "[a./\\\\é ]{0,5}", connector in "[a./_ ]{0,5}") {
            let catalogs = Catalogs::new(&properties_of([(&format!("trino-catalog:{name}.{CONNECTOR}"), &connector)]));
            for name in catalogs.by_name.keys().chain(&catalogs.plugins()) {
                prop_assert!(!name.is_empty() && !name.contains(['/', '.', '\\']), "{name}");
            }
        }
    }
}
