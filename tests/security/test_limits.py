"""Inputs far past each limit, sent to a binary whose memory is capped: the refusal names the limit, and it lives on."""

import gzip
import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

import grpc
import psutil
import pytest

from ..support.harness import HEARTH, OUTSIDE, REGION, Server, run, wait_for

MEMORY_CAP = 512 << 20
MEBIBYTE = 1 << 20
TEMPLATES = f"{REGION}/workflowTemplates"
CREATE_TEMPLATE = "/google.cloud.dataproc.v1.WorkflowTemplateService/CreateWorkflowTemplate"
CLUSTER = "apiVersion: dataproc.gcp.upbound.io/v1beta2\nkind: Cluster\n"


@pytest.fixture(scope="module")
def capped_server(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Each thread's arena would keep its own peak, so the total would depend on which threads took the requests.
        patch.setitem(OUTSIDE, "MALLOC_ARENA_MAX", "1")
        server = Server(tmp_path_factory.mktemp("capped"))
    resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    server.call("POST", "/storage/v1/b?project=local", {"name": "capped"})
    yield server
    server.close()


@pytest.fixture
def capped(capped_server):
    """It must still read its store after each test."""
    yield capped_server
    assert capped_server.call("GET", "/storage/v1/b/capped")["name"] == "capped"
    assert not capped_server.call("GET", f"{REGION}/jobs").get("jobs")


def template(steps=1, args=1, parameters=()):
    jobs = [{"stepId": f"step{i}", "sparkJob": {"mainClass": "M", "args": ["x"] * args}} for i in range(steps)]
    placement = {"clusterSelector": {"clusterLabels": {"no": "such"}}}
    return {"id": "large", "placement": placement, "jobs": jobs, "parameters": list(parameters)}


def parameter(fields=1, regexes=()):
    paths = [f"jobs['step0'].sparkJob.args[{i}]" for i in range(fields)]
    return {"name": "P", "fields": paths, "validation": {"regex": {"regexes": list(regexes)}}}


def with_regexes(*regexes):
    return template(parameters=[parameter(regexes=regexes)])


BODIES = {
    "limit of 100000 values": lambda: b'{"jobs":[' + b"{}," * 1_300_000 + b"{}]}",
    "10000 steps, and the limit is 1000": lambda: template(steps=10_000),
    "10000 parameters, and the limit is 1000": lambda: template(parameters=[parameter()] * 10_000),
    "80000 field paths, and the limit is 10000": lambda: template(parameters=[parameter(fields=80_000)]),
    "aaa: it is longer than the limit of 1024 bytes": lambda: template(
        parameters=[{"name": "P", "fields": ["a" * 3 * MEBIBYTE]}]
    ),
    "20000 regular expressions, and the limit is 200": lambda: with_regexes(*["a"] * 20_000),
    "regex: it is longer than the limit of 1024 bytes": lambda: with_regexes(r"\pL" * 900_000),
    "exceeds size limit of 1048576 bytes": lambda: with_regexes(*["((a{1000}){1000}){1000}"] * 200),
    "limit of 100 classes": lambda: with_regexes(*["(?i)" + r"[\S]" * 250] * 200),
    # No message holds one of its own type, so JSON is refused at the first level that the API lacks.
    "expected a OrderedJob object at 'jobs[0]'": lambda: b'{"jobs":' + b"[" * 3 * MEBIBYTE,
}


@pytest.mark.parametrize("limit", BODIES)
def test_a_template_past_a_limit(capped, limit):
    status, message = capped.refusal("POST", TEMPLATES, BODIES[limit]())
    assert status == "INVALID_ARGUMENT" and limit in message.replace("'template.", "'")


def test_a_parameter_cannot_multiply_a_template(capped):
    capped.call("POST", TEMPLATES, template(args=10_000, parameters=[parameter(fields=10_000)]))
    values = {"parameters": {"P": "\U0001f525" * 1000}}
    assert "limit of 4194304 bytes" in capped.refusal("POST", f"{TEMPLATES}/large:instantiate", values)[1]


@pytest.mark.parametrize(
    ("verb", "path", "limit"),
    [
        ("GET", f"{REGION}/batches?filter={'a' * 50_000}".replace("regions", "locations"), "limit of 4096 bytes"),
        ("GET", f"{REGION}/jobs?filter={'(' * 4000}", "deeper than the limit of 16"),
        ("GET", f"{REGION}/jobs?filter={'NOT+' * 1000}", "deeper than the limit of 16"),
        ("PATCH", f"{REGION}/jobs/none?updateMask={'a,' * 20_000}", "20000 paths, and the limit is 1000"),
        ("GET", f"/storage/v1/b/capped/o?matchGlob={'*a' * 20_000}", "longer than 1024 bytes"),
    ],
    ids=["filter", "brackets", "negations", "mask", "glob"],
)
def test_a_query_past_a_limit(capped, verb, path, limit):
    status, answer = capped.send(verb, path, {} if verb == "PATCH" else None)
    assert status == 400 and limit in answer["error"]["message"]


def test_a_glob_that_would_backtrack_for_ever_is_answered(capped):
    names = ["a" * 1000, "a" * 1000 + "b"]
    for name in names:
        capped.call("POST", f"/upload/storage/v1/b/capped/o?uploadType=media&name={name}", b"")
    listing = capped.call("GET", f"/storage/v1/b/capped/o?matchGlob={quote('*a' * 100)}b")
    assert [item["name"] for item in listing["items"]] == names[1:]


def head(server, target, length, *headers):
    lines = [f"{target} HTTP/1.1", "Host: localhost", f"Authorization: Bearer {server.token}", "Connection: close"]
    return "\r\n".join([*lines, f"Content-Length: {length}", *headers, "", ""]).encode()


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=120)


