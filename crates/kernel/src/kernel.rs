//! The kernel as the program that hosts it sees it. No service is given this handle.

use std::io;
use std::sync::Arc;

use hearth_aip::Result;
use hearth_aip::fields::Table;
use hearth_gateway::{Caller, Gateway, Proxy};
use tokio_util::sync::CancellationToken;

use crate::clock::{Clock, ClockEndpoint};
use crate::identity::TokenLookup;
use crate::operations::Operations;
use crate::reconcile::Queue;
use crate::registry::Registrations;
use crate::servers::Membership;
use crate::{
    Config, Context, Relocation, RequestContext, Scheduler, Service, Sessions, admin, metrics, overview, rights,
    servers, upkeep,
};

#[derive(Clone)]
pub struct Kernel(Arc<Shared>);

pub(crate) struct Shared {
    pub config: Config,
    pub registered: Registrations,
    pub membership: Option<Membership>,
    /// Cancelled when the server is to stop.
    pub closing: CancellationToken,
    pub clock: Clock,
    pub queue: Arc<Queue>,
}

impl Kernel {
    /// A service comes after those whose resources its own may have to be beside.
    pub fn new<S: Clone + Send + Sync + 'static>(config: Config, services: &[&dyn Service<S>], state: &S) -> Self {
        let mut registered = Registrations::default();
        services.iter().for_each(|service| registered.add(*service, state));
        Self::with_registered(config, registered)
    }

    fn with_registered(mut config: Config, mut registered: Registrations) -> Self {
        let mut own = registered.for_kernel();
        own.resource::<Operations>();
        rights::iam::register(&mut own);
        own.endpoint(admin::AdminEndpoint);
        own.endpoint(overview::OverviewEndpoint);
        own.endpoint(metrics::MetricsEndpoint);
        if config.options.movable_clock {
            own.endpoint(ClockEndpoint);
        }
        Self(Arc::new(Shared {
            membership: config.options.member.take().map(Membership::new),
            clock: Clock::new(config.options.time_source),
            config,
            registered,
            closing: CancellationToken::new(),
            queue: Arc::default(),
        }))
    }

    pub fn gateway(&self, proxy: Proxy) -> Gateway {
        let (registered, ctx) = (&self.0.registered, self.context());
        let (handlers, mounts) = (registered.handlers(&ctx), registered.mounts(&ctx));
        Gateway::new(handlers, Arc::new(TokenLookup(ctx)), mounts, proxy).with_hosts(registered.hosts.clone())
    }

    pub fn serves(&self, method_path: &str) -> bool {
        self.0.registered.serves(method_path)
    }

    pub fn fields(&self) -> &Table {
        &self.0.registered.fields
    }

    pub fn scheduler(&self) -> Scheduler {
        Scheduler(self.context())
    }

    pub fn sessions(&self) -> Sessions {
        Sessions(self.context())
    }

    /// For what the hosting program does in a caller's name. It leaves no entry in the audit log.
    pub fn acting_for<S>(&self, caller: Caller, state: S) -> RequestContext<S> {
        RequestContext::new(&self.context(), caller, None, state)
    }

    /// From here on, no earlier server of this state folder can commit, and every server takes this one's token.
    pub async fn join(&self) -> Result<()> {
        servers::join(&self.context()).await
    }

    /// Deletes the snapshots of backups that ended with an earlier server.
    pub fn discard_unfinished_backups(&self) -> io::Result<()> {
        upkeep::backup::discard_unfinished(&self.0.config.data_root)
    }

    /// Must come before any request or pass. If it is interrupted, it can be done again.
    pub async fn settle_relocation(&self, relocation: Relocation) -> Result<()> {
        upkeep::relocation::settle(&self.context(), relocation).await
    }

    /// Must come before any request or pass.
    pub async fn settle_restored(&self) -> Result<()> {
        servers::settle_restored(&self.context()).await
    }

    /// For a server that has yet to make a pass, after `hearth down` has ended the processes without one.
    pub async fn wind_down_at_once(&self) -> Result<()> {
        upkeep::wind_down::at_once(&self.context()).await
    }

    /// Ends the answers that never would, and has [`Scheduler::run`] return once its passes have.
    pub fn close(&self) {
        self.0.closing.cancel();
    }

    /// Returns once [`Self::close`] has been called, which a server admin can ask for.
    pub async fn closed(&self) {
        self.0.closing.cancelled().await;
    }

    fn context(&self) -> Context {
        Context::unattributed(Arc::clone(&self.0))
    }
}
