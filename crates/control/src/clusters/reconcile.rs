//! One pass over a cluster.

use std::io::ErrorKind;
use std::path::Path;

use hearth_aip::{Code, Error, Result};
use hearth_engines::{ClusterContext, Install};
use hearth_model::cluster::{Cluster, Plan, Seen, State, Task};
use hearth_model::unit::Readiness;
use hearth_model::workflow::Workflow;
use hearth_store::Key;
use tokio::fs;

use super::{active_jobs, context, operation};
use crate::Control;
use crate::reconcile::Next;
use crate::records::{Record, Stored};

/// How much of a daemon's output is kept in the cluster's folder once its unit is gone.
const KEPT_LOG_BYTES: usize = 1 << 20;

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut cluster) = control.find::<Cluster>(&key.name).await? else { return Ok(None) };
    control.watch_units(&cluster.public.cluster_uuid, key);
    let jobs = control.documents(active_jobs(&cluster)).await?;
    let mut seen = Seen { active_jobs: jobs.len(), endpoint: control.config.endpoint.clone(), ..Seen::default() };
    let prefix = cluster.unit_prefix();
    for id in control.config.runtime.list().await.map_err(Error::internal)? {
        if id.starts_with(&prefix) {
            let unit = control.observe(&id).await?;
            seen.units.insert(id, unit);
        }
    }
    let install = prepare(control, key, &mut cluster).await.map_err(|readiness| seen.engine = readiness).ok().flatten();

    let plan = decide(control, &mut cluster, &seen).await?;
    for id in &plan.remove {
        keep_log(control, &cluster, id).await;
        control.remove_unit(id).await?;
        control.queue.wake(key.clone());
    }
    if let Some(install) = install
        && let Err(error) = start(control, &cluster, install, &plan).await
    {
        decide(control, &mut cluster, &Seen { engine: Readiness::Failed(error.message), ..seen }).await?;
    }

    jobs.iter().for_each(|job| control.queue.wake(job.key()));
    cluster.private.workflow.iter().for_each(|name| control.queue.wake(Workflow::key_of(name)));
    Ok(None)
}

/// Plans, and commits the result with the cluster's operation.
async fn decide(control: &Control, cluster: &mut Stored<Cluster>, seen: &Seen) -> Result<Plan> {
    let plan = cluster.plan(seen, control.clock.now());
    let ended = plan.finished.clone().map(|result| result.map_err(|cause| Error::new(Code::Aborted, cause)));
    let mut writes = Vec::from_iter(operation::advance(control, cluster, ended).await?);
    if !plan.gone {
        control.save(cluster, writes).await?;
        return Ok(plan);
    }
    match fs::remove_dir_all(context::folder(control, cluster)).await {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(Error::internal(error)),
        _ => writes.push(cluster.delete()),
    }
    control.commit(writes).await?;
    control.unwatch_units(&cluster.public.cluster_uuid);
    Ok(plan)
}

/// The engine, for a cluster that needs one, with the cluster's folder and buckets made.
async fn prepare(
    control: &Control,
    key: &Key,
    cluster: &mut Cluster,
) -> std::result::Result<Option<Install>, Readiness> {
    if matches!(cluster.state(), State::Deleting | State::Stopping | State::Stopped | State::Error) {
        return Ok(None);
    }
    let install = control.engine(key)?;
    if !cluster.private.prepared {
        let failed =
            |error: &dyn std::fmt::Display| Readiness::Failed(format!("The cluster could not be set up: {error}"));
        let (config, location) = (cluster.config(), &cluster.private.location);
        for bucket in [&config.config_bucket, &config.temp_bucket] {
            let made = control.config.storage.ensure_bucket(&location.project, bucket, &location.region).await;
            made.map_err(|error| failed(&error))?;
        }
        write_files(&context::context(control, cluster, install.clone())).await.map_err(|error| failed(&error))?;
        cluster.private.prepared = true;
    }
    Ok(Some(install))
}

async fn write_files(context: &ClusterContext) -> std::io::Result<()> {
    for (path, text) in hearth_engines::cluster_files(context) {
        write(&context.folder.join(path), text.as_bytes()).await?;
    }
    Ok(())
}

async fn write(path: &Path, content: &[u8]) -> std::io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    fs::write(path, content).await
}

async fn start(control: &Control, cluster: &Cluster, install: Install, plan: &Plan) -> Result<()> {
    let context = context::context(control, cluster, install);
    for (id, task) in &plan.start {
        let work_dir = control.config.runtime.work_dir(id);
        let spec = match task {
            Task::Metastore { port } => hearth_engines::metastore(
                &context,
                *port,
                &control.storage_access(&cluster.private.credential),
                &work_dir,
            ),
            Task::Master => hearth_engines::master(&context, 0, &work_dir),
            Task::Worker { instance, master_url } => hearth_engines::worker(&context, instance, master_url, &work_dir),
        };
        control.config.runtime.ensure(id, &spec).await.map_err(Error::internal)?;
    }
    Ok(())
}

/// A log that cannot be kept is no reason to leave its process running.
async fn keep_log(control: &Control, cluster: &Cluster, id: &str) {
    let name = id.trim_start_matches(&cluster.unit_prefix());
    if let Ok(log) = control.output_tail(id, KEPT_LOG_BYTES).await {
        let _ = write(&context::folder(control, cluster).join(format!("logs/{name}.log")), &log).await;
    }
}
