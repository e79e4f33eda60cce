"""What keeps one project's work from another's, and work on pods from a catalog that it did not ask for."""

from contextlib import closing

import pytest

from ..support.harness import REGION, SPARK_PI, Server, wait_for
from ..support.kubeconfig import write_kubeconfig
from ..support.mock_kubernetes import MockKubernetes

METASTORE = "projects/local/locations/us-central1/services/shared"


@pytest.fixture(scope="module")
def kubernetes():
    with closing(MockKubernetes()) as kubernetes:
        yield kubernetes


@pytest.fixture(scope="module")
def server(tmp_path_factory, kubernetes):
    folder = tmp_path_factory.mktemp("apart")
    kubeconfig = write_kubeconfig(folder, kubernetes.url)
    with closing(Server(folder, "--kubernetes", f"k8s={kubeconfig}", "--batch-target", "k8s")) as server:
        yield server


def virtual(name, namespace, **fields):
    kubernetes = {
        "kubernetesNamespace": namespace,
        "gkeClusterConfig": {"gkeClusterTarget": "projects/local/locations/us-central1/clusters/k8s"},
        "kubernetesSoftwareConfig": {"componentVersion": {"SPARK": "3.5"}},
    }
    return {"clusterName": name, "virtualClusterConfig": {"kubernetesClusterConfig": kubernetes, **fields}}


def test_work_on_pods_that_names_a_metastore_is_refused(server, kubernetes):
    for namespace in ["local", "default"]:
        kubernetes.add_namespace(namespace)
    batch = {"sparkBatch": SPARK_PI, "environmentConfig": {"peripheralsConfig": {"metastoreService": METASTORE}}}
    services = {"metastoreConfig": {"dataprocMetastoreService": METASTORE}}
    for path, body in [
        ("projects/local/locations/us-central1/batches", batch),
        (f"{REGION}/clusters", virtual("tables", "local", auxiliaryServicesConfig=services)),
    ]:
        code, message = server.refusal("POST", path, body)
        assert code == "INVALID_ARGUMENT" and METASTORE in message


def test_no_editor_can_take_the_name_of_another_projects_bucket(server):
    def create(project, name, token):
        return server.send("POST", f"/storage/v1/b?project={project}", {"name": name}, token)[0]

    server.create_cluster("first", {}, virtualClusterConfig=virtual("", "first")["virtualClusterConfig"])
    staging = server.cluster("first")["virtualClusterConfig"]["stagingBucket"]
    names = [staging.replace("us-central1", "europe-west1").replace("staging", kind) for kind in ["staging", "temp"]]
    stranger, own = (server.new_token(project, "--role", f"{project}=editor") for project in ["other", "local"])
    assert [create("other", name, stranger) for name in names] == [403, 403]
    body = virtual("squatter", "other", stagingBucket=names[0])
    assert server.send("POST", "projects/other/regions/us-central1/clusters", body, stranger)[0] == 403
    assert [create("local", name, own) for name in names] == [200, 200]


def test_each_projects_batches_have_a_namespace_of_their_own(server, kubernetes):
    for project in ["sales", "people"]:
        batches = f"projects/{project}/locations/us-central1/batches"
        assert f"namespace {project} does not exist" in server.refusal("POST", batches, {"sparkBatch": SPARK_PI})[1]
        kubernetes.add_namespace(project)
        uuid = server.call("POST", batches, {"sparkBatch": SPARK_PI})["metadata"]["batchUuid"]
        assert kubernetes.wait_for_pod(uuid)["metadata"]["namespace"] == project


def test_a_namespace_runs_the_work_of_one_project_until_it_is_made_again(server, kubernetes):
    def submit(project):
        region = f"projects/{project}/regions/us-central1"
        job = {"placement": {"clusterName": "etl"}, "sparkJob": SPARK_PI}
        job = server.call("POST", f"{region}/jobs:submit", {"job": job})
        return f"{region}/jobs/{job['reference']['jobId']}", job["jobUuid"]

    for project in ["east", "west"]:
        server.succeeded(server.call("POST", f"projects/{project}/regions/us-central1/clusters", virtual("etl", "etl")))
    kubernetes.wait_for_pod(submit("east")[1])
    name, uuid = submit("west")
    wait_for(
        lambda: server.call("GET", name).get("done") or uuid in str(list(kubernetes.objects)), "its end or its pod"
    )
    status = server.call("GET", name)["status"]
    assert status["state"] == "ERROR" and "has run the work of another project" in status["details"]
    kubernetes.add_namespace("etl")
    kubernetes.wait_for_pod(submit("west")[1])
