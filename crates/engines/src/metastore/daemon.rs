//! The metastore's process.

use std::path::Path;

use hearth_runtime::UnitSpec;

use super::settings::{Catalog, settings};
use crate::config::Properties;
use crate::config::formats::site_file;
use crate::hadoop::site_files;
use crate::jvm;
use crate::node::context::{ClusterContext, StorageAccess};
use crate::node::on_demand::on_first_connection;
use crate::node::private_folder::PrivateFolder;

/// The Hive metastore, which starts at the first connection to `port`, or to any free one for 0.
pub fn metastore(cluster: &ClusterContext, port: u16, storage: &StorageAccess, work_dir: &Path) -> UnitSpec {
    let mut folder = PrivateFolder::new(work_dir);
    let mut hive: Properties = settings(cluster, Catalog::Embedded(&cluster.catalog_folder), &folder.temporary());
    hive.remove("hive.metastore.uris");
    folder.add("conf/hive-site.xml", site_file(&hive));
    site_files::add_files(&mut folder, cluster, storage, None);
    let conf = folder.conf();
    on_first_connection(cluster, jvm::daemon(cluster, folder, &conf, &["hearth.Metastore"]), None, port)
}
