//! Puts a server together. This is the only place that picks back ends.

pub mod home;
mod inherited;
pub mod monitor;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::{join, join_all};
use hearth_console::Console;
use hearth_control::{Config, Control, Host, Kubernetes, Options};
use hearth_gateway::{Limits, Proxy, proxy_credential};
use hearth_images::Bars;
use hearth_runtime::LocalRuntime;
use sysinfo::System;
use tokio::net::TcpListener;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use self::home::Home;
use crate::folders::{Folders, ServerLock};
use crate::say;
use crate::serve::database::Database;
use crate::serve::network::Network;
use crate::serve::{service, storage, warm};

/// Within the 30 seconds that Kubernetes gives a pod.
const DRAIN_LIMIT: Duration = Duration::from_secs(25);

pub struct Settings {
    pub network: Network,
    /// Its folder is for the server to choose.
    pub kubernetes: Kubernetes,
    pub database: Database,
    /// A server that is started for one run has none, and removes nothing for its age.
    pub service: Option<service::Options>,
    pub storage: storage::Options,
    pub movable_clock: bool,
    pub unconfined_init_actions: bool,
    pub warm: warm::Options,
    /// Whether idle clusters get warm JVMs before a job asks.
    pub spares: bool,
}

impl Settings {
    /// Those that the servers of one database should agree on.
    fn shared_flags(&self) -> String {
        let buckets = self.storage.bucket_names().map(|name| format!("--bucket {name}"));
        let targets = self.kubernetes.targets.keys().map(|name| format!("--kubernetes {name}"));
        let batches = self.kubernetes.batches.iter().map(|(name, namespace)| match namespace {
            Some(namespace) => format!("--batch-target {name}/{namespace}"),
            None => format!("--batch-target {name}"),
        });
        let mut flags: Vec<String> = buckets.chain(targets).chain(batches).collect();
        flags.sort();
        flags.join(" ")
    }
}

pub struct Server {
    pub endpoint: String,
    control: Control,
    proxy: Proxy,
    limits: Limits,
    network: Network,
    port: u16,
    listeners: Vec<TcpListener>,
    lock: ServerLock,
}

impl Server {
    pub async fn open(folders: &Folders, lock: ServerLock, settings: Settings) -> Result<Self> {
        // Hearth words its own errors from Kubernetes, which `kube` would log as well.
        let levels = Targets::new().with_default(LevelFilter::WARN).with_target("kube_client", LevelFilter::OFF);
        let _ =
            tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).finish().with(levels).try_init();
        let (listeners, local) = listen(settings.network.listen).await?;
        let (endpoint, port) = (format!("http://{local}"), local.port());

        folders.refuse_unfinished_restore()?;
        let store = settings.database.open(folders).await?;
        let home = Home::examine(folders, &store, &settings).await?;
        let (id, flags) = (settings.database.enrol(&store, folders).await?, settings.shared_flags());
        let shim = vec![std::env::current_exe()?.into(), "shim".into()];
        let (host, units) = (host()?, folders.private_folder("units")?);
        let config = Config {
            storage: settings.storage.open(store.clone(), folders).await?,
            store,
            runtime: Arc::new(LocalRuntime::open(&units, shim)?),
            cache: folders.cache.clone(),
            progress: Arc::new(Bars::default()),
            host,
            clusters_folder: folders.private_folder("clusters")?,
            endpoint: endpoint.clone(),
            admin_token: folders.ensure_token(&lock)?,
            movable_clock: settings.movable_clock,
            unconfined_init_actions: settings.unconfined_init_actions,
            inherited_env: inherited::variables(),
            advertised: settings.network.advertised(port),
            kubernetes: Kubernetes { folder: folders.private_folder("pods")?, ..settings.kubernetes },
        };
        let warm = settings.warm.resolve(&host, units.canonicalize()?, settings.spares)?;
        let service = settings.service.as_ref();
        let options = service.map(|service| service.control(id, flags, (&endpoint, port))).unwrap_or_default();
        let control = Control::with_options(config, Options { warm, folder: Some(folders.data.clone()), ..options });
        control.check_targets().await?;
        control.join().await?;
        home.settle(folders, &control).await?;
        control.settle_restored().await?;
        let limits = service.map(service::Options::limits).unwrap_or_default();
        let proxy =
            Proxy { keys: folders.proxy_keys()?, credential: proxy_credential(&folders.token()?), tunnel: false };
        Ok(Self { endpoint, control, proxy, limits, network: settings.network, port, listeners, lock })
    }

    pub fn control(&self) -> Control {
        self.control.clone()
    }

    pub fn describe_network(&self) {
        self.network.describe(self.port);
    }

    pub fn with_tunnel(mut self, tunnel: bool) -> Self {
        self.proxy.tunnel = tunnel;
        self
    }

    /// Serves until `stop` or `hearth down`, and then finishes the requests and passes in hand. Clusters and jobs keep running.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        self.lock.announce(&self.endpoint)?;
        let console = Console::new(self.control.clone(), self.network.console_host.clone());
        let gateway = Arc::new(self.control.gateway(self.proxy).with_limits(self.limits).with_site(console));
        let serve = |listener| Arc::clone(&gateway).serve(listener, self.network.transport.clone());
        let mut reconciling = std::pin::pin!(self.control.reconcile());
        tokio::select! {
            // Once the server is closed the reconcilers end too, and the requests in hand are still to be answered.
            biased;
            () = self.control.closed() => {}
            _ = join_all(self.listeners.into_iter().map(serve)) => {}
            () = stop => {}
            result = &mut reconciling => return result.context("could not go on with the state folder's work"),
        }
        self.control.close();
        if tokio::time::timeout(DRAIN_LIMIT, join(gateway.drain(), reconciling)).await.is_err() {
            say(format_args!("Some requests were still unanswered after {} s.", DRAIN_LIMIT.as_secs()));
        }
        Ok(())
    }
}

/// The listeners, and the loopback address at which this host's processes reach one of them.
async fn listen(address: SocketAddr) -> Result<(Vec<TcpListener>, SocketAddr)> {
    let bind = async |address: SocketAddr| {
        let listener = TcpListener::bind(address).await;
        listener.with_context(|| format!("could not listen on {address}; choose another with --listen"))
    };
    let first = bind(address).await?;
    let mut local = first.local_addr()?;
    let mut listeners = vec![first];
    if !address.ip().is_loopback() {
        local.set_ip(Ipv4Addr::LOCALHOST.into());
        if !address.ip().is_unspecified() {
            listeners.push(bind(local).await?);
        }
    }
    Ok((listeners, local))
}

pub fn host() -> Result<Host> {
    let mut system = System::new().context("could not measure the host")?;
    system.refresh_memory();
    let bytes = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().try_into().unwrap_or(u32::MAX));
    Ok(Host { cores, memory_mb: bytes >> 20 })
}
