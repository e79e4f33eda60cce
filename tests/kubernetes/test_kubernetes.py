"""Spark as pods, on a real kubelet that has joined a node pool of an Azure cluster."""

import json
import os
import re
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ..support import gdc
from ..support.harness import HEARTH, JOBS, OUTSIDE, REGION, ROOT, SPARK_PI, Server, run, wait_for
from ..support.node import joined
from ..support.scenario import TOTAL, check_pi
from ..support.team import Balancer, leader, server_id, two_servers

pytestmark = pytest.mark.full

PARENT = "projects/local/locations/us-central1"
INSTANCE = f"{PARENT}/serviceInstances/pods"
# Several pods have to fit on a node with two cores.
SMALL = {
    "spark.executor.instances": "1",
    "spark.kubernetes.driver.request.cores": "100m",
    "spark.kubernetes.executor.request.cores": "100m",
    "spark.sql.catalogImplementation": "in-memory",
}
TOO_LARGE = {"spark.kubernetes.driver.request.cores": "900"}
TWO = {"spark.executor.instances": "2"}


def create_instance(server, name, cluster):
    body = {"gdceCluster": {"gdceCluster": f"{PARENT}/clusters/{cluster}"}}
    server.succeeded(server.call("POST", f"{PARENT}/serviceInstances?serviceInstanceId={name}", body))


@pytest.fixture(scope="module")
def edge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("edge")
    archive = folder / "spark.tar"
    writing = ThreadPoolExecutor().submit(run, [HEARTH, "engines", "image", "--output", archive], OUTSIDE)
    with joined(folder, "--batch-target", "edge/work") as edge:
        edge.image = writing.result().stdout.strip()
        edge.node.load(archive)
        archive.unlink()
        edge.kubectl("create", "namespace", "work")
        edge.kubectl("label", "namespace", "work", "pod-security.kubernetes.io/enforce=restricted")
        create_instance(edge.server, "pods", "edge")
        defaults = {"namespace": "work", "sparkApplicationEnvironmentConfig": {"defaultProperties": SMALL}}
        edge.server.call("POST", f"{INSTANCE}/applicationEnvironments?applicationEnvironmentId=small", defaults)
        edge.numbers = edge.server.upload("numbers.txt", "\n".join(map(str, range(1000))))
        yield edge


def submit(server, instance=INSTANCE, **fields):
    name = f"app-{uuid.uuid4().hex[:8]}"
    fields = {"applicationEnvironment": "small", **fields} if instance == INSTANCE else fields
    server.succeeded(server.call("POST", f"{instance}/sparkApplications?sparkApplicationId={name}", fields))
    return f"{instance}/sparkApplications/{name}"


def python(server, script, *args):
    return {"mainPythonFileUri": server.upload(script, JOBS / script), "args": args}


def output(server, name):
    return server.stream(server.call("GET", name)["outputUri"])


def ended(server, name, state):
    found = gdc.ended(server, name)
    assert found["state"] == state, (found.get("stateMessage"), found.get("outputUri") and output(server, name))
    return found


def wait_for_output(server, name, text):
    def appeared():
        application, printed = server.call("GET", name), output(server, name)
        assert application["state"] in ["PENDING", "RUNNING"], (application, printed)
        return text in printed

    wait_for(appeared, f"'{text}' from {name}")


def pods(edge, namespace):
    return json.loads(edge.kubectl("get", "pods", "--namespace", namespace, "--output=json"))["items"]


def wait_until_clean(edge, namespace):
    def left():
        names = edge.kubectl("get", "pods,services,secrets,configmaps", "--namespace", namespace, "--output=name")
        return set(names.split()) - {"configmap/kube-root-ca.crt"}

    wait_for(lambda: not left(), f"{namespace} to be empty", seconds=90)


def check_pods_ran(printed, running, files=""):
    """The job saw these three pods, each with these files from dependency images."""
    names = {role: [] for role in ["driver", "executor"]}
    for pod in running:
        names[pod["metadata"]["labels"]["spark-role"]].append(f"{pod['metadata']['name']}:{files}")
    assert (len(names["driver"]), len(names["executor"])) == (1, 2)
    assert f"{TOTAL}\n" in printed
    assert f"executors {' '.join(sorted(names['executor']))}\ndriver {names['driver'][0]}\n" in printed


def runs(server, folder):
    return len(server.call("GET", f"/storage/v1/b/tests/o?prefix={folder}/runs/")["items"])


