"""A fault that passes ends nothing, and what is slow or idle costs other work nothing."""

import http.client
import json
import resource
import shlex
import shutil
import socket
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from ..support import harness
from ..support.azure import SPEC
from ..support.harness import COLD, HEARTH, NO_WAY_OUT, OUTSIDE, REGION, SINGLE_NODE, Server, run, wait_for
from ..support.kubeconfig import write_kubeconfig
from ..support.maven import write_tiny_package

LOCATION = "projects/local/locations/us-central1"
WAITING = "Hearth is waiting for "
IDLE = [f"idle-{number}" for number in range(24)]
NOTHING = {"mainClass": "Nothing", "jarFileUris": ["file:///nothing.jar"]}


class Stalled(ThreadingHTTPServer):
    """Takes requests and answers none. While `refusing` is set it answers each with 404."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Stalling)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refusing, self.asked = threading.Event(), []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def is_still_awaited(self):
        """Whether no client has given up on its request."""
        established = {it.raddr.port for it in psutil.Process().net_connections() if it.status == "ESTABLISHED"}
        return set(self.asked) <= established

    def handle_error(self, *_):
        """A client may have left before its answer."""

    def close(self):
        self.refusing.set()
        self.shutdown()
        self.server_close()


class Stalling(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.client_address[1])
        self.server.refusing.wait()
        self.send_error(404)

    do_HEAD = do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def silent():
    with closing(Stalled()) as silent:
        yield silent


@pytest.fixture(scope="module")
def server(tmp_path_factory, silent):
    folder = tmp_path_factory.mktemp("faults")
    kubeconfig = write_kubeconfig(folder, silent.url, user={"token": "none"})
    with closing(Server(folder, "--kubernetes", f"silent={kubeconfig}")) as server:
        for operation in [create_cluster(server, name) for name in IDLE]:
            server.succeeded(operation)
        yield server


def create_cluster(server, name, config=SINGLE_NODE):
    return server.call("POST", f"{REGION}/clusters", {"clusterName": name, "config": config})


def create_batch(server, name, version="1.2", properties=None, **program):
    runtime = {"version": version, "properties": properties or {}}
    return server.call("POST", f"{LOCATION}/batches?batchId={name}", {"runtimeConfig": runtime, **program})


def status(resource):
    """The state and the message of a cluster, a job, a batch or an application."""
    own = resource.get("status", resource)
    return own["state"], own.get("detail") or own.get("details") or own.get("stateMessage", "")


def awaits(server, name, what):
    """The state in which the resource has come to say that it waits for this."""

    def said():
        state, message = status(server.call("GET", name))
        assert state not in ["ERROR", "FAILED"], message
        return WAITING in message and what in message and state

    return wait_for(said, f"{name} to wait for {what}", seconds=60)


def ended(server, name):
    def state():
        state, _ = status(server.call("GET", name))
        return state not in ["PENDING", "RUNNING"] and state

    return wait_for(state, f"{name} to end", seconds=120)


def test_a_job_makes_no_pass_over_idle_clusters(server):
    def passes():
        text = server.call("GET", "/metrics?alt=media").decode()
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        found = [(it.name, it.labels.get("kind"), it.value) for it in samples if it.name.startswith("hearth_reconcile")]
        if any(value for name, _, value in found if name.endswith("queue_length")):
            return None
        return sum(value for name, kind, value in found if name.endswith("_count") and kind == "cluster")

    # A cluster has one more pass by itself, once it has been quiet for a while, and that too is within the bound.
    before = wait_for(passes, "the passes to end")
    for _ in range(2):
        job = server.submit(IDLE[0], {"sparkJob": {**NOTHING, "properties": COLD}})
        assert "File not found" in server.ended(job)["status"]["details"]
    assert wait_for(passes, "the passes to end") - before < 2 * len(IDLE)


class Connected:
    """A client that needs no new descriptor of the server."""

    def __init__(self, server):
        self.connection, self.token = http.client.HTTPConnection(server.address), server.token

    def call(self, verb, path, body=None):
        def answered():
            headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
            self.connection.request(verb, f"/v1/{path}", body and json.dumps(body), headers)
            response = self.connection.getresponse()
            answer = json.loads(response.read())
            assert response.status in [200, 503], answer
            return response.status == 200 and answer

        return wait_for(answered, f"an answer to {path}", seconds=60)


@contextmanager
def one_descriptor_left(server):
    """Enough to look at a unit, and too few to start one."""
    process, client = psutil.Process(server.process.pid), Connected(server)
    client.call("GET", f"{REGION}/clusters")
    wait_for(lambda: len(process.net_connections()) == 2, "the server to close its other connections")
    used = {int(path.name) for path in Path(f"/proc/{process.pid}/fd").iterdir()}
    limits = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (next(free for free in count() if free not in used) + 1, limits[1]))
    try:
        yield client
    finally:
        process.rlimit(resource.RLIMIT_NOFILE, limits)
        client.connection.close()


def test_work_waits_out_a_lack_of_descriptors(server, tmp_path):
    def gate(name):
        return server.script("gate.py", tmp_path / name)

    job, batch, step = gate("job"), gate("batch"), gate("step")
    template = {
        "placement": {"managedCluster": {"clusterName": "managed", "config": SINGLE_NODE}},
        "jobs": [{"stepId": "only", **step}],
    }
    with one_descriptor_left(server) as client:
        creation = create_cluster(client, "late")
        submission = {"job": {"placement": {"clusterName": IDLE[1]}, "reference": {"jobId": "late"}, **job}}
        client.call("POST", f"{REGION}/jobs:submit", submission)
        batch = create_batch(client, "late", pysparkBatch=batch["pysparkJob"])
        workflow = client.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)
        managed = f"{REGION}/clusters/{workflow['metadata']['clusterName']}"
        for name in [f"{REGION}/clusters/late", managed, f"{REGION}/jobs/late", f"{LOCATION}/batches/late"]:
            awaits(client, name, "a fault to pass")
        with socket.create_connection(("127.0.0.1", server.port)), socket.create_connection(("127.0.0.1", server.port)):
            wait_for(lambda: "could not accept a connection" in server.log(), "the server to lack a descriptor")

    for operation in [creation, batch, workflow]:
        server.succeeded(operation)
    assert "through the gate" in server.result("late")
    assert [(tmp_path / name).read_text() for name in ["job", "batch", "step"]] == ["ran\n"] * 3
    clusters = lambda: {status(cluster) for cluster in server.call("GET", f"{REGION}/clusters")["clusters"]}
    wait_for(lambda: clusters() == {("RUNNING", "")}, "the clusters to be well", seconds=60)


def test_a_silent_api_server_delays_no_local_job(server, silent, tmp_path):
    job = server.script("gate.py", tmp_path / "log")
    kubernetes = {
        "gkeClusterConfig": {"gkeClusterTarget": f"{LOCATION}/clusters/silent"},
        "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "3.5"}},
    }
    names = [f"virtual-{number}" for number in range(40)]
    for name in names:
        cluster = {"clusterName": name, "virtualClusterConfig": {"kubernetesClusterConfig": kubernetes}}
        server.call("POST", f"{REGION}/clusters", cluster)
    wait_for(lambda: len(silent.asked) >= 16, "the calls to the API server")

    job = server.submit(IDLE[1], job)
    wait_for(lambda: server.job(job)["status"]["state"] != "PENDING", "the job to start")
    assert silent.is_still_awaited()
    assert awaits(server, f"{REGION}/clusters/{names[-1]}", "Kubernetes API server") == "CREATING"
    assert "through the gate" in server.result(job)

    silent.refusing.set()
    for name in names:
        server.delete_cluster(name)


def test_a_driver_says_which_download_has_stalled_and_holds_up_no_other(server, mirror, tmp_path):
    write_tiny_package(tmp_path / "repository")
    program = {"mainPythonFileUri": server.upload("tiny_user.py", "import tiny")}
    small = {"spark.driver.memory": "512m"}

    def with_package(name, repository):
        settings = tmp_path / f"{name}.xml"
        settings.write_text(f"""<ivysettings><settings defaultResolver="only"/>
            <resolvers><ibiblio name="only" m2compatible="true" root="{repository}"/></resolvers></ivysettings>""")
        ivy = {"spark.jars.ivy": str(tmp_path / "ivy"), "spark.jars.ivySettings": str(settings)}
        properties = {**small, **ivy, "spark.jars.packages": "test:tiny:1"}
        return create_batch(server, name, properties=properties, pysparkBatch=program)

    stalled = [with_package("stalled-package", mirror.url)]
    wait_for(lambda: mirror.asked, "the first batch to take the cache")
    remote = {"mainPythonFileUri": f"{mirror.url}/main.py"}
    stalled.append(create_batch(server, "stalled-input", properties=small, pysparkBatch=remote))
    with_package("other-package", (tmp_path / "repository").as_uri())
    assert ended(server, f"{LOCATION}/batches/other-package") == "SUCCEEDED"
    assert awaits(server, f"{LOCATION}/batches/stalled-package", "its packages test:tiny:1") == "RUNNING"
    assert awaits(server, f"{LOCATION}/batches/stalled-input", f"its input {mirror.url}/main.py") == "RUNNING"

    mirror.refusing.set()
    for operation in stalled:
        assert WAITING not in server.finished(operation)["error"]["message"]


def test_a_server_adopts_more_units_than_its_soft_limit_on_files(server, tmp_path, monkeypatch):
    limited = tmp_path / "limited"
    limited.write_text(f'#!/bin/sh\nulimit -S -n 64\nexec {shlex.quote(HEARTH)} "$@"\n')
    limited.chmod(0o755)
    assert len(list((server.data_dir / "units").iterdir())) > 64
    server.kill()
    monkeypatch.setattr(harness, "HEARTH", str(limited))
    server.start(server.listen)
    server.create_cluster("after", SINGLE_NODE)


def stand_in_for_spark(cache, mirror):
    """Marks each layer of spark-3.5 as complete once an install has failed at it. Its Java only ends."""
    mirror.refusing.set()
    for _ in range(20):
        if run([HEARTH, "engines", "install"], OUTSIDE, check=False).returncode == 0:
            break
        for layer in (cache / lock.name for lock in (cache / "locks").iterdir()):
            (layer / "lib/python3.11/site-packages").mkdir(parents=True, exist_ok=True)
            (layer / ".complete").touch()
    [prefix] = cache.glob("spark-3.5-*")
    java = prefix / "lib/jvm/bin/java"
    java.parent.mkdir(parents=True)
    java.write_text("#!/bin/sh\n")
    java.chmod(0o755)
    # Add-ons are to download it.
    shutil.rmtree(next(cache.glob("maven-*")))
    mirror.refusing.clear()


@pytest.fixture
def mirror():
    with closing(Stalled()) as mirror:
        yield mirror


@pytest.fixture
def one_engine(tmp_path, monkeypatch, mirror):
    """A server whose every other download is from the mirror."""
    settings = {"HEARTH_CACHE_DIR": str(tmp_path / "cache"), "CONDA_CHANNEL_ALIAS": mirror.url}
    for name, value in {**settings, **NO_WAY_OUT}.items():
        monkeypatch.setitem(OUTSIDE, name, value)
    stand_in_for_spark(tmp_path / "cache", mirror)
    with closing(Server(tmp_path)) as server:
        yield server


def test_a_stalled_download_delays_only_what_needs_it(one_engine, mirror):
    server, engine = one_engine, "spark-4.1 to be downloaded"
    stalled = create_batch(server, "stalled", "3.0", sparkBatch=NOTHING)
    create_batch(server, "other", sparkBatch=NOTHING)
    assert ended(server, f"{LOCATION}/batches/other") == "SUCCEEDED"
    assert awaits(server, f"{LOCATION}/batches/stalled", engine) == "PENDING"

    edge = {"gdceCluster": {"gdceCluster": f"{LOCATION}/clusters/edge"}}
    server.call("POST", f"{LOCATION}/serviceInstances?serviceInstanceId=edge", edge)
    applications, program = f"{LOCATION}/serviceInstances/edge/sparkApplications", {"sparkApplicationConfig": NOTHING}
    server.call("POST", f"{applications}?sparkApplicationId=stalled", {**program, "version": "3.0"})
    server.call("POST", f"{applications}?sparkApplicationId=other", program)
    assert ended(server, f"{applications}/other") == "SUCCEEDED"
    assert awaits(server, f"{applications}/stalled", engine) == "PENDING"

    pig, spark = {"pigJob": {"queryList": {"queries": ["fs -ls"]}}}, {"sparkJob": {**NOTHING, "properties": COLD}}
    one = {**SINGLE_NODE["softwareConfig"]["properties"], "dataproc:dataproc.scheduler.max-concurrent-jobs": "1"}
    server.create_cluster("any-order", SINGLE_NODE)
    server.create_cluster("in-order", {"softwareConfig": {"properties": one}})
    first, behind = server.submit("in-order", pig), server.submit("in-order", spark)
    overtaken = server.submit("any-order", pig)
    server.result(server.submit("any-order", spark))
    for job, what in [(overtaken, "pig to be downloaded"), (first, "pig to be downloaded"), (behind, "an earlier job")]:
        assert awaits(server, f"{REGION}/jobs/{job}", what) == "PENDING"

    mirror.refusing.set()
    assert "could not be installed" in server.finished(stalled)["error"]["message"]
    server.result(behind)


def test_a_failed_install_is_not_held_against_a_later_cluster_of_the_same_name(one_engine, mirror):
    server, config = one_engine, {"softwareConfig": {**SINGLE_NODE["softwareConfig"], "imageVersion": "3.0"}}
    first, witness = create_cluster(server, "again", config), create_cluster(server, "witness", config)
    for operation in [first, witness]:
        state = lambda name=operation["name"]: server.call("GET", name)["metadata"]["status"]["state"]
        wait_for(lambda state=state: state() == "RUNNING", "the cluster's first pass")
    server.delete_cluster("again")
    mirror.refusing.set()
    assert "could not be installed" in server.finished(witness)["error"]["message"]

    mirror.refusing.clear()
    create_cluster(server, "again", config)
    assert awaits(server, f"{REGION}/clusters/again", "spark-4.1 to be downloaded") == "CREATING"


def test_an_azure_cluster_says_that_it_waits_for_kubernetes(one_engine):
    operation = one_engine.call("POST", f"{LOCATION}/azureClusters?azureClusterId=slow", SPEC)
    detail = lambda: one_engine.call("GET", operation["name"])["metadata"]["statusDetail"]
    wait_for(lambda: f"{WAITING}kubernetes-1.33.4 to be downloaded" in detail(), "the reason", seconds=60)