def rest_of(connection):
    """All that the server sends until it closes the connection."""
    received = bytearray()
    with connection, suppress(ConnectionResetError):
        while chunk := connection.recv(MEBIBYTE):
            received += chunk
    return received.decode()


def answer_to(server, *pieces):
    """A server that has refused a request may stop reading it."""
    connection = connect(server)
    with suppress(BrokenPipeError, ConnectionResetError):
        for piece in pieces:
            connection.sendall(piece)
    return rest_of(connection)


def test_a_body_past_a_limit(capped):
    spaces, count = b" " * MEBIBYTE, 10 * MEMORY_CAP // MEBIBYTE
    endless = head(capped, f"POST /v1/{TEMPLATES}", count * MEBIBYTE)
    assert "limit is 4194304 bytes" in answer_to(capped, endless, *[spaces] * count)

    bomb = gzip.compress(spaces) * count
    compressed = head(capped, "POST /storage/v1/b?project=local", len(bomb), "Content-Encoding: gzip")
    assert "larger than 1048576 bytes" in answer_to(capped, compressed, bomb)

    upload = "POST /upload/storage/v1/b/capped/o?uploadType=multipart"
    multipart = head(capped, upload, count * MEBIBYTE, "Content-Type: multipart/related; boundary=b")
    assert "over 16384 bytes" in answer_to(capped, multipart, b"--b\r\nName:", *[spaces] * count)

    status, answer = capped.send("POST", "/storage/v1/b?project=local", b'{"labels":' + b"[" * 1_000_000)
    assert status == 400 and "limit" in answer["error"]["message"]


def field(number, content):
    """A protobuf field that has a length."""
    head, length = [number << 3 | 2], len(content)
    while length > 127:
        head.append(length & 127 | 128)
        length >>= 7
    return bytes([*head, length]) + content


