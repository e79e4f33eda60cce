//! Puts a server together. This is the only place that picks back ends.

#[cfg(test)]
mod field_classes;
pub mod home;
mod inherited;
pub mod monitor;
pub mod services;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::{join, join_all};
use hearth_console::Console;
use hearth_engines::Host;
use hearth_execution::{Backends, Execution, Kubernetes, Request};
use hearth_gateway::{Caller, Limits, Proxy, proxy_credential};
use hearth_images::Bars;
use hearth_kernel::{Config, Kernel, Options};
use hearth_runtime::LocalRuntime;
use sysinfo::System;
use tokio::net::TcpListener;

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
    pub fn for_one_run(folders: &Folders, listen: SocketAddr, warm: warm::Options) -> Result<Self> {
        Ok(Self {
            network: Network::plain(listen),
            kubernetes: Default::default(),
            database: crate::serve::database::Options::default().resolve(folders)?,
            service: None,
            storage: Default::default(),
            movable_clock: false,
            unconfined_init_actions: false,
            warm,
            // They would slow the run, for clusters that it may not use.
            spares: false,
        })
    }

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
    kernel: Kernel,
    execution: Execution,
    proxy: Proxy,
    limits: Limits,
    network: Network,
    port: u16,
    listeners: Vec<TcpListener>,
    lock: ServerLock,
}

impl Server {
    pub async fn open(folders: &Folders, lock: ServerLock, settings: Settings) -> Result<Self> {
        let (listeners, local) = listen(settings.network.listen).await?;
        let (endpoint, port) = (format!("http://{local}"), local.port());

        folders.refuse_unfinished_restore()?;
        let store = settings.database.open(folders).await?;
        let home = Home::examine(folders, &store, &settings).await?;
        let (id, flags) = (settings.database.enrol(&store, folders).await?, settings.shared_flags());
        let shim = vec![std::env::current_exe()?.into(), "shim".into()];
        let (host, units) = (host()?, folders.private_folder("units")?);
        let backends = Backends {
            storage: settings.storage.open(store.clone(), folders).await?,
            runtime: Arc::new(LocalRuntime::open(&units, shim)?),
            cache: folders.cache.clone(),
            progress: Arc::new(Bars::default()),
        };
        let (runtime, data_root) = (Arc::clone(&backends.runtime), folders.private_folder("clusters")?);
        let for_execution = hearth_execution::Settings {
            host,
            clusters_folder: data_root.clone(),
            state_folder: Some(folders.data.clone()),
            endpoint: endpoint.clone(),
            unconfined_init_actions: settings.unconfined_init_actions,
            quick_compiler: settings.warm.quick_compiler,
            makes_archives: !settings.warm.no_archives,
            inherited_env: inherited::variables(),
            advertised: settings.network.advertised(port),
            kubernetes: Kubernetes { folder: folders.private_folder("pods")?, ..settings.kubernetes },
        };
        let warm = settings.warm.resolve(&host, units.canonicalize()?, settings.spares)?;
        let execution = Execution::new(backends, for_execution, warm);
        let service = settings.service.as_ref();
        let options = Options {
            state_folder: Some(folders.data.clone()),
            movable_clock: settings.movable_clock,
            ..service.map(|service| service.for_kernel(id, flags, (&endpoint, port))).unwrap_or_default()
        };
        let config = Config { store, admin_token: folders.ensure_token(&lock)?, data_root, options };
        let kernel = Kernel::new(config, services::SERVICES, &execution);
        execution.targets.check().await?;
        kernel.join().await?;
        home.settle(folders, &kernel, &*runtime).await?;
        kernel.settle_restored().await?;
        let limits = service.map(service::Options::limits).unwrap_or_default();
        let proxy =
            Proxy { keys: folders.proxy_keys()?, credential: proxy_credential(&folders.token()?), tunnel: false };
        Ok(Self { endpoint, kernel, execution, proxy, limits, network: settings.network, port, listeners, lock })
    }

    /// For what the server does to its own resources, outside any request.
    pub fn as_owner(&self) -> Request {
        self.kernel.acting_for(Caller::Admin, self.execution.clone())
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
        let console = Console::new(self.kernel.sessions(), self.network.console_host.clone());
        let gateway = Arc::new(self.kernel.gateway(self.proxy).with_limits(self.limits).with_web_app(console));
        let serve = |listener| Arc::clone(&gateway).serve(listener, self.network.transport.clone());
        let scheduler = self.kernel.scheduler();
        let mut reconciling = scheduler.run();
        tokio::select! {
            // Once the server is closed the reconcilers end too, and the requests in hand are still to be answered.
            biased;
            () = self.kernel.closed() => {}
            _ = join_all(self.listeners.into_iter().map(serve)) => {}
            () = stop => {}
            result = &mut reconciling => return result.context("could not go on with the state folder's work"),
        }
        self.kernel.close();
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
