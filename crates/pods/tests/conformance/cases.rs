//! What only the Kubernetes back end promises.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use hearth_pods::SERVICE_ACCOUNT;
use hearth_runtime::pod::{self, UNIT_LABEL};
use hearth_runtime::{Observation, Start, UnitSpec};
use serde_json::{Value, json};

use crate::cluster::{Cluster, IMAGE, pod_path};
use crate::common::waits::{self, code, signalled};
use crate::common::{BackEnd, Case, HOUR, Trial, assert_same_text};
use crate::relay::Relay;

pub fn all(cluster: &Arc<Cluster>) -> Vec<(&'static str, Case)> {
    macro_rules! cases {
        ($($name:ident)*) => { vec![$({
            let cluster = Arc::clone(cluster);
            let case = async move { $name(&cluster, Trial::new(cluster.clone())).await.remove().await };
            (stringify!($name), Box::pin(case) as Case)
        }),*] };
    }
    cases! {
        output_is_whole_across_a_rotation
        outage_is_an_error_and_loses_nothing
        crash_during_ensure_runs_once
        missing_image_never_starts
        failed_init_container_gives_its_log
        pod_that_someone_deletes_says_so
        pod_that_vanishes_is_lost
        pod_out_of_memory_says_so
        companions_are_removed
        spark_account_and_own_address_are_given
        unschedulable_pods_say_why_and_can_be_stopped
        refusals_end_the_unit
        another_server_s_unit_is_left_alone
    }
}

fn with_pod(mut spec: UnitSpec, change: impl FnOnce(&mut Value)) -> UnitSpec {
    change(spec.pod.as_mut().unwrap());
    spec
}

fn with_file(spec: UnitSpec) -> UnitSpec {
    UnitSpec { files: [("file".into(), "text\n".into())].into(), ..spec }
}

fn unschedulable(cluster: &Cluster) -> UnitSpec {
    with_pod(cluster.script("echo ran"), |pod| pod["spec"]["nodeSelector"] = json!({"no-such": "node"}))
}

fn numbers(count: usize) -> String {
    (1..=count).map(|number| format!("{number}\n")).collect()
}

/// By default the kubelet looks every ten seconds for logs over 10 MiB.
async fn output_is_whole_across_a_rotation(_: &Cluster, trial: Trial) -> Trial {
    let flood = "yes $(printf %09999d 0) | head -n 1100; for i in $(seq 120); do echo $i; sleep 0.1; done";
    // What is rotated away before the log is first opened cannot be had.
    trial.start(&format!("echo ready; await go; {flood}")).await;
    trial.lines(1).await;
    trial.signal("go").await;
    assert_eq!(trial.end().await, code(0));
    let flooded = format!("{}\n", "0".repeat(9999)).repeat(1100);
    assert_same_text(&trial.output().await, &format!("ready\n{flooded}{}", numbers(120)));
    trial
}

async fn outage_is_an_error_and_loses_nothing(cluster: &Cluster, _: Trial) -> Trial {
    let (relay, relayed) = Relay::to(cluster).await;
    let trial = Trial::new(Arc::new(relayed));
    let spec = with_file(cluster.script("seq 1 500; await go; seq 501 1000; exit 3"));
    relay.set_cut(true);
    let error = trial.runtime.ensure(&trial.id, &spec).await.unwrap_err().to_string();
    assert!(error.contains("could not reach"), "{error}");
    assert_eq!(trial.observe().await, Observation::Absent);
    relay.set_cut(false);
    trial.ensure(&spec).await;
    trial.lines(500).await;

    let mut changes = trial.runtime.changes();
    relay.set_cut(true);
    while trial.runtime.observe(&trial.id).await.is_ok() {
        changes.recv().await.unwrap();
    }
    trial.signal("go").await;
    relay.set_cut(false);
    while trial.runtime.observe(&trial.id).await.is_err() {
        changes.recv().await.unwrap();
    }
    assert_eq!(trial.end().await, code(3));
    assert_eq!(trial.output().await, numbers(1000));
    trial.remove().await;
    trial
}

/// Each server lives a little longer than the last, so that they end at different steps.
async fn crash_during_ensure_runs_once(cluster: &Cluster, mut trial: Trial) -> Trial {
    let spec = with_file(cluster.script("cat file"));
    let mut life = Duration::from_millis(2);
    while tokio::time::timeout(life, trial.ensure(&spec)).await.is_err() {
        trial = trial.restart(async {}).await;
        if trial.observe().await == Observation::Absent {
            let pod = cluster.get(&pod_path(&trial.id)).await;
            assert!(pod.is_none_or(|pod| pod["spec"]["schedulingGates"].is_array()), "an unknown pod may start");
        }
        life = life.mul_f32(1.3);
    }
    assert_eq!(trial.end().await, code(0));
    assert_eq!(trial.output().await, "text\n");
    trial
}

