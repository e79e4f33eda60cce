//! A cluster's Spark history server.

use std::path::Path;

use hearth_runtime::UnitSpec;

use super::settings;
use crate::config::formats::properties_file;
use crate::config::{properties_of, text};
use crate::hadoop::site_files;
use crate::jvm;
use crate::node::context::{ClusterContext, StorageAccess};
use crate::node::on_demand::on_first_connection;
use crate::node::private_folder::PrivateFolder;

pub(crate) fn server(cluster: &ClusterContext, port: u16, storage: &StorageAccess, work_dir: &Path) -> UnitSpec {
    let mut properties = properties_of([
        ("spark.history.fs.update.interval", "2s"),
        // The heap is small, and each application that has been opened stays in it.
        ("spark.history.retainedApplications", "10"),
        // The connector's default also lists every object under the start of the pattern.
        ("spark.hadoop.fs.gs.glob.algorithm", "DEFAULT"),
    ]);
    let is_for_history = |key: &str| key.starts_with("spark.history.") || key.starts_with("spark.ui.retained");
    properties.extend(cluster.section("spark").into_iter().filter(|(key, _)| is_for_history(key)));
    properties.extend(settings::fixed(cluster));

    let mut folder = PrivateFolder::new(work_dir);
    site_files::add_files(&mut folder, cluster, storage, None);
    let (file, conf) = (folder.add("conf/spark-defaults.conf", properties_file(&properties)), folder.conf());
    on_first_connection(cluster, jvm::daemon(cluster, folder, &conf, &["hearth.History", &text(file)]), None, port)
}
