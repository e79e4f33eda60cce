//! A cluster's folder, and the starting of its units.

use hearth_aip::Result;
use hearth_engines::{ClusterContext, Install, warm};
use hearth_execution::warm::executor_dispatcher;
use hearth_execution::{Pass, Site, Supervisor, files};
use hearth_kernel::{Stored, disk_error};
use hearth_model::cluster::{Cluster, Task};
use hearth_record::tag;
use tokio::fs;

use super::{context, custom};

/// Makes the cluster's buckets, and its namespace or, with the `install` that it runs on, its folder.
pub(super) async fn prepare(pass: &Pass, cluster: &Stored<Cluster>, install: Option<Install>) -> Result<()> {
    for bucket in cluster.buckets() {
        pass.state.buckets.ensure(pass, &cluster.private.location, bucket).await?;
    }
    Site::of(&cluster.private.placement).prepare(pass, cluster.stamps.contains_key(tag::RESTRICTED)).await?;
    let Some(install) = install else { return Ok(()) };
    let context = context::context(&pass.state, cluster, install);
    fs::create_dir_all(&context.catalog_folder).await.map_err(|error| disk_error(error.kind(), error))?;
    files::write_all(&context.folder, hearth_engines::cluster_files(&context)).await?;
    custom::prepare(pass, context).await
}

/// Brings the cluster's files up to date, even with no tasks.
pub(super) async fn start(
    pass: &Pass,
    supervisor: &Supervisor<'_>,
    cluster: &Cluster,
    context: &ClusterContext,
    tasks: &[(String, Task)],
) -> Result<()> {
    // Actions may have changed settings, and nodes and daemons may have come or gone.
    files::write_all(&context.folder, hearth_engines::cluster_files(context)).await?;
    let dispatcher = executor_dispatcher(&pass.state, cluster);
    let launcher = dispatcher.and_then(|dispatcher| warm::launcher(context, &dispatcher));
    let has_launcher = launcher.is_some();
    files::write_all(&context.folder, launcher).await?;
    if context.customization.is_some() && !tasks.is_empty() {
        files::write_all(&context.folder, [hearth_engines::metadata_file(cluster)]).await?;
    }
    for (id, task) in tasks {
        let work_dir = pass.state.units.work_dir(id);
        let storage = pass.state.settings.storage_access(&cluster.private.credential);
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
        supervisor.start(id, &spec).await?;
    }
    Ok(())
}

/// Tells Spark's master which workers are to take no more work, and HDFS and YARN which there are. They watch these files.
pub(super) async fn announce_nodes(pass: &Pass, cluster: &Cluster) -> Result<()> {
    let files = [("leaving", cluster.leaving().join("\n")), (hearth_engines::NODES_FILE, cluster.hadoop_nodes())];
    files::write_all(&context::folder(&pass.state, cluster), files).await
}
