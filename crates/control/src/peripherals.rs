//! Resolves the metastore and the history server that a new cluster or batch names.

use hearth_aip::{Error, Result};
use hearth_model::cluster::Cluster;
use hearth_model::location::Location;
use hearth_model::metastore;
use hearth_model::peripherals::Peripherals;

use crate::Control;

const HISTORY_PAGE: &str = "Spark History Server";

#[derive(Default)]
pub(crate) struct Attached {
    pub metastore: Option<String>,
    pub event_log_folder: Option<String>,
    /// Its name and URL.
    pub history_page: Option<(String, String)>,
    pub warnings: Vec<String>,
}

/// With an empty catalog of its own instead, an append to one of the metastore's tables would start from nothing.
pub(crate) fn check_metastore(names: &Peripherals, on_host: bool) -> Result<()> {
    if on_host || names.metastore.is_empty() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "Hearth refuses the metastore service {} for work on Kubernetes, since pods cannot reach it. Run the work on \
         the server's host, or leave the service out and set spark.hadoop.hive.metastore.uris to a metastore of your own.",
        names.metastore
    )))
}

impl Control {
    /// `uuid` is the new resource's, and `on_host` says that its drivers are not pods.
    pub(crate) async fn attach(
        &self,
        names: &Peripherals,
        location: &Location,
        uuid: &str,
        on_host: bool,
    ) -> Result<Attached> {
        let mut attached = Attached::default();
        check_metastore(names, on_host)?;
        if !names.metastore.is_empty() {
            let (name, Location { project, .. }, _) = metastore::parse(&names.metastore)?;
            if project != location.project {
                attached
                    .warnings
                    .push(format!("Metastore service {name} can reach only the buckets of project '{project}'."));
            }
            attached.metastore = Some(name);
        }
        if !names.history_cluster.is_empty() {
            self.attach_history(&names.history_cluster, location, uuid, &mut attached).await?;
        }
        Ok(attached)
    }

    async fn attach_history(&self, name: &str, user: &Location, uuid: &str, attached: &mut Attached) -> Result<()> {
        let about = |problem: String| Error::invalid(format!("sparkHistoryServerConfig.dataprocCluster: {problem}"));
        let (location, id) = Location::parse_member(name, "clusters").map_err(|error| about(error.message))?;
        let name = location.member("clusters", id);
        // Published examples name a history cluster that they do not make, and their work needs none.
        let Some(cluster) = self.find::<Cluster>(&name).await? else {
            attached.warnings.push(format!("sparkHistoryServerConfig has no effect: there is no cluster {name}."));
            return Ok(());
        };
        let Some(folder) = hearth_model::cluster::history_folder(&cluster).filter(|folder| folder.starts_with("gs://"))
        else {
            return Err(about(format!(
                "{name} has no history server that reads gs://. Create it with endpointConfig.enableHttpPortAccess"
            )));
        };
        self.check_bucket(user, folder.split('/').nth(2).unwrap_or_default()).await?;
        attached.event_log_folder = Some(folder.replace('*', uuid));
        let pages = cluster.config().endpoint_config.as_ref().map(|endpoint| &endpoint.http_ports);
        attached.history_page =
            pages.and_then(|pages| Some((HISTORY_PAGE.to_owned(), pages.get(HISTORY_PAGE)?.clone())));
        Ok(())
    }
}
