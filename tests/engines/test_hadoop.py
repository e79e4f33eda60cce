"""HDFS, YARN and Hadoop jobs. The tests share one cluster, and run in this order."""

import json
import re
import urllib.error
import urllib.request
import zipfile
from contextlib import suppress

import psutil
import pytest

from ..support.harness import DIRECT, HEARTH, JOBS, REGION, processes_of, run, wait_for

pytestmark = pytest.mark.full

EXAMPLES = "file:///usr/lib/hadoop-mapreduce/hadoop-mapreduce-examples.jar"
STREAMING = "file:///usr/lib/hadoop/hadoop-streaming.jar"
# Tasks then run in their application master, which saves a JVM for each.
UBER = "mapreduce.job.ubertask.enable"
PROPERTIES = {
    "capacity-scheduler:yarn.scheduler.capacity.root.default.ordering-policy": "fair",
    "hadoop-env:FROM_CLUSTER": "cluster",
    "hdfs:dfs.datanode.address": "0.0.0.0:9866",
    "hdfs:dfs.namenode.servicerpc-address": "exported-m:8051",
    "mapred:mapreduce.map.java.opts": "-Xmx400g",
    "mapred:mapreduce.map.memory.mb": "512000",
    "yarn:yarn.nodemanager.address": "0.0.0.0:8026",
    "yarn:yarn.scheduler.minimum-allocation-mb": "81920",
}


@pytest.fixture(scope="module")
def cluster(server):
    server.upload("side.txt", "side")
    server.upload("streaming_mapper.py", JOBS / "engines/streaming_mapper.py")
    config = {"workerConfig": {"numInstances": 3}, "softwareConfig": {"properties": PROPERTIES}}
    return server.create_cluster("hadoop", config)["clusterUuid"]


def running(cluster, *words):
    return [process for process in processes_of(cluster) if set(words) & set(process.info["cmdline"] or [])]


def containers(cluster):
    return [process for process in processes_of(cluster) if "CONTAINER_ID" in (process.info["environ"] or {})]


def submit(server, job_id, flags, check=True):
    return server.gcloud(f"dataproc jobs submit hadoop --cluster hadoop --id {job_id} {flags}", check=check)


def streaming(server, name, lines):
    """Flags for a job that has one map task."""
    return (
        f"--jar {STREAMING} --files gs://tests/streaming_mapper.py,gs://tests/side.txt -- -mapper streaming_mapper.py "
        f"-numReduceTasks 0 -input {server.upload(name, lines)} -output gs://tests/{name}.out"
    )


def applications(server, job_id):
    return [(it["name"], it["state"], it["progress"]) for it in server.job(job_id)["yarnApplications"]]


def test_spark_and_commands_write_to_a_node_for_each_worker(server, cluster):
    assert not running(cluster, "hearth.Hdfs", "hearth.Yarn")
    output = server.result(server.submit("hadoop", server.script("engines/share_hdfs.py", "write")))
    assert "Live datanodes (3)" in output and "Total Nodes:3" in output
    assert "Only MapReduce jobs that this cluster's own jobs submit" in output


def test_a_setting_in_the_arguments_holds_on_the_bucket_of_the_jobs_files(server, cluster):
    args = ["-Dfs.gs.block.size=1000000", "-stat", "block %o", "gs://tests/side.txt"]
    job = {"mainClass": "org.apache.hadoop.fs.FsShell", "args": args, "fileUris": ["gs://tests/side.txt"]}
    assert "block 1000000\n" in server.result(server.submit("hadoop", {"hadoopJob": job}))


def test_word_count(server, cluster):
    words = server.upload("words.txt", "to be or not to be\nthat is to say\n")
    flags = f"--jar {EXAMPLES} --driver-log-levels org.apache.hadoop.mapreduce.JobSubmitter=DEBUG"
    output = submit(server, "words", f"{flags} -- wordcount {words} gs://tests/counts").stderr
    assert server.download("gs://tests/counts/part-r-00000") == b"be\t2\nis\t1\nnot\t1\nor\t1\nsay\t1\nthat\t1\nto\t3\n"
    assert "map 100% reduce 100%" in output and "DEBUG mapreduce.JobSubmitter" in output
    assert "WARNING: mapreduce.map.memory.mb=512000 does not fit this machine" in output
    assert applications(server, "words") == [("word count", "FINISHED", 1)]
    assert not containers(cluster)

    # With its master gone, the history server answers for the job.
    status = {"mainClass": "org.apache.hadoop.mapred.JobClient", "args": ["-status", re.findall(r"job_\w+", output)[0]]}
    assert "Reduce output records=7" in server.result(server.submit("hadoop", {"hadoopJob": status}))


def test_streaming_tasks_have_the_jobs_inputs_and_storage(server, cluster, tmp_path):
    for name in ["inner", "loose"]:
        with zipfile.ZipFile(tmp_path / f"{name}.zip", "w") as archive:
            archive.writestr(f"{name}.txt", name)
        server.upload(f"{name}.zip", tmp_path / f"{name}.zip")
    flags = "--archives gs://tests/inner.zip#named,gs://tests/loose.zip --properties from.job=job,mapreduce.job.maps=1"
    submit(server, "streaming", f"{flags} {streaming(server, 'lines', 'line')}")
    assert server.download("gs://tests/lines.out/part-00000") == b"line side inner loose side cluster job hadoop-w-\t\n"


