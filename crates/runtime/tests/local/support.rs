//! Waits are driven by `changes()` alone, so every case also fails if an event is missing.

use std::path::Path;
use std::time::Duration;

use hearth_runtime::{Exit, LocalRuntime, Observation, Runtime, UnitSpec};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub const ID: &str = "unit-1";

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
    String::from_utf8(runtime.output(ID, 0, usize::MAX).await.unwrap()).unwrap()
}

pub async fn lines(runtime: &LocalRuntime, count: usize) -> Vec<String> {
    let mut changes = runtime.changes();
    loop {
        let text = output(runtime).await;
        if text.matches('\n').count() >= count {
            return text.lines().map(str::to_owned).collect();
        }
        changes.recv().await.unwrap();
    }
}

pub async fn observed(runtime: &LocalRuntime, is_wanted: impl Fn(&Observation) -> bool) -> Observation {
    let mut changes = runtime.changes();
    loop {
        let observation = runtime.observe(ID).await.unwrap();
        if is_wanted(&observation) {
            return observation;
        }
        changes.recv().await.unwrap();
    }
}

pub async fn end(runtime: &LocalRuntime) -> Observation {
    observed(runtime, |seen| matches!(seen, Observation::Exited(_) | Observation::Lost)).await
}

pub fn code(code: i32) -> Observation {
    Observation::Exited(Exit::Code(code))
}

pub async fn not_started(runtime: &LocalRuntime) -> String {
    match end(runtime).await {
        Observation::Exited(Exit::NotStarted(cause)) => cause,
        other => panic!("{other:?}"),
    }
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
