//! Installs the engine and tools in the background, so that a pass never waits for a download.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use hearth_engines::Install;
use hearth_images::{Engine, Installed, Tool};
use hearth_model::unit::Readiness;
use hearth_store::Key;
use tokio::process::Command;
use tokio::sync::OnceCell;

use crate::{Control, lock};

#[derive(Default)]
pub(crate) struct Installs {
    spark: OnceLock<Install>,
    attempts: Mutex<HashMap<Part, Attempt>>,
    namespaces: OnceCell<Result<(), String>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Spark,
    Tool(Tool),
}

#[derive(Default)]
struct Attempt {
    /// An install is under way exactly when someone is waiting.
    waiting: HashSet<Key>,
    /// Each waiter is told of a failure once. Whoever asks next starts another install.
    failures: HashMap<Key, String>,
}

impl Control {
    /// The engine, or why `waiter` cannot have it yet. It is woken when that changes.
    pub(crate) fn engine(&self, waiter: &Key) -> Result<Install, Readiness> {
        if let Some(install) = self.installs.spark.get() {
            return Ok(install.clone());
        }
        let installed = self.find_or_install(Part::Spark, waiter, || self.config.cache.installed(Engine::Spark35))?;
        Ok(self.installs.spark.get_or_init(|| install(installed)).clone())
    }

    /// As [`Self::engine`].
    pub(crate) fn tool(&self, tool: Tool, waiter: &Key) -> Result<(), Readiness> {
        self.find_or_install(Part::Tool(tool), waiter, || self.config.cache.has_tool(tool).then_some(()))
    }

    /// Whether this host lets the server's user make a view. It is tried once.
    pub(crate) async fn check_namespaces(&self, bubblewrap: &Path) -> Result<(), String> {
        let probe = async || {
            let arguments = ["--unshare-user", "--ro-bind", "/", "/", "--dev", "/dev", "/bin/sh", "-c", ":"];
            let output = Command::new(bubblewrap).args(arguments).output().await.map_err(|error| error.to_string())?;
            if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).trim().into()) }
        };
        self.installs.namespaces.get_or_init(probe).await.clone()
    }

    fn find_or_install<T>(&self, part: Part, waiter: &Key, find: impl FnOnce() -> Option<T>) -> Result<T, Readiness> {
        let mut attempts = lock(&self.installs.attempts);
        if let Some(found) = find() {
            return Ok(found);
        }
        let attempt = attempts.entry(part).or_default();
        if let Some(cause) = attempt.failures.remove(waiter) {
            return Err(Readiness::Failed(cause));
        }
        if attempt.waiting.is_empty() {
            tokio::spawn(self.clone().install(part));
        }
        attempt.waiting.insert(waiter.clone());
        Err(Readiness::Installing)
    }

    async fn install(self, part: Part) {
        let (cache, progress) = (&self.config.cache, self.config.progress.clone());
        let (name, result) = match part {
            Part::Spark => ("Spark", cache.ensure(Engine::Spark35, progress).await.map(drop)),
            Part::Tool(tool) => (tool.name(), cache.ensure_tool(tool, progress).await),
        };
        let mut attempts = lock(&self.installs.attempts);
        let attempt = attempts.entry(part).or_default();
        for waiter in std::mem::take(&mut attempt.waiting) {
            if let Err(error) = &result {
                attempt.failures.insert(waiter.clone(), format!("{name} could not be installed: {error}"));
            }
            self.queue.wake(waiter);
        }
    }
}

fn install(installed: Installed) -> Install {
    let Installed { prefix, java_home, python, spark_home, gcs_connector, hearth_jar, examples_jar } = installed;
    Install { prefix, java_home, python, spark_home, gcs_connector, hearth_jar, examples_jar }
}
