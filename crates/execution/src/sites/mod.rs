//! Where a cluster's or a driver's processes run. [`choose`] decides that once, and the result is stored as a
//! [`Placement`]. All that follows from it is in [`Site`].

mod call_limits;
pub mod choose;
mod ledger;
mod namespaces;
mod runtimes;
mod targets;

use hearth_aip::location::Location;
use hearth_aip::{Error, Result, names};
use hearth_engines::Workload;
use hearth_gateway::{Caller, Role};
use hearth_kernel::{Affinity, Storable, project_of};
use hearth_model::azure::ControlPlane;
use hearth_model::run::Placement;

use crate::{Pass, Request};
pub(crate) use call_limits::CallLimits;
pub use ledger::SERVER_KINDS;
pub(crate) use ledger::inherited_runtimes;
pub(crate) use namespaces::claim_namespace;
pub(crate) use runtimes::{Connection, Runtimes, connect, used_runtimes};
pub(crate) use targets::Missing;
pub use targets::Targets;
use targets::{api_error, azure_cluster};

#[derive(Clone, Copy)]
pub enum Site<'a> {
    /// As processes of the server's host.
    Host,
    /// As pods in one namespace.
    Kubernetes(&'a Placement),
}

impl<'a> Site<'a> {
    pub fn of(placement: &'a Option<Placement>) -> Self {
        placement.as_ref().map_or(Self::Host, Self::Kubernetes)
    }

    /// Whether it takes the host's memory, and has its engines, folders and daemons there.
    pub fn is_host(self) -> bool {
        matches!(self, Self::Host)
    }

    /// Refuses to run the caller's code on the server's host, unless the caller is a server admin.
    pub fn authorize_use(self, ctx: &Request) -> Result<()> {
        if !self.is_host() || ctx.caller().is_admin() {
            return Ok(());
        }
        Err(Error::denied(format!(
            "This would run on the server's host, where it could read the server's files. Only a server admin \
             can do that, and {} is not one. Run it on Kubernetes, or use a token that has --server-admin.",
            ctx.caller_name()
        )))
    }

    /// As [`Self::authorize_use`], for a site that no cluster has been given yet. A driver can reach the other pods and
    /// Secrets of its namespace.
    pub fn authorize_choice(self, ctx: &Request, location: &Location) -> Result<()> {
        let (Self::Kubernetes(Placement { target, namespace }), false) = (self, ctx.caller().is_admin()) else {
            return self.authorize_use(ctx);
        };
        let (name, project) = (ctx.caller_name(), &location.project);
        let user = if let Caller::User(user) = ctx.caller() { Some(user) } else { None };
        if namespace != project && !user.is_some_and(|user| user.namespaces.contains(namespace)) {
            return Err(Error::denied(format!(
                "{name} may not use the namespace '{namespace}'. Use '{project}', or ask for a token with --namespace."
            )));
        }
        match project_of(target).filter(|it| user.and_then(|user| user.roles.get(*it)) < Some(&Role::Editor)) {
            Some(other) => {
                Err(Error::denied(format!("{name} needs the role editor on {other}, which has the target.")))
            }
            None => Ok(()),
        }
    }

    /// Everything that can be said against a workload that is to run here.
    pub fn check_workload(self, workload: &Workload) -> Result<()> {
        hearth_engines::check_job_properties(&workload.properties)?;
        let refusal = match self {
            Self::Host if workload.container_image.is_some() => {
                "runtimeConfig.containerImage: batches run on the server's host, unless it has a --batch-target."
            }
            Self::Host if !workload.dependency_images.is_empty() => {
                "dependencyImages: the application runs on the server's host, since its cluster is no Kubernetes target."
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("Hearth refuses {refusal}")))
    }

    /// With an empty catalog of its own instead, an append to one of the metastore's tables would start from nothing.
    pub fn check_metastore(self, service: &str) -> Result<()> {
        if self.is_host() || service.is_empty() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "Hearth refuses the metastore service {service} for work on Kubernetes, since pods cannot reach it. Run the \
             work on the server's host, or leave the service out and set spark.hadoop.hive.metastore.uris to a metastore \
             of your own."
        )))
    }

    /// Refuses a namespace that does not exist.
    pub async fn check_exists(self, ctx: &Request) -> Result<()> {
        let Self::Kubernetes(Placement { target, namespace }) = self else { return Ok(()) };
        names::NAMESPACE.check(namespace).map_err(Error::invalid)?;
        // Only its own host can reach an Azure cluster's API server. The pod's creation will tell.
        if let Some((name, _)) = azure_cluster(target)
            && ctx.find::<ControlPlane>(name).await?.is_some_and(|cluster| !ctx.is_here(&cluster.stamps))
        {
            return Ok(());
        }
        let client = ctx.state.targets.client(ctx, target).await?;
        client.require_namespace(namespace).await.map(drop).map_err(api_error)
    }

    /// Which of several servers runs the work.
    pub fn affinity(self) -> Affinity {
        let Self::Kubernetes(placement) = self else { return Affinity::ThisHost };
        azure_cluster(&placement.target)
            .map_or(Affinity::Leader, |(name, _)| Affinity::Beside(ControlPlane::key_of(name)))
    }

    /// What [`Self::prepare`] may have to wait long for.
    pub fn slow_dependency(self) -> Option<String> {
        let Self::Kubernetes(Placement { target, .. }) = self else { return None };
        Some(format!("the Kubernetes API server of {}", azure_cluster(target).map_or(&**target, |(name, _)| name)))
    }

    /// Makes a new cluster's namespace. A `restricted` one admits no privileged pod.
    pub async fn prepare(self, pass: &Pass, restricted: bool) -> Result<()> {
        let Self::Kubernetes(Placement { target, namespace }) = self else { return Ok(()) };
        pass.leave_slot();
        let _permit = pass.state.call_limits.acquire(target).await?;
        let client = pass.state.targets.client(pass, target).await?;
        match restricted {
            true => client.ensure_restricted_namespace(namespace).await.map_err(api_error),
            false => client.ensure_namespace(namespace).await.map_err(api_error),
        }
    }

    /// Why nothing can ever run here again, if that is so.
    pub async fn loss(self, pass: &Pass) -> Result<Option<String>> {
        let Self::Kubernetes(Placement { target, .. }) = self else { return Ok(None) };
        let missing = Missing(target.clone());
        let is_lost = missing.is_deleted() && pass.state.targets.source(pass, target).await?.is_none();
        Ok(is_lost.then(|| missing.to_string()))
    }
}