def test_an_application_has_its_dependencies_and_outlives_the_server(edge):
    server = edge.server
    files = {"/dependencies/dependency/a": "a1", "/dependencies/dependency/b": "b1"}
    edge.node.load_files("localhost/first:1", files)
    edge.node.load_files("localhost/second:1", {"/dependencies/dependency/b": "b2"})
    name = submit(
        server,
        pysparkApplicationConfig=python(
            server, "kubernetes/pods.py", edge.numbers, "gs://tests/app", "gs://tests/app-gate"
        ),
        properties=TWO,
        dependencyImages=["localhost/first:1", "localhost/second:1"],
        labels={"team": "data"},
        annotations={"note": "$(kept) as text"},
    )
    wait_for_output(server, name, "\ndriver ")
    running = pods(edge, "work")
    for pod in running:
        assert pod["metadata"]["labels"]["team"] == "data"
        assert pod["metadata"]["annotations"]["note"] == "$(kept) as text"

    server.kill()
    server.start(server.listen)
    assert server.call("GET", name)["state"] == "RUNNING"
    server.upload("app-gate", "open")
    finished = ended(server, name, "SUCCEEDED")
    printed = output(server, name)
    check_pods_ran(printed, running, "a1+b2")
    assert printed.count(TOTAL) == printed.count("through the gate") == 1

    wait_until_clean(edge, "work")
    server.kill()
    server.start(server.listen)
    # By the time that a later application has run, a restarted one would have had its pod.
    failing = submit(server, pysparkApplicationConfig=python(server, "fail.py"))
    assert "ValueError: the ledger does not balance" in ended(server, failing, "FAILED")["stateMessage"]
    wait_until_clean(edge, "work")
    assert (server.call("GET", name), runs(server, "app")) == (finished, 1)


def test_a_virtual_cluster_runs_a_selector_workflow_on_its_pool(edge):
    server = edge.server
    properties = ",".join(f"spark:{key}={value}" for key, value in {**SMALL, **TWO}.items())
    server.gcloud(
        "dataproc clusters gke create virtual --gke-cluster edge --spark-engine-version latest --staging-bucket tests",
        "--pools=name=pool1,roles=default",
        f"--properties={properties}",
    )
    step = server.script("kubernetes/pods.py", edge.numbers, "gs://tests/job", "gs://tests/job-gate")
    template = {
        "placement": {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "virtual"}}},
        "jobs": [{"stepId": "sum", **step}],
    }
    workflow = server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)
    job = wait_for(lambda: server.call("GET", f"{REGION}/jobs").get("jobs"), "the step")[0]["reference"]["jobId"]
    server.wait_for_output(job, "\ndriver ")
    running = pods(edge, "virtual")
    assert [pod["spec"]["nodeSelector"] for pod in running] == [{"cloud.google.com/gke-nodepool": "pool1"}] * 3
    server.upload("job-gate", "open")
    server.succeeded(workflow)
    check_pods_ran(server.result(job), running)
    wait_until_clean(edge, "virtual")
    server.delete_cluster("virtual")


@pytest.mark.matrix
def test_jar_and_sql_applications(edge):
    server = edge.server
    # This version has the image's other build of Scala.
    jar = submit(server, sparkApplicationConfig=SPARK_PI, version="2.2")
    query = "SELECT concat('total ', sum(cast(value AS long))) FROM text.`${numbers}`"
    script = {"queryList": {"queries": [query]}, "scriptVariables": {"numbers": edge.numbers}}
    sql = submit(server, sparkSqlApplicationConfig=script)
    uids = [server.call("GET", name)["uid"] for name in [jar, sql]]
    wait_for(lambda: all(uid in str(pods(edge, "work")) for uid in uids), "both drivers' pods")
    ended(server, jar, "SUCCEEDED")
    check_pi(output(server, jar))
    ended(server, sql, "SUCCEEDED")
    assert TOTAL in output(server, sql)


def test_a_cancel_removes_the_pods(edge):
    server = edge.server
    wait_until_clean(edge, "work")
    name = submit(server, pysparkApplicationConfig=python(server, "spin.py"))
    wait_for(lambda: [pod["status"]["phase"] for pod in pods(edge, "work")] == ["Running"] * 2, "an executor")
    server.call("PATCH", f"{name}?updateMask=requestedState", {"requestedState": "CANCELLED"})
    ended(server, name, "CANCELLED")
    wait_until_clean(edge, "work")


