"""A cluster's life after its creation, and its queue of jobs."""

import io
import json
import tarfile

from ..support.harness import REGION, SINGLE_NODE, processes_of, wait_for


def single_node(**properties):
    return {"softwareConfig": {"properties": {**SINGLE_NODE["softwareConfig"]["properties"], **properties}}}


def sql(query):
    return {"sparkSqlJob": {"queryList": {"queries": [query]}}}


def test_tables_survive_stop_and_start_and_diagnose_gives_an_archive(server):
    uuid = server.create_cluster("paused", single_node(**{"spark:spark.test.mark": "here"}))["clusterUuid"]
    job_id = server.submit("paused", sql("CREATE TABLE kept USING parquet AS SELECT 6 * 7 AS n"))
    server.result(job_id)
    server.gcloud("dataproc clusters stop paused")
    assert server.cluster("paused")["status"]["state"] == "STOPPED" and not processes_of(uuid)
    job = {"job": {"placement": {"clusterName": "paused"}, **sql("SELECT 1")}}
    assert "is in state STOPPED and cannot accept jobs" in server.refusal("POST", f"{REGION}/jobs:submit", job)[1]
    server.gcloud("dataproc clusters start paused")
    assert "n is 42" in server.result(server.submit("paused", sql("SELECT concat('n is ', n) FROM kept")))
    history = [status["state"] for status in server.cluster("paused")["statusHistory"]]
    assert history == ["CREATING", "RUNNING", "STOPPING", "STOPPED", "STARTING"]

    diagnosed = server.gcloud("dataproc clusters diagnose paused")
    uri = diagnosed.stderr.split("Diagnostic results saved in: ")[1].split()[0]
    with tarfile.open(fileobj=io.BytesIO(server.download(uri))) as archive:
        files = {entry.name: archive.extractfile(entry).read() for entry in archive if entry.isfile()}
    assert json.loads(files["cluster.json"])["clusterUuid"] == uuid and f"jobs/{job_id}.json" in files
    assert b"spark.test.mark" in files["conf/spark-defaults.conf"]
    assert any(name.startswith("logs/metastore-") for name in files)
    assert not any(b"hearth-cluster-" in content for content in files.values())
    server.delete_cluster("paused")


def test_lifetimes(own_server, tmp_path):
    server = own_server
    server.create_cluster("aged", {**SINGLE_NODE, "lifecycleConfig": {"autoDeleteTtl": "3000s", "autoStopTtl": "600s"}})
    server.create_cluster("busy", {**SINGLE_NODE, "lifecycleConfig": {"idleDeleteTtl": "300s"}})
    server.create_cluster("idle", {**SINGLE_NODE, "lifecycleConfig": {"idleStopTtl": "300s"}})
    job_id = server.submit("busy", server.script("gate.py", tmp_path / "log", tmp_path / "go"))
    server.wait_for_output(job_id, "at the gate")

    def wait_for_states(**expected):
        def states():
            clusters = server.call("GET", f"{REGION}/clusters").get("clusters", [])
            return {cluster["clusterName"]: cluster["status"]["state"] for cluster in clusters}

        wait_for(lambda: states() == expected, expected, seconds=60)

    server.advance_clock(300)
    wait_for_states(aged="RUNNING", busy="RUNNING", idle="STOPPED")
    server.advance_clock(300)
    wait_for_states(aged="STOPPED", busy="RUNNING", idle="STOPPED")
    (tmp_path / "go").touch()
    server.result(job_id)
    wait_for(lambda: "idleStartTime" in server.cluster("busy")["config"]["lifecycleConfig"], "idleness")
    server.advance_clock(300)
    wait_for_states(aged="STOPPED", idle="STOPPED")
    server.advance_clock(3000)
    wait_for_states(idle="STOPPED")


def test_jobs_queue_in_order_and_may_finish_before_a_graceful_delete(server, tmp_path):
    config = single_node(**{"dataproc:dataproc.scheduler.max-concurrent-jobs": "1"})
    server.create_cluster("narrow", config, labels={"pool": "narrow"})
    by_labels = {"placement": {"clusterLabels": {"pool": "narrow"}}}
    first, second, third, fourth = (
        server.submit("", {**server.script("gate.py", tmp_path / name, tmp_path / f"{name}-go"), **by_labels})
        for name in "abcd"
    )
    server.wait_for_output(first, "at the gate")
    status = server.job(third)["status"]
    assert (status["state"], status["substate"]) == ("RUNNING", "QUEUED") and "(current=1 max=1)" in status["details"]
    server.call("POST", f"{REGION}/jobs/{second}:cancel", {})
    assert server.ended(second)["status"]["state"] == "CANCELLED"
    (tmp_path / "a-go").touch()
    server.wait_for_output(third, "at the gate")
    assert [(tmp_path / name).exists() for name in "abcd"] == [True, False, True, False]

    server.call("POST", f"{REGION}/jobs/{fourth}:cancel", {})
    deletion = server.call("DELETE", f"{REGION}/clusters/narrow?gracefulTerminationTimeout=3600s")
    (tmp_path / "c-go").touch()
    server.succeeded(deletion)
    assert "through the gate" in server.result(third)


def test_a_failed_driver_is_restarted_and_gcloud_follows_it(server, single, tmp_path):
    (tmp_path / "flaky.py").write_text(
        "import pathlib, sys\n"
        "mark = pathlib.Path(sys.argv[1])\n"
        "if not mark.exists():\n"
        "    mark.touch()\n"
        "    raise OSError('first try')\n"
        "print('second try')\n"
    )
    command = f"dataproc jobs submit pyspark --cluster {single} --id flaky --max-failures-per-hour 1"
    assert "second try" in server.gcloud(command, tmp_path / "flaky.py", "--", tmp_path / "mark").stderr
    (failure,) = (status for status in server.job("flaky")["statusHistory"] if status["state"] == "ATTEMPT_FAILURE")
    assert "OSError: first try" in failure["details"]
    assert server.gcloud_json("dataproc jobs update flaky --update-labels tried=twice")["labels"] == {"tried": "twice"}


def test_a_driver_node_group(server):
    job = server.upload(
        "heap.py", "import pyspark\nprint('heap', pyspark.SparkContext().getConf().get('spark.driver.memory'))"
    )
    job = {"pysparkJob": {"mainPythonFileUri": job}, "driverSchedulingConfig": {"memoryMb": 900, "vcores": 1}}
    server.create_cluster("pooled", SINGLE_NODE)
    refused = server.refusal("POST", f"{REGION}/jobs:submit", {"job": {"placement": {"clusterName": "pooled"}, **job}})
    assert "driver node group" in refused[1]

    group = {"roles": ["DRIVER"], "nodeGroupConfig": {"numInstances": 1}}
    server.succeeded(server.call("POST", f"{REGION}/clusters/pooled/nodeGroups?nodeGroupId=pool", group))
    server.gcloud("dataproc node-groups resize pool --cluster pooled --size 2")
    described = server.gcloud_json("dataproc node-groups describe pool --cluster pooled")
    assert described["nodeGroupConfig"]["instanceNames"] == ["pooled-g-0", "pooled-g-1"]
    assert "heap 900m" in server.result(server.submit("pooled", job))
    server.delete_cluster("pooled")
