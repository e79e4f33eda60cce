"""Unmodified gcloud, after `eval "$(hearth env)"`."""

import json
import os

import pytest
import yaml

from ..support.harness import JOBS, SPARK_PI, processes_of
from ..support.scenario import SQUARES, TOTAL, check_pi, check_two_tables, two_tables

pytestmark = pytest.mark.ordinary_user


def cluster(server, name, flags):
    server.gcloud(f"dataproc clusters create {name} {flags}")
    created = server.gcloud_json(f"dataproc clusters describe {name}")
    assert created["status"]["state"] == "RUNNING" and processes_of(created["clusterUuid"])
    yield name
    server.gcloud(f"dataproc clusters delete {name}")
    assert name not in server.gcloud("dataproc clusters list").stdout
    assert not processes_of(created["clusterUuid"])


@pytest.fixture(scope="module")
def one(server):
    server.gcloud("storage buckets create gs://by-gcloud")
    yield from cluster(server, "gcloud-one", "--single-node")


@pytest.fixture(scope="module")
def two(server, one):
    yield from cluster(server, "gcloud-two", "--num-workers 2")


def streamed(result):
    assert "did not finish streaming" not in result.stderr
    return result.stderr


def test_a_local_pyspark_file(server, one):
    command = f"dataproc jobs submit pyspark --cluster {one}"
    assert TOTAL in streamed(server.gcloud(command, JOBS / "total.py", "--", 1000, "gs://by-gcloud/numbers"))
    assert ".parquet" in server.gcloud("storage ls gs://by-gcloud/numbers/").stdout


def test_a_spark_sql_query(server, one):
    query = "SELECT concat('sum ', sum(id)) FROM range(${n})"
    command = f"dataproc jobs submit spark-sql --cluster {one} --params n=101 -e"
    assert "sum 5050" in streamed(server.gcloud(command, query))


def test_spark_pi(server, one):
    job = f"--class {SPARK_PI['mainClass']} --jars {SPARK_PI['jarFileUris'][0]} -- 4"
    check_pi(streamed(server.gcloud(f"dataproc jobs submit spark --cluster {one} {job}")))


def test_a_failing_job_exits_non_zero_with_its_cause(server, one):
    result = server.gcloud(f"dataproc jobs submit pyspark --cluster {one}", JOBS / "fail.py", check=False)
    assert result.returncode != 0 and "about to fail" in streamed(result)
    assert "ValueError: the ledger does not balance" in result.stderr.split("ERROR: (gcloud")[1]


def test_kill(server, two):
    command = f"dataproc jobs submit pyspark --cluster {two} --async --id gcloud-spin"
    server.gcloud(command, JOBS / "spin.py")
    server.wait_for_output("gcloud-spin", "spinning")
    assert "gcloud-spin" in server.gcloud(f"dataproc jobs list --cluster {two} --state-filter active").stdout
    killed = server.gcloud_json("dataproc jobs kill gcloud-spin")
    assert killed["status"]["state"] == "CANCELLED"
    assert not processes_of(killed["jobUuid"])
    server.wait_until_no_executors(two)
    server.gcloud("dataproc jobs delete gcloud-spin")


def test_a_pandas_udf_runs_on_both_workers(server, two):
    command = f"dataproc jobs submit pyspark --cluster {two}"
    output = streamed(server.gcloud(command, JOBS / "both_workers.py", "--", "gs://by-gcloud/squares"))
    assert f"{SQUARES} on {two}-w-0 {two}-w-1" in output


def test_a_template_whose_parallel_steps_create_tables(server, two, tmp_path):
    (tmp_path / "template.yaml").write_text(yaml.safe_dump(two_tables(two, "gcloud")))
    server.gcloud("dataproc workflow-templates import tables --source", tmp_path / "template.yaml")
    instantiate = "dataproc workflow-templates instantiate tables --parameters"
    assert "does not match [0-9]+" in server.gcloud(instantiate, "LEFT=six,RIGHT=7", check=False).stderr
    server.gcloud(instantiate, "LEFT=6,RIGHT=7")
    listed = server.gcloud_json("dataproc operations list --filter", "labels.goog-dataproc-workflow-template-id=tables")
    check_two_tables(server, listed[0]["metadata"]["graph"])


def test_files_are_copied_in_and_out(server, tmp_path):
    source, copy = tmp_path / "in", tmp_path / "out"
    source.mkdir(), copy.mkdir()
    (source / "large.bin").write_bytes(os.urandom(12 << 20))
    (source / "naïve name.json").write_text(json.dumps({"a": 1}))
    server.gcloud("storage buckets create gs://copies")
    server.gcloud("storage cp -r", source, "gs://copies/")
    server.gcloud("storage cp gs://copies/in/*", copy)
    assert {file.name: file.read_bytes() for file in copy.iterdir()} == {
        file.name: file.read_bytes() for file in source.iterdir()
    }
