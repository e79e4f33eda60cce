use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hearth_runtime::{Observation, UnitSpec};
use tokio::task::JoinSet;

use super::waits::{code, signalled};
use super::{BackEnd, Case, HOUR, Trial, assert_same_text};

pub fn all(back_end: &Arc<dyn BackEnd>) -> Vec<(&'static str, Case)> {
    macro_rules! cases {
        ($($name:ident)*) => { vec![$({
            let back_end = Arc::clone(back_end);
            (stringify!($name), Box::pin(async { $name(Trial::new(back_end)).await.remove().await }) as Case)
        }),*] };
    }
    cases! {
        launching_twice_runs_once
        exit_code_and_output_outlive_the_runtime
        adopted_unit_goes_on_announcing_output
        chatty_output_is_whole
        arguments_variables_and_files_are_as_given
        failures_to_start_give_the_cause
        stop_asks_first
        stop_before_launch_leaves_a_tombstone
        ignored_stop_ends_in_a_kill
        remove_forgets_and_frees_the_id
        bad_input_is_refused
    }
}

async fn launching_twice_runs_once(trial: Trial) -> Trial {
    let spec = trial.back_end.script("echo once; await go");
    let mut tasks = JoinSet::new();
    for _ in 0..6 {
        let (runtime, id, spec) = (Arc::clone(&trial.runtime), trial.id.clone(), spec.clone());
        tasks.spawn(async move {
            assert_ne!(runtime.observe(&id).await.unwrap(), Observation::Lost);
            runtime.ensure(&id, &spec).await.unwrap();
            for _ in 0..50 {
                let seen = runtime.observe(&id).await.unwrap();
                let is_alive =
                    matches!(seen, Observation::Pending | Observation::Held(_) | Observation::Running { .. });
                assert!(is_alive, "{seen:?}");
            }
        });
    }
    tasks.join_all().await;
    trial.lines(1).await;
    trial.signal("go").await;
    assert_eq!(trial.end().await, code(0));
    let trial = trial.restart(async {}).await;
    trial.ensure(&spec).await;
    assert_eq!(trial.observe().await, code(0));
    assert_eq!(trial.output().await, "once\n");
    trial
}

async fn exit_code_and_output_outlive_the_runtime(trial: Trial) -> Trial {
    trial.start("echo out; await go; echo err >&2; exit 42").await;
    trial.lines(1).await;
    let go = trial.signal("go");
    let trial = trial.restart(go).await;
    assert_eq!(trial.end().await, code(42));
    assert_eq!(trial.output().await, "out\nerr\n");
    assert_eq!(trial.runtime.output_len(&trial.id).await.unwrap(), 8);
    assert_eq!(trial.runtime.output(&trial.id, 4, 2).await.unwrap(), b"er");
    assert_eq!(trial.runtime.output(&trial.id, u64::MAX, 2).await.unwrap(), b"");
    trial
}

async fn adopted_unit_goes_on_announcing_output(trial: Trial) -> Trial {
    trial.start("echo same; echo same; await a; echo same; await never").await;
    trial.lines(2).await;
    let trial = trial.restart(async {}).await;
    assert_eq!(trial.runtime.list().await.unwrap(), [trial.id.as_str()]);
    assert_eq!(trial.observe().await, Observation::Running { report: [].into() });
    let (lines, ()) = tokio::join!(trial.lines(3), trial.signal("a"));
    assert_eq!(lines, ["same"; 3]);
    trial
}

async fn chatty_output_is_whole(trial: Trial) -> Trial {
    let (mut unread, start) = (trial.runtime.changes(), Instant::now());
    trial.start("i=0; while [ $i -lt 50000 ]; do echo $i; i=$((i + 1)); done; printf '%040000d\nlast' 0").await;
    assert_eq!(trial.end().await, code(0));
    let numbers: String = (0..50_000).map(|number| format!("{number}\n")).collect();
    assert_same_text(&trial.output().await, &format!("{numbers}{}\nlast", "0".repeat(40_000)));
    // Output is announced at most every 50 ms, however long a busy node takes. Changes of state add a few.
    let announced = unread.len() as u128;
    assert!(announced <= start.elapsed().as_millis() / 50 + 20, "{announced} announcements in {:?}", start.elapsed());
    // The first try fails if the channel has dropped the oldest.
    assert_eq!(unread.try_recv().or_else(|_| unread.try_recv()).unwrap(), trial.id);
    trial
}

