//! The web ports that a cluster's units hold or report. The gateway connects to no other.

use std::collections::BTreeMap;

use hearth_aip::Result;
use hearth_model::cluster::web::{JOB_HISTORY_UI, MASTER_UI, PAGES};
use hearth_model::cluster::{Cluster, OnDemandDaemon};
use hearth_model::job::Job;
use hearth_model::unit::Unit;

use super::links::{Links, Style};
use crate::records::{Stored, tag};
use crate::{Control, admission, units};

/// A unit reports its own pages' port under this key, and any other's under `web.SITE`.
pub(super) const WEB: &str = "web";

pub(super) struct Site {
    pub port: u16,
    /// The daemon's own port, which its links name, where `port` is a held one.
    behind: Option<u16>,
    style: Style,
    job_id: Option<String>,
}

/// By their names in the gateway's paths.
#[derive(Default)]
pub(super) struct Sites(BTreeMap<String, Site>);

impl Sites {
    pub async fn of(control: &Control, cluster: &Cluster) -> Result<Self> {
        let (mut sites, mut units) = (Self::default(), control.observe_all(&cluster.unit_prefix()).await?);
        for page in PAGES.iter().filter(|page| page.ui != JOB_HISTORY_UI) {
            let Some(service) = page.daemon else { continue };
            let Some(unit) = cluster.daemon_unit(service).and_then(|id| units.remove(&id)) else { continue };
            let style = match service {
                OnDemandDaemon::History => Style::Spark,
                OnDemandDaemon::Trino => Style::Relative,
                _ => Style::Hadoop,
            };
            sites.add_others(&unit, style);
            let site = port(&unit, "port").map(|held| Site { behind: port(&unit, WEB), ..Site::at(held, style) });
            sites.0.extend(site.map(|site| (page.ui.to_owned(), site)));
        }
        let is_master = |unit: &&Unit| unit.reported("url").is_some_and(|url| url.starts_with("spark://"));
        for master in units.values().filter(is_master) {
            sites.add_others(master, Style::Spark);
            sites.0.extend(port(master, WEB).map(|port| (MASTER_UI.to_owned(), Site::at(port, Style::Spark))));
        }
        for job in admitted_jobs(control, cluster).await? {
            if let Some(port) = port(&units::observe(&*control.config.runtime, &job.unit()).await?, WEB) {
                let site = Site { job_id: Some(job.id().to_owned()), ..Site::at(port, Style::Spark) };
                sites.0.insert(format!("job-{}", job.public.job_uuid), site);
            }
        }
        Ok(sites)
    }

    fn add_others(&mut self, unit: &Unit, style: Style) {
        let Unit::Running(report) = unit else { return };
        for key in report.keys() {
            if let Some((name, port)) = key.strip_prefix("web.").zip(port(unit, key)) {
                self.0.insert(name.to_owned(), Site::at(port, style));
            }
        }
    }

    pub fn get(&self, name: &str) -> Option<&Site> {
        self.0.get(name)
    }

    /// The site and the id of each job that has one.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, site)| Some((name.as_str(), site.job_id.as_deref()?)))
    }

    pub fn links(&self, cluster: &Cluster, name: &str, site: &Site) -> Links {
        let prefix = |name: &str| format!("{}/{name}", cluster.gateway_path());
        let prefixes = self
            .0
            .iter()
            .flat_map(|(name, site)| site.behind.into_iter().chain([site.port]).map(move |port| (port, prefix(name))));
        Links { style: site.style, prefix: prefix(name), prefixes: prefixes.collect() }
    }
}

impl Site {
    fn at(port: u16, style: Style) -> Self {
        Self { port, behind: None, style, job_id: None }
    }
}

pub(super) async fn admitted_jobs(control: &Control, cluster: &Cluster) -> Result<Vec<Stored<Job>>> {
    control.all(admission::admitted_jobs().tagged(tag::CLUSTER_UUID, &cluster.public.cluster_uuid)).await
}

pub(super) fn port(unit: &Unit, key: &str) -> Option<u16> {
    unit.reported(key)?.parse().ok()
}
