//! What a service gets by registering, shown through the gateway with a service that is no Google API.

mod example;
mod server;

use std::time::Duration;

use futures::channel::mpsc;
use hearth_gateway::Role;
use serde_json::json;

use example::BROKEN;
use server::{Log, OWNER_TOKEN, Server, name, next_message, request};

#[tokio::test]
async fn a_resource_gets_passes_iam_an_audit_entry_the_overview_and_retention() {
    let server = Server::new(None);
    let task = server.create("p", "first").await;
    server.make_passes().await;
    assert_eq!(server.ask("GET", &task, json!(null)).await["labels"], json!({"seen": "yes"}));

    let token = server.ask("POST", "/hearth/admin/tokens", json!({"user": {"name": "ana"}})).await["token"].clone();
    let read = async || server.call("GET", &task, token.as_str().unwrap(), json!(null)).await.0;
    assert_eq!(read().await, 403);
    let policy = json!({"policy": {"bindings": [{"role": "roles/viewer", "members": ["user:ana"]}]}});
    server.ask("POST", &format!("{task}:setIamPolicy"), policy).await;
    assert_eq!(read().await, 200);

    let audit = server.ask("GET", "/hearth/admin/audit", json!(null)).await;
    let oldest = audit["entries"].as_array().unwrap().last().unwrap();
    assert_eq!((&oldest["method"], &oldest["changes"][0]["kind"]), (&json!("CreateAutoscalingPolicy"), &json!("task")));

    let running = async || server.ask("GET", "/hearth/overview/running", json!(null)).await["resources"].clone();
    assert_eq!(running().await[0]["name"], name("p", "first"));
    assert_eq!(server.ask("GET", "/hearth/overview/locations", json!(null)).await["locations"], json!(["p/r"]));
    assert_eq!(server.ask("POST", "/hearth/admin/wind-down", json!(null)).await["busy"][0]["kind"], "task");
    assert_eq!(running().await, json!([]));

    for expected in [200, 404] {
        server.sweep().await;
        assert_eq!(server.call("GET", &task, OWNER_TOKEN, json!(null)).await.0, expected);
        server.advance(server::RETENTION * 2).await;
    }
}

#[tokio::test]
async fn a_workload_has_its_services_role_in_its_own_project_alone() {
    for (role, expected) in
        [(None, [403; 3]), (Some(Role::Viewer), [200, 403, 403]), (Some(Role::Editor), [200, 200, 403])]
    {
        let server = Server::new(role);
        let (own, foreign, token) =
            (server.create("p", "job").await, server.create("q", "other").await, "hearth-task-job");
        let calls = [("GET", &*own), ("POST", "/v1/projects/p/regions/r/autoscalingPolicies"), ("GET", &foreign)];
        for ((verb, path), expected) in calls.into_iter().zip(expected) {
            assert_eq!(
                server.call(verb, path, token, json!({"id": "new"})).await.0,
                expected,
                "{role:?} {verb} {path}"
            );
        }
        for (verb, path) in [("GET", "/hearth/admin/tokens"), ("GET", "/hearth/overview/running"), ("GET", "/metrics")]
        {
            assert_eq!(server.call(verb, path, token, json!(null)).await.0, 403, "{path}");
        }
    }
}

#[tokio::test]
async fn a_stream_answers_each_message_as_it_comes_and_checks_rights_on_each() {
    let server = Server::new(Some(Role::Viewer));
    for (project, id) in [("p", "job"), ("p", "second"), ("q", "other")] {
        server.create(project, id).await;
    }
    let (sender, requests) = mpsc::unbounded();
    sender.unbounded_send(request("p", "job")).unwrap();
    let mut responses = server.stream("hearth-task-job", requests).await.into_body();
    assert_eq!(next_message(&mut responses).await, Ok("job".to_owned()));
    sender.unbounded_send(request("p", "second")).unwrap();
    assert_eq!(next_message(&mut responses).await, Ok("second".to_owned()));
    sender.unbounded_send(request("q", "other")).unwrap();
    assert_eq!(next_message(&mut responses).await, Err("7".to_owned()));

    let only = |project, id| futures::stream::iter([request(project, id)]);
    let mut responses = server.stream(OWNER_TOKEN, only("q", "other")).await.into_body();
    assert_eq!(next_message(&mut responses).await, Ok("other".to_owned()));
    assert_eq!(next_message(&mut responses).await, Err("0".to_owned()));
    for (token, status) in [("hearth-task-job", "7"), ("wrong", "16")] {
        assert_eq!(server.stream(token, only("q", "other")).await.headers()["grpc-status"], status);
    }
}

#[tokio::test]
async fn an_internal_error_is_logged_once_with_its_request_or_resource() {
    let (server, log) = (Server::new(None), Log::default());
    let _listening = log.listen();
    let task = server.create("p", BROKEN).await;
    assert_eq!(server.call("GET", &task, OWNER_TOKEN, json!(null)).await.0, 500);
    assert_eq!(server.call("GET", &format!("{task}-not"), OWNER_TOKEN, json!(null)).await.0, 404);
    let mut responses = server.stream(OWNER_TOKEN, futures::stream::iter([request("p", BROKEN)])).await.into_body();
    assert_eq!(next_message(&mut responses).await, Err("13".to_owned()));
    for _ in 0..3 {
        assert_eq!(server.make_passes().await, 1);
        server.advance(Duration::from_secs(60)).await;
    }
    let expected = [
        format!("ERROR GET {task}: the handler is broken"),
        "ERROR /example.Tasks/GetEach: the handler is broken".to_owned(),
        format!("ERROR pass{{kind=task name={}}}: the pass is broken; trying again", name("p", BROKEN)),
    ];
    assert_eq!(log.lines(), expected);
}
