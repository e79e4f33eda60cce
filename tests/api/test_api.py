"""The conventions that every resource shares."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from ..support.harness import SINGLE_NODE, SPARK_PI

REGION = "projects/conventions/regions/europe-west1"
CLUSTERS = f"{REGION}/clusters"


def create(server, name, query="", **labels):
    return server.call("POST", f"{CLUSTERS}?{query}", {"clusterName": name, "config": SINGLE_NODE, "labels": labels})


@pytest.fixture(scope="module")
def clusters(server):
    for name, team in [("cc", "a"), ("aa", "a"), ("dd", "b"), ("bb", "a")]:
        server.succeeded(create(server, name, team=team))
    server.succeeded(server.call("POST", f"{CLUSTERS}/bb:stop", {}))


def names(page):
    return [cluster["clusterName"] for cluster in page.get("clusters", [])]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("labels.team = a AND status.state = ACTIVE", ["aa", "cc"]),
        ("status.state = INACTIVE", ["bb"]),
        ("labels.team=* clusterName=dd", ["dd"]),
        ("labels.other = *", []),
    ],
)
def test_cluster_filters(server, clusters, text, expected):
    assert names(server.call("GET", f"{CLUSTERS}?filter={quote(text)}")) == expected


def test_operation_filters_in_both_dialects_and_under_both_names(server, clusters):
    def kinds(text, scope):
        page = server.call("GET", f"{REGION.replace('regions', scope)}/operations?filter={quote(text)}")
        return [operation["metadata"]["operationType"] for operation in page.get("operations", [])]

    assert kinds('{"operation_state_matcher": "NON_ACTIVE", "cluster_name": "bb"}', "regions") == ["STOP", "CREATE"]
    assert kinds("operationType = STOP AND labels.team = a", "locations") == ["STOP"]
    assert kinds("status.state = ACTIVE AND clusterName = bb", "regions") == []


def test_pages_are_stable_while_items_come_and_go(server, clusters):
    first = server.call("GET", f"{CLUSTERS}?pageSize=2")
    operation = server.succeeded(create(server, "ab"))
    second = server.call("GET", f"{CLUSTERS}?pageSize=2&pageToken={first['nextPageToken']}")
    assert (names(first), names(second), "nextPageToken" in second) == (["aa", "bb"], ["cc", "dd"], False)
    server.succeeded(server.call("DELETE", f"{CLUSTERS}/ab"))
    server.call("DELETE", operation["name"])
    assert server.refusal("GET", operation["name"])[0] == "NOT_FOUND"


def test_a_request_id_makes_one_thing_however_often_it_is_sent(server, clusters):
    with ThreadPoolExecutor(8) as pool:
        operations = list(pool.map(lambda _: create(server, "once", "requestId=same"), range(8)))
    assert len({operation["name"] for operation in operations}) == 1
    server.succeeded(operations[0])

    request = {"requestId": "same", "job": {"placement": {"clusterName": "once"}, "sparkJob": SPARK_PI}}
    with ThreadPoolExecutor(8) as pool:
        jobs = list(pool.map(lambda _: server.call("POST", f"{REGION}/jobs:submit", request), range(8)))
    deletion = server.succeeded(server.call("DELETE", f"{CLUSTERS}/once?requestId=same"))
    assert server.call("DELETE", f"{CLUSTERS}/once?requestId=same")["name"] == deletion["name"]

    text = quote('status.state = NON_ACTIVE AND insertTime <= "2999-01-01T00:00:00Z"')
    listed = server.call("GET", f"{REGION}/jobs?filter={text}")["jobs"]
    assert [job["jobUuid"] for job in listed] == list({job["jobUuid"] for job in jobs})


def test_an_iam_policy_has_an_etag_and_goes_with_its_resource(server):
    resource = f"{REGION}/workflowTemplates/guarded"
    server.call("POST", f"{REGION}/workflowTemplates", {"id": "guarded"})
    empty = server.call("POST", f"{resource}:getIamPolicy")
    policy = {**empty, "bindings": [{"role": "roles/viewer", "members": ["user:a@example.com"]}]}
    stored = server.call("POST", f"{resource.replace('regions', 'locations')}:setIamPolicy", {"policy": policy})
    assert server.call("POST", f"{resource}:getIamPolicy") == stored and stored["bindings"] == policy["bindings"]
    assert server.refusal("POST", f"{resource}:setIamPolicy", {"policy": policy})[0] == "ABORTED"
    server.call("DELETE", resource)
    server.call("POST", f"{REGION}/workflowTemplates", {"id": "guarded"})
    assert server.call("POST", f"{resource}:getIamPolicy") == empty == {"etag": "ACAB"}


@pytest.mark.parametrize(
    ("verb", "path", "body", "status", "text"),
    [
        ("PATCH", "clusters/aa", {}, "INVALID_ARGUMENT", "Request must specify update_mask with at least one path."),
        ("PATCH", "clusters/aa?updateMask=config.tempBucket", {}, "INVALID_ARGUMENT", "'config.tempBucket'"),
        ("PATCH", "clusters/bb?updateMask=labels", {}, "FAILED_PRECONDITION", "in state STOPPED"),
        ("POST", "clusters", {"clusterName": "Aa"}, "INVALID_ARGUMENT", "Cluster name 'Aa' must match pattern (?:"),
        (
            "POST",
            "clusters",
            {"softwareConfig": {}},
            "INVALID_ARGUMENT",
            "Unknown name \"softwareConfig\" at 'cluster'",
        ),
        ("POST", "clusters", {"clusterName": "aa"}, "ALREADY_EXISTS", f"Cluster {CLUSTERS}/aa"),
        (
            "PATCH",
            "clusters/aa?updateMask=config.lifecycleConfig.autoDeleteTime",
            {"config": {"lifecycleConfig": {"autoDeleteTime": "2001-01-01T00:00:00Z"}}},
            "INVALID_ARGUMENT",
            "in the future",
        ),
        ("POST", "clusters", {"clusterName": "ee", "config": {"configBucket": "bad-"}}, "INVALID_ARGUMENT", "bad-"),
        ("DELETE", "clusters/aa?clusterUuid=other", None, "NOT_FOUND", "with UUID other"),
        ("GET", "clusters?filter=status.state=FINE", None, "INVALID_ARGUMENT", "'FINE'"),
        ("GET", "jobs?pageToken=x", None, "INVALID_ARGUMENT", "page_token"),
        ("POST", "clusters/aa:repair", {}, "UNIMPLEMENTED", "RepairCluster"),
        ("POST", "jobs:submit", {"job": {"flinkJob": {}}}, "INVALID_ARGUMENT", "flinkJob"),
        ("POST", "sessions?sessionId=abcd", {}, "UNIMPLEMENTED", "CreateSession"),
        ("POST", "sessionTemplates", {}, "UNIMPLEMENTED", "CreateSessionTemplate"),
    ],
)
def test_refusals(server, clusters, verb, path, body, status, text):
    parent = REGION.replace("regions", "locations") if path.startswith("session") else REGION
    refusal = server.refusal(verb, f"{parent}/{path}", body)
    assert refusal[0] == status and text in refusal[1]


def test_every_api_needs_a_token_and_the_health_check_does_not(server):
    for path in [CLUSTERS, "/storage/v1/b?project=local", "/unknown"]:
        assert server.send("GET", path, token="wrong")[0] == 401
    assert server.send("GET", "/healthz?alt=media", token="wrong") == (200, b"ok\n")


def test_a_diagnosis_goes_where_it_is_told(server):
    config = {"clusterType": "SINGLE_NODE", "diagnosticBucket": "diagnoses"}
    parent = "projects/diagnosed/regions/r/clusters"
    created = server.succeeded(server.call("POST", parent, {"clusterName": "one", "config": config}))["response"]
    assert "workerConfig" not in created["config"]
    for request, folder in [({}, "gs://diagnoses/"), ({"tarballGcsDir": "gs://elsewhere/x/"}, "gs://elsewhere/x/")]:
        uri = server.succeeded(server.call("POST", f"{parent}/one:diagnose", request))["response"]["outputUri"]
        assert uri.startswith(folder) and server.download(uri).startswith(b"\x1f\x8b")
    missing = server.finished(server.call("POST", f"{parent}/one:diagnose", {"jobs": ["absent"]}))
    assert "jobs/absent" in missing["error"]["message"]


def test_a_cluster_takes_up_and_drops_a_policy(server):
    factors = {"scaleUpFactor": 1, "gracefulDecommissionTimeout": "0s"}
    policy = {"id": "spark", "workerConfig": {"maxInstances": 2}, "basicAlgorithm": {"sparkStandaloneConfig": factors}}
    name = server.call("POST", "projects/policed/regions/r/autoscalingPolicies", policy)["name"]
    server.succeeded(server.call("POST", "projects/policed/regions/r/clusters", {"clusterName": "two"}))
    cluster = "projects/policed/regions/r/clusters/two"
    update = f"{cluster}?updateMask=config.autoscaling_config.policy_uri"
    assert (
        server.refusal("PATCH", update, {"config": {"autoscalingConfig": {"policyUri": f"{name}x"}}})[0] == "NOT_FOUND"
    )
    server.succeeded(server.call("PATCH", update, {"config": {"autoscalingConfig": {"policyUri": name}}}))
    assert server.refusal("DELETE", name)[0] == "FAILED_PRECONDITION"
    server.succeeded(server.call("PATCH", update, {}))
    server.call("DELETE", name)
    server.succeeded(server.call("DELETE", cluster))
