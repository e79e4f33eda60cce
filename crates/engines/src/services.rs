//! Daemons that start at the first connection to their port.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use hearth_images::Addon;
use hearth_model::cluster::Service;
use hearth_runtime::{Start, UnitSpec};

use crate::context::text;
use crate::environment::PrivateFolder;
use crate::{ClusterContext, StorageAccess, daemons, hadoop, history, tools, trino};

/// In the cluster's folder: the instances that HDFS and YARN run on.
pub const NODES_FILE: &str = "nodes";
/// In a driver's private folder.
pub(crate) const LEASE: &str = "lease";

/// Reports the add-on `$1` as needed, which has the server install it, and waits for its marker `$0`. The unit cannot
/// install it itself, since a cluster's view has the cache read-only.
const AWAIT_ADDON: &str = r#"if ! test -e "$0"; then
  printf '{"needs": "%s"}' "$1" > "$HEARTH_REPORT_FILE.draft" && mv "$HEARTH_REPORT_FILE.draft" "$HEARTH_REPORT_FILE" || exit
  until test -e "$0"; do sleep 0.2 || exit; done
fi
shift; exec "$@""#;

/// Files to write under the cluster's folder before any daemon starts, by relative path. They hold no secret. Those
/// that start with `#!` are programs.
pub fn cluster_files(cluster: &ClusterContext) -> BTreeMap<String, String> {
    [daemons::cluster_files, hadoop::cluster_files, tools::cluster_files, trino::cluster_files]
        .iter()
        .flat_map(|files| files(cluster))
        .collect()
}

/// The service's unit, on `port` or on any free one for 0.
pub fn service(
    cluster: &ClusterContext,
    service: Service,
    port: u16,
    storage: &StorageAccess,
    work_dir: &Path,
) -> UnitSpec {
    let (mut spec, addon) = match service {
        Service::Hdfs => (hadoop::hdfs(cluster, storage, work_dir), Some(Addon::Hadoop)),
        Service::Metastore => (daemons::metastore(cluster, port, storage, work_dir), None),
        Service::Yarn => (hadoop::yarn(cluster, storage, work_dir), Some(Addon::Hadoop)),
        Service::Trino => (trino::server(cluster, storage, work_dir), Some(Addon::Trino)),
        Service::History => (history::server(cluster, storage, work_dir), None),
    };
    if let Some(addon) = addon {
        let marker = text(&cluster.install.addon(addon).marker);
        spec.argv.splice(..0, ["/bin/sh", "-c", AWAIT_ADDON, &marker, addon.name()].map(str::to_owned));
    }
    if service == Service::Yarn {
        spec.env.insert("HEARTH_LEASE".into(), text(lease(&cluster.work_dirs)));
    }
    UnitSpec { start: Start::OnFirstConnection { port }, ..spec }
}

/// The file that lets a driver's YARN applications live.
pub fn lease(work_dir: &Path) -> PathBuf {
    PrivateFolder::new(work_dir).path.join(LEASE)
}
