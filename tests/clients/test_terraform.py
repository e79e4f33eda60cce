"""OpenTofu with the unmodified Google provider, after `eval "$(hearth env)"`."""

import hashlib
import os
import shutil

from ..support.gdc import INSTANCES, ended
from ..support.harness import REGION, ROOT, SPARK_PI, processes_of
from ..support.scenario import check_pi
from ..support.tofu import Tofu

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
    (job,) = server.call("GET", f"{REGION}/jobs?clusterName=tf-plain")["jobs"]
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
    policy = server.call("POST", f"{REGION}/clusters/tf-plain:getIamPolicy")
    assert policy["bindings"] == [{"role": "roles/dataproc.viewer", "members": ["user:viewer@example.com"]}]


def check_bucket(server, revision):
    assert server.call("GET", "/storage/v1/b/tf-bucket")["labels"]["rev"] == f"r{revision}"


def check_object(server, revision):
    assert server.download("gs://tf-bucket/jobs/main.py") == f"print({revision})\n".encode()


def check_azure_client(server, revision):
    assert "BEGIN CERTIFICATE" in server.call("GET", f"{WEST}/azureClients/tf-client")["pemCertificate"]


def check_azure_cluster(server, revision):
    cluster = server.call("GET", f"{WEST}/azureClusters/tf-azure")
    assert (cluster["state"], cluster["description"]) == ("RUNNING", f"rev {revision}")
    programs = {process.info["cmdline"][0] for process in processes_of(cluster["uid"])}
    assert any(f"kubernetes-1.3{2 + revision}" in program and "kube-apiserver" in program for program in programs)


def check_azure_node_pool(server, revision):
    pool = server.call("GET", f"{WEST}/azureClusters/tf-azure/azureNodePools/tf-pool")
    assert (pool["state"], pool["autoscaling"]["maxNodeCount"]) == ("RUNNING", 2 + revision)
    assert pool["version"].startswith(f"1.3{2 + revision}.")
    assert server.call("GET", f"{WEST}/azureClusters/tf-azure/azureNodePools/tf-older")["version"].startswith("1.32.")


def check_gdc_instance(server, revision):
    assert server.call("GET", f"{INSTANCES}/tf-instance")["labels"]["rev"] == f"r{revision}"


def check_gdc_environment(server, revision):
    environment = server.call("GET", f"{INSTANCES}/tf-plain/applicationEnvironments/tf-env")
    properties = environment["sparkApplicationEnvironmentConfig"]["defaultProperties"]
    assert (environment["displayName"], properties) == (f"env {revision}", {"spark.executor.memory": f"{revision}g"})


def check_gdc_application(server, revision):
    """New labels replace the application, so only the last one is waited for."""
    name = f"{INSTANCES}/tf-plain/sparkApplications/tf-app"
    assert server.call("GET", name)["labels"]["rev"] == f"r{revision}"
    if revision == 2:
        application = ended(server, name)
        assert application["state"] == "SUCCEEDED", application
        check_pi(server.stream(application["outputUri"]))


CHECKS = [
    check_cluster,
    check_iam_member,
    check_virtual_cluster,
    check_policy,
    check_job,
    check_batch,
    check_template,
    check_bucket,
    check_object,
    check_azure_client,
    check_azure_cluster,
    check_azure_node_pool,
    check_gdc_instance,
    check_gdc_environment,
    check_gdc_application,
]


def test_every_resource_is_applied_changed_and_destroyed_and_each_plan_is_empty(server, tmp_path):
    """One configuration has them all, since the provider takes seconds to start for each command."""
    shutil.copytree(ROOT / "tests/clients/terraform", tmp_path, dirs_exist_ok=True)
    large = os.urandom(50_000_000)
    (tmp_path / "large.jar").write_bytes(large)
    tofu = Tofu(server, tmp_path)
    for revision in [1, 2]:
        tofu("apply", "-auto-approve", revision)
        for check in CHECKS:
            check(server, revision)
        tofu("plan", "-detailed-exitcode", revision)
    stored = server.download("gs://tf-bucket/jobs/large.jar")
    assert hashlib.sha256(stored).digest() == hashlib.sha256(large).digest()

    tofu("destroy", "-auto-approve", 2)
    collections = [f"{REGION}/{name}" for name in ["clusters", "workflowTemplates", "autoscalingPolicies"]]
    collections += [f"{WEST}/azureClusters", f"{WEST}/azureClients", INSTANCES, "/storage/v1/b?project=local"]
    for path in collections:
        # A cluster's staging bucket outlives it.
        assert "tf-" not in str(server.call("GET", path)).replace("tf-staging", "")