def test_what_cannot_be_placed_says_why(edge):
    server = edge.server
    body = {"sparkApplicationConfig": SPARK_PI, "namespace": "nowhere"}
    assert "nowhere" in server.refusal("POST", f"{INSTANCE}/sparkApplications?sparkApplicationId=lost", body)[1]
    name = submit(server, sparkApplicationConfig=SPARK_PI, properties=TOO_LARGE)
    wait_for(lambda: "Insufficient cpu" in server.call("GET", name).get("stateMessage", ""), "the scheduler's reason")
    assert server.call("GET", name)["state"] == "PENDING"
    server.succeeded(server.call("DELETE", name))
    wait_until_clean(edge, "work")


def test_batches_go_to_the_batch_target_in_their_image(edge):
    server = edge.server
    script = server.upload("host.py", "import os\nprint('on', os.uname().nodename, os.environ['SPARK_HOME'])")

    def batch(name, **runtime):
        body = {"pysparkBatch": {"mainPythonFileUri": script}, "runtimeConfig": runtime}
        server.finished(server.call("POST", f"{PARENT}/batches?batchId={name}", body))
        return server.call("GET", f"{PARENT}/batches/{name}")

    done = batch("in-a-pod", properties=SMALL)
    printed = server.stream(done["runtimeInfo"]["outputUri"])
    assert f"on hearth-{done['uuid']}" in printed and "/opt/spark-scala-2.13" in printed
    lacking = batch("lacking", version="3.0", properties=SMALL, containerImage=edge.image)
    assert "hearth engines image --engine spark-4.1" in lacking["stateMessage"]
    never = {**SMALL, "spark.kubernetes.container.image.pullPolicy": "Never"}
    failed = batch("elsewhere", properties=never, containerImage="localhost/missing:1")
    assert failed["state"] == "FAILED" and "localhost/missing:1" in failed["stateMessage"]


