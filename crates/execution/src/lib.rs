//! Where work runs, and the starting and ending of its processes. The services that run anything share it.
//!
//! A handler can ask where work would run, and look at processes. Whatever starts or ends one takes a [`Pass`].

mod buckets;
mod daemons;
pub mod drivers;
pub mod engine_context;
pub mod files;
mod installs;
mod lifecycle;
mod settings;
mod sites;
mod units;
pub mod warm;

use std::ops::Deref;
use std::sync::Arc;

use hearth_images::{Cache, Progress};
use hearth_kernel::{PassContext, RequestContext};
use hearth_runtime::Runtime;
use hearth_storage::Storage;

pub use buckets::{Buckets, bucket_and_name};
pub use daemons::{KEPT_LOG_BYTES, Supervisor};
pub use installs::{Installs, STARTED_FOR};
pub use lifecycle::Processes;
pub use settings::{Advertised, Kubernetes, Settings, WarmStarts};
pub use sites::{SERVER_KINDS, Site, Targets, choose};
pub use units::Units;

pub type Request = RequestContext<Execution>;
pub type Pass = PassContext<Execution>;

pub struct Backends {
    pub storage: Storage,
    /// For this host's processes.
    pub runtime: Arc<dyn Runtime>,
    pub cache: Cache,
    pub progress: Arc<dyn Progress>,
}

/// A handle. Clones share it.
#[derive(Clone)]
pub struct Execution(Arc<Parts>);

pub struct Parts {
    pub settings: Settings,
    pub buckets: Buckets,
    pub installs: Installs,
    pub targets: Targets,
    pub units: Units,
    admission: drivers::Admission,
    output: drivers::Published,
    runtimes: sites::Runtimes,
    call_limits: sites::CallLimits,
    /// Held while daemons that several resources use are supervised.
    shared_daemons: tokio::sync::Mutex<()>,
    warm: Option<warm::WarmPool>,
}

impl Execution {
    /// Without `warm`, every job starts cold.
    pub fn new(backends: Backends, settings: Settings, warm: Option<WarmStarts>) -> Self {
        Self(Arc::new(Parts {
            buckets: Buckets(backends.storage),
            installs: Installs::new(backends.cache, backends.progress),
            targets: Targets::new(&settings),
            units: Units::new(backends.runtime),
            warm: warm.map(warm::WarmPool::new),
            settings,
            admission: Default::default(),
            output: Default::default(),
            runtimes: Default::default(),
            call_limits: Default::default(),
            shared_daemons: Default::default(),
        }))
    }
}

impl Deref for Execution {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl AsRef<Storage> for Execution {
    fn as_ref(&self) -> &Storage {
        &self.buckets.0
    }
}
