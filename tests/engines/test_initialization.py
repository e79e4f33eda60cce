"""Initialization actions and packages change their own cluster, and nothing else."""

import json
import os
import zipfile
from pathlib import Path

import pytest

from ..support.harness import FEW_TASKS, REGION, SINGLE_NODE, Server, processes_of

ACTIONS = Path(__file__).parent / "actions"
WHEEL = "tiny-1.0-py3-none-any.whl"
STORAGE = {"own source": True, "buckets": True, "other hosts": []}
PLAIN = {"modules": [], "variable": None, "file": False, **STORAGE}

# Some hosts give user namespaces to root alone.
needs_namespaces = pytest.mark.full


def archive(path, entries):
    with zipfile.ZipFile(path, "w") as file:
        for name, text in entries.items():
            file.writestr(name, text)
    return path


@pytest.fixture
def wheel(tmp_path):
    entries = {
        "tiny.py": "",
        "tiny-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        "tiny-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tiny-1.0.dist-info/RECORD": "",
    }
    return archive(tmp_path / WHEEL, entries)


def actions(*uris, **metadata):
    return {
        "initializationActions": [{"executableFile": uri} for uri in uris],
        "gceClusterConfig": {"metadata": metadata},
    }


def with_packages(**lists):
    properties = {f"dataproc:{installer}.packages": packages for installer, packages in lists.items()}
    return {"softwareConfig": {"properties": {**SINGLE_NODE["softwareConfig"]["properties"], **properties}}}


def log(server, cluster, instance, index=0):
    folder = f"gs://{cluster['config']['configBucket']}/google-cloud-dataproc-metainfo/{cluster['clusterUuid']}"
    return server.download(f"{folder}/{instance}/dataproc-initialization-script-{index}_output").decode()


def look(server, cluster, *modules, properties=None):
    job = server.script("engines/customized.py", *modules, properties=FEW_TASKS | (properties or {}))
    output = server.result(server.submit(cluster, job))
    return json.loads(output.split("seen: ")[1].splitlines()[0]), output


def failure(server, name, config):
    operation = server.finished(server.call("POST", f"{REGION}/clusters", {"clusterName": name, "config": config}))
    assert server.cluster(name)["status"]["state"] == "ERROR"
    server.delete_cluster(name)
    return operation["error"]["message"]


@needs_namespaces
def test_an_action_is_seen_by_its_clusters_jobs_and_by_no_other_cluster_nor_the_host(server, single, wheel, tmp_path):
    server.upload(f"files/{WHEEL}", wheel)
    server.upload("files/marker.jar", archive(tmp_path / "marker.jar", {"marker.txt": ""}))
    config = actions(server.upload("customize.sh", ACTIONS / "customize.sh"), files="gs://tests/files")
    cluster = server.create_cluster("custom", {**config, "workerConfig": {"numInstances": 2}})
    assert "custom-m is a Master, run by user 0 on image 2.2\n" in log(server, cluster, "custom-m")
    assert "custom-w-1 is a Worker" in log(server, cluster, "custom-w-1")

    seen, output = look(server, "custom", "tiny", properties={"spark.test.custom-w-1": "from-job"})
    assert seen["driver"] == seen["executor"] == {"modules": ["tiny"], "variable": "42", "file": True, **STORAGE}
    assert (seen["jar"], seen["site"]) == ([True, True], "<a>")
    assert seen["properties"] == {
        "spark.test.shared": "from-action",
        "spark.test.custom-m": "Master",
        "spark.test.custom-w-0": "Worker",
        "spark.test.custom-w-1": "from-job",
    }
    assert "setting is ignored. Property 'spark:spark.authenticate'" in output

    seen, output = look(server, single, "tiny")
    assert seen["driver"] == seen["executor"] == PLAIN
    assert (seen["jar"], seen["site"]) == ([False, False], None)
    assert seen["properties"] == {"spark.test.shared": "from-cluster"}
    assert "FutureWarning" not in output
    for path in ["/usr/local/bin/hearth-test", "/opt/hearth-test", "/usr/lib/spark/jars/marker.jar", f"/tmp/{WHEEL}"]:
        assert not os.path.lexists(path)

    server.delete_cluster("custom")
    assert not (server.data_dir / "clusters" / cluster["clusterUuid"]).exists()
    assert not processes_of(cluster["clusterUuid"])


@needs_namespaces
def test_actions_run_in_order_with_metadata_storage_and_a_read_only_host(server):
    server.upload("tree/a/b.txt", "one")
    server.upload("tree/c.txt", "two")
    first = server.upload("surroundings.sh", ACTIONS / "surroundings.sh")
    second = server.upload(
        "second.py", "#!/usr/bin/env python\nprint(open('/var/log/dataproc-initialization-script-0.log').read())"
    )
    cluster = server.create_cluster("around", {**SINGLE_NODE, **actions(first, second, greeting="a $b 'c'")})
    assert log(server, cluster, "around-m", 1).strip().splitlines() == [
        "by curl: a $b 'c'",
        "absent by curl: 22",
        "absent: 1",
        "cluster: around",
        "the host is read-only",
        "fetched: one two",
    ]
    assert server.download("gs://tests/uploaded/c.txt") == b"two"
    server.delete_cluster("around")


@needs_namespaces
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("#!/bin/sh\necho no room\nexit 3\n", "code 3. Its last output:\nno room"),
        ("#!/bin/sh\r\ntrue\r\n", "Windows line endings"),
        ("#!/bin/absent\n", "/bin/absent, which this host does not have"),
        (None, "copy the file into Hearth's storage"),
    ],
)
def test_a_failure_names_the_script_and_the_cause(server, script, cause):
    uri = server.upload("bad.sh", script) if script else "gs://goog-dataproc-initialization-actions-us-central1/a/a.sh"
    message = failure(server, "failing", {**SINGLE_NODE, **actions(uri)})
    assert uri in message and cause in message


def test_unconfined_actions_change_the_host(tmp_path):
    server = Server(tmp_path, "--unconfined-init-actions")
    try:
        script = f"#!/bin/sh\n/usr/share/google/get_metadata_value attributes/dataproc-role >'{tmp_path}/role'\n"
        server.create_cluster("loose", {**SINGLE_NODE, **actions(server.upload("loose.sh", script))})
        assert (tmp_path / "role").read_text() == "Master"
    finally:
        server.close()


def test_pip_packages_come_by_the_servers_settings(tmp_path, wheel):
    server = Server(tmp_path)
    try:
        server.kill()
        server.own_env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheel.parent)}
        server.start(server.address)
        server.create_cluster("pip", with_packages(pip="tiny>=1,<2"))
        seen, _ = look(server, "pip", "tiny")
        assert seen["driver"] == seen["executor"] == {**PLAIN, "modules": ["tiny"]}
        assert "tiny==2" in failure(server, "no-such", with_packages(pip="tiny==2"))
    finally:
        server.close()


@pytest.mark.full
def test_real_packages_from_both_installers(server):
    server.create_cluster("packages", with_packages(conda="ujson", pip="iniconfig==2.0.0,toolz"))
    seen, _ = look(server, "packages", "ujson", "iniconfig", "toolz")
    assert seen["driver"]["modules"] == seen["executor"]["modules"] == ["ujson", "iniconfig", "toolz"]
    server.delete_cluster("packages")