def test_a_kubeconfig_with_only_the_deployments_role_is_a_target(edge, tmp_path):
    edge.kubectl("apply", "--filename", ROOT / "deploy/kubernetes.yaml")
    # The server's pod is admitted, and then waits for volumes that nothing here provides.
    wait_for(lambda: pods(edge, "hearth"), "the server's pod")
    (manual,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/guides/kubernetes/kubernetes.md").read_text(), re.DOTALL)
    (tmp_path / "role.yaml").write_text(manual)
    assert "role.rbac.authorization.k8s.io/hearth unchanged" in edge.kubectl(
        "apply", "--dry-run=server", "--filename", tmp_path / "role.yaml"
    )
    config = json.loads(edge.kubectl("config", "view", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": edge.kubectl("create", "token", "hearth", "--namespace", "hearth").strip()}
    (tmp_path / "kubeconfig").write_text(json.dumps(config))

    server = Server(tmp_path, "--kubernetes", f"theirs={tmp_path / 'kubeconfig'}")
    try:
        body = {"gdceCluster": {"gdceCluster": f"{PARENT}/clusters/other"}}
        assert "theirs" in server.refusal("POST", f"{PARENT}/serviceInstances?serviceInstanceId=no", body)[1]
        create_instance(server, "theirs", "theirs")
        instance = f"{PARENT}/serviceInstances/theirs"
        config = {"mainClass": "org.apache.spark.examples.SparkPi", "jarFileUris": ["local:///nothing.jar"]}
        name = submit(server, instance, namespace="spark", sparkApplicationConfig=config, properties=SMALL)
        assert "File not found: local:///nothing.jar" in ended(server, name, "FAILED")["stateMessage"]
        assert "without --advertise" in output(server, name)
        wait_until_clean(edge, "spark")

        name = submit(server, instance, namespace="spark", sparkApplicationConfig=SPARK_PI, properties=TOO_LARGE)
        wait_for(lambda: pods(edge, "spark"), "the pod")
        server.kill()
        flags, server.flags = server.flags, []
        server.start(server.listen)
        wait_for(lambda: "without --kubernetes theirs" in server.call("GET", name)["stateMessage"], "the reason")
        server.call("PATCH", f"{name}?updateMask=requestedState", {"requestedState": "CANCELLED"})
        ended(server, name, "CANCELLED")
        server.kill()
        server.flags = flags
        server.start(server.listen)
        wait_until_clean(edge, "spark")
    finally:
        server.close()


@pytest.fixture(scope="module")
def team(edge, tmp_path_factory):
    """Two servers on PostgreSQL, with a virtual cluster that an editor has made."""
    with closing(Balancer(edge.network.host_ip)) as balancer:
        flags = ["--kubernetes", f"theirs={edge.kubeconfig}", "--advertise", balancer.url, "--allow-plaintext"]
        with two_servers(tmp_path_factory.mktemp("team"), *flags) as servers:
            editor = servers[0].new_token("editor", "--role", "local=editor", "--namespace", "team")
            kubernetes = {
                "kubernetesNamespace": "team",
                "gkeClusterConfig": {"gkeClusterTarget": f"{PARENT}/clusters/theirs"},
                "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "3.5"}},
            }
            cluster = {"clusterName": "team", "virtualClusterConfig": {"kubernetesClusterConfig": kubernetes}}
            status, operation = servers[1].send("POST", f"{REGION}/clusters", cluster, editor)
            assert status == 200, operation
            servers[1].succeeded(operation)
            assert "enforce=restricted" in edge.kubectl("get", "namespace", "team", "--show-labels")
            yield servers, balancer, editor


@pytest.mark.parametrize("fate", ["paused", pytest.param("killed", marks=pytest.mark.matrix)])
def test_the_other_server_finishes_a_workflow_and_no_step_runs_twice(edge, team, fate):
    servers, balancer, editor = team
    other, first = sorted(servers, key=lambda server: server_id(server) == leader(server))
    balancer.turn_to(first)

    def step(name, *after):
        job = other.script(
            "kubernetes/marked_step.py", f"gs://tests/{fate}/{name}", f"gs://tests/{fate}-{name}", properties=SMALL
        )
        return {"stepId": name, "prerequisiteStepIds": after, **job}

    def at_the_gate(name):
        def job():
            nodes = other.call("GET", workflow["name"])["metadata"]["graph"]["nodes"]
            return next(node.get("jobId") for node in nodes if node["stepId"] == name)

        other.wait_for_output(wait_for(job, f"the job of {name}"), "at the gate")
        return job()

    template = {
        "placement": {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "team"}}},
        "jobs": [step("ends"), step("lasts"), step("later", "ends")],
    }
    status, workflow = first.send("POST", f"{REGION}/workflowTemplates:instantiateInline", template, editor)
    assert status == 200, workflow
    jobs = [at_the_gate("ends"), at_the_gate("lasts")]

    balancer.turn_to(other)
    first.kill() if fate == "killed" else first.process.send_signal(signal.SIGSTOP)
    other.upload(f"{fate}-ends", "open")
    jobs.append(at_the_gate("later"))
    assert leader(other) == server_id(other)
    if fate == "paused":
        # It wakes believing that it leads, with one pod gone, one still running and one that it has never seen.
        first.process.send_signal(signal.SIGCONT)
        wait_for(lambda: "another server has taken over" in first.log(), "the paused server to learn of it")
    for name in ["lasts", "later"]:
        other.upload(f"{fate}-{name}", "open")

    other.succeeded(workflow)
    wait_until_clean(edge, "team")
    assert [runs(other, f"{fate}/{name}") for name in ["ends", "lasts", "later"]] == [1, 1, 1]
    for job in jobs:
        assert re.findall(r"\w+ the gate", other.result(job)) == ["at the gate", "through the gate"]


@pytest.mark.matrix
def test_the_runtimes_conformance_cases_pass_on_pods(edge):
    # Build scripts watch the variables that `cargo xtask` was given, and would run again.
    env = {name: value for name, value in OUTSIDE.items() if not name.startswith(("CARGO_PKG_", "CARGO_MANIFEST_"))}
    command = [os.environ.get("CARGO", "cargo"), "test", "--locked", "--workspace", "--test", "conformance"]
    printed = run(command, {**env, "HEARTH_TEST_KUBECONFIG": str(edge.kubeconfig)}, cwd=ROOT).stdout
    assert printed.count("... ok") >= 10, printed


def test_work_ends_with_its_azure_cluster(edge):
    """This one goes last, since it deletes the cluster."""
    server = edge.server
    kubernetes = {
        "gkeClusterConfig": {"gkeClusterTarget": f"{PARENT}/clusters/edge"},
        "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "3.5"}},
    }
    server.create_cluster("orphan", {}, virtualClusterConfig={"kubernetesClusterConfig": kubernetes})
    job = server.submit("orphan", {"sparkJob": {**SPARK_PI, "properties": TOO_LARGE}})
    wait_for(lambda: "Insufficient cpu" in server.job(job)["status"].get("details", ""), "the scheduler's reason")
    for name in ["edge/azureNodePools/pool1", "edge"]:
        server.succeeded(server.call("DELETE", f"{PARENT}/azureClusters/{name}"))
    failed = server.ended(job)
    assert failed["status"]["state"] == "ERROR" and "has been deleted" in failed["status"]["details"]
    assert "RUNNING" not in [status["state"] for status in failed["statusHistory"]]
    wait_for(lambda: server.cluster("orphan")["status"]["state"] == "ERROR", "the virtual cluster's error")
