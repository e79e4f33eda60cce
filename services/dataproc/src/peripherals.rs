//! Resolves the metastore and the history server that a new cluster or batch names.

use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_execution::{Request, Site};
use hearth_model::cluster::Cluster;
use hearth_model::metastore;
use hearth_model::peripherals::Peripherals;

const HISTORY_PAGE: &str = "Spark History Server";

#[derive(Default)]
pub(crate) struct Attached {
    pub metastore: Option<String>,
    pub event_log_folder: Option<String>,
    /// Its name and URL.
    pub history_page: Option<(String, String)>,
    pub warnings: Vec<String>,
}

/// `uuid` is the new resource's.
pub(crate) async fn attach(
    ctx: &Request,
    names: &Peripherals,
    location: &Location,
    uuid: &str,
    site: Site<'_>,
) -> Result<Attached> {
    let mut attached = Attached::default();
    site.check_metastore(&names.metastore)?;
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
        attach_history(ctx, &names.history_cluster, location, uuid, &mut attached).await?;
    }
    Ok(attached)
}

async fn attach_history(ctx: &Request, name: &str, user: &Location, uuid: &str, attached: &mut Attached) -> Result<()> {
    let about = |problem: String| Error::invalid(format!("sparkHistoryServerConfig.dataprocCluster: {problem}"));
    let (location, id) = Location::parse_member(name, "clusters").map_err(|error| about(error.message))?;
    let name = location.member("clusters", id);
    // Published examples name a history cluster that they do not make, and their work needs none.
    let Some(cluster) = ctx.find::<Cluster>(&name).await? else {
        attached.warnings.push(format!("sparkHistoryServerConfig has no effect: there is no cluster {name}."));
        return Ok(());
    };
    let Some(folder) = hearth_model::cluster::history_folder(&cluster).filter(|folder| folder.starts_with("gs://"))
    else {
        return Err(about(format!(
            "{name} has no history server that reads gs://. Create it with endpointConfig.enableHttpPortAccess"
        )));
    };
    ctx.state.buckets.check(ctx, user, folder.split('/').nth(2).unwrap_or_default()).await?;
    attached.event_log_folder = Some(folder.replace('*', uuid));
    let pages = cluster.config().endpoint_config.as_ref().map(|endpoint| &endpoint.http_ports);
    attached.history_page = pages.and_then(|pages| Some((HISTORY_PAGE.to_owned(), pages.get(HISTORY_PAGE)?.clone())));
    Ok(())
}
