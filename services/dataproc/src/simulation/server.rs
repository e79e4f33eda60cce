//! One life of the server. It stands in for the loop of [`Scheduler::run`], and for nothing else.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use hearth_engines::Host;
use hearth_execution::{Backends, Execution, Kubernetes, Processes, Settings};
use hearth_gateway::{Gateway, Keys, Proxy};
use hearth_images::{Bars, Cache, Engine, in_image};
use hearth_kernel::{Config, Kernel, Options, Scheduler};
use hearth_runtime::Runtime;
use hearth_storage::Storage;
use hearth_store::{Key, Store};
use tokio::sync::broadcast::error::TryRecvError;
use tokio::sync::broadcast::{Receiver, Sender};

use super::ambient;
use super::clients::Answer;
use super::requests::Request;
use super::runtime::FakeRuntime;
use super::store::FakeStore;
use super::tasks::io_runtime;
use super::world::SharedWorld;
use crate::Dataproc;

const TOKEN: &str = "owner";

/// What each server in turn is started on.
pub struct Machine {
    pub storage: Storage,
    store: Store,
    runtime: Arc<FakeRuntime>,
    folder: PathBuf,
    host: Host,
}

impl Machine {
    pub fn new(world: &SharedWorld, folder: &Path, host: Host) -> Self {
        let changes = Sender::new(256);
        let store = Store::over(Arc::new(FakeStore { world: world.clone(), changes: changes.clone() }), changes);
        // Storage's housekeeping, which no seed could schedule, ends with this runtime.
        let storage = io_runtime().block_on(Storage::open(store.clone(), &folder.join("storage"))).unwrap();
        std::fs::create_dir(folder.join("pods")).unwrap();
        let runtime = Arc::new(FakeRuntime { world: world.clone(), folder: folder.join("units") });
        Self { storage, store, runtime, folder: folder.to_owned(), host }
    }

    pub fn clusters_folder(&self) -> PathBuf {
        self.folder.join("clusters")
    }

    pub fn boot(&self) -> Server {
        let backends = Backends {
            storage: self.storage.clone(),
            runtime: self.runtime.clone(),
            cache: Cache::new(self.folder.join("cache")),
            progress: Arc::new(Bars::default()),
        };
        let settings = Settings {
            host: self.host,
            state_folder: None,
            clusters_folder: self.clusters_folder(),
            endpoint: "http://127.0.0.1:1".into(),
            unconfined_init_actions: false,
            quick_compiler: false,
            makes_archives: false,
            inherited_env: Default::default(),
            advertised: None,
            kubernetes: Kubernetes { folder: self.folder.join("pods"), ..Kubernetes::default() },
        };
        let execution = Execution::new(backends, settings, None);
        Engine::ALL.iter().for_each(|engine| execution.installs.assume(in_image(*engine)));
        let options = Options { time_source: ambient::now, uuid_source: ambient::uuid, ..Options::default() };
        let config =
            Config { store: self.store.clone(), admin_token: TOKEN.into(), data_root: self.clusters_folder(), options };
        let kernel = Kernel::new(config, &[&Processes, &Dataproc], &execution);
        let proxy = Proxy { keys: Keys(self.folder.join("proxy")), credential: String::new(), tunnel: false };
        let (documents, units) = (self.store.changes(), self.runtime.changes());
        Server {
            gateway: Arc::new(kernel.gateway(proxy)),
            scheduler: kernel.scheduler(),
            execution,
            documents,
            units,
            has_recovered: false,
        }
    }
}

pub struct Server {
    pub scheduler: Scheduler,
    execution: Execution,
    /// It answers requests before that, and starts no pass.
    pub has_recovered: bool,
    gateway: Arc<Gateway>,
    documents: Receiver<Key>,
    units: Receiver<String>,
}

impl Server {
    pub fn hear_documents(&mut self) -> bool {
        drain(&mut self.documents, |key| self.scheduler.document_changed(key))
    }

    pub fn hear_units(&mut self) -> bool {
        drain(&mut self.units, |unit| self.execution.units.wake_owner(&unit))
    }

    /// A key that is due a pass, or how long until one is.
    pub fn due(&self) -> Result<Key, Duration> {
        if self.has_recovered { self.scheduler.take_due() } else { Err(Duration::MAX) }
    }

    pub fn call(&self, request: &Request) -> impl Future<Output = Answer> + use<> {
        let body = if request.body.is_null() { Body::empty() } else { request.body.to_string().into() };
        let head = http::Request::builder().method(request.verb).uri(format!("/v1/{}", request.path));
        let request = head.header("authorization", format!("Bearer {TOKEN}")).body(body).unwrap();
        let gateway = self.gateway.clone();
        async move {
            let response = gateway.handle(Ipv4Addr::LOCALHOST.into(), request).await;
            let status = response.status().as_u16();
            let body = to_bytes(response.into_body(), usize::MAX).await.unwrap();
            Answer { status, body: serde_json::from_slice(&body).unwrap() }
        }
    }
}

fn drain<T: Clone>(receiver: &mut Receiver<T>, mut hear: impl FnMut(T)) -> bool {
    let has_any = !receiver.is_empty();
    loop {
        match receiver.try_recv() {
            Ok(change) => hear(change),
            Err(TryRecvError::Empty) => return has_any,
            Err(error) => panic!("{error}"),
        }
    }
}
