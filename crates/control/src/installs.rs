//! Installs the engine in the background, so that a pass never waits for a download.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock};

use hearth_engines::Install;
use hearth_images::{Engine, Installed};
use hearth_model::unit::Readiness;
use hearth_store::Key;

use crate::{Control, lock};

#[derive(Default)]
pub(crate) struct Installs {
    spark: OnceLock<Install>,
    attempt: Mutex<Attempt>,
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
        let mut attempt = lock(&self.installs.attempt);
        if let Some(install) = self.installs.spark.get() {
            return Ok(install.clone());
        }
        if let Some(installed) = self.config.cache.installed(Engine::Spark35) {
            return Ok(self.installs.spark.get_or_init(|| install(installed)).clone());
        }
        if let Some(cause) = attempt.failures.remove(waiter) {
            return Err(Readiness::Failed(cause));
        }
        if attempt.waiting.is_empty() {
            tokio::spawn(self.clone().install());
        }
        attempt.waiting.insert(waiter.clone());
        Err(Readiness::Installing)
    }

    async fn install(self) {
        let result = self.config.cache.ensure(Engine::Spark35, self.config.progress.clone()).await;
        let mut attempt = lock(&self.installs.attempt);
        for waiter in std::mem::take(&mut attempt.waiting) {
            if let Err(error) = &result {
                attempt.failures.insert(waiter.clone(), format!("Spark could not be installed: {error}"));
            }
            self.queue.wake(waiter);
        }
    }
}

fn install(installed: Installed) -> Install {
    let Installed { prefix, java_home, python, spark_home, gcs_connector, hearth_jar, examples_jar } = installed;
    Install { prefix, java_home, python, spark_home, gcs_connector, hearth_jar, examples_jar }
}
