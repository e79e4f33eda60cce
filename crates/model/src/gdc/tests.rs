use std::time::SystemTime;

use hearth_aip::{Code, Result, json};
use hearth_api::Message;
use proptest::prelude::*;
use prost_types::FieldMask;
use serde_json::{Value, json};

use super::instance::State as InstanceState;
use super::*;
use crate::run::{Phase, Run};
use crate::unit::{Action, Unit};

const INSTANCE: &str = "projects/p/locations/r/serviceInstances/i";
const NOW: SystemTime = SystemTime::UNIX_EPOCH;

fn message<M: Message>(fields: &Value) -> M {
    json::from_str(&fields.to_string()).unwrap()
}

fn mask(path: &str) -> FieldMask {
    FieldMask { paths: vec![path.to_owned()] }
}

fn instance_of(fields: &Value) -> Result<(Instance, Vec<String>)> {
    instance::accept(&InstanceName::parse(INSTANCE)?, &message(fields), "uid", NOW)
}

fn placed(target: Option<&str>) -> Instance {
    let mut instance = instance_of(&json!({})).unwrap().0;
    instance.observe(target.map(str::to_owned), NOW);
    instance
}

fn environment_of(fields: &Value) -> Result<Environment> {
    environment::accept("e".to_owned(), &message(fields), "uid", NOW)
}

/// The application runs a class, unless `fields` has a configuration.
fn application_in(place: (&Instance, &Environment), mut fields: Value) -> Result<(Application, Vec<String>)> {
    if !fields.as_object().unwrap().keys().any(|key| key.ends_with("Config")) {
        fields["sparkApplicationConfig"] = json!({"mainClass": "Main"});
    }
    application::accept(&format!("{INSTANCE}/sparkApplications/a"), &message(&fields), place, "uid", NOW)
}

fn application_of(fields: Value) -> Result<Application> {
    Ok(application_in((&placed(None), &Environment::default()), fields)?.0)
}

#[test]
fn an_application_inherits_what_it_leaves_out_and_is_returned_as_sent() {
    let defaults = json!({"defaultProperties": {"a": "1", "b": "1"}, "defaultVersion": "1.1"});
    let environment =
        environment_of(&json!({"namespace": "team", "sparkApplicationEnvironmentConfig": defaults})).unwrap();
    let place = (&placed(Some("edge")), &environment);

    let (heir, warnings) = application_in(place, json!({"properties": {"b": "2"}})).unwrap();
    assert_eq!(json!(heir.properties()), json!({"a": "1", "b": "2"}));
    assert_eq!(heir.driver().placement.as_ref().unwrap().namespace, "team");
    assert!(warnings[0].contains("1.1"));
    let public = heir.public;
    assert_eq!((public.properties.len(), public.namespace + &public.version + &public.state_message), (1, "".into()));

    let (own, warnings) = application_in(place, json!({"namespace": "mine", "version": "1.2"})).unwrap();
    assert_eq!((own.driver().placement.as_ref().unwrap().namespace.as_str(), warnings), ("mine", Vec::new()));
    assert_eq!(application_of(json!({})).unwrap().private.namespace, DEFAULT_NAMESPACE);
}

#[test]
fn bad_input_is_refused_by_name() {
    for (fields, named) in [
        (json!({"version": "9.9"}), "have version '9.9'"),
        (json!({"namespace": "Team"}), "namespace"),
        (json!({"requestedState": "FAILED"}), "requestedState"),
        (json!({"dependencyImages": ["a", "b c"]}), "dependencyImages[1]"),
        (json!({"dependencyImages": vec!["a"; 33]}), "dependencyImages"),
        (json!({"displayName": "x".repeat(257)}), "displayName"),
        (json!({"annotations": {"a": "x".repeat(128 << 10)}}), "annotations"),
        (json!({"labels": {"A": ""}}), "Label key"),
        (json!({"properties": {"a": "x".repeat(512 << 10)}}), "the limit is"),
    ] {
        let refusal = application_of(fields).unwrap_err();
        assert!(refusal.code == Code::InvalidArgument && refusal.message.contains(named), "{named}: {refusal}");
    }
    let (unfit, none) = (json!({"labels": {"team": "é"}}), &Environment::default());
    assert!(application_in((&placed(Some("edge")), none), unfit.clone()).unwrap_err().message.contains("'team'"));
    application_of(unfit).unwrap();
    let late = json!({"maintenanceWindow": {"duration": "60s", "startTime": {"hours": 24}}});
    assert!(instance_of(&json!({"maintenancePolicy": late})).unwrap_err().message.contains("startTime.hours"));
    assert!(instance_of(&json!({"gdceCluster": {}})).unwrap_err().message.contains("gdceCluster"));
    let unknown = message(&json!({"sparkApplicationEnvironmentConfig": {"defaultVersion": "x"}}));
    let path = mask("sparkApplicationEnvironmentConfig.defaultVersion");
    let refusal = Environment::default().patched(&unknown, Some(&path), NOW).unwrap_err();
    assert!(refusal.message.contains("defaultVersion 'x'"), "{refusal}");
}

