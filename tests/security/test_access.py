"""Named tokens, IAM policies and the audit log."""

import http.client
import json
import ssl
from contextlib import closing

import grpc
import pytest

from ..support import postgres
from ..support.harness import HEARTH, REGION, SINGLE_NODE, SPARK_PI, Server, run
from ..support.kubeconfig import write_kubeconfig
from . import routes

PARENT = "projects/local/locations/us-central1"
PUBLIC = ["GetAzureOpenIdConfig", "GetAzureJsonWebKeys"]
POLICY = {
    "workerConfig": {"maxInstances": 3},
    "basicAlgorithm": {"yarnConfig": {"scaleUpFactor": 1, "scaleDownFactor": 1, "gracefulDecommissionTimeout": "0s"}},
}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def server(request, tmp_path_factory):
    database = postgres.shared().new_database() if request.param == "postgres" else ""
    with closing(Server(tmp_path_factory.mktemp("access"), "--movable-clock", database=database)) as server:
        config = {**SINGLE_NODE, "endpointConfig": {"enableHttpPortAccess": True}}
        server.uuid = server.create_cluster("thing", config)["clusterUuid"]
        server.upload("thing", "content")
        server.viewer = server.new_token("viewer", "--role", "local=viewer")
        server.editor = server.new_token("editor", "--role", "local=editor")
        server.strangers = {
            None: 401,
            server.new_token("revoked", "--server-admin"): 401,
            server.new_token("neighbour", "--role", "other=admin"): 403,
        }
        server.hearth("tokens", "revoke", "revoked")
        yield server


def ask(connection, verb, path, token, body=None, headers=()):
    headers = {"Content-Type": "application/json", **dict(headers)}
    headers |= {"Authorization": f"Bearer {token}"} if token else {}
    connection.request(verb, path, None if verb in ["GET", "HEAD"] or body is None else json.dumps(body), headers)
    with connection.getresponse() as answer:
        answer.read()
        return answer.status


def status(connection, *request):
    """A refusal may come before the body is read, and end the connection, so this uses it once."""
    with closing(connection):
        return ask(connection, *request)


def direct(server):
    return http.client.HTTPConnection(server.address)


def proxied(server, host):
    if not hasattr(server, "roots"):
        server.roots = ssl.create_default_context(cafile=server.exports("--proxy")["SSL_CERT_FILE"])
    connection = http.client.HTTPSConnection(server.address, context=server.roots)
    connection.set_tunnel(f"{host}.googleapis.com", 443)
    return connection


def audit(server, *flags):
    return [json.loads(line) for line in server.hearth("audit", *flags).stdout.splitlines()]


def changes_by_others(server):
    return [
        entry
        for name in ["viewer", "neighbour", "revoked"]
        for entry in audit(server, "--caller", name)
        if entry["changes"]
    ]


def is_read(method, verb):
    return verb == "GET" or method in ["GetIamPolicy", "TestIamPermissions"]


def test_every_api_route_refuses_strangers_and_lets_a_viewer_only_read(server):
    types, walked = routes.protobuf_types(), 0
    codes = {
        grpc.StatusCode.UNAUTHENTICATED: 401,
        grpc.StatusCode.PERMISSION_DENIED: 403,
        grpc.StatusCode.UNIMPLEMENTED: 501,
    }
    channel = grpc.insecure_channel(server.address, [("grpc.enable_http_proxy", 0)])
    plain, tunnel = direct(server), proxied(server, "dataproc")

    def over_grpc(path, request, token):
        try:
            channel.unary_unary(path)(request, metadata=[("authorization", f"Bearer {token}")] if token else [])
        except grpc.RpcError as error:
            return codes.get(error.code(), 400)
        return 200

    for grpc_path, request_type, bindings in routes.methods():
        method = grpc_path.rpartition("/")[2]
        # An empty request names nothing, so this changes nothing.
        is_built = over_grpc(grpc_path, b"", server.token) != 501
        request = routes.protobuf(types(request_type), bindings[0][1], "local") if is_built else b""
        for token, refusal in [*server.strangers.items(), (server.viewer, 403)]:
            answers = {"gRPC": over_grpc(grpc_path, request, token)}
            for verb, template in bindings:
                path = routes.path(template, "local")
                answers[path] = ask(plain, verb, path, token)
                answers[f"proxy {path}"] = ask(tunnel, verb, path, token)
            walked += len(answers)
            if method in PUBLIC or (is_built and token == server.viewer and is_read(method, bindings[0][0])):
                assert set(answers.values()) <= {200, 400, 404}, (method, answers)
            else:
                assert set(answers.values()) == {refusal if is_built or refusal == 401 else 501}, (method, answers)
    for connection in [channel, plain, tunnel]:
        connection.close()
    assert walked > 1500 and not changes_by_others(server)