async fn missing_image_never_starts(cluster: &Cluster, trial: Trial) -> Trial {
    let spec = with_file(cluster.script("echo ran"));
    trial.ensure(&with_pod(spec, |pod| pod["spec"]["containers"][0]["image"] = "localhost/absent:1".into())).await;
    let cause = trial.not_started().await;
    assert!(cause.contains("localhost/absent:1 cannot be had (ErrImageNeverPull)"), "{cause}");
    assert!(cluster.get(&pod_path(&trial.id)).await.is_none_or(|pod| pod["status"]["phase"] == "Failed"));
    trial
}

async fn failed_init_container_gives_its_log(cluster: &Cluster, trial: Trial) -> Trial {
    let command = ["sh", "-c", "echo no luck; exit 7"];
    let init = json!([{"name": "fetch", "image": IMAGE, "imagePullPolicy": "Never", "command": command}]);
    trial.ensure(&with_pod(cluster.script("echo ran"), |pod| pod["spec"]["initContainers"] = init)).await;
    let cause = format!("the init container fetch, of image {IMAGE}, failed with code 7. Its log ends with: no luck");
    assert_eq!(trial.not_started().await, cause);
    assert_eq!(trial.output().await, "");
    trial
}

async fn pod_that_someone_deletes_says_so(cluster: &Cluster, trial: Trial) -> Trial {
    trial.start("echo ready; await never").await;
    trial.lines(1).await;
    cluster.send("DELETE", &pod_path(&trial.id), Value::Null).await.unwrap();
    assert_eq!(trial.end().await, signalled(15));
    assert_eq!(trial.output().await, "ready\nThe pod was deleted, and not by Hearth.\n");
    trial
}

async fn pod_that_vanishes_is_lost(cluster: &Cluster, trial: Trial) -> Trial {
    trial.start("echo ready; await never").await;
    trial.lines(1).await;
    let path = pod_path(&trial.id);
    let vanish = async {
        cluster.send("PATCH", &path, json!({"metadata": {"finalizers": null}})).await.unwrap();
        cluster.send("DELETE", &path, json!({"gracePeriodSeconds": 0})).await.unwrap();
    };
    let trial = trial.restart(vanish).await;
    trial.start("echo twice").await;
    assert_eq!(trial.end().await, Observation::Lost);
    assert_eq!(trial.output().await, "ready\nThe pod vanished from Kubernetes before its end was known.\n");
    assert_eq!(cluster.get(&path).await, None);
    trial
}

async fn pod_out_of_memory_says_so(cluster: &Cluster, trial: Trial) -> Trial {
    let spec = cluster.script("echo ready; await go; exec dd if=/dev/zero of=/dev/null bs=200M count=1");
    let resources = json!({"limits": {"memory": "32Mi"}});
    trial.ensure(&with_pod(spec, |pod| pod["spec"]["containers"][0]["resources"] = resources)).await;
    trial.lines(1).await;
    trial.signal("go").await;
    let end = trial.end().await;
    // containerd sometimes reports the exit before it has heard of the cause.
    let pod = cluster.get(&pod_path(&trial.id)).await.unwrap();
    if end == signalled(9) || pod["status"]["containerStatuses"][0]["state"]["terminated"]["reason"] == "OOMKilled" {
        assert_eq!(end, signalled(9));
        assert_eq!(
            trial.output().await,
            "ready\nKubernetes killed the pod for passing its memory limit (OOMKilled).\n"
        );
    } else {
        assert_eq!(end, code(137));
    }
    trial
}

async fn companions_are_removed(cluster: &Cluster, trial: Trial) -> Trial {
    let spec = with_file(cluster.script("echo ready; await never"));
    trial.ensure(&spec).await;
    let (name, bystander) = (format!("of-{}", trial.id), format!("beside-{}", trial.id));
    let metadata = json!({"name": name, "labels": {UNIT_LABEL: trial.id}});
    let executor = json!({"name": "main", "image": IMAGE, "imagePullPolicy": "Never", "command": ["sleep", "180"]});
    for (kind, object) in [
        ("pods", json!({"metadata": metadata, "spec": {"containers": [executor], "restartPolicy": "Never"}})),
        ("services", json!({"metadata": metadata, "spec": {"clusterIP": "None"}})),
        ("configmaps", json!({"metadata": metadata})),
        ("configmaps", json!({"metadata": {"name": bystander, "labels": {UNIT_LABEL: "another"}}})),
    ] {
        cluster.send("POST", kind, object).await.unwrap();
    }
    trial.lines(1).await;
    let own = ["pods", "secrets"].map(|kind| format!("{kind}/{}", pod::name(&trial.id)));
    let paths = [&own[..], &["pods", "services", "configmaps"].map(|kind| format!("{kind}/{name}"))].concat();
    let found = async || join_all(paths.iter().map(|path| cluster.get(path))).await.iter().flatten().count();
    assert_eq!(found().await, 5);
    trial.remove().await;
    assert_eq!(found().await, 0);
    assert!(cluster.send("DELETE", &format!("configmaps/{bystander}"), Value::Null).await.is_some());
    trial
}

