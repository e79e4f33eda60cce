//! What a backup takes of a cluster's or a metastore's folder.

use std::path::Path;

use hearth_kernel::DataFolder;
use hearth_store::Document;

/// Starts of the names of the folders in which a job's output waits for its commit.
const UNCOMMITTED: [&str; 3] = ["_temporary", ".hive-staging", ".spark-staging"];

pub(crate) const fn of(name: fn(&Document) -> Option<String>, contents: &'static str) -> DataFolder {
    DataFolder { name, contents, kept: &["hdfs", "metastore", "warehouse"], only_grows, is_scratch }
}

/// A table's file or a block of HDFS. These are the large ones.
fn only_grows(path: &Path) -> bool {
    path.starts_with("warehouse") || (path.starts_with("hdfs/data") && has_start(path, "blk_"))
}

fn is_scratch(path: &Path) -> bool {
    path.starts_with("warehouse") && UNCOMMITTED.iter().any(|start| has_start(path, start))
}

fn has_start(path: &Path, start: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}