def test_a_failure_has_the_tasks_own_message(server, cluster):
    flags = "--properties mapreduce.map.maxattempts=1,mapreduce.job.maps=1"
    assert submit(server, "broken", f"{flags} {streaming(server, 'broken', 'fail')}", check=False).returncode == 1
    status = server.job("broken")["status"]
    assert status["state"] == "ERROR"
    assert re.search("subprocess failed with code 1.*ValueError: the ledger does not balance", status["details"])

    args = ["wordcount", "gs://tests/words.txt", "/tmp"]
    job = server.ended(server.submit("hadoop", {"hadoopJob": {"mainJarFileUri": EXAMPLES, "args": args}}))
    assert "Output directory hdfs://hadoop-m/tmp already exists" in job["status"]["details"]


def test_ports_are_guarded_and_a_cancel_leaves_nothing(server, cluster):
    submit(server, "waiting", f"--async --properties mapreduce.job.maps=1 {streaming(server, 'long', 'wait')}")
    wait_for(lambda: server.download("gs://tests/waiting"), "the mapper to start")
    daemons = running(cluster, "hearth.Hdfs", "hearth.Yarn")
    sockets = [socket for process in daemons + containers(cluster) for socket in process.net_connections()]
    assert {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN} == {"127.0.0.1"}

    pages = {}
    for daemon in daemons:
        environment = daemon.info["environ"]
        with open(environment["HEARTH_REPORT_FILE"]) as file:
            ports = [port for name, port in json.load(file).items() if name.startswith("web")]
        for port in ports:
            with pytest.raises(urllib.error.HTTPError, match="401"):
                DIRECT.open(f"http://127.0.0.1:{port}/webhdfs/v1/tmp/side.txt?op=OPEN")
            headers = {"Authorization": f"Bearer {environment['_SPARK_AUTH_SECRET']}"}
            with DIRECT.open(urllib.request.Request(f"http://127.0.0.1:{port}/", headers=headers)) as page:
                pages[port] = page.url.rpartition("/")[2]
    assert sorted(pages.values()) == ["cluster", *["index.html"] * 4, "jobhistory", *["node"] * 3]

    server.gcloud("dataproc jobs kill waiting")
    assert server.ended("waiting")["status"]["state"] == "CANCELLED"
    assert [state for _, state, _ in applications(server, "waiting")] == ["KILLED"]
    assert not containers(cluster)


def test_small_blocks_reach_every_node_that_is_to_have_a_copy(server, cluster, tmp_path):
    """The sender of such a copy is done before the other node has looked at who calls."""
    contents = {f"small {number}".encode() for number in range(60)}
    for content in contents:
        (tmp_path / content.decode().replace(" ", "-")).write_bytes(content)
    for args in [["-put", tmp_path.as_uri(), "small"], ["-setrep", "3", "small"]]:
        job = {"hadoopJob": {"mainClass": "org.apache.hadoop.fs.FsShell", "args": args}}
        server.result(server.submit("hadoop", job))

    def has_all(node):
        # An earlier job's block may be deleted meanwhile, and then the next look decides.
        with suppress(FileNotFoundError):
            return contents <= {block.read_bytes() for block in node.glob("current/*/current/finalized/**/blk_*[0-9]")}

    nodes = [server.data_dir / "clusters" / cluster / f"hdfs/data/hadoop-w-{number}" for number in range(3)]
    # The name node asks again for a lost copy only after five minutes.
    wait_for(lambda: all(map(has_all, nodes)), "the copies", seconds=90)


def test_files_outlast_a_kill_a_stop_and_a_worker_that_left_meanwhile(server, cluster):
    data = server.data_dir / "clusters" / cluster / "hdfs/data"
    assert any((data / "hadoop-w-2").rglob("blk_*"))
    running(cluster, "hearth.Hdfs")[0].kill()
    server.succeeded(server.call("POST", f"{REGION}/clusters/hadoop:stop", {}))
    server.succeeded(server.call("POST", f"{REGION}/clusters/hadoop:start", {}))
    smaller = {"config": {"workerConfig": {"numInstances": 2}}}
    server.succeeded(server.update_cluster("hadoop", "config.worker_config.num_instances", smaller))
    assert not running(cluster, "hearth.Hdfs")

    listing = {"hadoopJob": {"mainClass": "org.apache.hadoop.fs.FsShell", "args": ["-ls", "numbers"]}}
    assert "Found 13 items" in server.result(server.submit("hadoop", listing))
    wait_for(lambda: not (data / "hadoop-w-2").exists(), "the data node to hand over its blocks")
    output = server.result(server.submit("hadoop", server.script("engines/share_hdfs.py", "read")))
    assert "sum 4950\n" in output and "text side\n" in output
    assert not running(cluster, "hearth.Yarn")


@pytest.mark.matrix
def test_a_template_generates_and_sorts_rows(server, cluster, tmp_path):
    def step(name, after, *args):
        job = {"mainJarFileUri": EXAMPLES, "args": args, "properties": {UBER: "true", "mapreduce.map.memory.mb": "256"}}
        return {"stepId": name, "prerequisiteStepIds": after, "hadoopJob": job}

    template = {
        "placement": {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "hadoop"}}},
        "jobs": [step("make", [], "teragen", "1", "-"), step("sort", ["make"], "terasort", "-", "gs://tests/sorted")],
        "parameters": [
            {"name": "ROWS", "fields": ["jobs['make'].hadoopJob.args[1]"]},
            {"name": "BETWEEN", "fields": ["jobs['make'].hadoopJob.args[2]", "jobs['sort'].hadoopJob.args[1]"]},
        ],
    }
    (tmp_path / "sort.json").write_text(json.dumps(template))
    run([HEARTH, "run", tmp_path / "sort.json", "-p", "ROWS=1000", "-p", "BETWEEN=hdfs:///rows/"], server.env)
    rows = server.download("gs://tests/sorted/part-r-00000")
    keys = [rows[at : at + 10] for at in range(0, len(rows), 100)]
    assert len(set(keys)) == 1000 and keys == sorted(keys)
