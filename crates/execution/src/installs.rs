//! Installs the engine and tools in the background, so that a pass never waits for a download.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use hearth_engines::{Install, VIEW_PROBE, engine_of};
use hearth_images::{Addon, Cache, Engine, Progress, Tool};
use hearth_kernel::{Waker, lock};
use hearth_model::image::Spark;
use hearth_model::unit::Readiness;
use hearth_runtime::fault::{backoff, is_shortage};
use hearth_store::Key;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::{Pass, Settings};

/// The variable that names the state folder to a process group that the server starts and that is no unit.
pub const STARTED_FOR: &str = "HEARTH_STARTED_FOR";

pub struct Installs {
    pub cache: Cache,
    progress: Arc<dyn Progress>,
    engines: Mutex<HashMap<Engine, Install>>,
    installations: Mutex<HashMap<Part, Installation>>,
    namespaces: OnceCell<()>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Engine(Engine),
    Addon(Engine, Addon),
    Tool(Tool),
}

impl Part {
    fn name(self) -> &'static str {
        match self {
            Self::Engine(engine) => engine.name(),
            Self::Addon(_, addon) => addon.name(),
            Self::Tool(tool) => tool.name(),
        }
    }
}

#[derive(Default)]
struct Installation {
    is_under_way: bool,
    waiters: HashMap<Key, Waiter>,
}

struct Waiter {
    waker: Waker,
    /// Since its last pass ended.
    has_asked: bool,
    /// It is told of this once. Whoever asks next starts another install.
    failure: Option<String>,
}

impl Installs {
    pub(crate) fn new(cache: Cache, progress: Arc<dyn Progress>) -> Self {
        let (engines, installations, namespaces) = Default::default();
        Self { cache, progress, engines, installations, namespaces }
    }

    /// Has the engine count as installed without being there, for a simulation.
    pub fn assume(&self, install: Install) {
        lock(&self.engines).insert(install.engine, install);
    }

    /// Forgets the waits that the pass has not renewed. Otherwise a failure would be kept for a resource that has gone
    /// or stopped, and be told to the next one of its name.
    pub(crate) fn end_pass(&self, key: &Key) {
        for installation in lock(&self.installations).values_mut() {
            if installation.waiters.get_mut(key).is_some_and(|waiter| !std::mem::take(&mut waiter.has_asked)) {
                installation.waiters.remove(key);
            }
        }
    }

    /// The engine, or why the pass's resource cannot have it yet. It is woken when that changes.
    pub fn engine(&self, pass: &Pass, spark: Spark) -> Result<Install, Readiness> {
        let engine = engine_of(spark);
        if let Some(install) = lock(&self.engines).get(&engine) {
            return Ok(install.clone());
        }
        let install = self.find_or_install(Part::Engine(engine), pass, || self.cache.installed(engine))?;
        if lock(&self.engines).insert(engine, install.clone()).is_none() {
            let execution = pass.state.clone();
            tokio::spawn(async move { execution.installs.make_archives(engine, &execution.settings).await });
        }
        Ok(install)
    }

    /// As [`Self::engine`].
    pub fn addon(&self, pass: &Pass, install: &Install, addon: Addon) -> Result<(), Readiness> {
        let find = || install.addon(addon).is_installed().then_some(());
        self.find_or_install(Part::Addon(install.engine, addon), pass, find)
    }

    /// As [`Self::engine`].
    pub fn tool(&self, pass: &Pass, tool: Tool) -> Result<(), Readiness> {
        self.find_or_install(Part::Tool(tool), pass, || self.cache.has_tool(tool).then_some(()))
    }

    /// Whether this host lets the server's user make a view. Only a success is remembered.
    pub async fn check_namespaces(&self, bubblewrap: &Path) -> Result<(), String> {
        let probe = async || {
            let output = Command::new(bubblewrap).args(VIEW_PROBE).output().await.map_err(|error| error.to_string())?;
            if output.status.success() {
                Ok(())
            } else {
                Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
            }
        };
        self.namespaces.get_or_try_init(probe).await.copied()
    }

    fn find_or_install<T>(&self, part: Part, pass: &Pass, find: impl FnOnce() -> Option<T>) -> Result<T, Readiness> {
        let (mut installations, waiter) = (lock(&self.installations), pass.key());
        if let Some(found) = find() {
            return Ok(found);
        }
        let installation = installations.entry(part).or_default();
        if let Some(cause) = installation.waiters.remove(waiter).and_then(|waiter| waiter.failure) {
            return Err(Readiness::Failed(cause));
        }
        if !std::mem::replace(&mut installation.is_under_way, true) {
            let execution = pass.state.clone();
            tokio::spawn(async move { execution.installs.install(part, &execution.settings).await });
        }
        installation
            .waiters
            .insert(waiter.clone(), Waiter { waker: pass.waker(waiter), has_asked: true, failure: None });
        Err(Readiness::Waiting(format!("{} to be downloaded and installed", part.name())))
    }

    /// In a process that gets only idle time and outlives this one, since `hearth run` may end much sooner.
    async fn make_archives(&self, engine: Engine, settings: &Settings) {
        let cache = &self.cache;
        if !settings.makes_archives || !cache.has_archives_due(engine) {
            return;
        }
        let make = async || {
            let mut command = Command::new("nice");
            command.args(["-n", "19"]).arg(std::env::current_exe()?).args(["engines", "archive", engine.name()]);
            // It has no use for the state folder, and must not hold a terminal or a pipe of this process's caller.
            command.args(["--data-dir", "/", "--cache-dir"]).arg(cache.folder()).current_dir("/").process_group(0);
            command.envs(settings.state_folder.iter().map(|folder| (STARTED_FOR, folder)));
            command.stdin(Stdio::null()).output().await
        };
        let problem = match make().await {
            Ok(output) if output.status.success() => return,
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        tracing::warn!("{} has no class-data archive, and will start more slowly: {}", engine.name(), problem.trim());
    }

    async fn install(&self, part: Part, settings: &Settings) {
        let mut failures = 0;
        let result = loop {
            let (cache, progress) = (&self.cache, self.progress.clone());
            let result = match part {
                Part::Engine(engine) => cache.ensure(engine, progress).await.map(drop),
                Part::Addon(engine, addon) => cache.ensure_addon(engine, addon, progress).await,
                Part::Tool(tool) => cache.ensure_tool(tool, progress).await,
            };
            match result {
                Err(error) if is_shortage(&error) => tracing::warn!("{}: {error}; trying again", part.name()),
                result => break result,
            }
            failures += 1;
            tokio::time::sleep(backoff(failures)).await;
        };
        self.announce(
            part,
            result.as_ref().err().map(|error| format!("{} could not be installed: {error}", part.name())),
        );
        if let (Part::Addon(engine, _), Ok(())) = (part, result) {
            self.make_archives(engine, settings).await;
        }
    }

    fn announce(&self, part: Part, failure: Option<String>) {
        failure.iter().for_each(|failure| tracing::error!("{failure}"));
        let mut installations = lock(&self.installations);
        let installation = installations.entry(part).or_default();
        installation.is_under_way = false;
        for waiter in installation.waiters.values_mut() {
            waiter.failure.clone_from(&failure);
            waiter.waker.wake();
        }
    }
}