MESSAGES = {
    "the limit is: 4194304 bytes": lambda: field(1, bytes(40 * MEBIBYTE)),
    # The template's steps, each empty.
    "limit of 100000 values": lambda: field(2, field(8, b"") * 2_000_000),
    # Just within the limit on values.
    "99000 steps, and the limit is 1000": lambda: (
        field(1, REGION.encode()) + field(2, field(2, b"large") + field(8, b"") * 99_000)
    ),
    # Starts of a group, in a field that the request lacks.
    "deeper than the limit of 100": lambda: bytes([15 << 3 | 3]) * 3 * MEBIBYTE,
    # The template's parameter's path. Quoted whole, it would not fit in the answer's headers.
    "longer than the limit of 1024 bytes": lambda: (
        field(1, REGION.encode())
        + field(2, field(2, b"large") + field(9, field(1, b"P") + field(2, "é".encode() * MEBIBYTE)))
    ),
}


@pytest.mark.parametrize("limit", MESSAGES)
def test_a_grpc_request_past_a_limit(capped, limit):
    with grpc.insecure_channel(capped.address) as channel, pytest.raises(grpc.RpcError) as refusal:
        call = channel.unary_unary(CREATE_TEMPLATE)
        call(MESSAGES[limit](), metadata=[("authorization", f"Bearer {capped.token}")])
    assert limit in refusal.value.details()


FILES = {
    "limit of 1000000 values": lambda: (
        "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 10}]\n" for i in range(30))
    ),
    "limit of 67108864 bytes": lambda: f"id: &a {'x' * MEBIBYTE}\njobs: {{sparkJob: {{args: [{'*a, ' * 100_000}]}}}}",
    "1: The file is nested deeper than the limit of 64": lambda: "[" * MEBIBYTE,
    "nested deeper than the limit of 64": lambda: "- " * MEBIBYTE,
}


def refusal_of_file(server, path, *command):
    result = run(["prlimit", f"--data={MEMORY_CAP}", HEARTH, *command, path], server.env, check=False)
    assert result.returncode > 0
    return result.stderr


@pytest.mark.parametrize("command", [["run"], ["plan", "-f"]], ids=["template", "manifest"])
def test_a_file_past_a_limit(capped, tmp_path, command):
    path = tmp_path / "file.yaml"
    for limit, text in FILES.items():
        path.write_text(text())
        assert limit in refusal_of_file(capped, path, *command)
    with path.open("w") as sparse:
        sparse.truncate(10 * MEMORY_CAP)
    assert "limit of 4194304 bytes" in refusal_of_file(capped, path, *command)


def test_manifests_past_a_limit(capped, tmp_path):
    path = tmp_path / "file.yaml"
    document = json.dumps({"apiVersion": "storage.gcp.upbound.io/v1beta2", "kind": "Bucket"})
    path.write_text(f"- &a {document}\n" + "- *a\n" * 100_000)
    assert "limit of 10000 documents" in refusal_of_file(capped, path, "plan", "-f")

    # Each mistake quotes the path above it, and each reference copies the name that it finds.
    unknown = "".join(f"  k{i}: 1\n" for i in range(20_000))
    path.write_text(f"{CLUSTER}? spec{'_' * MEBIBYTE}\n:\n{unknown}")
    assert "and at least 950 more" in refusal_of_file(capped, path, "plan", "-f")
    cluster = f"{CLUSTER}metadata: {{name: c, annotations: {{crossplane.io/external-name: {'c' * MEBIBYTE}}}}}\n"
    job = CLUSTER.replace("Cluster", "Job") + "spec: {forProvider: {placement: {clusterNameRef: {name: c}}}}\n"
    path.write_text("---\n".join([cluster, *[job] * 600]))
    assert "limit of 1024 bytes" in refusal_of_file(capped, path, "plan", "-f")


@pytest.fixture
def server_with(tmp_path):
    servers = []

    def start(*flags):
        servers.append(Server(tmp_path, *flags))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


