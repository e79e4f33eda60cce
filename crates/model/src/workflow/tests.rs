use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, UNIX_EPOCH};

use hearth_aip::Code;
use hearth_aip::location::Location;
use hearth_api::dataproc::{ClusterOperation, WorkflowTemplate};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::field_path::FieldPath;
use super::*;

fn step(id: &str, after: &[String]) -> Value {
    json!({"stepId": id, "prerequisiteStepIds": after,
           "pysparkJob": {"mainPythonFileUri": "gs://b/a.py", "args": ["x"], "properties": {"a.b": "c"}}})
}

fn template(jobs: Vec<Value>, parameters: Value) -> WorkflowTemplate {
    let placement = json!({"managedCluster": {"clusterName": "cl", "config": {"workerConfig": {}}}});
    let template = json!({"jobs": jobs, "parameters": parameters, "placement": placement, "dagTimeout": "600s"});
    hearth_aip::json::from_str(&template.to_string()).unwrap()
}

fn with_field(field: &str) -> WorkflowTemplate {
    template(vec![step("one", &[])], json!([{"name": "P", "fields": [field]}]))
}

fn values(value: &str) -> BTreeMap<String, String> {
    [("P".to_owned(), value.to_owned())].into()
}

#[test]
fn a_broken_graph_is_refused_by_name() {
    let after = |id: &str| [id.to_owned()];
    let cyclic =
        template(vec![step("aaa", &after("bbb")), step("bbb", &after("ccc")), step("ccc", &after("bbb"))], json!([]));
    assert_eq!(check(&cyclic).unwrap_err().message, "The steps' prerequisites form a cycle: bbb -> ccc -> bbb");
    let dangling = template(vec![step("aaa", &after("zzz"))], json!([]));
    assert_eq!(check(&dangling).unwrap_err().message, "Step 'aaa' has the unknown prerequisite 'zzz'");
}

#[test]
fn bad_field_paths_are_refused_with_their_cause() {
    for (field, cause) in [
        ("jobs['two'].pysparkJob.args[0]", "there is no step 'two'"),
        ("jobs['one'].pysparkJob.args", "whole list"),
        ("jobs['one'].pysparkJob.args[1]", "no item 1"),
        ("jobs['one'].pysparkJob.properties['x']", "no key 'x'"),
        ("jobs['one'].sparkJob.args[0]", "the template has no sparkJob"),
        ("jobs['one'].stepId", "cannot be a parameter"),
        ("jobs[one]", "expected ['key']"),
    ] {
        let message = check(&with_field(field)).unwrap_err().message;
        assert!(message.contains(field) && message.contains(cause), "{message}");
    }
    let twice = json!([{"name": "P", "fields": ["jobs['one'].pysparkJob.args[0]", "jobs['one'].pyspark_job.args[0]"]}]);
    assert!(check(&template(vec![step("one", &[])], twice)).unwrap_err().message.contains("another parameter"));
}

