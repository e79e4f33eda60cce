//! Waits are driven by `changes()` alone, so every case also fails if an event is missing.

use hearth_runtime::{Exit, Observation, Runtime};

pub async fn output(runtime: &dyn Runtime, id: &str) -> String {
    String::from_utf8(runtime.output(id, 0, usize::MAX).await.unwrap()).unwrap()
}

pub async fn lines(runtime: &dyn Runtime, id: &str, count: usize) -> Vec<String> {
    let mut changes = runtime.changes();
    loop {
        let text = output(runtime, id).await;
        if text.matches('\n').count() >= count {
            return text.lines().map(str::to_owned).collect();
        }
        changes.recv().await.unwrap();
    }
}

pub async fn observed(runtime: &dyn Runtime, id: &str, is_wanted: impl Fn(&Observation) -> bool) -> Observation {
    let mut changes = runtime.changes();
    loop {
        let observation = runtime.observe(id).await.unwrap();
        if is_wanted(&observation) {
            return observation;
        }
        changes.recv().await.unwrap();
    }
}

pub async fn end(runtime: &dyn Runtime, id: &str) -> Observation {
    observed(runtime, id, |seen| matches!(seen, Observation::Exited(_) | Observation::Lost)).await
}

pub async fn not_started(runtime: &dyn Runtime, id: &str) -> String {
    match end(runtime, id).await {
        Observation::Exited(Exit::NotStarted(cause)) => cause,
        other => panic!("{other:?}"),
    }
}

pub fn code(code: i32) -> Observation {
    Observation::Exited(Exit::Code(code))
}

pub fn signalled(signal: i32) -> Observation {
    Observation::Exited(Exit::Signal(signal))
}
