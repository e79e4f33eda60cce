//! The Kubernetes clusters that work runs on, and a runtime for each namespace that is in use.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use hearth_aip::{Code, Error, Result};
use hearth_model::azure::{ControlPlane, State};
use hearth_model::location::Location;
use hearth_model::names;
use hearth_model::run::Placement;
use hearth_pods::{PodRuntime, Target};
use hearth_runtime::Runtime;
use hearth_store::Query;
use tokio::fs;
use tokio::sync::OnceCell;
use tokio::sync::broadcast::error::RecvError;

use crate::auth::digest;
use crate::records::Record;
use crate::{Control, lock};

const IN_CLUSTER: &str = "https://kubernetes.default.svc";
const PLACEMENT_FILE: &str = "placement.json";

/// By placement and, for one that passes from leader to leader, by term.
#[derive(Default)]
pub(crate) struct Runtimes(Mutex<HashMap<(Placement, Option<i64>), OpenedOnce>>);

type OpenedOnce = Arc<OnceCell<(Arc<dyn Runtime>, Target)>>;

/// A place where drivers run.
pub(crate) struct Site {
    pub runtime: Arc<dyn Runtime>,
    pub pods: Option<Pods>,
}

pub(crate) struct Pods {
    pub placement: Placement,
    /// The URL at which pods reach their API server.
    pub api_server: String,
    /// The runtime's own client.
    target: Target,
}

impl Pods {
    pub async fn namespace_uid(&self) -> Result<String> {
        self.target.require_namespace(&self.placement.namespace).await.map_err(api_error)
    }
}

/// A target that this server does not have.
pub(crate) struct Missing(String);

impl Missing {
    /// An Azure cluster is gone for good. The next server may be given a `--kubernetes` again.
    pub fn is_deleted(&self) -> bool {
        self.0.contains('@')
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.split_once('@') {
            Some((name, _)) => write!(formatter, "The target cluster, {name}, has been deleted."),
            None => write!(formatter, "The server was started without --kubernetes {}=KUBECONFIG.", self.0),
        }
    }
}

enum Source<'a> {
    Kubeconfig(&'a PathBuf),
    Azure(Box<ControlPlane>),
}

impl Control {
    /// The target that the last segment of `reference` names. `None` means that the work is to run on this host.
    pub(crate) async fn find_target(&self, location: &Location, reference: &str) -> Result<Option<String>> {
        let (id, given) = (last_segment(reference), &self.config.kubernetes.targets);
        if given.contains_key(id) {
            return Ok(Some(id.to_owned()));
        }
        let mut found = self.all::<ControlPlane>(Query::of(ControlPlane::KIND)).await?;
        found.retain(|cluster| last_segment(&cluster.public.name) == id);
        let closeness = |cluster: &ControlPlane| {
            let own = &cluster.private.location;
            (own.project == location.project, own.region == location.region)
        };
        let closest = found.iter().map(|cluster| closeness(cluster)).max();
        found.retain(|cluster| Some(closeness(cluster)) == closest);
        match &found[..] {
            [] if given.is_empty() => Ok(None),
            [] => Err(Error::invalid(format!(
                "Target cluster does not exist: '{reference}'. This server's targets are its Azure clusters and: {}",
                given.keys().cloned().collect::<Vec<_>>().join(", ")
            ))),
            [only] if matches!(only.public.state(), State::Provisioning | State::Stopping | State::Error) => {
                let state = only.public.state().as_str_name();
                Err(Error::precondition(format!("Target cluster {} is in state {state}", only.public.name)))
            }
            [only] => Ok(Some(format!("{}@{}", only.public.name, only.public.uid))),
            [first, second, ..] => {
                Err(Error::invalid(format!("'{reference}' could mean {} or {}", first.public.name, second.public.name)))
            }
        }
    }

    /// Reads every `--kubernetes` file, and sends no request.
    pub async fn check_targets(&self) -> Result<()> {
        for name in self.config.kubernetes.targets.keys() {
            self.target(name)
                .await
                .map_err(|error| Error::invalid(format!("--kubernetes {name}: {}", error.message)))?;
        }
        Ok(())
    }

    /// Where batches run.
    pub(crate) async fn batch_placement(&self, location: &Location) -> Result<Option<Placement>> {
        let Some((name, namespace)) = &self.config.kubernetes.batches else {
            return self.require_pods(None).map(|()| None);
        };
        let missing = || Error::precondition(format!("The server's --batch-target, '{name}', does not exist"));
        let target = self.find_target(location, name).await?.ok_or_else(missing)?;
        let placement = Placement { target, namespace: namespace.as_ref().unwrap_or(&location.project).clone() };
        self.require_place(location, Some(&placement))?;
        self.require_namespace(&placement).await.map(|()| Some(placement))
    }

    pub(crate) async fn require_namespace(&self, placement: &Placement) -> Result<()> {
        names::NAMESPACE.check(&placement.namespace).map_err(Error::invalid)?;
        // Only its own host can reach an Azure cluster's API server. The pod's creation will tell.
        if let Some((name, _)) = placement.target.split_once('@')
            && self.document(ControlPlane::KIND, name).await?.is_some_and(|cluster| !self.is_here(&cluster.tags))
        {
            return Ok(());
        }
        let target = self.target(&placement.target).await?;
        target.require_namespace(&placement.namespace).await.map(drop).map_err(api_error)
    }

    pub(crate) async fn ensure_namespace(
        &self,
        Placement { target, namespace }: &Placement,
        restricted: bool,
    ) -> Result<()> {
        let target = self.target(target).await?;
        match restricted {
            true => target.ensure_restricted_namespace(namespace).await.map_err(api_error),
            false => target.ensure_namespace(namespace).await.map_err(api_error),
        }
    }

