//! The runtime of each site: the host's, and one for each namespace that is in use.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hearth_aip::{Error, Result};
use hearth_kernel::lock;
use hearth_model::run::Placement;
use hearth_pods::{PodRuntime, Target};
use hearth_record::digest;
use hearth_runtime::Runtime;
use tokio::fs;
use tokio::sync::OnceCell;

use super::targets::{Missing, Source};
use super::{Site, ledger};
use crate::Pass;

const IN_CLUSTER: &str = "https://kubernetes.default.svc";
const PLACEMENT_FILE: &str = "placement.json";

/// By placement and, for one that passes from leader to leader, by term.
#[derive(Default)]
pub(crate) struct Runtimes(Mutex<HashMap<(Placement, Option<i64>), OpenedOnce>>);

type OpenedOnce = Arc<OnceCell<(Arc<dyn Runtime>, Target)>>;

impl Runtimes {
    /// Leaves the pods of every other term to its successor.
    pub fn close_except(&self, current: Option<i64>) {
        lock(&self.0).retain(|(_, term), _| term.is_none() || *term == current);
    }

    pub fn close_target(&self, uid: &str) {
        lock(&self.0).retain(|(placement, _), _| !placement.target.ends_with(uid));
    }
}

/// A site whose units can be started and observed.
pub(crate) struct Connection {
    pub runtime: Arc<dyn Runtime>,
    pub pods: Option<Pods>,
}

pub(crate) struct Pods {
    pub placement: Placement,
    /// The URL at which pods reach their API server.
    pub api_server: String,
    /// The runtime's own.
    pub client: Target,
}

pub(crate) async fn connect(pass: &Pass, site: Site<'_>) -> Result<std::result::Result<Connection, Missing>> {
    let Site::Kubernetes(placement) = site else {
        return Ok(Ok(Connection { runtime: pass.state.units.runtime.clone(), pods: None }));
    };
    let api_server = match pass.state.targets.source(pass, &placement.target).await? {
        Some(Source::Kubeconfig(_)) => IN_CLUSTER.to_owned(),
        Some(Source::Azure(cluster)) => format!("https://{}", cluster.public.endpoint),
        None => return Ok(Err(Missing(placement.target.clone()))),
    };
    // Each has its own cell, since a kubeconfig's credential plugin can be slow.
    let cell = lock(&pass.state.runtimes.0).entry((placement.clone(), pass.term())).or_default().clone();
    let (runtime, client) = cell.get_or_try_init(|| open(pass, placement)).await?.clone();
    Ok(Ok(Connection { runtime, pods: Some(Pods { placement: placement.clone(), api_server, client }) }))
}

/// The runtimes of every namespace that has ever had a pod of this server. Those of deleted clusters are forgotten.
pub(crate) async fn used_runtimes(pass: &Pass) -> Result<Vec<Arc<dyn Runtime>>> {
    let mut runtimes = Vec::new();
    let mut folders = fs::read_dir(&pass.state.settings.kubernetes.folder).await.map_err(Error::internal)?;
    while let Some(folder) = folders.next_entry().await.map_err(Error::internal)? {
        let text = fs::read(folder.path().join(PLACEMENT_FILE)).await.unwrap_or_default();
        let Ok(placement) = serde_json::from_slice::<Placement>(&text) else { continue };
        match connect(pass, Site::Kubernetes(&placement)).await {
            Ok(Ok(connection)) => runtimes.push(connection.runtime),
            Ok(Err(missing)) if !missing.is_deleted() => {}
            Ok(Err(_)) => fs::remove_dir_all(folder.path()).await.map_err(Error::internal)?,
            Err(error) => tracing::warn!("{error}"),
        }
    }
    Ok(runtimes)
}

async fn open(pass: &Pass, placement: &Placement) -> Result<(Arc<dyn Runtime>, Target)> {
    let (name, namespace) = (digest(&format!("{} {}", placement.target, placement.namespace)), &placement.namespace);
    let folder = pass.state.settings.kubernetes.folder.join(&name);
    let client = pass.state.targets.client(pass, &placement.target).await?;
    let runtime = if pass.term().is_some() {
        let succession = ledger::succession(pass, placement, &name).await?;
        PodRuntime::take_over(client.clone(), namespace, &folder.join("output"), succession)
    } else {
        let description = serde_json::to_string(placement).map_err(Error::internal)?;
        fs::create_dir_all(&folder).await.map_err(Error::internal)?;
        fs::write(folder.join(PLACEMENT_FILE), description).await.map_err(Error::internal)?;
        PodRuntime::open(client.clone(), namespace, &folder.join("units"))
    };
    let runtime = runtime.map_err(Error::internal)?;
    let (execution, changes) = (pass.state.clone(), runtime.changes());
    tokio::spawn(async move { execution.units.follow(changes).await });
    Ok((Arc::new(runtime), client))
}
