//! The cases that every back end must pass, and what runs them. `hearth-pods` includes this module too.

pub mod cases;
pub mod waits;

use std::path::Path;
use std::pin::Pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_runtime::{Observation, Runtime, UnitSpec};
use tempfile::TempDir;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

pub const HOUR: Duration = Duration::from_secs(3600);
const TIMEOUT: Duration = Duration::from_secs(120);

pub type Case = Pin<Box<dyn Future<Output = ()> + Send>>;

#[async_trait::async_trait]
pub trait BackEnd: Send + Sync {
    fn open(&self, folder: &Path) -> Arc<dyn Runtime>;

    /// An id that no other case can meet.
    fn new_id(&self) -> String;

    /// A shell script, in which `await NAME` waits for [`BackEnd::signal`].
    fn script(&self, text: &str) -> UnitSpec;

    /// Works with no runtime open.
    async fn signal(&self, id: &str, work_dir: &Path, name: &str);
}

/// One unit of a runtime that has a folder of its own.
pub struct Trial {
    pub back_end: Arc<dyn BackEnd>,
    pub runtime: Arc<dyn Runtime>,
    pub id: String,
    pub folder: TempDir,
}

impl Trial {
    pub fn new(back_end: Arc<dyn BackEnd>) -> Self {
        let folder = TempDir::new().unwrap();
        Self { runtime: back_end.open(folder.path()), id: back_end.new_id(), folder, back_end }
    }

    /// Drops the runtime, as a server that ends does, and opens another after `meanwhile`.
    pub async fn restart(self, meanwhile: impl Future<Output = ()>) -> Self {
        assert_eq!(Arc::strong_count(&self.runtime), 1);
        drop(self.runtime);
        meanwhile.await;
        Self { runtime: self.back_end.open(self.folder.path()), ..self }
    }

    pub async fn ensure(&self, spec: &UnitSpec) {
        self.runtime.ensure(&self.id, spec).await.unwrap();
    }

    pub async fn start(&self, script: &str) {
        self.ensure(&self.back_end.script(script)).await;
    }

    pub fn signal(&self, name: &'static str) -> impl Future<Output = ()> + use<> {
        let (back_end, id, work_dir) = (Arc::clone(&self.back_end), self.id.clone(), self.runtime.work_dir(&self.id));
        async move { back_end.signal(&id, &work_dir, name).await }
    }

    pub async fn stop(&self, grace: Duration) {
        self.runtime.stop(&self.id, grace).await.unwrap();
    }

    pub async fn remove(&self) {
        self.runtime.remove(&self.id).await.unwrap();
    }

    pub async fn observe(&self) -> Observation {
        self.runtime.observe(&self.id).await.unwrap()
    }

    pub async fn output(&self) -> String {
        waits::output(&*self.runtime, &self.id).await
    }

    pub async fn lines(&self, count: usize) -> Vec<String> {
        waits::lines(&*self.runtime, &self.id, count).await
    }

    pub async fn end(&self) -> Observation {
        waits::end(&*self.runtime, &self.id).await
    }

    pub async fn not_started(&self) -> String {
        waits::not_started(&*self.runtime, &self.id).await
    }
}

/// For texts too long to print: shows where they part.
#[track_caller]
pub fn assert_same_text(found: &str, wanted: &str) {
    let same = found.bytes().zip(wanted.bytes()).take_while(|(a, b)| a == b).count();
    let from_there =
        |text: &str| text.bytes().skip(same.saturating_sub(20)).take(200).map(char::from).collect::<String>();
    assert_eq!((found.len(), from_there(found)), (wanted.len(), from_there(wanted)), "they part at byte {same}");
}

/// Runs the cases, `at_once` at a time. The first argument that is no option picks them by a part of their name.
pub async fn run(cases: Vec<(&'static str, Case)>, at_once: usize) -> ExitCode {
    let filter = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let permits = Arc::new(Semaphore::new(at_once));
    let mut running = JoinSet::new();
    for (name, case) in cases.into_iter().filter(|(name, _)| name.contains(&filter)) {
        let permit = Arc::clone(&permits).acquire_owned().await.unwrap();
        running.spawn(async move {
            let start = Instant::now();
            let has_passed = tokio::spawn(async { tokio::time::timeout(TIMEOUT, case).await.unwrap() }).await.is_ok();
            println!("test {name} ... {} ({:.1?})", if has_passed { "ok" } else { "FAILED" }, start.elapsed());
            drop(permit);
            has_passed
        });
    }
    let results = running.join_all().await;
    let failed = results.iter().filter(|has_passed| !**has_passed).count();
    println!("{} passed, {failed} failed", results.len() - failed);
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
