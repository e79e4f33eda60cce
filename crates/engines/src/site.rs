//! Hadoop's and Hive's settings. Each unit has its own files, since it has its own token and temporary folder.

use std::path::Path;

use crate::context::text;
use crate::environment::{self, PrivateFolder};
use crate::formats::site_file;
use crate::hadoop::{self, Submitter};
use crate::{ClusterContext, JobContext, Properties, StorageAccess, properties_of};

pub(crate) const WAREHOUSE: &str = "hive.metastore.warehouse.dir";

/// Keeps the connector on Hearth's endpoint and token. Each other choice would reach Google.
pub(crate) fn fixed_connector_settings() -> Properties {
    properties_of([
        ("fs.gs.auth.type", "ACCESS_TOKEN_PROVIDER"),
        ("fs.gs.auth.access.token.provider", "hearth.TokenProvider"),
        ("fs.gs.client.type", "HTTP_API_CLIENT"),
        ("fs.gs.cloud.logging.enable", "false"),
        ("fs.gs.grpc.enable", "false"),
        ("fs.gs.hierarchical.namespace.folders.enable", "false"),
        ("fs.gs.metrics.sink", "NONE"),
    ])
}

/// Settings that would trade the token at Google for another account's.
pub(crate) fn is_impersonation(key: &str) -> bool {
    key.starts_with("fs.gs.auth.impersonation.") || key.starts_with("google.cloud.auth.")
}

/// Without `storage`, the connector is pointed at a port that refuses.
pub(crate) fn core(cluster: &ClusterContext, storage: Option<&StorageAccess>, temporary: &Path) -> Properties {
    let mut site = properties_of([
        ("fs.gs.impl", "com.google.cloud.hadoop.fs.gcs.GoogleHadoopFileSystem"),
        ("fs.AbstractFileSystem.gs.impl", "com.google.cloud.hadoop.fs.gcs.GoogleHadoopFS"),
        ("fs.gs.project.id", &cluster.project),
        // The pauses between these add up to minutes, which rides out a restart of the server.
        ("fs.gs.http.max.retry", "14"),
        // Each open file holds a buffer of this size, and heaps here are small.
        ("fs.gs.outputstream.upload.chunk.size", "8388608"),
        ("hadoop.tmp.dir", &text(temporary)),
        // MapReduce in a driver would run its jars from under /tmp/hadoop, which is whoever's who made it first.
        ("mapreduce.jobtracker.staging.root.dir", "${hadoop.tmp.dir}/mapred/staging"),
    ]);
    site.extend(hadoop::with_hdfs(cluster, cluster.section("core")));
    site.extend(fixed_connector_settings());
    let endpoint = storage.map_or("http://127.0.0.1:1", |storage| &storage.endpoint);
    site.insert("fs.gs.storage.root.url".into(), format!("{endpoint}/"));
    site.insert("fs.gs.auth.hearth.token".into(), storage.map_or("none", |storage| &storage.token).into());
    site.extend(storage.and_then(|storage| Some(("fs.gs.auth.hearth.authority".into(), storage.authority.clone()?))));
    site
}

/// Writes Hadoop's site files into the unit's `conf` folder, and for a driver, the lease of its YARN applications.
pub(crate) fn add_files(
    folder: &mut PrivateFolder,
    cluster: &ClusterContext,
    storage: &StorageAccess,
    job: Option<&JobContext>,
) {
    add_files_with(folder, cluster, storage, job, &Properties::new());
}

/// The same, with a job's own Hadoop properties over the cluster's.
pub(crate) fn add_files_with(
    folder: &mut PrivateFolder,
    cluster: &ClusterContext,
    storage: &StorageAccess,
    job: Option<&JobContext>,
    properties: &Properties,
) {
    let mut core = core(cluster, Some(storage), &folder.temporary());
    core.extend(properties.clone());
    folder.add("conf/core-site.xml", site_file(&core));
    if job.is_some_and(|job| job.pods.is_some()) {
        return;
    }
    let variables = job.map(|_| environment::storage_variables(cluster, storage, folder)).unwrap_or_default();
    let submitter = Submitter { conf: &folder.conf(), unit: job.map(|job| job.unit.as_str()), variables, properties };
    for (name, content) in hadoop::client_files(cluster, &submitter) {
        folder.add(&format!("conf/{name}"), content);
    }
    if job.is_some() {
        folder.add(crate::services::LEASE, String::new());
    }
}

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

pub(crate) fn hive(cluster: &ClusterContext, catalog: Catalog, temporary: &Path) -> Properties {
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