def hold_the_only_place(server):
    """Starts a job on the new cluster `narrow`, which runs one at a time. Returns the job, for others to queue."""
    properties = {
        "dataproc:dataproc.allow.zero.workers": "true",
        "dataproc:dataproc.scheduler.max-concurrent-jobs": "1",
    }
    server.create_cluster("narrow", {"softwareConfig": {"properties": properties}})
    job = {"pysparkJob": {"mainPythonFileUri": server.upload("wait.py", "import time; time.sleep(600)")}}
    server.submit("narrow", job)
    return job


def test_a_full_queue_refuses_work_until_some_ends(server_with):
    server = server_with("--max-queued-jobs", 2)
    job = hold_the_only_place(server)
    waiting = server.submit("narrow", job)
    request = {"job": {"placement": {"clusterName": "narrow"}, **job}}
    for method in "submit", "submitAsOperation":
        status, message = server.refusal("POST", f"{REGION}/jobs:{method}", request)
        assert status == "RESOURCE_EXHAUSTED" and "has 2 unfinished" in message and "--max-queued-jobs" in message
    assert server.refusal("POST", "projects/other/regions/us-central1/jobs:submit", request)[0] == "NOT_FOUND"

    server.call("POST", f"{REGION}/jobs/{waiting}:cancel")
    server.ended(waiting)
    server.submit("narrow", job)
    assert len(server.call("GET", f"{REGION}/jobs")["jobs"]) == 3


def test_a_repeated_request_is_not_refused_for_the_place_that_it_took_itself(server_with):
    server = server_with("--max-queued-jobs", 2)
    job = hold_the_only_place(server)

    def submit(request_id):
        request = {"requestId": request_id, "job": {"placement": {"clusterName": "narrow"}, **job}}
        return server.call("POST", f"{REGION}/jobs:submit", request)["reference"]["jobId"]

    with ThreadPoolExecutor(8) as pool:
        for attempt in range(20):
            (job_id,) = set(pool.map(submit, [f"twins-{attempt}"] * 8))
            server.call("POST", f"{REGION}/jobs/{job_id}:cancel")
            server.ended(job_id)


def test_a_slow_client_is_cut_off(server_with):
    server = server_with("--client-timeout", 2)
    large = 64 * MEBIBYTE
    server.upload("large", "x" * large)
    upload = "POST /upload/storage/v1/b/tests/o?uploadType=media&name=unfinished"
    silent, in_head, in_body, in_upload, not_reading = (connect(server) for _ in range(5))
    in_head.sendall(b"GET /healthz HTTP/1.1\r\nHost:")
    in_body.sendall(head(server, f"POST /v1/{TEMPLATES}", 100) + b"{")
    in_upload.sendall(head(server, upload, 100) + b"x")
    not_reading.sendall(head(server, "GET /storage/v1/b/tests/o/large?alt=media", 0))
    assert not_reading.recv(12) == b"HTTP/1.1 200"

    assert rest_of(silent) == rest_of(in_head) == ""
    assert "--client-timeout of 2 s" in rest_of(in_body) and "--client-timeout of 2 s" in rest_of(in_upload)
    port, process = not_reading.getsockname()[1], psutil.Process(server.process.pid)
    wait_for(lambda: all(it.raddr[1:] != (port,) for it in process.net_connections()), "the download to be given up")
    assert len(rest_of(not_reading)) < large
    assert server.download("gs://tests/unfinished") is None


def test_connections_past_the_limit_are_turned_away(server_with):
    server = server_with("--max-connections", 8)
    # They are accepted in order, so whichever of the harness's own are still open, the last finds no room.
    held = [connect(server) for _ in range(16)]
    refusal = rest_of(held.pop())
    assert refusal.startswith("HTTP/1.1 503") and "--max-connections of 8" in refusal
    for connection in held:
        connection.close()
    wait_for(lambda: "200 OK" in answer_to(server, head(server, "GET /healthz", 0)), "room for a connection")
