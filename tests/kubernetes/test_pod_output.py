"""A driver's output and outcome, in what a friendly Kubernetes never does."""

from contextlib import closing

import pytest

from ..support.harness import SPARK_PI, wait_for
from ..support.kubeconfig import write_kubeconfig
from ..support.mock_kubernetes import MockKubernetes
from ..support.team import leader, server_id, two_servers

BATCHES = "projects/local/locations/us-central1/batches"
DRIVER = "spark-kubernetes-driver"


@pytest.fixture(scope="module")
def kubernetes():
    with closing(MockKubernetes()) as kubernetes:
        kubernetes.add_namespace("work")
        yield kubernetes


@pytest.fixture(scope="module")
def servers(tmp_path_factory, kubernetes):
    folder = tmp_path_factory.mktemp("pods")
    kubeconfig = write_kubeconfig(folder, kubernetes.url)
    with two_servers(folder, "--kubernetes", f"k8s={kubeconfig}", "--batch-target", "k8s/work") as servers:
        yield servers


def start(server, kubernetes):
    operation = server.call("POST", BATCHES, {"sparkBatch": SPARK_PI})
    return operation, kubernetes.wait_for_pod(operation["metadata"]["batchUuid"])


def output(server, operation):
    return server.stream(server.call("GET", operation["metadata"]["batch"])["runtimeInfo"]["outputUri"])


def test_a_container_that_a_service_mesh_puts_first_is_not_taken_for_the_driver(servers, kubernetes):
    kubernetes.sidecar = "mesh"
    operation, pod = start(servers[0], kubernetes)
    kubernetes.sidecar = None
    kubernetes.print(pod, "mesh", ["the mesh is ready"])
    kubernetes.print(pod, DRIVER, ["the rows do not add up"])
    kubernetes.set_states(pod, mesh=0, **{DRIVER: 3})
    assert "code 3" in servers[0].finished(operation).get("error", {}).get("message", "it succeeded")
    assert output(servers[0], operation) == "the rows do not add up\n"


def test_output_stays_whole_when_its_log_rotates_and_another_server_takes_over(servers, kubernetes):
    other, first = sorted(servers, key=lambda server: server_id(server) == leader(server))
    operation, pod = start(other, kubernetes)
    kubernetes.set_states(pod, **{DRIVER: None})
    # More than two of the output's objects.
    early = [f"early {number:0990}" for number in range(2500)]
    kubernetes.print(pod, DRIVER, early)
    wait_for(lambda: output(other, operation).endswith(f"{early[-1]}\n"), "the early lines")
    kubernetes.rotate_log(pod, DRIVER)
    first.process.terminate()
    first.process.wait()
    kubernetes.print(pod, DRIVER, ["late 1", "late 2"])
    kubernetes.set_states(pod, **{DRIVER: 0})
    other.succeeded(operation)
    lines = [line for line in output(other, operation).splitlines() if "rotated the log" not in line]
    assert lines[len(early) :] == ["late 1", "late 2"] and lines[: len(early)] == early