#[test]
fn values_are_validated_and_typed() {
    let workers = with_field("placement.managedCluster.config.workerConfig.numInstances");
    assert!(
        hearth_aip::json::to_string(&substitute(&workers, &values("3")).unwrap())
            .unwrap()
            .contains(r#""numInstances":3"#)
    );
    assert!(substitute(&workers, &values("many")).unwrap_err().message.contains("a whole number"));
    assert_eq!(substitute(&workers, &BTreeMap::new()).unwrap_err().message, "Missing a value for parameter P");

    let fields = ["jobs['one'].pySparkJob.args[0]"];
    let regex = json!([{"name": "P", "fields": fields, "validation": {"regex": {"regexes": ["gs://.*", "a|b"]}}}]);
    let checked = template(vec![step("one", &[])], regex);
    assert!(substitute(&checked, &values("gs://b")).is_ok() && substitute(&checked, &values("b")).is_ok());
    assert!(substitute(&checked, &values("ab")).unwrap_err().message.contains("does not match"));
}

#[test]
fn a_regex_cannot_escape_its_anchors_and_only_classes_that_ignore_case_are_counted() {
    let with_regexes = |regexes: &[&str]| {
        let fields = ["jobs['one'].pysparkJob.args[0]"];
        let parameters = json!([{"name": "P", "fields": fields, "validation": {"regex": {"regexes": regexes}}}]);
        check(&template(vec![step("one", &[])], parameters)).map_err(|error| error.message)
    };
    assert!(with_regexes(&["a)|(b"]).unwrap_err().contains("invalid regex"));
    assert_eq!(with_regexes(&["[a][b](?i)[c][[d]&&e]"; 25]), Ok(()));
    assert!(with_regexes(&["(?i:[c][[d]&&e])"; 26]).unwrap_err().contains("limit of 100 classes"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_value_lands_in_its_field_unchanged(value in ".{0,40}") {
        let filled = substitute(&with_field("jobs['one'].pysparkJob.properties['a.b']"), &values(&value)).unwrap();
        let Some(hearth_api::dataproc::job::TypeJob::PysparkJob(job)) = step_job(&filled.jobs[0]).type_job else {
            panic!("{filled:?}")
        };
        prop_assert_eq!(&job.properties["a.b"], &value);
    }

    #[test]
    fn any_path_is_usable_or_refused_by_name(field in r"(jobs|pysparkJob|args|labels|\.|\[|\]|'|one|0|é){0,10}") {
        match check(&with_field(&field)) {
            Ok(()) => prop_assert!(FieldPath::parse(&field).is_ok()),
            Err(error) => prop_assert!(error.message.contains(&field)),
        }
    }

    #[test]
    fn steps_run_once_in_order_and_the_cluster_always_goes(
        edges in prop::collection::vec(any::<u8>(), 1..7),
        events in prop::collection::vec((0..24u8, 0..6usize), 0..30),
    ) {
        let after = |index: usize| -> Vec<String> {
            (0..index).filter(|earlier| edges[index] >> earlier & 1 == 1).map(|earlier| format!("st{earlier}")).collect()
        };
        let template = template((0..edges.len()).map(|index| step(&format!("st{index}"), &after(index))).collect(), json!([]));
        check(&template).unwrap();
        let mut workflow = Workflow::new(Location::default(), "id", template, UNIX_EPOCH).unwrap();
        workflow.public.create_cluster = Some(ClusterOperation::default());
        let (mut now, mut running, mut submitted, mut succeeded) = (UNIX_EPOCH, Vec::new(), BTreeSet::new(), BTreeSet::new());
        let (mut deletes, mut result) = (0, None);

        for (event, pick) in events.into_iter().chain([(23, 0); 20]) {
            let mut seen = Seen::default();
            match event {
                0 => workflow.cancel(),
                1 => now += Duration::from_secs(601),
                _ if workflow.awaited_operation().is_some() => {
                    seen.cluster_operation = Some(if event == 2 { Err("no".into()) } else { Ok(()) });
                }
                _ if running.is_empty() => {}
                _ => {
                    let step: String = running.remove(pick % running.len());
                    let outcome = if event == 2 { StepOutcome::Failed("boom".into()) } else { StepOutcome::Succeeded };
                    succeeded.extend((event != 2).then(|| step.clone()));
                    seen.steps.insert(step, outcome);
                }
            }
            for command in workflow.plan(&seen, now) {
                match command {
                    Command::Submit { step, .. } => {
                        prop_assert!(after(step[2..].parse().unwrap()).iter().all(|id| succeeded.contains(id)));
                        prop_assert!(submitted.insert(step.clone()) && deletes == 0);
                        running.push(step);
                    }
                    Command::CancelJob { .. } => {}
                    Command::DeleteCluster => {
                        prop_assert!(running.is_empty());
                        deletes += 1;
                        workflow.deleting_cluster(Some("op".into()));
                    }
                    Command::Finish(outcome) => result = Some(outcome),
                }
            }
            if result.is_some() {
                break;
            }
        }
        prop_assert_eq!(deletes, 1);
        prop_assert!(result.unwrap().is_err() || succeeded.len() == edges.len());
    }
}

#[test]
fn dag_timeout_cancels_running_steps_and_skips_the_rest() {
    let template = template(vec![step("one", &[]), step("two", &["one".to_owned()])], json!([]));
    let mut workflow = Workflow::new(Location::default(), "id", template, UNIX_EPOCH).unwrap();
    workflow.plan(&Seen::default(), UNIX_EPOCH);
    let late = workflow.deadline().unwrap();
    assert_eq!(workflow.plan(&Seen::default(), late), [Command::CancelJob { job_id: "one-di".into() }]);
    let seen = Seen { steps: [("one".to_owned(), StepOutcome::Cancelled)].into(), ..Seen::default() };
    assert!(
        matches!(&workflow.plan(&seen, late)[..], [Command::Finish(Err(error))] if error.code == Code::DeadlineExceeded)
    );
    assert_eq!(workflow.nodes()[1].error, "Skipped, the workflow timed out");
}