    pub(crate) async fn site(&self, placement: Option<&Placement>) -> Result<std::result::Result<Site, Missing>> {
        let Some(placement) = placement else {
            return Ok(Ok(Site { runtime: self.config.runtime.clone(), pods: None }));
        };
        let api_server = match self.source(&placement.target).await? {
            Some(Source::Kubeconfig(_)) => IN_CLUSTER.to_owned(),
            Some(Source::Azure(cluster)) => format!("https://{}", cluster.public.endpoint),
            None => return Ok(Err(Missing(placement.target.clone()))),
        };
        // Each has its own cell, since a kubeconfig's credential plugin can be slow.
        let cell = lock(&self.runtimes.0).entry((placement.clone(), self.term())).or_default().clone();
        let (runtime, target) = cell.get_or_try_init(|| self.open_runtime(placement)).await?.clone();
        Ok(Ok(Site { runtime, pods: Some(Pods { placement: placement.clone(), api_server, target }) }))
    }

    /// The runtimes of every namespace that has ever had a pod of this server. Those of deleted clusters are forgotten.
    pub(crate) async fn used_runtimes(&self) -> Result<Vec<Arc<dyn Runtime>>> {
        let mut runtimes = Vec::new();
        let mut folders = fs::read_dir(&self.config.kubernetes.folder).await.map_err(Error::internal)?;
        while let Some(folder) = folders.next_entry().await.map_err(Error::internal)? {
            let text = fs::read(folder.path().join(PLACEMENT_FILE)).await.unwrap_or_default();
            let Ok(placement) = serde_json::from_slice::<Placement>(&text) else { continue };
            match self.site(Some(&placement)).await {
                Ok(Ok(site)) => runtimes.push(site.runtime),
                Ok(Err(missing)) if !missing.is_deleted() => {}
                Ok(Err(_)) => fs::remove_dir_all(folder.path()).await.map_err(Error::internal)?,
                Err(error) => tracing::warn!("{error}"),
            }
        }
        Ok(runtimes)
    }

    /// Ends the runtimes of an Azure cluster that has been deleted, and with them the work that was on it.
    pub(crate) async fn forget_target(&self, uid: &str) -> Result<()> {
        lock(&self.runtimes.0).retain(|(placement, _), _| !placement.target.ends_with(uid));
        self.wake_unfinished().await.map(drop)
    }

    /// Leaves the pods of every other term to its successor.
    pub(crate) fn close_runtimes_except(&self, current: Option<i64>) {
        lock(&self.runtimes.0).retain(|(_, term), _| term.is_none() || *term == current);
    }

    /// Why nothing can ever run at `placement` again, if that is so.
    pub(crate) async fn target_deleted(&self, placement: &Placement) -> Result<Option<String>> {
        let missing = Missing(placement.target.clone());
        Ok((missing.is_deleted() && self.source(&placement.target).await?.is_none()).then(|| missing.to_string()))
    }

    async fn open_runtime(&self, placement: &Placement) -> Result<(Arc<dyn Runtime>, Target)> {
        let (name, namespace) =
            (digest(&format!("{} {}", placement.target, placement.namespace)), &placement.namespace);
        let (folder, target) = (self.config.kubernetes.folder.join(&name), self.target(&placement.target).await?);
        let runtime = if self.term().is_some() {
            PodRuntime::take_over(
                target.clone(),
                namespace,
                &folder.join("output"),
                self.succession(placement, &name).await?,
            )
        } else {
            let description = serde_json::to_string(placement).map_err(Error::internal)?;
            fs::create_dir_all(&folder).await.map_err(Error::internal)?;
            fs::write(folder.join(PLACEMENT_FILE), description).await.map_err(Error::internal)?;
            PodRuntime::open(target.clone(), namespace, &folder.join("units"))
        };
        let runtime = runtime.map_err(Error::internal)?;
        let (control, mut changes) = (self.clone(), runtime.changes());
        tokio::spawn(async move {
            loop {
                match changes.recv().await {
                    Ok(unit) => control.unit_changed(&unit),
                    Err(RecvError::Lagged(_)) => control.wake_unit_owners(),
                    Err(RecvError::Closed) => return,
                }
            }
        });
        Ok((Arc::new(runtime), target))
    }

    async fn source(&self, target: &str) -> Result<Option<Source<'_>>> {
        let Some((name, uid)) = target.split_once('@') else {
            return Ok(self.config.kubernetes.targets.get(target).map(Source::Kubeconfig));
        };
        let cluster = self.find::<ControlPlane>(name).await?.filter(|cluster| cluster.public.uid == uid);
        Ok(cluster.map(|cluster| Source::Azure(Box::new(cluster.record))))
    }

    async fn target(&self, target: &str) -> Result<Target> {
        match self.source(target).await?.ok_or_else(|| Error::precondition(Missing(target.to_owned()).to_string()))? {
            Source::Kubeconfig(path) => Target::from_kubeconfig(path).await,
            Source::Azure(cluster) => {
                let url = format!("https://127.0.0.1:{}", cluster.private.ports.map_or(0, |ports| ports.api));
                let pki = self.config.clusters_folder.join(&cluster.public.uid).join("pki");
                Target::with_certificate(&url, &pki.join("ca.crt"), &pki.join("hearth.crt"), &pki.join("hearth.key"))
                    .await
            }
        }
        .map_err(api_error)
    }
}

fn last_segment(reference: &str) -> &str {
    reference.rsplit('/').next().unwrap_or(reference)
}

fn api_error(error: hearth_pods::Error) -> Error {
    Error::new(if error.is_refusal() { Code::FailedPrecondition } else { Code::Unavailable }, error.to_string())
}