#[test]
fn an_environment_is_named_by_its_id_or_within_its_instance() {
    let (instance, name) = (InstanceName::parse(INSTANCE).unwrap(), format!("{INSTANCE}/applicationEnvironments/e"));
    assert_eq!([instance.environment("e").unwrap(), instance.environment(&name).unwrap()], [&*name, &*name]);
    assert!(instance.environment(&name.replace("/i/", "/other/")).is_err());
}

#[test]
fn an_instance_that_had_a_target_never_falls_back_to_the_host() {
    let mut instance = placed(Some("edge@1"));
    instance.observe(None, NOW);
    assert_eq!(instance.public.state(), InstanceState::Disconnected);
    assert_eq!(instance.require_active().unwrap_err().code, Code::FailedPrecondition);
    instance.observe(Some("edge@2".to_owned()), NOW);
    instance.require_active().unwrap();
    assert_eq!(instance.placement("n").unwrap().target, "edge@2");

    instance.delete("operation", NOW);
    instance.observe(Some("edge@2".to_owned()), NOW);
    assert_eq!(instance.public.state(), InstanceState::Deleting);
}

#[derive(Clone, Debug)]
enum Event {
    Pass,
    Exit(bool),
    Request(&'static str),
    Delete,
}

fn event() -> impl Strategy<Value = Event> {
    prop_oneof![
        4 => Just(Event::Pass),
        1 => any::<bool>().prop_map(Event::Exit),
        1 => prop::sample::select(vec!["CANCELLED", "RUNNING", "FAILED"]).prop_map(Event::Request),
        1 => Just(Event::Delete),
    ]
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_name_that_is_accepted_reads_back(id in "[-a-zA-Z0-9/_é]{0,8}|[a-z0-9]{60,66}") {
        let instance = InstanceName::parse(INSTANCE).unwrap();
        let is_valid = regex::Regex::new("^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$").unwrap().is_match(&id);
        let name = instance.child(APPLICATIONS, &id);
        prop_assert_eq!(name.is_ok(), is_valid);
        if let Ok(name) = name {
            prop_assert_eq!(InstanceName::parse_child(&name, APPLICATIONS).unwrap(), (instance, id.as_str()));
            prop_assert!(InstanceName::parse_child(&name, ENVIRONMENTS).is_err());
        }
    }

    #[test]
    fn an_application_starts_at_most_once_and_stays_stopped(events in prop::collection::vec(event(), 0..12)) {
        let (mut application, mut unit) = (application_of(json!({})).unwrap(), Unit::Absent);
        let (mut starts, mut told_to_stop) = (0, false);
        for event in events.into_iter().chain([Event::Pass, Event::Pass]) {
            let before = application.clone();
            match event {
                Event::Pass => match application.plan(&unit, Some(1), NOW) {
                    Action::Start => {
                        prop_assert!(!told_to_stop);
                        (unit, starts) = (Unit::Running([].into()), starts + 1);
                    }
                    Action::Stop => unit = Unit::Failed("stopped".into()),
                    Action::Remove(_) => unit = Unit::Absent,
                    Action::Wait => {}
                },
                Event::Exit(well) if matches!(unit, Unit::Running(_)) => {
                    unit = if well { Unit::Succeeded } else { Unit::Failed("broke".into()) };
                }
                Event::Exit(_) => {}
                Event::Request(state) => {
                    let patch = message(&json!({"requestedState": state}));
                    match application.patch(&patch, Some(&mask("requestedState")), NOW) {
                        Ok(()) => told_to_stop |= state == "CANCELLED",
                        Err(_) => prop_assert_eq!(&application, &before),
                    }
                }
                Event::Delete => {
                    application.delete(None, NOW);
                    told_to_stop = true;
                }
            }
            prop_assert!(!before.has_ended() || application.phase() == before.phase());
            prop_assert!(told_to_stop || !matches!(application.phase(), Phase::Cancelling | Phase::Cancelled));
            prop_assert_eq!(application.public.state_message.matches("locally").count(), 1);
        }
        prop_assert!(starts <= 1);
        prop_assert!(!told_to_stop || (application.has_ended() && !application.public.reconciling));
    }
}
