"""Work finds a node of Dataproc's around it, and its properties are honoured or refused, whatever the host is like."""

import json
import os
from pathlib import Path

import pytest

from ..support.harness import COLD, NO_WAY_OUT, OUTSIDE, REGION, SINGLE_NODE, SPARK_PI, Server

BATCHES = "projects/local/locations/us-central1/batches"
CREDENTIALS = [".aws/credentials", ".azure/token", ".boto", ".config/gcloud/credentials.db", ".kube/config"]
SECRET = "of-the-host"
BLOCK_SIZE = "spark.hadoop.fs.gs.block.size"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp(SECRET)
    files = dict.fromkeys([*CREDENTIALS, ".bashrc", ".Rprofile"], f"# {SECRET}\n")
    files |= {f"bin/{name}": "#!/bin/sh\n" for name in ["bq", "gcloud", "gsutil", "hosts-tool"]}
    for name, text in {**files, ".config/pip/pip.conf": "[global]\nretries = 7\n"}.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
        (home / name).chmod(0o700)
    return home


def restart_as(server, home, shell):
    """By a user who has cloud credentials and tools."""
    cache = OUTSIDE.get("HEARTH_CACHE_DIR") or Path(OUTSIDE.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hearth")
    server.own_env = {**shell, "HEARTH_CACHE_DIR": str(cache), "HOME": str(home), "AWS_SECRET_ACCESS_KEY": SECRET}
    server.own_env["PATH"] = f"{home}/bin:{os.environ['PATH']}"
    server.own_env.pop("PIP_CONFIG_FILE", None)
    server.kill()
    server.start(server.address)
    server.upload("greeting", "hello")


@pytest.fixture(scope="module")
def server(tmp_path_factory, home):
    """Started in a shell that has run `hearth env --proxy`."""
    server = Server(tmp_path_factory.mktemp("surroundings"))
    try:
        # That shell has no way out, so this installs the engine.
        server.create_cluster("single", SINGLE_NODE)
        server.shell = server.exports("--proxy")
        restart_as(server, home, server.shell)
        yield server
    finally:
        server.close()


def parse(output):
    return json.loads(output.split("seen: ")[1].splitlines()[0])


def look(server, cluster, table, *settings, **properties):
    job = server.script("engines/surroundings.py", table.as_uri(), *settings, properties=properties)
    return parse(server.result(server.submit(cluster, job)))


@pytest.fixture(scope="module")
def runs(server, tmp_path_factory):
    """What a job sees in a new JVM, in one that a job has used, and as a batch."""
    tables = tmp_path_factory.mktemp("tables")
    server.result(server.submit("single", {"pysparkJob": {"mainPythonFileUri": server.upload("first.py", "")}}))
    server.wait_until_warm("single")
    warm = look(server, "single", tables / "warm", f"{BLOCK_SIZE}=2000000", "spark.task.maxFailures=5")
    assert "hearth.Resident" in Path(f"/proc/{warm['jvm']}/cmdline").read_text()
    in_cluster_mode = {"spark.submit.deployMode": "cluster", "spark.yarn.appMasterEnv.FOO": "of the master"}
    files = f"{server.upload('a.txt', '')},{server.upload('b.txt', '')}#c.txt"
    properties = {**COLD, **in_cluster_mode, BLOCK_SIZE: "1000000", "spark.yarn.dist.files": files}
    cold = look(server, "single", tables / "cold", **properties)

    properties = {"spark.dataproc.driverEnv.FOO": "bar", "spark.task.maxFailures": "2", BLOCK_SIZE: "3000000"}
    batch = {
        "pysparkBatch": server.script("engines/surroundings.py", (tables / "batch").as_uri())["pysparkJob"],
        "runtimeConfig": {"version": "1.2", "properties": properties},
    }
    batch = server.succeeded(server.call("POST", BATCHES, batch))["response"]
    return {"cold": cold, "warm": warm, "batch": parse(server.stream(batch["runtimeInfo"]["outputUri"]))}


def processes(runs):
    return [seen[part] for seen in runs.values() for part in ("driver", "task")]


def test_the_time_zone_is_utc(runs):
    assert {seen["day"] for seen in runs.values()} == {"2026-03-28"}
    assert {(seen["time"], seen["shell"][0]) for seen in processes(runs)} == {("2026-03-28T23:30:00", "23")}


def test_the_locale_is_utf8(runs):
    assert [seen["cities"] for seen in runs.values()] == [["München"]] * 3
    assert {(seen["encoding"], seen["shell"][1]) for seen in processes(runs)} == {("UTF-8", "1")}


def test_googles_commands_reach_hearth_or_refuse(runs):
    for seen in processes(runs):
        assert seen["gsutil"] == [0, "hello"]
        assert seen["gcloud"][0] == 1 and "not `auth print-access-token`" in seen["gcloud"][1]
        assert seen["bq"][0] == 1 and "no BigQuery" in seen["bq"][1]
        assert seen["host's tool"] is None
    assert all(seen["hadoop"] for seen in runs.values())


def test_the_home_is_the_clusters_and_no_variable_is_the_hosts_or_of_hearth_env(server, runs):
    for seen in runs.values():
        assert seen["java's homes"] == [seen["driver"]["home"], seen["task"]["home"]]
    for seen in processes(runs):
        assert Path(seen["home"]).is_relative_to(server.data_dir) and seen["in home"] == [".keep"]
        assert SECRET not in str(seen["variables"]) and server.token not in str(seen["variables"])
        exported = {name for name, value in server.shell.items() if value != {**OUTSIDE, **NO_WAY_OUT}.get(name)}
        passed_on = {name for name in exported if seen["variables"].get(name) == server.shell[name]}
        assert passed_on <= {"GOOGLE_CLOUD_PROJECT", "PWD"}
        assert seen["variables"]["HTTPS_PROXY"] == NO_WAY_OUT["HTTPS_PROXY"]


def test_a_jobs_hadoop_settings_hold_on_the_bucket_of_its_main_file(runs):
    assert [seen["block size"] for seen in runs.values()] == [1_000_000, 2_000_000, 3_000_000]


def test_a_driver_has_the_variables_and_files_that_its_properties_name(runs):
    assert [seen["driver"]["variables"].get("FOO") for seen in runs.values()] == ["of the master", None, "bar"]
    assert runs["cold"]["files"] == ["a.txt", "c.txt"]


def test_a_task_in_local_mode_has_four_attempts_or_as_many_as_the_job_says(runs):
    assert [seen["passes at"] for seen in runs.values()] == [[2, 4], [2, 4, 5], [2]]


def test_a_cluster_chooses_sparks_time_zone_and_cannot_bring_back_the_hosts_commands(server, home, tmp_path):
    properties = {"spark-env:TZ": "Asia/Tokyo", "spark-env:PATH": f"{home}/bin:$PATH"}
    server.create_cluster("tokyo", {"workerConfig": {"numInstances": 2}, "softwareConfig": {"properties": properties}})
    seen = look(server, "tokyo", tmp_path / "table")
    assert (seen["day"], seen["cities"]) == ("2026-03-29", ["München"])
    assert seen["java's homes"] == [seen["driver"]["home"]] * 2
    for process in (seen["driver"], seen["task"]):
        assert (process["time"], process["shell"]) == ("2026-03-29T08:30:00", ["08", "1"])
        assert (process["host's tool"], process["gsutil"]) == (f"{home}/bin/hosts-tool", [0, "hello"])
    server.delete_cluster("tokyo")


@pytest.mark.full
def test_an_action_has_none_of_the_host_but_its_installers_settings_and_may_set_the_time_zone(own_server, home):
    server = own_server
    restart_as(server, home, server.own_env)
    script = f"""#!/bin/bash
        . /etc/profile
        date +%Z; printf é | wc -m
        command -v hosts-tool
        grep -rs '# {SECRET}' ~ {" ".join(f"{home}/{name}" for name in CREDENTIALS)}
        grep -c tools/lib /usr/bin/gsutil
        pip config list | grep retries
        ln -sf "$TZDIR/Asia/Tokyo" /etc/localtime && echo Asia/Tokyo >/etc/timezone"""
    actions = [{"executableFile": server.upload("look.sh", script)}]
    cluster = server.create_cluster("acted", {**SINGLE_NODE, "initializationActions": actions})
    folder = f"gs://{cluster['config']['configBucket']}/google-cloud-dataproc-metainfo/{cluster['clusterUuid']}"
    output = server.download(f"{folder}/acted-m/dataproc-initialization-script-0_output").decode()
    assert output.split() == ["UTC", "1", "1", "global.retries='7'"]
    seen = look(server, "acted", Path("/tmp/table"))
    assert (seen["day"], seen["task"]["time"]) == ("2026-03-29", "2026-03-29T08:30:00")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("dataproc:conda.env.config.uri", "gs://tests/environment.yaml"),
        ("dataproc:dataproc.lakehouse.defaultCatalog", "lake"),
        ("dataproc:dataproc.master.custom.init.actions.mode", "RUN_AFTER_SERVICES"),
        ("dataproc:kerberos.beta.automatic-config.enable", "true"),
        ("hudi:hoodie.datasource.write.operation", "insert"),
        ("spark:spark.dataproc.driverEnv.JAVA_HOME", "/mine"),
    ],
)
def test_a_property_that_would_change_a_result_is_refused_by_name(server, key, value):
    cluster = {"clusterName": "refused", "config": {"softwareConfig": {"properties": {key: value}}}}
    batch = {"sparkBatch": SPARK_PI, "runtimeConfig": {"properties": {key: value}}}
    for path, body in [(f"{REGION}/clusters", cluster), (BATCHES, batch)]:
        status, message = server.refusal("POST", path, body)
        assert status == "INVALID_ARGUMENT" and key.removeprefix("spark:") in message


def test_a_startup_script_is_refused_by_name(server):
    config = {"gceClusterConfig": {"metadata": {"startup-script-url": "gs://tests/setup.sh"}}}
    status, message = server.refusal("POST", f"{REGION}/clusters", {"clusterName": "booted", "config": config})
    assert status == "INVALID_ARGUMENT" and "startup-script-url" in message


def test_a_property_of_googles_machines_gives_a_warning(server):
    unused = {"dataproc:yarn.docker.enable": "false", "spark:spark.dataproc.engine": "lightningEngine"}
    config = {"softwareConfig": {"properties": {**SINGLE_NODE["softwareConfig"]["properties"], **unused}}}
    operation = server.succeeded(server.call("POST", f"{REGION}/clusters", {"clusterName": "tuned", "config": config}))
    assert f"These properties are recorded but have no effect: {', '.join(unused)}" in operation["metadata"]["warnings"]
