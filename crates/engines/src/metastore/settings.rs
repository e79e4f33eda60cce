//! The part of `hive-site.xml` that says where the catalog is.

use std::path::Path;

use crate::config::{Properties, properties_of, text};
use crate::node::context::ClusterContext;

pub(crate) const WAREHOUSE: &str = "hive.metastore.warehouse.dir";

pub(crate) enum Catalog<'a> {
    /// Derby, in this process, with the database and warehouse in a folder.
    Embedded(&'a Path),
    /// The cluster's metastore.
    Served { port: u16 },
}

/// What `MetastoreTemplate.java` reads. A cluster that has its own database or mapping does without the template.
fn template(cluster: &ClusterContext, database: &Path) -> Properties {
    let is_own = |key: &String| key.starts_with("javax.jdo.") || key.starts_with("datanucleus.");
    if cluster.install.class_data.as_os_str().is_empty() || cluster.section("hive").keys().any(is_own) {
        return Properties::new();
    }
    let template = text(cluster.install.metastore_template());
    properties_of([("hearth.metastore.template", &template), ("hearth.metastore.database", &text(database))])
}

pub(crate) fn settings(cluster: &ClusterContext, catalog: Catalog, temporary: &Path) -> Properties {
    let mut site = properties_of([("hive.exec.scratchdir", &format!("file:{}", text(temporary.join("hive"))))]);
    let folder = match catalog {
        Catalog::Embedded(folder) => {
            site.extend(properties_of([
                ("datanucleus.schema.autoCreateAll", "true"),
                ("hive.metastore.schema.verification", "false"),
                (
                    "javax.jdo.option.ConnectionURL",
                    &format!("jdbc:derby:{};create=true", text(folder.join("metastore"))),
                ),
            ]));
            site.extend(template(cluster, &folder.join("metastore")));
            folder
        }
        Catalog::Served { port } => {
            site.extend(properties_of([
                ("hive.metastore.uris", &format!("thrift://127.0.0.1:{port}")),
                // Enough to outlast the replacement of a metastore that has ended.
                ("hive.metastore.connect.retries", "30"),
                ("hive.metastore.failure.retries", "3"),
            ]));
            &cluster.catalog_folder
        }
    };
    site.insert(WAREHOUSE.into(), format!("file:{}", text(folder.join("warehouse"))));
    site.extend(cluster.section("hive"));
    site
}
