//! Installs the engine and tools in the background, so that a pass never waits for a download.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::Mutex;

use hearth_engines::{Install, VIEW_PROBE, engine_of};
use hearth_images::{Addon, Engine, Tool};
use hearth_model::image::Spark;
use hearth_model::unit::Readiness;
use hearth_runtime::fault::{backoff, is_shortage};
use hearth_store::Key;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::{Control, lock};

/// The variable that names the state folder to a process group that the server starts and that is no unit.
pub const STARTED_FOR: &str = "HEARTH_STARTED_FOR";

#[derive(Default)]
pub(crate) struct Installs {
    engines: Mutex<HashMap<Engine, Install>>,
    attempts: Mutex<HashMap<Part, Attempt>>,
    namespaces: OnceCell<()>,
}

impl Installs {
    /// Forgets the waits that the pass has not renewed. Otherwise a failure would be kept for a resource that has gone
    /// or stopped, and be told to the next one of its name.
    pub fn end_pass(&self, key: &Key) {
        for attempt in lock(&self.attempts).values_mut() {
            if attempt.waiters.get_mut(key).is_some_and(|waiter| !std::mem::take(&mut waiter.has_asked)) {
                attempt.waiters.remove(key);
            }
        }
    }

    /// Has the engine count as installed without being there.
    #[cfg(test)]
    pub fn assume(&self, install: Install) {
        lock(&self.engines).insert(install.engine, install);
    }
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
struct Attempt {
    is_under_way: bool,
    waiters: HashMap<Key, Waiter>,
}

struct Waiter {
    /// Since its last pass ended.
    has_asked: bool,
    /// It is told of this once. Whoever asks next starts another install.
    failure: Option<String>,
}

impl Control {
    /// The engine, or why `waiter` cannot have it yet. It is woken when that changes.
    pub(crate) fn engine(&self, spark: Spark, waiter: &Key) -> Result<Install, Readiness> {
        let engine = engine_of(spark);
        if let Some(install) = lock(&self.installs.engines).get(&engine) {
            return Ok(install.clone());
        }
        let install = self.find_or_install(Part::Engine(engine), waiter, || self.config.cache.installed(engine))?;
        if lock(&self.installs.engines).insert(engine, install.clone()).is_none() {
            tokio::spawn(self.clone().make_archives(engine));
        }
        Ok(install)
    }

    /// As [`Self::engine`].
    pub(crate) fn addon(&self, install: &Install, addon: Addon, waiter: &Key) -> Result<(), Readiness> {
        let find = || install.addon(addon).is_installed().then_some(());
        self.find_or_install(Part::Addon(install.engine, addon), waiter, find)
    }

    /// As [`Self::engine`].
    pub(crate) fn tool(&self, tool: Tool, waiter: &Key) -> Result<(), Readiness> {
        self.find_or_install(Part::Tool(tool), waiter, || self.config.cache.has_tool(tool).then_some(()))
    }

    /// Whether this host lets the server's user make a view. Only a success is remembered.
    pub(crate) async fn check_namespaces(&self, bubblewrap: &Path) -> Result<(), String> {
        let probe = async || {
            let output = Command::new(bubblewrap).args(VIEW_PROBE).output().await.map_err(|error| error.to_string())?;
            if output.status.success() {
                Ok(())
            } else {
                Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
            }
        };
        self.installs.namespaces.get_or_try_init(probe).await.copied()
    }

    fn find_or_install<T>(&self, part: Part, waiter: &Key, find: impl FnOnce() -> Option<T>) -> Result<T, Readiness> {
        let mut attempts = lock(&self.installs.attempts);
        if let Some(found) = find() {
            return Ok(found);
        }
        let attempt = attempts.entry(part).or_default();
        if let Some(cause) = attempt.waiters.remove(waiter).and_then(|waiter| waiter.failure) {
            return Err(Readiness::Failed(cause));
        }
        if !std::mem::replace(&mut attempt.is_under_way, true) {
            tokio::spawn(self.clone().install(part));
        }
        attempt.waiters.insert(waiter.clone(), Waiter { has_asked: true, failure: None });
        Err(Readiness::Waiting(format!("{} to be downloaded and installed", part.name())))
    }

    /// In a process that gets only idle time and outlives this one, since `hearth run` may end much sooner.
    async fn make_archives(self, engine: Engine) {
        let cache = &self.config.cache;
        if !cache.has_archives_due(engine) {
            return;
        }
        let make = async || {
            let mut command = Command::new("nice");
            command.args(["-n", "19"]).arg(std::env::current_exe()?).args(["engines", "archive", engine.name()]);
            // It has no use for the state folder, and must not hold a terminal or a pipe of this process's caller.
            command.args(["--data-dir", "/", "--cache-dir"]).arg(cache.folder()).current_dir("/").process_group(0);
            command.envs(self.options.folder.iter().map(|folder| (STARTED_FOR, folder)));
            command.stdin(Stdio::null()).output().await
        };
        let problem = match make().await {
            Ok(output) if output.status.success() => return,
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => error.to_string(),
        };
        tracing::warn!("{} has no class-data archive, and will start more slowly: {}", engine.name(), problem.trim());
    }

    async fn install(self, part: Part) {
        let mut failures = 0;
        let result = loop {
            let (cache, progress) = (&self.config.cache, self.config.progress.clone());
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
        if let (Part::Addon(engine, _), Ok(())) = (part, &result) {
            tokio::spawn(self.clone().make_archives(engine));
        }
        let mut attempts = lock(&self.installs.attempts);
        let attempt = attempts.entry(part).or_default();
        attempt.is_under_way = false;
        for (key, waiter) in &mut attempt.waiters {
            waiter.failure =
                result.as_ref().err().map(|error| format!("{} could not be installed: {error}", part.name()));
            self.queue.wake(key.clone());
        }
    }
}
