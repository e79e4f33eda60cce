"""Each image's and runtime's own Spark and Scala, SparkR, and the libraries that jobs load."""

import base64
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ..support.harness import FEW_TASKS, HEARTH, JOBS, OUTSIDE, processes_of, run, wait_for
from ..support.maven import write_tiny_package

pytestmark = pytest.mark.full

ONE_EXECUTOR = {"spark.dynamicAllocation.maxExecutors": "1"}


def flag(properties):
    return "--properties=^|^" + "|".join(f"{key}={value}" for key, value in properties.items())


def cause(server, cluster, job):
    job_id = server.submit(cluster, job)
    status = server.ended(job_id)["status"]
    assert status["state"] == "ERROR", server.output(job_id)
    return status["details"]


@pytest.fixture(scope="module")
def default(server):
    """A cluster of the default image, with workers."""
    properties = {f"spark:{key}": value for key, value in {**FEW_TASKS, **ONE_EXECUTOR}.items()}
    return server.create_cluster("default", {"softwareConfig": {"properties": properties}})["clusterName"]


def test_image_3_has_spark_4_on_its_workers(server):
    action = server.upload("action.sh", 'echo "export FROM_ACTION=$DATAPROC_VERSION" >> /etc/spark/conf/spark-env.sh')
    config = {
        "softwareConfig": {"imageVersion": "3.0", "properties": {f"spark:{key}": it for key, it in FEW_TASKS.items()}},
        "initializationActions": [{"executableFile": action}],
    }
    assert server.create_cluster("three", config)["config"]["softwareConfig"]["imageVersion"] == "3.0.3-debian13"
    output = server.result(
        server.submit("three", server.script("engines/versions.py", "gs://tests/three", properties=ONE_EXECUTOR))
    )
    assert "Spark 4.1.2, Scala 2.13, Java 21, Python 3.12\n" in output
    assert "squares 285 on three-w- after action 3.0\n" in output
    assert "pages 401\n" in output

    query = {"queryList": {"queries": ["SELECT concat('rows ', count(*)) FROM squares; SELEC 1"]}}
    job = server.submit("three", {"sparkSqlJob": {**query, "properties": {"spark.master": "local"}}})
    assert "SQL statement 2: [PARSE_SYNTAX_ERROR]" in server.ended(job)["status"]["details"]
    assert "rows 10\n" in server.output(job)
    server.delete_cluster("three")


def test_sparkr_runs_in_the_driver_and_on_executors(server, default, tmp_path):
    (tmp_path / "factor.txt").write_text("3\n")
    with zipfile.ZipFile(tmp_path / "more.zip", "w") as archive:
        archive.writestr("offset.txt", "100\n")
    inputs = [f"--files={tmp_path / 'factor.txt'}", f"--archives={tmp_path / 'more.zip'}"]
    command = f"dataproc jobs submit spark-r --cluster {default}"
    result = server.gcloud(command, JOBS / "engines/numbers.R", *inputs, "--", "two words", "-e", check=False)
    for line in ["arguments two words|-e", "table 345", "lapply default-w-", "doubled 2 4 6"]:
        assert f"{line}\n" in result.stderr, result.stderr
    assert "Version mismatch" not in result.stderr
    # The script ends with an error in a worker.
    assert result.returncode == 1
    (job,) = server.gcloud_json(f"dataproc jobs list --cluster {default}")
    assert job["status"]["state"] == "ERROR" and "the ledger does not balance" in job["status"]["details"]


def test_a_cancel_ends_r(server, default):
    script = server.upload("wait.R", 'cat("waiting\\n")\nSys.sleep(600)')
    job = server.submit(default, {"sparkRJob": {"mainRFileUri": script}})
    server.wait_for_output(job, "waiting")
    assert processes_of("wait.R")
    server.gcloud(f"dataproc jobs kill {job}")
    assert server.ended(job)["status"]["state"] == "CANCELLED"
    wait_for(lambda: not processes_of("wait.R"), "R to end", seconds=30)


@pytest.mark.matrix
def test_a_sparkr_batch_has_the_default_runtimes_scala(server):
    script = """library(SparkR)
        invisible(sparkR.session())
        scala <- sparkR.callJStatic("scala.util.Properties", "versionNumberString")
        cat(commandArgs(TRUE), substr(scala, 1, 4), unlist(spark.lapply(2:3, function(n) n^2)), "\\n")"""
    command = "dataproc batches submit spark-r"
    assert (
        "Scala 2.13 4 9" in server.gcloud(command, server.upload("s.r", script), flag(FEW_TASKS), "--", "Scala").stderr
    )
    listed = run([HEARTH, "engines", "list"], OUTSIDE).stdout.splitlines()
    assert any(line.split()[:2] == ["r", "installed"] and "spark-3.5-scala-2.13" in line for line in listed), listed


def test_delta_and_jdbc_drivers(server, default):
    properties = {
        **FEW_TASKS,
        "spark.jars.packages": "io.delta:delta-spark_2.13:3.3.2,com.h2database:h2:2.3.232",
        "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalogImplementation": "in-memory",
        "spark.databricks.delta.snapshotPartitions": "1",
    }
    script = server.upload("libraries.py", JOBS / "engines/libraries.py")
    command = "dataproc batches submit pyspark"
    output = server.gcloud(command, script, flag(properties), "--", "delta", "gs://tests/libraries").stderr
    assert "jdbc 42\n" in output and "delta 10 then 45\n" in output
    assert server.download("gs://tests/libraries/table/_delta_log/00000000000000000001.json")

    jars = {
        "jarFileUris": ["gs://tests/libraries/h2.jar"],
        "properties": {"spark.sql.catalogImplementation": "in-memory"},
    }
    job = server.submit(default, server.script("engines/libraries.py", "bigquery", **jars))
    assert "Hearth has no BigQuery" in server.ended(job)["status"]["details"]
    assert "jdbc 42\n" in server.output(job)


class PrivateRepository(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:a&b").decode():
            return super().send_head()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="repository"')
        self.end_headers()

    def log_message(self, *_):
        pass


def test_packages_come_from_the_users_mirror(server, default, tmp_path):
    write_tiny_package(tmp_path / "repository")
    mirror = ThreadingHTTPServer(("127.0.0.1", 0), partial(PrivateRepository, directory=tmp_path / "repository"))
    threading.Thread(target=mirror.serve_forever, daemon=True).start()
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(f"""<settings>
        <mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>http://127.0.0.1:{mirror.server_port}</url></mirror></mirrors>
        <servers><server><id>ours</id><username>me</username><password>a&amp;b</password></server></servers>
    </settings>""")
    script = server.upload("tiny_user.py", "import tiny")

    def job(packages):
        properties = {
            "spark.jars.packages": packages,
            "spark.jars.ivy": str(tmp_path / "ivy"),
            "spark.driver.extraJavaOptions": f"-Duser.home={tmp_path}",
        }
        return {"pysparkJob": {"mainPythonFileUri": script, "properties": properties}}

    try:
        for job_id in [server.submit(default, job("test:tiny:1")) for _ in range(2)]:
            assert "from the mirror" in server.result(job_id)
        assert "unresolved dependency: test#absent;1: not found" in cause(server, default, job("test:absent:1"))
    finally:
        mirror.shutdown()


def test_a_file_of_a_public_bucket_says_how_to_supply_it(server, default):
    job = {"sparkJob": {"mainJarFileUri": "gs://spark-lib/bigquery/spark-bigquery-latest.jar"}}
    assert "gcloud storage buckets create gs://spark-lib" in cause(server, default, job)