async fn arguments_variables_and_files_are_as_given(trial: Trial) -> Trial {
    const TEXT: &str = "$(A) $$(A) $$ $ 'é' \"\n";
    let mut spec = trial.back_end.script(r#"printf %s "$1" "$B"; cat 'conf/a b_é' .hidden; touch conf/new; pwd"#);
    spec.argv.extend(["sh".into(), TEXT.into()]);
    spec.env.extend([("A".into(), "expanded".into()), ("B".into(), TEXT.into())]);
    spec.files = [("conf/a b_é".into(), TEXT.into()), (".hidden".into(), "\0".into())].into();
    trial.ensure(&spec).await;
    assert_eq!(trial.end().await, code(0));
    let work_dir = trial.runtime.work_dir(&trial.id);
    assert_eq!(trial.output().await, format!("{}\0{}\n", TEXT.repeat(3), work_dir.display()));
    trial
}

async fn failures_to_start_give_the_cause(trial: Trial) -> Trial {
    for (argv, cause) in [(vec!["/no/such".into()], "/no/such: no such file"), (vec![], "argv is empty")] {
        trial.ensure(&UnitSpec { argv, ..trial.back_end.script("") }).await;
        let given = trial.not_started().await;
        assert!(given.to_lowercase().contains(cause), "{given}");
        trial.remove().await;
    }
    trial
}

async fn stop_asks_first(trial: Trial) -> Trial {
    trial.start("exec 2> /dev/null; trap 'printf bye; exit 5' TERM; echo ready; await never").await;
    trial.lines(1).await;
    trial.stop(Duration::MAX).await;
    assert_eq!(trial.end().await, code(5));
    assert_eq!(trial.output().await, "ready\nbye");
    trial.stop(HOUR).await;
    assert_eq!(trial.observe().await, code(5));
    trial
}

async fn stop_before_launch_leaves_a_tombstone(trial: Trial) -> Trial {
    assert_eq!(trial.observe().await, Observation::Absent);
    trial.stop(HOUR).await;
    let trial = trial.restart(async {}).await;
    trial.start("echo ran").await;
    assert_eq!(trial.not_started().await, "stopped before it started");
    assert_eq!(trial.output().await, "");
    trial
}

async fn ignored_stop_ends_in_a_kill(trial: Trial) -> Trial {
    trial.start("trap '' TERM; echo ready; await never").await;
    trial.lines(1).await;
    trial.stop(Duration::from_millis(50)).await;
    trial.stop(HOUR).await;
    let trial = trial.restart(async {}).await;
    assert_eq!(trial.end().await, signalled(9));
    assert_eq!(trial.lines(1).await[0], "ready");
    trial
}

async fn remove_forgets_and_frees_the_id(trial: Trial) -> Trial {
    trial.start("trap '' TERM; echo first; await never").await;
    trial.lines(1).await;
    assert_eq!(trial.runtime.list().await.unwrap(), [trial.id.as_str()]);
    trial.remove().await;
    trial.remove().await;
    assert_eq!(trial.observe().await, Observation::Absent);
    assert_eq!(trial.output().await, "");
    assert!(trial.runtime.list().await.unwrap().is_empty());

    trial.start("echo again; await never").await;
    assert_eq!(trial.lines(1).await, ["again"]);
    trial.stop(HOUR).await;
    assert_eq!(trial.end().await, signalled(15));
    trial
}

async fn bad_input_is_refused(trial: Trial) -> Trial {
    let (runtime, spec) = (&trial.runtime, trial.back_end.script("true"));
    for id in ["", "..", "a/b", "A", &"a".repeat(129)] {
        assert_eq!(runtime.ensure(id, &spec).await.unwrap_err().source.kind(), ErrorKind::InvalidInput);
        assert!(runtime.observe(id).await.is_err());
        assert!(runtime.stop(id, HOUR).await.is_err());
        assert!(runtime.output(id, 0, 1).await.is_err());
        assert!(runtime.remove(id).await.is_err());
    }
    for path in ["", "../x", "a/../../x", runtime.work_dir("other").to_str().unwrap()] {
        let spec = UnitSpec { files: [(path.into(), String::new())].into(), ..spec.clone() };
        assert!(runtime.ensure(&trial.id, &spec).await.unwrap_err().to_string().contains("files:"));
    }
    assert!(runtime.list().await.unwrap().is_empty());
    trial
}
