//! A cluster's folder, and the starting of its units.

use std::path::Path;

use hearth_aip::{Error, Result};
use hearth_engines::{ClusterContext, Install};
use hearth_model::cluster::{Cluster, Task};
use tokio::fs;

use super::{context, custom};
use crate::Control;

/// Makes the cluster's buckets, and its namespace or, with the `install` that it runs on, its folder.
pub(super) async fn prepare(control: &Control, cluster: &Cluster, install: Option<Install>) -> Result<()> {
    let (storage, location) = (&control.config.storage, &cluster.private.location);
    for bucket in cluster.buckets() {
        storage.ensure_bucket(&location.project, bucket, &location.region).await.map_err(Error::internal)?;
    }
    if let Some(placement) = &cluster.private.placement {
        control.ensure_namespace(placement).await?;
    }
    let Some(install) = install else { return Ok(()) };
    let context = context::context(control, cluster, install);
    configure_daemons(&context).await?;
    custom::prepare(control, context).await
}

async fn configure_daemons(context: &ClusterContext) -> Result<()> {
    for (path, text) in hearth_engines::cluster_files(context) {
        replace(&context.folder.join(path), text.as_bytes()).await.map_err(Error::internal)?;
    }
    Ok(())
}

pub(super) async fn start(
    control: &Control,
    cluster: &Cluster,
    install: Install,
    tasks: &[(String, Task)],
) -> Result<()> {
    if tasks.is_empty() {
        return Ok(());
    }
    let context = context::context(control, cluster, install);
    if context.customization.is_some() {
        // Actions may have changed settings, and nodes may have come or gone.
        configure_daemons(&context).await?;
        let (path, text) = hearth_engines::metadata_file(cluster);
        replace(&context.folder.join(path), text.as_bytes()).await.map_err(Error::internal)?;
    }
    for (id, task) in tasks {
        let work_dir = control.config.runtime.work_dir(id);
        let storage = control.storage_access(&cluster.private.credential);
        let spec = match task {
            Task::Metastore { port } => hearth_engines::metastore(&context, *port, &storage, &work_dir),
            Task::Master => hearth_engines::master(&context, 0, &work_dir),
            Task::Worker { instance, master_url } => hearth_engines::worker(&context, instance, master_url, &work_dir),
            Task::Initialize { instance, step, .. } => {
                let image = cluster.config().software_config.as_ref().map_or("", |software| &software.image_version);
                hearth_engines::initialize(&context, instance, step, image, &storage, &work_dir)
            }
        };
        control.config.runtime.ensure(id, &spec).await.map_err(Error::internal)?;
    }
    Ok(())
}

/// Tells the master which workers are to take no more work. It watches this file.
pub(super) async fn announce_leaving(control: &Control, cluster: &Cluster) -> std::io::Result<()> {
    let (file, names) = (context::folder(control, cluster).join("leaving"), cluster.leaving().join("\n"));
    if fs::read_to_string(&file).await.unwrap_or_default() == names {
        return Ok(());
    }
    replace(&file, names.as_bytes()).await
}

/// For a file that a running process may be reading.
async fn replace(file: &Path, content: &[u8]) -> std::io::Result<()> {
    let draft = file.with_extension("draft");
    write(&draft, content).await?;
    fs::rename(draft, file).await
}

pub(super) async fn write(path: &Path, content: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    fs::write(path, content).await
}
