"""Every field of a job, its credential, and clusters that ask for more than the host has."""

import json
import re
import zipfile

from ..support.harness import REGION, SPARK_PI, processes_of, wait_for
from ..support.scenario import check_pi


def archive(path, entries):
    with zipfile.ZipFile(path, "w") as zipped:
        for name, text in entries.items():
            zipped.writestr(name, text)
    return path


def check_every_pyspark_field(server, cluster, folder):
    args = ["a b", "$HOME", "--conf", "é;'\""]
    job = server.script(
        "inspect_job.py",
        *args,
        pythonFileUris=[server.upload("helper.py", "NAME = 'helper'")],
        fileUris=[server.upload("note.txt", "a note")],
        archiveUris=[server.upload("a.zip", archive(folder / "a.zip", {"inner.txt": "inside"})) + "#bundle"],
        jarFileUris=[server.upload("extra.jar", archive(folder / "extra.jar", {"from-jar.txt": ""}))],
        properties={"spark.test.own": "from-job", "spark.executor.memory": "200g", "spark.executor.cores": "64"},
        loggingConfig={"driverLogLevels": {"org.apache.spark.SparkContext": "INFO"}},
    )
    output = server.result(server.submit(cluster, job))
    files = ["helper", "a note", "inside", "yes"]
    assert json.loads(re.search("^found (.*)", output, re.MULTILINE)[1]) == {
        "args": args,
        "driver": files,
        "task": files,
        "properties": ["from-cluster", "from-job"],
        "class": True,
    }
    assert "Running Spark version 3.5" in output and "INFO DAGScheduler" not in output
    return output


def test_every_pyspark_field(server, single, tmp_path):
    check_every_pyspark_field(server, single, tmp_path)


def test_a_production_cluster_is_scaled_down_and_still_runs_jobs(server, tmp_path):
    properties = {
        "spark:spark.executor.memory": "200g",
        "spark:spark.test.shared": "from-cluster",
        "spark-env:FROM_CLUSTER": "yes",
    }
    config = {
        "workerConfig": {"numInstances": 100, "machineTypeUri": "n2-standard-32"},
        "softwareConfig": {"properties": properties},
    }
    operation = server.succeeded(server.call("POST", f"{REGION}/clusters", {"clusterName": "huge", "config": config}))
    assert any("spark.executor.memory" in warning for warning in operation["metadata"]["warnings"])
    workers = server.cluster("huge")["config"]["workerConfig"]
    assert workers["numInstances"] == 100 and 2 <= len(workers["instanceNames"]) < 100
    assert "spark.executor.cores" in check_every_pyspark_field(server, "huge", tmp_path)

    job_id = server.submit("huge", server.script("spin.py"))
    server.wait_for_output(job_id, "spinning")
    server.delete_cluster("huge")
    job = server.job(job_id)
    assert job["status"]["state"] == "ERROR" and "DELETING" in job["status"]["details"]
    assert not processes_of(operation["metadata"]["clusterUuid"]) and not processes_of(job["jobUuid"])


def test_a_main_jar_names_its_class(server, single, tmp_path):
    manifest = f"Manifest-Version: 1.0\nMain-Class: {SPARK_PI['mainClass']}\n"
    jar = server.upload("main.jar", archive(tmp_path / "main.jar", {"META-INF/MANIFEST.MF": manifest}))
    job = {"mainJarFileUri": jar, "jarFileUris": SPARK_PI["jarFileUris"], "args": ["4"]}
    check_pi(server.result(server.submit(single, {"sparkJob": job})))


def test_a_table_from_a_query_file_is_there_for_the_next_job(server, single):
    script = (
        "\ufeff-- a comment; with a semicolon\r\n"
        "CREATE TABLE kept USING parquet LOCATION '${location}' AS SELECT 'a;b' AS text;\r\n"
    )
    create = {"queryFileUri": server.upload("create.sql", script), "scriptVariables": {"location": "gs://tests/kept"}}
    server.result(server.submit(single, {"sparkSqlJob": create}))
    read = {"queryList": {"queries": ["SELECT concat('<', text, '>') FROM kept", "SELECT * FROM absent"]}}
    job_id = server.submit(single, {"sparkSqlJob": read})
    assert "TABLE_OR_VIEW_NOT_FOUND" in server.ended(job_id)["status"]["details"]
    assert "<a;b>" in server.output(job_id)


def test_a_missing_file_is_named(server, single):
    status = server.ended(server.submit(single, {"pysparkJob": {"mainPythonFileUri": "gs://tests/absent.py"}}))[
        "status"
    ]
    assert status["state"] == "ERROR" and "gs://tests/absent.py" in status["details"].splitlines()[0]


def test_a_jobs_credential_is_for_its_projects_storage_and_ends_with_it(server, single, tmp_path):
    server.call("POST", "/storage/v1/b?project=other", {"name": "of-another-project"})
    job_id = server.submit(single, server.script("credential.py", tmp_path / "go"))
    token = wait_for(lambda: re.search(r"token (\S+)\n", server.output(job_id)), "the token")[1]
    assert server.send("GET", "/storage/v1/b/tests/o", token=token)[0] == 200
    assert server.send("GET", "/storage/v1/b/of-another-project/o", token=token)[0] == 403
    assert server.send("GET", f"{REGION}/clusters", token=token)[0] == 403
    (tmp_path / "go").touch()
    server.result(job_id)
    assert server.send("GET", "/storage/v1/b/tests/o", token=token)[0] == 401


def test_long_output_arrives_whole(server, single):
    script = server.upload("chatty.py", "for line in range(400_000):\n    print(line)\n")
    output = server.result(server.submit(single, {"pysparkJob": {"mainPythonFileUri": script}}))
    assert output.endswith("".join(f"{line}\n" for line in range(400_000)))


def test_a_job_id_that_is_used_again_has_new_output(server, single):
    for name in ["first", "second"]:
        job = {"reference": {"jobId": "again"}, "pysparkJob": {"mainPythonFileUri": f"gs://tests/{name}-absent.py"}}
        server.submit(single, job)
        assert "first" not in server.output("again") or name == "first"
        server.ended("again")
        assert f"{name}-absent.py" in server.output("again")
        server.call("DELETE", f"{REGION}/jobs/again")