def test_every_storage_route_refuses_strangers_and_lets_a_viewer_only_read(server):
    for verb, path, body in routes.storage("local", "tests", "thing"):
        for connect in [direct, lambda server: proxied(server, "storage")]:
            for token, refusal in server.strangers.items():
                assert status(connect(server), verb, path, token, body) == refusal, (verb, path)
            allowed = [200, 404] if verb in ["GET", "HEAD"] else [403]
            assert status(connect(server), verb, path, server.viewer, body) in allowed, (verb, path)

    override = {"X-HTTP-Method-Override": "DELETE"}
    assert status(direct(server), "POST", "/storage/v1/b/tests/o/thing", server.viewer, None, override) == 403
    part = (
        "--x\r\nContent-Type: application/http\r\n\r\nDELETE /storage/v1/b/tests/o/thing HTTP/1.1\r\n\r\n\r\n--x--\r\n"
    )
    for token, refusal in [*server.strangers.items(), (server.viewer, 403)]:
        with closing(direct(server)) as connection:
            headers = {"Content-Type": "multipart/mixed; boundary=x", "Authorization": f"Bearer {token}"}
            connection.request("POST", "/batch/storage/v1", part, headers)
            answer = connection.getresponse()
            assert answer.status == refusal or f"HTTP/1.1 {refusal}" in answer.read().decode()
    assert status(direct(server), "PUT", "/upload/storage/v1/b/tests/o?upload_id=guess", None, {}) == 404
    assert server.download("gs://tests/thing") == b"content" and not changes_by_others(server)


def test_hearths_own_routes_refuse_strangers_and_most_a_viewer(server):
    operation = server.call("GET", f"{REGION}/operations")["operations"][0]["name"]
    for_viewers = [
        f"/hearth/watch/{operation}",
        f"/hearth/monitoring/{PARENT}/serviceInstances/thing/sparkApplications/thing",
        f"/container/v1/{PARENT}/clusters/thing",
        f"/hearth/overview/timelines/{REGION}/clusters/thing",
    ]
    for_admins = [
        *[(verb, f"/gateway/{server.uuid}/{site}/") for site in ["spark", "yarn", "hdfs"] for verb in ["GET", "POST"]],
        *[("GET", f"/hearth/admin/{part}") for part in ["tokens", "audit", "servers", "backup"]],
        *[("DELETE", f"/hearth/admin/{part}/editor") for part in ["tokens", "servers"]],
        *[("POST", f"/hearth/admin/{part}") for part in ["tokens", "wind-down", "exit"]],
        ("POST", "/hearth/clock:advance?seconds=1"),
        ("GET", "/metrics"),
    ]
    for verb, path in [*[("GET", path) for path in for_viewers], *for_admins]:
        for token, refusal in server.strangers.items():
            assert status(direct(server), verb, path, token) == refusal, path
        for token in [server.viewer, server.editor]:
            assert (status(direct(server), verb, path, token) == 403) == ((verb, path) in for_admins), path

    for token in [*server.strangers, server.viewer]:
        assert status(direct(server), "POST", "/hearth/token-reviews/a/b", token, {}) == 401
        with closing(direct(server)) as connection:
            connection.request("POST", "/token", f"grant_type=refresh_token&refresh_token={token}")
            assert connection.getresponse().status == (400 if server.strangers.get(token) == 401 else 200)
        credential = {"Proxy-Authorization": f"Bearer {token}"}
        assert status(direct(server), "CONNECT", server.address, token, None, credential) == 403
    assert status(direct(server), "GET", "/healthz", None) == 200

    for token, refusal in server.strangers.items():
        assert (status(direct(server), "POST", "/hearth/console/links", token) == 401) == (refusal == 401)
        for part, field in [("locations", "locations"), ("running", "resources")]:
            assert server.send("GET", f"/hearth/overview/{part}", token=server.viewer)[1][field]
            if refusal == 401:
                assert status(direct(server), "GET", f"/hearth/overview/{part}", token) == 401
            else:
                assert "local" not in str(server.send("GET", f"/hearth/overview/{part}", token=token)[1].get(field))


