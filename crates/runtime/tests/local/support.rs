//! Each case has a folder of its own, so its unit can have the same id as every other's.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use hearth_runtime::{LocalRuntime, Observation, Runtime, UnitSpec};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::common::{BackEnd, waits};

pub const ID: &str = "unit-1";

pub struct Local;

#[async_trait::async_trait]
impl BackEnd for Local {
    fn open(&self, folder: &Path) -> Arc<dyn Runtime> {
        Arc::new(open(folder))
    }

    fn new_id(&self) -> String {
        ID.into()
    }

    fn script(&self, text: &str) -> UnitSpec {
        script(text)
    }

    async fn signal(&self, _id: &str, work_dir: &Path, name: &str) {
        std::fs::write(work_dir.join(name), "").unwrap();
    }
}

pub fn open(folder: &Path) -> LocalRuntime {
    LocalRuntime::open(folder, vec![std::env::current_exe().unwrap().into(), "shim".into()]).unwrap()
}

pub fn fresh() -> (TempDir, LocalRuntime) {
    let folder = TempDir::new().unwrap();
    let runtime = open(folder.path());
    (folder, runtime)
}

/// In the script, `await NAME` waits for `signal(NAME)`, or gives up when the test's folder is deleted.
pub fn script(text: &str) -> UnitSpec {
    let prelude = r#"await() { until [ -e "$1" ]; do [ -d "$PWD" ] || exit 99; sleep 0.01; done; }
        report() { echo "$1" > "$HEARTH_REPORT_FILE.new"; mv "$HEARTH_REPORT_FILE.new" "$HEARTH_REPORT_FILE"; }"#;
    UnitSpec {
        argv: vec!["/bin/sh".into(), "-c".into(), format!("{prelude}\n{text}")],
        env: [("PATH".into(), "/usr/bin:/bin".into())].into(),
        ..UnitSpec::default()
    }
}

pub fn signal(runtime: &LocalRuntime, name: &str) {
    std::fs::write(runtime.work_dir(ID).join(name), "").unwrap();
}

pub async fn output(runtime: &LocalRuntime) -> String {
    waits::output(runtime, ID).await
}

pub async fn lines(runtime: &LocalRuntime, count: usize) -> Vec<String> {
    waits::lines(runtime, ID, count).await
}

pub async fn end(runtime: &LocalRuntime) -> Observation {
    waits::end(runtime, ID).await
}

pub async fn not_started(runtime: &LocalRuntime) -> String {
    waits::not_started(runtime, ID).await
}

pub async fn port(runtime: &LocalRuntime) -> u16 {
    match runtime.observe(ID).await.unwrap() {
        Observation::Running { report } => report["port"].parse().unwrap(),
        other => panic!("{other:?}"),
    }
}

/// For what the runtime does not announce.
pub async fn poll_until(condition: impl Fn() -> bool) {
    while !condition() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn kill(pid: &str) {
    kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
}
