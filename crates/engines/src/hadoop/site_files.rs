//! The site files through which every engine finds its file systems and YARN. Each unit has its own,
//! since it has its own token and temporary folder.

use std::path::Path;

use super::settings::{self, Submitter};
use crate::config::formats::site_file;
use crate::config::{Properties, connector, properties_of, text};
use crate::node::context::{ClusterContext, JobContext, StorageAccess};
use crate::node::environment;
use crate::node::private_folder::{LEASE, PrivateFolder};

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
    site.extend(settings::with_hdfs(cluster, cluster.section("core")));
    site.extend(connector::fixed_settings());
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
    for (name, content) in settings::client_files(cluster, &submitter) {
        folder.add(&format!("conf/{name}"), content);
    }
    if job.is_some() {
        folder.add(LEASE, String::new());
    }
}