async fn spark_account_and_own_address_are_given(cluster: &Cluster, trial: Trial) -> Trial {
    let spec = with_pod(cluster.script("echo $HEARTH_POD_NAME $KEPT; echo $HEARTH_POD_IP; await never"), |pod| {
        pod["spec"]["serviceAccountName"] = SERVICE_ACCOUNT.into();
        pod["spec"]["containers"][0]["env"] = json!([{"name": "KEPT", "value": "kept"}]);
    });
    trial.ensure(&spec).await;
    let lines = trial.lines(2).await;
    let pod = cluster.get(&pod_path(&trial.id)).await.unwrap();
    assert_eq!(lines, [&format!("{} kept", pod::name(&trial.id)), pod["status"]["podIP"].as_str().unwrap()]);
    assert!(cluster.get(&format!("serviceaccounts/{SERVICE_ACCOUNT}")).await.is_some());
    trial
}

async fn unschedulable_pods_say_why_and_can_be_stopped(cluster: &Cluster, trial: Trial) -> Trial {
    let (runtime, spec) = (&*trial.runtime, with_file(unschedulable(cluster)));
    let ids: Vec<String> = (0..20).map(|number| format!("{}-{number}", trial.id)).collect();
    let says_why = |seen: &Observation| matches!(seen, Observation::Held(reason) if reason.contains("didn't match"));
    join_all(ids.iter().map(async |id| {
        runtime.ensure(id, &spec).await.unwrap();
        waits::observed(runtime, id, says_why).await;
        runtime.stop(id, HOUR).await.unwrap();
        assert_eq!(waits::not_started(runtime, id).await, "stopped before it started");
        runtime.remove(id).await.unwrap();
    }))
    .await;
    trial
}

async fn refusals_end_the_unit(cluster: &Cluster, trial: Trial) -> Trial {
    let plain = with_file(cluster.script("echo ran"));
    for (spec, cause) in [
        (with_pod(plain.clone(), |pod| pod["metadata"]["labels"] = json!({"a": "b c"})), "metadata.labels"),
        (with_pod(plain.clone(), |pod| pod["spec"]["serviceAccountName"] = "absent".into()), "\"absent\" not found"),
        (UnitSpec { files: [("big".into(), "x".repeat((1 << 20) + 1))].into(), ..plain.clone() }, "at most 1 MiB"),
    ] {
        trial.ensure(&spec).await;
        let given = trial.not_started().await;
        assert!(given.contains(cause), "{given}");
        trial.remove().await;
        assert_eq!(cluster.get(&format!("secrets/{}", pod::name(&trial.id))).await, None);
    }
    for spec in [
        UnitSpec { pod: None, ..plain.clone() },
        UnitSpec { start: Start::OnFirstConnection { port: 0 }, ..plain.clone() },
        with_pod(plain.clone(), |pod| pod["metadata"] = "text".into()),
        with_pod(plain.clone(), |pod| *pod = json!([])),
    ] {
        assert_eq!(trial.runtime.ensure(&trial.id, &spec).await.unwrap_err().source.kind(), ErrorKind::InvalidInput);
    }
    assert!(cluster.target.require_namespace("absent").await.unwrap_err().is_refusal());
    trial
}

async fn another_server_s_unit_is_left_alone(cluster: &Cluster, trial: Trial) -> Trial {
    let spec = with_file(unschedulable(cluster));
    trial.ensure(&spec).await;
    let other = Trial { id: trial.id.clone(), ..Trial::new(Arc::clone(&trial.back_end)) };
    assert!(other.runtime.list().await.unwrap().is_empty());
    assert_eq!(other.observe().await, Observation::Absent);
    for spec in [&spec, &unschedulable(cluster)] {
        other.ensure(spec).await;
        assert!(other.not_started().await.contains("someone else's"));
        other.remove().await;
    }
    assert!(cluster.get(&pod_path(&trial.id)).await.unwrap()["metadata"]["deletionTimestamp"].is_null());
    assert!(cluster.get(&format!("secrets/{}", pod::name(&trial.id))).await.is_some());
    trial
}
