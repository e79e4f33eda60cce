//! The Kubernetes clusters that work runs on: those of `--kubernetes`, and the server's own Azure clusters.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use hearth_aip::location::Location;
use hearth_aip::{Code, Error, Result};
use hearth_kernel::Context;
use hearth_model::azure::{ControlPlane, State};
use hearth_pods::Target;
use hearth_record::Record;
use hearth_store::Query;

use crate::{Pass, Settings};

pub struct Targets {
    kubeconfigs: BTreeMap<String, PathBuf>,
    clusters_folder: PathBuf,
}

/// A target that this server does not have.
pub(crate) struct Missing(pub(super) String);

impl Missing {
    /// An Azure cluster is gone for good. The next server may be given a `--kubernetes` again.
    pub fn is_deleted(&self) -> bool {
        azure_cluster(&self.0).is_some()
    }
}

impl fmt::Display for Missing {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match azure_cluster(&self.0) {
            Some((name, _)) => write!(formatter, "The target cluster, {name}, has been deleted."),
            None => write!(formatter, "The server was started without --kubernetes {}=KUBECONFIG.", self.0),
        }
    }
}

pub(super) enum Source<'a> {
    Kubeconfig(&'a PathBuf),
    Azure(Box<ControlPlane>),
}

impl Targets {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { kubeconfigs: settings.kubernetes.targets.clone(), clusters_folder: settings.clusters_folder.clone() }
    }

    /// The target that the last segment of `reference` names. `None` means that the work is to run on this host.
    pub async fn find(&self, ctx: &Context, location: &Location, reference: &str) -> Result<Option<String>> {
        let (id, given) = (last_segment(reference), &self.kubeconfigs);
        if given.contains_key(id) {
            return Ok(Some(id.to_owned()));
        }
        let mut found = ctx.all::<ControlPlane>(Query::of(ControlPlane::KIND)).await?;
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
    pub async fn check(&self) -> Result<()> {
        for (name, path) in &self.kubeconfigs {
            Target::from_kubeconfig(path)
                .await
                .map_err(|error| Error::invalid(format!("--kubernetes {name}: {error}")))?;
        }
        Ok(())
    }

    /// Ends the runtimes of an Azure cluster that has been deleted, and with them the work that was on it.
    pub async fn forget(pass: &Pass, uid: &str) -> Result<()> {
        pass.state.runtimes.close_target(uid);
        pass.wake_unfinished().await.map(drop)
    }

    pub(super) async fn source(&self, ctx: &Context, target: &str) -> Result<Option<Source<'_>>> {
        let Some((name, uid)) = azure_cluster(target) else {
            return Ok(self.kubeconfigs.get(target).map(Source::Kubeconfig));
        };
        let cluster = ctx.find::<ControlPlane>(name).await?.filter(|cluster| cluster.public.uid == uid);
        Ok(cluster.map(|cluster| Source::Azure(Box::new(cluster.record))))
    }

    pub(super) async fn client(&self, ctx: &Context, target: &str) -> Result<Target> {
        match self
            .source(ctx, target)
            .await?
            .ok_or_else(|| Error::precondition(Missing(target.to_owned()).to_string()))?
        {
            Source::Kubeconfig(path) => Target::from_kubeconfig(path).await,
            Source::Azure(cluster) => self.client_of_azure(&cluster).await,
        }
        .map_err(api_error)
    }

    /// With Hearth's own certificate, which is a cluster admin's. Only the cluster's host can use it.
    pub async fn client_of_azure(&self, cluster: &ControlPlane) -> std::result::Result<Target, hearth_pods::Error> {
        let url = format!("https://127.0.0.1:{}", cluster.private.ports.map_or(0, |ports| ports.api));
        let pki = self.clusters_folder.join(&cluster.public.uid).join("pki");
        Target::with_certificate(&url, &pki.join("ca.crt"), &pki.join("hearth.crt"), &pki.join("hearth.key")).await
    }
}

/// The name and the uid of the Azure cluster that a target is, if it is one.
pub(super) fn azure_cluster(target: &str) -> Option<(&str, &str)> {
    target.split_once('@')
}

fn last_segment(reference: &str) -> &str {
    reference.rsplit('/').next().unwrap_or(reference)
}

pub(super) fn api_error(error: hearth_pods::Error) -> Error {
    Error::new(if error.is_refusal() { Code::FailedPrecondition } else { Code::Unavailable }, error.to_string())
}