def test_only_a_server_admin_runs_work_on_the_host(server):
    step = {"stepId": "step", "sparkJob": SPARK_PI}
    placements = [
        {"managedCluster": {"clusterName": "managed", "config": SINGLE_NODE}},
        {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "thing"}}},
    ]
    instance = {"gdceCluster": {"gdceCluster": f"{PARENT}/clusters/none"}}
    assert server.send("POST", f"{PARENT}/serviceInstances?serviceInstanceId=here", instance, server.editor)[0] == 200
    virtual = {
        "gkeClusterConfig": {"gkeClusterTarget": f"{PARENT}/clusters/none"},
        "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "3.5"}},
    }
    application = f"{PARENT}/serviceInstances/here/sparkApplications"
    job = {"job": {"placement": {"clusterName": "thing"}, "sparkJob": SPARK_PI}}
    for verb, path, body in [
        ("POST", f"{REGION}/clusters", {"clusterName": "mine", "config": SINGLE_NODE}),
        (
            "POST",
            f"{REGION}/clusters",
            {"clusterName": "mine", "virtualClusterConfig": {"kubernetesClusterConfig": virtual}},
        ),
        ("POST", f"{REGION}/clusters/thing:diagnose", {}),
        ("POST", f"{REGION}/jobs:submit", job),
        ("POST", f"{REGION}/jobs:submitAsOperation", job),
        ("POST", f"{PARENT}/batches", {"sparkBatch": SPARK_PI}),
        ("POST", f"{PARENT}/azureClusters?azureClusterId=mine", {}),
        ("POST", f"{application}?sparkApplicationId=mine", {"sparkApplicationConfig": SPARK_PI}),
        ("PATCH", f"{application}/mine?allowMissing=true", {"sparkApplicationConfig": SPARK_PI}),
        *[
            ("POST", f"{REGION}/workflowTemplates:instantiateInline", {"placement": it, "jobs": [step]})
            for it in placements
        ],
    ]:
        code, answer = server.send(verb, path, body, server.editor)
        assert code == 403 and "server admin" in answer["error"]["message"], (path, answer)
    assert audit(server, "--limit=1")[0]["outcome"] == "PERMISSION_DENIED"

    admin = server.new_token("operator", "--server-admin")
    code, submitted = server.send("POST", f"{REGION}/jobs:submit", job, admin)
    assert code == 200
    assert server.send("POST", f"{REGION}/jobs/{submitted['reference']['jobId']}:cancel", {}, server.editor)[0] == 200


def test_an_editor_keeps_to_its_namespaces(tmp_path):
    kubeconfig = write_kubeconfig(tmp_path, "http://127.0.0.1:1")
    with closing(Server(tmp_path, "--kubernetes", f"k8s={kubeconfig}", "--batch-target", "k8s/batches")) as server:
        editor = server.new_token("editor", "--role", "local=editor", "--namespace", "granted")
        for namespace, code in [("local", 200), ("granted", 200), ("kube-system", 403)]:
            virtual = {
                "kubernetesNamespace": namespace,
                "gkeClusterConfig": {"gkeClusterTarget": f"{PARENT}/clusters/k8s"},
                "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "3.5"}},
            }
            body = {"clusterName": namespace, "virtualClusterConfig": {"kubernetesClusterConfig": virtual}}
            assert server.send("POST", f"{REGION}/clusters", body, editor)[0] == code, namespace
        assert (
            "'batches'"
            in server.send("POST", f"{PARENT}/batches", {"sparkBatch": SPARK_PI}, editor)[1]["error"]["message"]
        )


