//! The web ports that a cluster's units hold or report. The gateway connects to no other.

use std::collections::BTreeMap;

use hearth_aip::Result;
use hearth_execution::Request;
use hearth_execution::drivers::admitted_jobs;
use hearth_kernel::Stored;
use hearth_model::cluster::web::{JOB_HISTORY_UI, MASTER_UI, PAGES};
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_model::job::Job;
use hearth_model::unit::Unit;

use super::links::{Links, Style};

/// A unit reports its own pages' port under this key, and any other's under `web.NAME`.
pub(crate) const WEB: &str = "web";

pub(super) struct WebPort {
    pub port: u16,
    /// The daemon's own port, which its links name, where `port` is a held one.
    behind: Option<u16>,
    style: Style,
    job_id: Option<String>,
}

/// By their names in the gateway's paths.
#[derive(Default)]
pub(super) struct WebPorts(BTreeMap<String, WebPort>);

impl WebPorts {
    pub async fn of(ctx: &Request, cluster: &Cluster) -> Result<Self> {
        let (mut ports, mut units) = (Self::default(), ctx.state.units.observe_all(&cluster.unit_prefix()).await?);
        for page in PAGES.iter().filter(|page| page.ui != JOB_HISTORY_UI) {
            let Some(service) = page.daemon else { continue };
            let Some(unit) = cluster.daemon_unit(service).and_then(|id| units.remove(&id)) else { continue };
            let style = match service {
                OnDemandDaemon::History => Style::Spark,
                OnDemandDaemon::Trino => Style::Relative,
                _ => Style::Hadoop,
            };
            ports.add_others(&unit, style);
            let ui = port(&unit, "port").map(|held| WebPort { behind: port(&unit, WEB), ..WebPort::at(held, style) });
            ports.0.extend(ui.map(|ui| (page.ui.to_owned(), ui)));
        }
        let is_master = |unit: &&Unit| unit.reported("url").is_some_and(|url| url.starts_with("spark://"));
        for master in units.values().filter(is_master) {
            ports.add_others(master, Style::Spark);
            ports.0.extend(port(master, WEB).map(|port| (MASTER_UI.to_owned(), WebPort::at(port, Style::Spark))));
        }
        for job in running_jobs(ctx, cluster).await? {
            if let Some(port) = port(&ctx.state.units.observe(&job.unit()).await?, WEB) {
                let ui = WebPort { job_id: Some(job.id().to_owned()), ..WebPort::at(port, Style::Spark) };
                ports.0.insert(format!("job-{}", job.public.job_uuid), ui);
            }
        }
        Ok(ports)
    }

    fn add_others(&mut self, unit: &Unit, style: Style) {
        let Unit::Running(report) = unit else { return };
        for key in report.keys() {
            if let Some((name, port)) = key.strip_prefix("web.").zip(port(unit, key)) {
                self.0.insert(name.to_owned(), WebPort::at(port, style));
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&WebPort> {
        self.0.get(name)
    }

    /// The UI and the id of each job that has one.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, ui)| Some((name.as_str(), ui.job_id.as_deref()?)))
    }

    pub fn links(&self, cluster: &Cluster, name: &str, ui: &WebPort) -> Links {
        let prefix = |name: &str| format!("{}/{name}", cluster.gateway_path());
        let prefixes = self
            .0
            .iter()
            .flat_map(|(name, ui)| ui.behind.into_iter().chain([ui.port]).map(move |port| (port, prefix(name))));
        Links { style: ui.style, prefix: prefix(name), prefixes: prefixes.collect() }
    }
}

impl WebPort {
    fn at(port: u16, style: Style) -> Self {
        Self { port, behind: None, style, job_id: None }
    }
}

pub(crate) async fn running_jobs(ctx: &Request, cluster: &Cluster) -> Result<Vec<Stored<Job>>> {
    ctx.all(admitted_jobs(&cluster.public.cluster_uuid)).await
}

pub(crate) fn port(unit: &Unit, key: &str) -> Option<u16> {
    unit.reported(key)?.parse().ok()
}
