//! An archive of a cluster's description, configuration, logs and jobs.

use std::io;
use std::path::Path;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use hearth_aip::location::Location;
use hearth_aip::message::pack;
use hearth_aip::{Error, Result, json};
use hearth_api::dataproc::{DiagnoseClusterRequest, DiagnoseClusterResults};
use hearth_api::longrunning;
use hearth_execution::{KEPT_LOG_BYTES, Pass, Request, Site};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Fault, Storable, Stored};
use hearth_model::cluster::{Cluster, Diagnosis};
use hearth_model::job::Job;
use hearth_model::names;
use hearth_model::tags::CLUSTER_UUID;
use hearth_record::Record;
use hearth_store::{Order, Query};

use super::{context, named, operation};

const MAX_JOBS: usize = 100;

pub(super) async fn diagnose(ctx: Request, request: DiagnoseClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let warnings = ctx.review(&request)?;
    let mut cluster = named(&ctx, &location, &request.cluster_name, "").await?;
    let operation = operation::new(&ctx, &cluster, "DIAGNOSE", "Diagnose cluster", warnings);
    let folder = match (request.tarball_gcs_dir.trim_end_matches('/'), cluster.config().diagnostic_bucket.as_str()) {
        ("", "") => cluster.metainfo_uri(),
        ("", bucket) => format!("gs://{bucket}"),
        (given, _) => given.to_owned(),
    };
    let bucket = folder.strip_prefix("gs://").and_then(|path| path.split('/').next());
    let bucket = bucket.ok_or_else(|| Error::invalid("tarballGcsDir must be a gs:// URI"))?;
    names::BUCKET.check(bucket).map_err(Error::invalid)?;
    // The archive of a cluster on this host has its configuration and logs.
    Site::of(&cluster.private.placement).authorize_use(&ctx)?;
    ctx.state.buckets.check(&ctx, &location, bucket).await?;
    let ids = request
        .jobs
        .iter()
        .chain([&request.job])
        .filter_map(|name| name.rsplit('/').next())
        .filter(|id| !id.is_empty());
    let jobs: Vec<String> = ids.map(str::to_owned).collect();
    if jobs.len() > MAX_JOBS {
        return Err(Error::invalid(format!("jobs may name up to {MAX_JOBS} jobs")));
    }
    let id = operation.public.name.rsplit('/').next().unwrap_or_default();
    let archive_uri = format!("{folder}/{id}/diagnostic.tar.gz");
    cluster.private.diagnoses.push(Diagnosis { operation: operation.name(), archive_uri, jobs });
    ctx.save(&mut cluster, vec![operation.create()?]).await.map(|()| operation.public)
}

/// Makes the archives that have been asked for, and ends their operations.
pub(super) async fn carry_out(pass: &Pass, cluster: &mut Stored<Cluster>, units: Vec<String>) -> Result<()> {
    let mut writes = Vec::new();
    for diagnosis in std::mem::take(&mut cluster.private.diagnoses) {
        let result = match publish(pass, cluster, &diagnosis, &units).await {
            Ok(()) => Ok(()),
            Err(error) => Err(Error::new(error.code, Fault::from(error).final_cause()?)),
        };
        let result = result.map(|()| pack(&DiagnoseClusterResults { output_uri: diagnosis.archive_uri.clone() }));
        let mut operation = pass.get::<Operation>(&diagnosis.operation).await?;
        operation::progress(&mut operation, Some(result), &[], pass.now());
        writes.push(operation.save()?);
    }
    pass.save(cluster, writes).await
}

async fn publish(pass: &Pass, cluster: &Cluster, diagnosis: &Diagnosis, units: &[String]) -> Result<()> {
    let (location, uri) = (&cluster.private.location, &diagnosis.archive_uri);
    let mut entries = vec![("cluster.json".to_owned(), json::to_string(&cluster.public)?.into_bytes())];
    for id in units {
        let name = id.trim_start_matches(&cluster.unit_prefix());
        entries.push((format!("logs/{name}.log"), pass.state.units.output_tail(id, KEPT_LOG_BYTES).await?));
    }
    for job in jobs(pass, cluster, diagnosis).await? {
        entries.push((format!("jobs/{}.json", job.id()), json::to_string(&job.public)?.into_bytes()));
    }
    let folder = context::folder(&pass.state, cluster);
    let archive = tokio::task::spawn_blocking(move || archive(&folder, entries)).await.map_err(Error::internal)?;
    pass.state.buckets.put(pass, location, uri, archive.map_err(Error::internal)?.into()).await?;
    // gcloud follows the result's URI as it does a driver's output.
    pass.state
        .buckets
        .put(pass, location, &format!("{uri}.000000000"), format!("Diagnostic results saved in: {uri}\n").into())
        .await?;
    pass.state.buckets.put(pass, location, &format!("{uri}.000000001"), Bytes::new()).await
}

async fn jobs(pass: &Pass, cluster: &Cluster, diagnosis: &Diagnosis) -> Result<Vec<Stored<Job>>> {
    let location = &cluster.private.location;
    if diagnosis.jobs.is_empty() {
        let own = Query::of(Job::KIND).under(location.to_string()).tagged(CLUSTER_UUID, &cluster.public.cluster_uuid);
        return pass.all(Query { limit: Some(MAX_JOBS as u32), ..own.ordered(Order::NewestFirst) }).await;
    }
    let mut jobs = Vec::new();
    for id in &diagnosis.jobs {
        jobs.push(pass.get(&location.member("jobs", id)).await?);
    }
    Ok(jobs)
}

fn archive(folder: &Path, entries: Vec<(String, Vec<u8>)>) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    archive.follow_symlinks(false);
    for name in ["conf", "logs"].into_iter().filter(|name| folder.join(name).is_dir()) {
        archive.append_dir_all(name, folder.join(name))?;
    }
    for (name, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, name, content.as_slice())?;
    }
    archive.into_inner()?.finish()
}
