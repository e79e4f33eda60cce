use hearth_runtime::pod::WORK_DIR;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn container_state() -> impl Strategy<Value = Value> {
    let waits = vec!["PodInitializing", "ErrImagePull", "ImagePullBackOff", "CreateContainerConfigError"];
    let ends = vec!["Error", "OOMKilled", "StartError", UNKNOWN];
    prop_oneof![
        Just(json!({})),
        select(waits).prop_map(|reason| json!({"waiting": {"reason": reason}})),
        Just(json!({"running": {}})),
        (select(ends), select(vec![0, 1, 130, 137, 143, i32::MIN]))
            .prop_map(|(reason, code)| json!({"terminated": {"reason": reason, "exitCode": code}})),
    ]
}

prop_compose! {
    fn pod()(
        phase in select(vec!["Pending", "Running", "Succeeded", "Failed", "Unknown"]),
        reason in select(vec!["", "", "Evicted"]),
        node in select(vec!["", "node", "node"]),
        deleted in weighted(0.3, Just("2027-01-01T00:00:00Z")),
        [init, beside, main] in [container_state(), container_state(), container_state()],
    ) -> Object {
        serde_json::from_value(json!({
            "metadata": {"deletionTimestamp": deleted},
            "spec": {"nodeName": node, "containers": [{"name": "beside"}, {"name": "main", "workingDir": WORK_DIR}]},
            "status": {
                "phase": phase,
                "reason": reason,
                "initContainerStatuses": [{"name": "init", "state": init}],
                "containerStatuses": [{"name": "beside", "state": beside}, {"name": "main", "state": main}],
            },
        }))
        .unwrap()
    }
}

prop_compose! {
    fn history()(was_seen_running: bool, stop_grace in weighted(0.3, 1..9u64), gave_up: bool) -> History {
        History { was_seen_running, stop_grace, obstacle: stop_grace.filter(|_| gave_up).map(|_| "no image".into()) }
    }
}

fn real_end(pod: &Object) -> Option<&Detail> {
    pod.status.container_statuses[1].state.terminated.as_ref().filter(|end| end.reason != UNKNOWN)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_unit_ends_just_when_its_program_can_no_longer_run(pod in pod(), history in history()) {
        prop_assert_eq!(matches!(phase(&pod, &history), Phase::Ended(_)), pod.is_over() || real_end(&pod).is_some());
    }

    #[test]
    fn a_code_is_the_program_s_own(pod in pod(), history in history()) {
        let Phase::Ended(Ending { outcome: Outcome::Exited(exit), note, .. }) = phase(&pod, &history) else {
            return Ok(());
        };
        let code = real_end(&pod).filter(|end| end.reason != "StartError").map(|end| end.exit_code);
        match exit {
            Exit::Code(given) => prop_assert!(code == Some(given) && (given != 0 || note.is_none())),
            Exit::Signal(signal) => prop_assert!(code == Some(128 + signal) && (note.is_some() || pod.is_deleted())),
            Exit::NotStarted(cause) => prop_assert!(code.is_none() && !cause.is_empty()),
        }
    }

    #[test]
    fn a_program_that_was_seen_running_has_started(pod in pod(), history in history()) {
        let phase = phase(&pod, &History { was_seen_running: true, ..history });
        let is_lost = phase == Phase::Running || matches!(phase, Phase::Ended(Ending { outcome: Outcome::Lost, .. }));
        prop_assert_eq!(is_lost, real_end(&pod).is_none());
    }

    #[test]
    fn only_the_programs_container_counts(mut pod in pod(), history in history()) {
        let before = phase(&pod, &history);
        pod.status.container_statuses.remove(0);
        prop_assert_eq!(phase(&pod, &history), before);
    }
}

fn phase_of(status: Value) -> Phase {
    let spec = json!({"nodeName": "node", "containers": [{"name": "main", "workingDir": WORK_DIR}]});
    phase(&serde_json::from_value(json!({"spec": spec, "status": status})).unwrap(), &History::default())
}

#[test]
fn a_failed_pull_is_waited_out_until_the_kubelet_backs_off() {
    let waiting = |reason| {
        let state = json!({"waiting": {"reason": reason, "message": "why"}});
        phase_of(json!({"containerStatuses": [{"name": "main", "image": "spark", "state": state}]}))
    };
    assert_eq!(waiting("ErrImagePull"), Phase::Held("the container main is waiting (ErrImagePull): why".into()));
    for reason in IMAGE_FAILURES {
        assert_eq!(waiting(reason), Phase::Hopeless(format!("the image spark cannot be had ({reason}): why")));
    }
}

#[test]
fn eviction_and_lack_of_memory_are_noted() {
    let killed = |reason, eviction| {
        let main = json!({"name": "main", "state": {"terminated": {"reason": reason, "exitCode": 137}}});
        match phase_of(json!({"phase": "Failed", "reason": eviction, "message": "why", "containerStatuses": [main]})) {
            Phase::Ended(Ending { outcome: Outcome::Exited(exit), note, .. }) => (exit, note.unwrap_or_default()),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(killed("Error", "Evicted"), (Exit::Signal(9), "Kubernetes ended the pod (Evicted): why".into()));
    assert!(matches!(killed("OOMKilled", ""), (Exit::Signal(9), note) if note.contains("memory limit")));
    assert_eq!(killed("Error", ""), (Exit::Code(137), String::new()));
}
