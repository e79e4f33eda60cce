//! The metrics that clusters select of their engines.

mod readings;

use std::time::Duration;

use futures::future::join_all;
use hearth_aip::Result;
use hearth_execution::Request;
use hearth_kernel::Sheet;
use hearth_model::cluster::web::metrics::{MetricSource, selected};
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_record::{Record, tag};
use hearth_store::Query;

use super::component_gateway::web_ports::{WEB, port, running_jobs};
use readings::Readings;

/// Sources are read side by side, so this bounds a scrape too.
const TIME_LIMIT: Duration = Duration::from_secs(5);
const SOURCES: [MetricSource; 5] = [
    MetricSource::Hdfs,
    MetricSource::Hivemetastore,
    MetricSource::Spark,
    MetricSource::SparkHistoryServer,
    MetricSource::Yarn,
];

/// Each process's readings, with its job's id if it has one.
type Found = Vec<(Option<String>, Readings)>;

pub(super) async fn add(ctx: &Request, sheet: &mut Sheet) -> Result<()> {
    let clusters = ctx.all::<Cluster>(Query::of(Cluster::KIND).tagged(tag::ACTIVITY, tag::ACTIVE)).await?;
    let wanted = clusters.iter().flat_map(|cluster| SOURCES.map(|source| (&cluster.record, source)));
    let reads: Vec<_> = wanted
        .filter(|(cluster, source)| !selected(cluster.config(), *source).is_empty())
        .map(|(cluster, source)| async move {
            let found = tokio::time::timeout(TIME_LIMIT, read(ctx, cluster, source)).await;
            (cluster, source, found.ok().and_then(Result::ok))
        })
        .collect();
    join_all(reads).await.into_iter().try_for_each(|(cluster, source, found)| write(sheet, cluster, source, found))
}

/// Nothing here touches a held port, so nothing starts.
async fn read(ctx: &Request, cluster: &Cluster, source: MetricSource) -> Result<Found> {
    let units = &ctx.state.units;
    let in_files = async |unit: &str| readings::in_files(&hearth_engines::metrics_folder(&units.work_dir(unit))).await;
    let service = match source {
        MetricSource::Hdfs => OnDemandDaemon::Hdfs,
        MetricSource::Hivemetastore => OnDemandDaemon::Metastore,
        MetricSource::SparkHistoryServer => OnDemandDaemon::History,
        MetricSource::Yarn => OnDemandDaemon::Yarn,
        _ => {
            let mut found = Found::new();
            for job in running_jobs(ctx, cluster).await? {
                let processes = in_files(&job.unit()).await?;
                found.extend(processes.into_iter().map(|readings| (Some(job.id().to_owned()), readings)));
            }
            return Ok(found);
        }
    };
    let Some(unit) = cluster.daemon_unit(service) else { return Ok(Found::new()) };
    let secret = &cluster.private.secret;
    let processes = match (service, port(&units.observe(&unit).await?, WEB)) {
        (OnDemandDaemon::Metastore | OnDemandDaemon::History, _) => in_files(&unit).await?,
        (_, None) => Vec::new(),
        (_, Some(port)) => vec![readings::of_hadoop(port, secret).await?],
    };
    Ok(processes.into_iter().map(|readings| (None, readings)).collect())
}

fn write(sheet: &mut Sheet, cluster: &Cluster, source: MetricSource, found: Option<Found>) -> Result<()> {
    let location = &cluster.private.location;
    let of_cluster =
        [("project", &*location.project), ("region", &location.region), ("cluster", &cluster.public.cluster_name)];
    let of_source = [&of_cluster[..], &[("source", source.as_str_name())]].concat();
    let help = "1 if the metric source could not be read in time. One that is not running has not failed.";
    sheet.add("hearth_engine_scrape_failed", help, &of_source, u8::from(found.is_none()).into())?;

    let metrics = selected(cluster.config(), source);
    for (job, readings) in found.iter().flatten() {
        let of_job = job.iter().flat_map(|id| [("job_id", id.as_str()), ("executor", &readings.executor)]);
        let labels: Vec<_> = of_cluster.into_iter().chain(of_job).collect();
        for metric in &metrics {
            // In local mode the driver runs the tasks, and has the executor's group too.
            let is_drivers = readings.executor == "driver" && metric.group != "executor";
            if let Some(&value) = readings.values.get(&format!("{}.{}", metric.group, metric.name))
                && (metric.instance == "driver") == is_drivers
            {
                let name = [metric.source, metric.instance, metric.group, metric.name].join(":");
                sheet.add(&name, &name, &labels, value)?;
            }
        }
    }
    Ok(())
}
