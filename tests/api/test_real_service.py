"""The codes, texts and fields that the real service was recorded to answer with.

Each expectation lists every field of the real answer. Those that start with `-` are the deliberate differences of
docs/reference/compatibility.md, and must be absent; those that start with `+` are Hearth's own.
"""

from ..support.harness import SPARK_PI, wait_for

REGION = "projects/recorded/regions/us-central1"
LOCATION = REGION.replace("regions", "locations")
NUMBERS = "%24alt=json%3Benum-encoding%3Dint"
COMPUTE = "https://www.googleapis.com/compute/v1/projects/recorded"
TYPE = "type.googleapis.com/google.cloud.dataproc.v1."


def has(answer, fields):
    assert set(answer) == {field.lstrip("+") for field in fields.split() if not field.startswith("-")}


def check_not_found(server, path, kind, name=None):
    error = {"code": 404, "message": f"Not found: {kind} {name or path}", "status": "NOT_FOUND"}
    assert server.send("GET", path) == (404, {"error": error})


def check_cluster_operation(server, operation, kind, description, more=""):
    fields = f"@type clusterName clusterUuid description operationType status {more}"
    has(operation, "name metadata")
    has(operation["metadata"], fields)
    assert operation["name"].startswith(f"{REGION}/operations/")
    assert operation["metadata"].items() >= {"operationType": kind, "description": description}.items()
    assert operation["metadata"]["status"].items() >= {"state": "PENDING", "innerState": "PENDING"}.items()

    operation = server.finished(operation)
    has(operation, "name metadata done response")
    has(operation["metadata"], f"{fields} statusHistory")
    has(operation["metadata"]["status"], "state innerState stateStartTime")
    assert [status["state"] for status in operation["metadata"]["statusHistory"]] == ["PENDING", "RUNNING"]
    for status in operation["metadata"]["statusHistory"]:
        has(status, "state stateStartTime")
    return operation["response"]


def check_config(config, more=""):
    has(config, "configBucket tempBucket endpointConfig gceClusterConfig masterConfig workerConfig softwareConfig")
    has(config["softwareConfig"], "imageVersion -properties")
    gce = config["gceClusterConfig"]
    has(gce, "-internalIpOnly networkUri serviceAccount serviceAccountScopes shieldedInstanceConfig zoneUri")
    assert gce["networkUri"] == f"{COMPUTE}/global/networks/default"
    for group in [config["masterConfig"], config["workerConfig"]]:
        has(group, f"diskConfig -imageUri machineTypeUri minCpuPlatform numInstances preemptibility {more}")
        assert group["diskConfig"] == {"bootDiskSizeGb": 1000, "bootDiskType": "pd-standard"}
        assert group["machineTypeUri"] == f"{gce['zoneUri']}/machineTypes/n2-standard-4"


def test_a_cluster_and_its_job(server):
    name = f"{REGION}/clusters/test"
    check_not_found(server, name, "Cluster")
    config = {
        "gceClusterConfig": {"serviceAccount": "runner@recorded.iam.gserviceaccount.com", "zoneUri": ""},
        "masterConfig": {"diskConfig": {}},
        "softwareConfig": {},
        "workerConfig": {"diskConfig": {}, "numInstances": 2},
    }
    request = {"clusterName": "test", "projectId": "recorded", "config": config}
    operation = server.call("POST", f"{REGION}/clusters?alt=json&requestId=1", request)
    assert any(text.startswith("No image specified. Using the default") for text in operation["metadata"]["warnings"])
    created = check_cluster_operation(server, operation, "CREATE", "Create cluster with 2 workers", "warnings")
    has(created, "@type clusterName clusterUuid config labels projectId")
    check_config(created["config"])
    has(
        {key.removeprefix("goog-dataproc-") for key in created["labels"]},
        "autozone cluster-name cluster-uuid drz-resource-uuid location",
    )

    three = {"config": {"workerConfig": {"numInstances": 3}}}
    operation = server.call("PATCH", f"{name}?requestId=2&updateMask=config.worker_config.num_instances", three)
    check_cluster_operation(server, operation, "UPDATE", "Add 1 workers.")
    (cluster,) = server.call("GET", f"{REGION}/clusters?pageSize=100")["clusters"]
    has(cluster, "clusterName clusterUuid config labels projectId status statusHistory +metrics")
    check_config(cluster["config"], "instanceNames")
    assert cluster["config"]["workerConfig"]["instanceNames"] == ["test-w-0", "test-w-1", "test-w-2"]
    assert [status["state"] for status in cluster["statusHistory"]] == ["CREATING", "RUNNING", "UPDATING"]

    check_job(server, cluster)
    deleted = check_cluster_operation(server, server.call("DELETE", name), "DELETE", "Delete cluster")
    assert deleted == {"@type": "type.googleapis.com/google.protobuf.Empty"}
    check_not_found(server, name, "Cluster")


