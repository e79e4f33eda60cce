//! A cluster's folder, and the starting of its units.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use hearth_aip::Result;
use hearth_engines::{ClusterContext, Install, warm};
use hearth_model::cluster::{Cluster, Task};
use hearth_model::warm::Role;
use tokio::fs;

use super::{context, custom};
use crate::Control;
use crate::records::{Stored, disk_error, storage_error, tag};

/// Makes the cluster's buckets, and its namespace or, with the `install` that it runs on, its folder.
pub(super) async fn prepare(control: &Control, cluster: &Stored<Cluster>, install: Option<Install>) -> Result<()> {
    let (storage, location) = (control.storage(), &cluster.private.location);
    for bucket in cluster.buckets() {
        storage.ensure_bucket(&location.project, bucket, &location.region).await.map_err(storage_error)?;
    }
    if let Some(placement) = &cluster.private.placement {
        control.ensure_namespace(placement, cluster.stamps.contains_key(tag::RESTRICTED)).await?;
    }
    let Some(install) = install else { return Ok(()) };
    let context = context::context(control, cluster, install);
    fs::create_dir_all(&context.catalog_folder).await.map_err(|error| disk_error(error.kind(), error))?;
    write_files(&context.folder, hearth_engines::cluster_files(&context)).await?;
    custom::prepare(control, context).await
}

/// By their paths under `folder`. Those that start with `#!` are programs.
pub(crate) async fn write_files(
    folder: &Path,
    files: impl IntoIterator<Item = (impl AsRef<Path>, String)>,
) -> Result<()> {
    for (path, text) in files {
        replace(&folder.join(path), &text).await.map_err(|error| disk_error(error.kind(), error))?;
    }
    Ok(())
}

/// Brings the cluster's files up to date, even with no tasks.
pub(super) async fn start(
    control: &Control,
    cluster: &Cluster,
    context: &ClusterContext,
    tasks: &[(String, Task)],
) -> Result<()> {
    // Actions may have changed settings, and nodes and services may have come or gone.
    write_files(&context.folder, hearth_engines::cluster_files(context)).await?;
    let visitor = control.warm.as_ref().map(|warm| warm.visitor(&cluster.unit_prefix(), Role::Executor));
    let launcher = visitor.and_then(|visitor| warm::launcher(context, &visitor));
    let has_launcher = launcher.is_some();
    write_files(&context.folder, launcher).await?;
    if context.customization.is_some() && !tasks.is_empty() {
        write_files(&context.folder, [hearth_engines::metadata_file(cluster)]).await?;
    }
    for (id, task) in tasks {
        let work_dir = control.config.runtime.work_dir(id);
        let storage = control.storage_access(&cluster.private.credential);
        let spec = match task {
            Task::OnDemand { daemon, port } => {
                hearth_engines::on_demand_daemon(context, *daemon, *port, &storage, &work_dir)
            }
            Task::Master => hearth_engines::master(context, 0, &work_dir),
            Task::Worker { instance, master_url } => {
                let worker = hearth_engines::worker(context, instance, master_url, &work_dir);
                if has_launcher { warm::with_launcher(context, worker) } else { worker }
            }
            Task::Initialize { instance, step, .. } => {
                let image = cluster.config().software_config.as_ref().map_or("", |software| &software.image_version);
                hearth_engines::initialize(context, instance, step, image, &storage, &work_dir)
            }
        };
        control.config.runtime.ensure(id, &spec).await.map_err(|error| disk_error(error.source.kind(), error))?;
    }
    Ok(())
}

/// Tells Spark's master which workers are to take no more work, and HDFS and YARN which there are. They watch these files.
pub(super) async fn announce_nodes(control: &Control, cluster: &Cluster) -> Result<()> {
    let files = [("leaving", cluster.leaving().join("\n")), (hearth_engines::NODES_FILE, cluster.hadoop_nodes())];
    write_files(&context::folder(control, cluster), files).await
}

/// For a file that a running process may be reading or watching.
async fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    if fs::read_to_string(file).await.is_ok_and(|present| present == text) {
        return Ok(());
    }
    let draft = file.with_extension("draft");
    write(&draft, text.as_bytes()).await?;
    if text.starts_with("#!") {
        fs::set_permissions(&draft, Permissions::from_mode(0o755)).await?;
    }
    fs::rename(draft, file).await
}

pub(super) async fn write(path: &Path, content: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    fs::write(path, content).await
}
