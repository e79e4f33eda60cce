"""Templates and their runs, through the REST API."""

import pytest

from ..support.harness import REGION, SINGLE_NODE, SPARK_PI, processes_of, wait_for

TEMPLATES = f"{REGION}/workflowTemplates"


def managed(*jobs):
    return {"placement": {"managedCluster": {"clusterName": "managed", "config": SINGLE_NODE}}, "jobs": jobs}


def step(name, job, *after):
    return {"stepId": name, "prerequisiteStepIds": after, **job}


def nodes(operation):
    return {node["stepId"]: node for node in operation["metadata"]["graph"]["nodes"]}


def check_cluster_is_gone(server, operation):
    metadata = operation["metadata"]
    assert metadata["state"] == "DONE" and metadata["deleteCluster"]["done"]
    assert server.refusal("GET", f"{REGION}/clusters/{metadata['clusterName']}")[0] == "NOT_FOUND"
    assert not processes_of(metadata["clusterUuid"])


def test_a_failed_step_stops_its_siblings_and_skips_the_rest(server, tmp_path):
    template = managed(
        step("waits", server.script("gate.py", tmp_path / "log", tmp_path / "never")),
        step("fails", server.script("fail.py")),
        step("later", {"sparkJob": SPARK_PI}, "fails"),
    )
    operation = server.finished(server.call("POST", f"{TEMPLATES}:instantiateInline", template))
    assert "step 'fails'" in operation["error"]["message"] and "ValueError" in operation["error"]["message"]
    assert nodes(operation)["later"]["error"] == "Skipped, node fails failed"
    assert server.job(nodes(operation)["waits"]["jobId"])["status"]["state"] == "CANCELLED"
    check_cluster_is_gone(server, operation)


def test_versions_request_ids_and_cancel(server, tmp_path):
    gate = server.script("gate.py", tmp_path / "log", tmp_path / "never")
    first = server.call("POST", TEMPLATES, {"id": "versioned", "labels": {"team": "a"}, **managed(step("waits", gate))})
    operation = server.call("POST", f"{first['name']}:instantiate", {"requestId": "once"})
    assert server.call("POST", f"{first['name']}:instantiate", {"requestId": "once"})["name"] == operation["name"]

    second = server.call("PUT", first["name"], {**first, "labels": {"team": "b"}})
    assert second["version"] == 2 and server.refusal("PUT", first["name"], first)[0] == "ABORTED"
    assert server.call("GET", f"{first['name']}?version=1") == first
    assert second in server.call("GET", TEMPLATES.replace("regions", "locations"))["templates"]
    server.call("DELETE", first["name"])

    wait_for((tmp_path / "log").exists, "the step to start")
    server.call("POST", f"{operation['name']}:cancel")
    operation = server.finished(operation)
    assert operation["error"]["code"] == 1
    job = server.job(nodes(operation)["waits"]["jobId"])
    assert job["labels"]["team"] == "a" and job["labels"]["goog-dataproc-workflow-step-id"] == "waits"
    assert job["status"]["state"] == "CANCELLED" and not processes_of(job["jobUuid"])
    check_cluster_is_gone(server, operation)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (managed(step("aaa", {"sparkJob": SPARK_PI}, "aaa")), "cycle: aaa -> aaa"),
        (managed(step("aaa", {"sparkJob": SPARK_PI}, "zzz")), "unknown prerequisite 'zzz'"),
        ({"parameters": [{"name": "P", "fields": ["jobs['zzz'].sparkJob.args[0]"]}]}, "there is no step 'zzz'"),
        ({"dagTimeout": "30m"}, "'template.dag_timeout'"),
    ],
)
def test_a_broken_template_is_refused_by_name(server, template, cause):
    status, message = server.refusal("POST", TEMPLATES, {"id": "broken", **template})
    assert status == "INVALID_ARGUMENT" and cause in message


def test_a_job_type_that_is_not_built_is_stored_and_refused_when_run(server):
    flink = step("stream", {"flinkJob": {"mainClass": "a.B"}})
    stored = server.call("POST", TEMPLATES, {"id": "flink", **managed(flink)})
    status, message = server.refusal("POST", f"{stored['name']}:instantiate", {})
    assert status == "INVALID_ARGUMENT" and "Step 'stream'" in message and "flinkJob" in message


def test_a_workflow_survives_sigkill_and_runs_each_step_once(own_server, tmp_path):
    server = own_server
    logs = {name: tmp_path / name for name in ["first", "second", "third"]}
    template = managed(
        step("first", server.script("gate.py", logs["first"])),
        step("second", server.script("gate.py", logs["second"], tmp_path / "go"), "first"),
        step("third", server.script("gate.py", logs["third"]), "second"),
    )
    operation = server.call("POST", f"{TEMPLATES}:instantiateInline", template)
    wait_for(logs["second"].exists, "the second step")
    server.kill()
    server.start(server.address)

    # A second kill, during which the step ends: its exit code must be there for the next server.
    job = server.job(nodes(server.call("GET", operation["name"]))["second"]["jobId"])
    assert not job.get("done")
    server.kill()
    (tmp_path / "go").touch()
    wait_for(lambda: not processes_of(job["jobUuid"]), "the second step to end")
    server.start(server.address)

    operation = server.succeeded(operation)
    assert [log.read_text() for log in logs.values()] == ["ran\n"] * 3
    assert "at the gate\nthrough the gate\n" in server.result(job["reference"]["jobId"])
    check_cluster_is_gone(server, operation)
    assert not processes_of(server.data_dir / "units")


def test_dag_timeout_cancels_the_workflow(own_server, tmp_path):
    server = own_server
    template = managed(step("waits", server.script("gate.py", tmp_path / "log", tmp_path / "never")))
    operation = server.call("POST", f"{TEMPLATES}:instantiateInline", {**template, "dagTimeout": "600s"})
    wait_for((tmp_path / "log").exists, "the step to start")
    server.advance_clock(600)
    operation = server.finished(operation)
    assert "dagTimeout" in operation["error"]["message"] and "dagEndTime" in operation["metadata"]
    check_cluster_is_gone(server, operation)
