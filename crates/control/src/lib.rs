//! The control plane. A handler validates a request and commits it, and nothing more. Reconcilers then make the world
//! match the store: each pass observes, plans, commits, and only then acts. Recovery is an ordinary pass.

mod acting;
mod admin;
mod admission;
mod arrival;
mod audit;
mod auth;
mod azure;
mod backup;
mod batches;
mod bound_tokens;
mod clock;
mod clusters;
mod drivers;
mod faults;
mod gdc;
mod iam;
mod ids;
mod installs;
mod jobs;
mod listing;
mod metastores;
mod methods;
mod namespaces;
mod operations;
mod output;
mod overview;
mod peripherals;
mod policies;
mod queue;
mod reconcile;
mod records;
mod requests;
mod retention;
mod rights;
mod runs;
mod sessions;
#[cfg(test)]
mod simulation;
mod storage;
mod targets;
mod team;
mod tokens;
mod turns;
mod units;
mod warm;
mod web;
mod wind_down;
mod workflows;

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use hearth_gateway::Gateway;
use hearth_images::{Cache, Progress};
use hearth_runtime::Runtime;
use hearth_storage::Storage;
use hearth_store::{Key, Store};
use tokio_util::sync::CancellationToken;

pub use arrival::Arrival;
pub use auth::{OWNER, loopback_token, new_secret};
pub use backup::LEFT_OUT;
pub use hearth_engines::Host;
use ids::new_uuid;
pub use installs::STARTED_FOR;
pub use sessions::Session;
pub use team::{Member, database_id, prepare_restored, reserve_restored};
pub use warm::WarmStarts;
pub use workflows::Abandoned;

/// The back ends and settings that the control plane is given.
pub struct Config {
    pub store: Store,
    pub storage: Storage,
    pub runtime: Arc<dyn Runtime>,
    pub cache: Cache,
    pub progress: Arc<dyn Progress>,
    pub host: Host,
    /// Where each cluster gets a folder of its own.
    pub clusters_folder: PathBuf,
    /// How processes on this host reach the server, such as `http://127.0.0.1:7470`.
    pub endpoint: String,
    pub admin_token: String,
    /// Whether the owner may move the clock forward.
    pub movable_clock: bool,
    /// Whether new clusters run their initialization actions straight on the host.
    pub unconfined_init_actions: bool,
    /// The server's variables that jobs get too.
    pub inherited_env: BTreeMap<String, String>,
    /// How other hosts reach the server, if they do.
    pub advertised: Option<Advertised>,
    pub kubernetes: Kubernetes,
}

/// The address at which pods and kubelets reach the server and its control planes.
#[derive(Clone)]
pub struct Advertised {
    /// Such as `https://hearth.example:7470`, with no final slash.
    pub url: String,
    /// The name or address in `url`, without brackets.
    pub host: String,
    /// The address that the server listens on, which may be the unspecified one.
    pub bind: IpAddr,
    /// In PEM, the authority to trust for `url`, unless that is a public one.
    pub authority: Option<String>,
}

/// Where work runs as pods.
#[derive(Clone, Default)]
pub struct Kubernetes {
    /// The kubeconfig of each target, besides the server's own Azure clusters.
    pub targets: BTreeMap<String, PathBuf>,
    /// The target that batches run in, and their namespace if it is not the one that has their project's name.
    pub batches: Option<(String, Option<String>)>,
    /// The image of pods that name none, in place of the one that `hearth engines image` writes.
    pub image: Option<String>,
    /// Where the output and the outcome of pods are kept.
    pub folder: PathBuf,
}

/// What a server can do without.
pub struct Options {
    /// Without these, every job starts cold.
    pub warm: Option<WarmStarts>,
    /// For a server whose store other servers may share.
    pub member: Option<Member>,
    /// How long finished work is kept, if not for ever.
    pub retention: Option<Duration>,
    pub audit_retention: Option<Duration>,
    /// How many of each kind of work may be unfinished in one project and region.
    pub max_queued: u64,
    /// The state folder, for the keys that a backup holds.
    pub folder: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self { warm: None, member: None, retention: None, audit_retention: None, max_queued: 10_000, folder: None }
    }
}

/// A handle on the control plane, which may be acting for a caller or under a lease.
#[derive(Clone)]
pub struct Control {
    shared: Arc<Shared>,
    acting: Option<Arc<acting::Acting>>,
}

pub struct Shared {
    config: Config,
    /// Without the parts that have a field of their own.
    options: Options,
    team: Option<team::Team>,
    /// Cancelled when the server is to stop.
    closing: CancellationToken,
    clock: clock::Clock,
    queue: queue::Queue,
    installs: installs::Installs,
    output: output::Published,
    runtimes: targets::Runtimes,
    turns: turns::Turns,
    admission: admission::Admission,
    /// Held while a shared metastore is tended.
    metastores: tokio::sync::Mutex<()>,
    /// From the UUID that a unit's id starts with to the resource that owns it.
    owners: Mutex<HashMap<String, Key>>,
    warm: Option<warm::Warm>,
}

impl Control {
    pub fn new(config: Config) -> Self {
        Self::with_options(config, Options::default())
    }

    pub fn with_options(config: Config, mut options: Options) -> Self {
        let shared = Shared {
            warm: options.warm.take().map(warm::Warm::new),
            team: options.member.take().map(team::Team::new),
            config,
            options,
            closing: CancellationToken::new(),
            clock: Default::default(),
            queue: Default::default(),
            installs: Default::default(),
            output: Default::default(),
            runtimes: Default::default(),
            turns: Default::default(),
            admission: Default::default(),
            metastores: Default::default(),
            owners: Default::default(),
        };
        Self { shared: Arc::new(shared), acting: None }
    }

    /// Ends the answers that never would, and has [`Self::reconcile`] return once its passes have.
    pub fn close(&self) {
        self.closing.cancel();
    }

    /// Returns once [`Self::close`] has been called, which a server admin can ask for.
    pub async fn closed(&self) {
        self.closing.cancelled().await;
    }

    pub fn gateway(&self, proxy: hearth_gateway::Proxy) -> Gateway {
        let storage = Arc::new(storage::StorageMount(self.clone()));
        let mut mounts = gdc::mounts(self);
        mounts.push(Arc::new(admin::AdminMount(self.clone())));
        mounts.push(Arc::new(azure::access::ReviewMount(self.clone())));
        mounts.push(Arc::new(clock::ClockMount(self.clone())));
        mounts.push(Arc::new(clusters::GkeMount(self.clone())));
        mounts.push(Arc::new(overview::OverviewMount(self.clone())));
        mounts.push(Arc::new(workflows::WatchMount(self.clone())));
        mounts.extend(web::mounts(self));
        mounts.push(storage);
        Gateway::new(methods::handlers(self), Arc::new(self.clone()), mounts, proxy)
    }
}

impl Deref for Control {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