def test_a_policy_gives_its_members_that_resource_alone(server):
    member = server.new_token("ana@example.com", "--group", "data@example.com")
    names = [
        server.call("POST", f"{REGION}/autoscalingPolicies", {"id": it, **POLICY})["name"] for it in ["one", "two"]
    ]

    def rights(name=names[0]):
        calls = [
            ("GET", name, None),
            ("PUT", name, POLICY),
            ("POST", f"{name}:setIamPolicy", {"policy": {"version": 9}}),
        ]
        return [server.send(*call, member)[0] != 403 for call in calls]

    def bind(role, who, **more):
        server.call(
            "POST", f"{names[0]}:setIamPolicy", {"policy": {"bindings": [{"role": role, "members": [who], **more}]}}
        )

    assert rights() == [False] * 3
    for role, who, count in [
        ("roles/viewer", "user:Ana@example.com", 1),
        ("roles/viewer", "user:bob@example.com", 0),
        ("roles/dataproc.worker", "user:ana@example.com", 0),
        ("roles/owner", "domain:example.com", 3),
        ("roles/dataproc.editor", "group:data@example.com", 2),
    ]:
        bind(role, who)
        assert (rights(), rights(names[1])) == ([at < count for at in range(3)], [False] * 3), (role, who)
    asked = [f"dataproc.autoscalingPolicies.{verb}" for verb in ["get", "update", "setIamPolicy"]]
    assert server.send("POST", f"{names[0]}:testIamPermissions", {"permissions": asked}, member)[1] == {
        "permissions": asked[:2]
    }
    assert server.send("GET", f"{REGION}/autoscalingPolicies", token=member)[0] == 403
    assert server.send("POST", f"{names[0]}:setIamPolicy", {"policy": {}}, server.editor)[0] == 403

    bind("roles/owner", "allUsers", condition={"title": "never", "expression": "false"})
    assert rights() == [False] * 3
    bind("roles/owner", "allUsers")
    assert status(direct(server), "GET", f"/v1/{names[0]}", None) == 401
    server.call("DELETE", names[0])
    server.call("POST", f"{REGION}/autoscalingPolicies", {"id": "one", **POLICY})
    assert rights() == [False] * 3

    binding = {"role": "roles/editor", "members": ["user:ana@example.com"]}
    server.call("POST", f"{REGION}/clusters/thing:setIamPolicy", {"policy": {"bindings": [binding]}})
    operation = server.send("PATCH", f"{REGION}/clusters/thing?updateMask=labels", {"labels": {"a": "b"}}, member)[1]
    server.succeeded(operation)
    assert server.send("GET", operation["name"], token=member)[0] == 200


def test_a_token_works_in_gcloud_is_audited_and_is_stored_nowhere(server, tmp_path):
    token = server.new_token("bob", "--role", "local=editor", "--group", "data", "--expires", "12h")
    (tmp_path / "token").write_bytes(f"\ufeff{token}\r\n".encode())
    env = server.exports("--endpoint", server.endpoint, "--token-file", tmp_path / "token")
    assert server.token not in str({name: value for name, value in env.items() if name != "HEARTH_DATABASE"})
    (tmp_path / "policy.json").write_text(json.dumps(POLICY))
    run(["gcloud", "dataproc", "autoscaling-policies", "import", "bobs", "--source", tmp_path / "policy.json"], env)
    session = http.client.HTTPConnection(server.address)
    session.request(
        "POST",
        "/upload/storage/v1/b/tests/o?uploadType=resumable&name=bobs",
        "{}",
        {"Authorization": f"Bearer {token}"},
    )
    upload = session.getresponse().headers["location"]
    assert status(direct(server), "PUT", upload, None, "content") == 200
    assert server.send("DELETE", "/storage/v1/b/tests/o/bobs", token=token)[0] == 204
    assert "server admin" in run([HEARTH, "tokens", "list"], env, check=False).stderr

    seen = [
        (it["method"], it["outcome"], *[(c["verb"], c["name"]) for c in it["changes"]])
        for it in audit(server, "--caller=bob")
    ]
    assert seen == [
        ("ListTokens", "PERMISSION_DENIED"),
        ("storage", "OK", ("delete", "tests/bobs")),
        ("CreateAutoscalingPolicy", "OK", ("create", f"{REGION}/autoscalingPolicies/bobs")),
    ]
    assert audit(server, "--caller=upload-url")[0]["changes"][0]["name"] == "tests/bobs"
    assert audit(server, "--since=2999-01-01T00:00:00Z") == []

    listed = server.hearth("tokens", "list").stdout
    assert ["bob", "local=editor", "data"] in [line.split()[:3] for line in listed.splitlines()]
    server.hearth("backup", tmp_path / "all.tar")
    assert token.encode() not in (tmp_path / "all.tar").read_bytes()
    told = listed + server.log() + server.hearth("audit").stdout
    assert not any(secret in told for secret in [token, server.token, upload.rpartition("=")[2]])

    for name, complaint in [
        ("bob", "Already exists"),
        ("system:admin", "lower-case"),
        ("admin@hearth.local", "reserved"),
    ]:
        assert complaint in server.hearth("tokens", "create", name, check=False).stderr
    server.advance_clock(12 * 3600 + 60)
    assert server.send("GET", f"{REGION}/jobs", token=token)[0] == 401
