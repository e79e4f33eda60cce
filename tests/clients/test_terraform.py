"""OpenTofu with the unmodified Google provider, after `eval "$(hearth env)"`."""

import hashlib
import os

import pytest

from ..support.harness import REGION, ROOT, SPARK_PI, processes_of
from ..support.scenario import check_pi
from ..support.tofu import Tofu, cycle

WEST = "projects/local/locations/us-west1"


def check_cluster(server, revision):
    cluster = server.cluster("tf-cluster")
    assert cluster["labels"]["rev"] == f"r{revision}"
    assert cluster["config"]["lifecycleConfig"]["idleDeleteTtl"] == f"{3600 * revision}s"
    assert len(server.workers("tf-cluster")) == 2 * revision


def check_virtual_cluster(server, revision):
    cluster = server.cluster("tf-virtual")
    assert (cluster["status"]["state"], cluster["labels"]["rev"]) == ("RUNNING", f"r{revision}")
    assert "run locally" in cluster["status"]["detail"]
    if revision == 2:
        job = server.submit("tf-virtual", {"sparkJob": SPARK_PI})
        check_pi(server.result(job))
        assert f"{job}/spark-job-history/local-" in str(server.call("GET", "/storage/v1/b/tf-staging/o"))


def check_job(server, revision):
    (job,) = server.call("GET", f"{REGION}/jobs?clusterName=tf-job-cluster")["jobs"]
    check_pi(server.result(job["reference"]["jobId"]))


def check_batch(server, revision):
    batch = server.call("GET", "projects/local/locations/us-central1/batches/tf-batch")
    assert (batch["state"], batch["labels"]["rev"]) == ("SUCCEEDED", f"r{revision}")
    check_pi(server.stream(batch["runtimeInfo"]["outputUri"]))


def check_template(server, revision):
    name = f"{REGION}/workflowTemplates/tf-workflow"
    assert server.call("GET", name)["labels"]["rev"] == f"r{revision}"
    if revision == 2:
        operation = server.succeeded(server.call("POST", f"{name}:instantiate", {"parameters": {"N": "4"}}))
        check_pi(server.result(operation["metadata"]["graph"]["nodes"][0]["jobId"]))


def check_policy(server, revision):
    assert server.call("GET", f"{REGION}/autoscalingPolicies/tf-policy")["workerConfig"]["maxInstances"] == 2 + revision


def check_iam_member(server, revision):
    policy = server.call("POST", f"{REGION}/clusters/tf-iam-cluster:getIamPolicy")
    assert policy["bindings"] == [{"role": "roles/dataproc.viewer", "members": ["user:viewer@example.com"]}]


def check_bucket(server, revision):
    assert server.call("GET", "/storage/v1/b/tf-bucket")["labels"]["rev"] == f"r{revision}"


def check_object(server, revision):
    assert server.download("gs://tf-object-bucket/jobs/main.py") == f"print({revision})\n".encode()


def check_azure_client(server, revision):
    assert "BEGIN CERTIFICATE" in server.call("GET", f"{WEST}/azureClients/tf-client")["pemCertificate"]


def check_azure_cluster(server, revision):
    cluster = server.call("GET", f"{WEST}/azureClusters/tf-azure")
    assert (cluster["state"], cluster["description"]) == ("RUNNING", f"rev {revision}")
    programs = {process.info["cmdline"][0] for process in processes_of(cluster["uid"])}
    assert any(f"kubernetes-1.3{2 + revision}" in program and "kube-apiserver" in program for program in programs)


CHECKS = {
    "azure_client": check_azure_client,
    "azure_cluster": check_azure_cluster,
    "autoscaling_policy": check_policy,
    "batch": check_batch,
    "cluster": check_cluster,
    "cluster_iam_member": check_iam_member,
    "cluster_virtual": check_virtual_cluster,
    "job": check_job,
    "storage_bucket": check_bucket,
    "storage_object": check_object,
    "workflow_template": check_template,
}


@pytest.mark.parametrize("name", CHECKS)
def test_apply_plan_change_plan_destroy(server, tmp_path, name):
    cycle(server, tmp_path, name, CHECKS[name])
    collections = ["clusters", "workflowTemplates", "autoscalingPolicies"]
    for path in [*(f"{REGION}/{collection}" for collection in collections), "/storage/v1/b?project=local"]:
        # A cluster's staging bucket outlives it.
        assert "tf-" not in str(server.call("GET", path)).replace("tf-staging", "")


def test_a_50_mb_object(server, tmp_path):
    content = os.urandom(50_000_000)
    (tmp_path / "large.jar").write_bytes(content)
    configuration = (ROOT / "tests/clients/terraform/storage_object/main.tf").read_text()
    (tmp_path / "main.tf").write_text(configuration.replace('content = "print(${var.rev})\\n"', 'source = "large.jar"'))
    tofu = Tofu(server, tmp_path)
    tofu("apply", "-auto-approve", 1)
    stored = server.download("gs://tf-object-bucket/jobs/main.py")
    assert hashlib.sha256(stored).digest() == hashlib.sha256(content).digest()
    tofu("plan", "-detailed-exitcode", 1)
    tofu("destroy", "-auto-approve", 1)
