//! What a cluster has with the component gateway, and with engine metrics.

pub mod metrics;

use std::collections::BTreeMap;

use hearth_aip::Result;
use hearth_aip::error::Problems;
use hearth_api::dataproc::ClusterConfig;

use super::{Cluster, OnDemandDaemon};
use crate::peripherals::event_log_properties;
use metrics::MetricSource;

/// The gateway's paths are `ROOT/CLUSTER_UUID/UI/…`. Spark's scripts would misread a cluster named `history` there.
pub const ROOT: &str = "/gateway";
pub const HISTORY_UI: &str = "sparkhistory";
pub const JOB_HISTORY_UI: &str = "jobhistory";
pub const LIVE_SPARK_UI: &str = "spark";
pub const MASTER_UI: &str = "spark-master";
const LOG_DIRECTORY: &str = "spark:spark.history.fs.logDirectory";

/// An entry of `httpPorts`.
pub struct Page {
    pub title: &'static str,
    pub ui: &'static str,
    /// Within the web interface, with no first slash. It neither redirects nor changes anything.
    pub path: &'static str,
    /// What has to run for the page to exist.
    pub daemon: Option<OnDemandDaemon>,
}

pub const PAGES: [Page; 6] = [
    Page { title: "HDFS NameNode", ui: "hdfs", path: "dfshealth.html", daemon: Some(OnDemandDaemon::Hdfs) },
    Page { title: "MapReduce Job History", ui: JOB_HISTORY_UI, path: "jobhistory", daemon: Some(OnDemandDaemon::Yarn) },
    Page { title: "Spark History Server", ui: HISTORY_UI, path: "", daemon: Some(OnDemandDaemon::History) },
    Page { title: "Spark Jobs", ui: LIVE_SPARK_UI, path: "", daemon: None },
    Page { title: "Trino", ui: "trino", path: "ui/", daemon: Some(OnDemandDaemon::Trino) },
    Page { title: "YARN ResourceManager", ui: "yarn", path: "cluster", daemon: Some(OnDemandDaemon::Yarn) },
];

/// Checks `dataprocMetricConfig`, and returns its warnings.
pub(super) fn review(config: &ClusterConfig) -> Result<Vec<String>> {
    let (mut problems, mut warnings) = (Problems::default(), Vec::new());
    metrics::review(config, &mut problems, &mut warnings);
    problems.into_result().map(|()| warnings)
}

/// Fills `httpPorts`, in every pass. `base` is how users reach the server, with no final slash.
pub fn show_web_pages(cluster: &mut Cluster, base: &str) {
    let (daemons, root) = (cluster.on_demand_daemons(), format!("{base}{}", cluster.gateway_path()));
    let endpoint = cluster.public.config.as_mut().and_then(|config| config.endpoint_config.as_mut());
    let Some(endpoint) = endpoint.filter(|endpoint| endpoint.enable_http_port_access) else { return };
    let pages = PAGES.iter().filter(|page| page.daemon.is_none_or(|daemon| daemons.contains(&daemon)));
    endpoint.http_ports =
        pages.map(|page| (page.title.to_owned(), format!("{root}/{}/{}", page.ui, page.path))).collect();
}

/// Defaults under the cluster's own properties.
pub(super) fn properties(cluster: &Cluster) -> BTreeMap<String, String> {
    let mut properties = BTreeMap::new();
    let mut set = |key: &str, value: &str| properties.insert(key.to_owned(), value.to_owned());
    let collects = |source| !metrics::selected(cluster.config(), source).is_empty();
    if collects(MetricSource::Spark) {
        set("spark:spark.metrics.conf.driver.sink.hearth.class", "hearth.ReadingsSink");
        set("spark:spark.metrics.conf.executor.sink.hearth.class", "hearth.ReadingsSink");
    }
    if collects(MetricSource::Hivemetastore) {
        set("hive:hive.metastore.metrics.enabled", "true");
        set("hive:hive.service.metrics.class", "hearth.MetastoreMetrics");
    }
    if cluster.has_gateway() {
        let folder = format!("gs://{}/{}/spark-job-history", cluster.config().temp_bucket, cluster.public.cluster_uuid);
        set("spark:spark.ui.enabled", "true");
        // Spark flushes its event log at every stage, and each flush that is not skipped is several requests.
        set("core:fs.gs.outputstream.sync.min.interval", "5s");
        set(LOG_DIRECTORY, &folder);
        properties.extend(event_log_properties(&folder));
    }
    properties
}

/// The folder that the cluster's history server reads, which may have wildcards.
pub fn history_folder(cluster: &Cluster) -> Option<String> {
    cluster.properties().remove(LOG_DIRECTORY).filter(|_| cluster.has_gateway())
}

/// Where YARN's pages are, with a final slash.
pub fn yarn_url(cluster: &Cluster) -> String {
    let mut pages = cluster.config().endpoint_config.iter().flat_map(|endpoint| endpoint.http_ports.values());
    let behind_gateway = pages.find_map(|url| Some(format!("{}/yarn/", url.strip_suffix("/yarn/cluster")?)));
    behind_gateway.unwrap_or_else(|| format!("http://{}-m:8088/", cluster.public.cluster_name))
}

#[cfg(test)]
mod tests {
    use hearth_api::dataproc::EndpointConfig;

    use super::*;

    #[test]
    fn only_a_cluster_with_the_gateway_has_pages_and_their_defaults() {
        for enable_http_port_access in [false, true] {
            let mut cluster = Cluster::default();
            let endpoint_config = Some(EndpointConfig { enable_http_port_access, ..Default::default() });
            cluster.public.config =
                Some(ClusterConfig { endpoint_config, temp_bucket: "temp".into(), ..Default::default() });
            cluster.public.cluster_uuid = "id".into();
            show_web_pages(&mut cluster, "http://old");
            show_web_pages(&mut cluster, "https://new");
            if enable_http_port_access {
                assert_eq!(yarn_url(&cluster), "https://new/gateway/id/yarn/");
                assert_eq!(history_folder(&cluster).unwrap(), "gs://temp/id/spark-job-history");
                assert_eq!(cluster.properties()["spark:spark.eventLog.dir"], "gs://temp/id/spark-job-history");
            } else {
                assert_eq!(cluster.config().endpoint_config, Some(EndpointConfig::default()));
                assert_eq!((cluster.properties().len(), history_folder(&cluster)), (0, None));
            }
        }
    }
}