def check_job(server, cluster):
    name = f"{REGION}/jobs/minimal"
    check_not_found(server, name, "Job")
    request = {
        "pysparkJob": {"mainPythonFileUri": "gs://" + cluster["config"]["configBucket"] + "/pass.py"},
        "labels": {"team": "a"},
        "placement": {"clusterName": "test"},
        "reference": {"jobId": "minimal"},
    }
    server.call(
        "POST", f"/upload/storage/v1/b/{cluster['config']['configBucket']}/o?uploadType=media&name=pass.py", b""
    )
    job = server.call("POST", f"{REGION}/jobs:submit?{NUMBERS}", {"job": request})
    fields = "driverControlFilesUri driverOutputResourceUri pysparkJob jobUuid labels placement reference status"
    has(job, fields)
    folder = f"gs://{cluster['config']['configBucket']}/google-cloud-dataproc-metainfo/{cluster['clusterUuid']}"
    assert job["driverOutputResourceUri"] == f"{folder}/jobs/minimal/driveroutput"
    assert (job["status"]["state"], job["labels"]) == (1, {"team": "a"})
    assert job["reference"] == {"jobId": "minimal", "projectId": "recorded"}

    status, message = server.refusal("DELETE", name)
    assert status == "FAILED_PRECONDITION"
    assert message.startswith("Cannot delete non-terminal jobId 'minimal' in projectId 'recorded'; current state: '")
    job = wait_for(lambda: (job := server.call("GET", f"{name}?{NUMBERS}")).get("done") and job, "the job")
    has(job, f"{fields} done statusHistory")
    assert [status["state"] for status in [*job["statusHistory"], job["status"]]] == [1, 8, 2, 5]
    assert job["statusHistory"][2]["details"] == "Agent reported job success"
    assert server.call("DELETE", name) == {}


def test_a_batch(server):
    name = f"{LOCATION}/batches/minimal"
    check_not_found(server, name, "Batch")
    operation = server.call("POST", f"{LOCATION}/batches?{NUMBERS}&batchId=minimal", {"sparkBatch": SPARK_PI})
    fields = "@type batch batchUuid createTime description labels operationType warnings"
    has(operation["metadata"], fields)
    assert operation["metadata"].items() >= {"batch": name, "description": "Batch", "operationType": 1}.items()
    assert operation["metadata"]["warnings"][0].startswith("No runtime version specified. Using the default")

    operation = server.finished(operation)
    has(operation["metadata"], f"{fields} doneTime")
    batch = server.call("GET", name)
    assert operation["response"] == {"@type": f"{TYPE}Batch", **batch}
    has(
        batch,
        "createTime creator environmentConfig labels name operation runtimeConfig runtimeInfo sparkBatch state "
        "stateHistory stateTime uuid",
    )
    assert batch["operation"].startswith(f"{REGION}/operations/")
    has(batch["environmentConfig"]["executionConfig"], "authenticationConfig -serviceAccount ttl")
    assert batch["environmentConfig"]["executionConfig"]["ttl"] == "14400s"
    assert batch["environmentConfig"]["peripheralsConfig"] == {"sparkHistoryServerConfig": {}}
    assert batch["runtimeConfig"]["properties"] == {"spark:spark.app.name": name}
    has(batch["runtimeInfo"], "-approximateUsage outputUri")
    assert batch["runtimeInfo"]["outputUri"].endswith(f"/jobs/srvls-batch-{batch['uuid']}/driveroutput")
    has(
        {key.removeprefix("goog-dataproc-") for key in batch["labels"]},
        "batch-id batch-uuid drz-resource-uuid location",
    )
    assert [entry["state"] for entry in [*batch["stateHistory"], batch]] == ["PENDING", "RUNNING", "SUCCEEDED"]
    assert server.call("DELETE", name) == {}


def test_an_autoscaling_policy(server):
    path, name = (f"{parent}/autoscalingPolicies/policy" for parent in [LOCATION, REGION])
    check_not_found(server, path, "Autoscaling Policy", name)
    yarn = {"gracefulDecommissionTimeout": "120s", "scaleDownFactor": 0.5, "scaleUpFactor": 0.4}
    groups = {"secondaryWorkerConfig": {"maxInstances": 3}, "workerConfig": {"maxInstances": 2}}
    request = {"id": "policy", "basicAlgorithm": {"yarnConfig": yarn}, **groups}
    expected = {
        "id": "policy",
        "basicAlgorithm": {"cooldownPeriod": "120s", "yarnConfig": yarn},
        "secondaryWorkerConfig": {"maxInstances": 3, "weight": 1},
        "workerConfig": {"maxInstances": 2, "minInstances": 2, "weight": 1},
    }
    assert server.call("POST", f"{LOCATION}/autoscalingPolicies", request) == {"name": name, **expected}
    expected["secondaryWorkerConfig"]["maxInstances"] = 2
    assert server.call("PUT", path, expected) == server.call("GET", path) == {"name": name, **expected}
    assert server.call("DELETE", path) == {}
    check_not_found(server, path, "Autoscaling Policy", name)


def test_a_workflow_template(server):
    name = f"{REGION}/workflowTemplates/test"
    template = server.call("POST", f"{REGION}/workflowTemplates", {"id": "test", "name": name})
    has(template, "createTime id name updateTime version")
    assert (template["name"], template["version"]) == (name, 1)
    assert server.call("GET", name) == template
    assert server.call("DELETE", name) == {}
