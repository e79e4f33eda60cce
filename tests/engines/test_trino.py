"""Trino and Presto jobs, on the cluster's Trino."""

import json
import urllib.error
import urllib.request

import pytest

from ..support.harness import DIRECT, SINGLE_NODE, processes_of, wait_for

pytestmark = pytest.mark.full

ENDLESS = "SELECT count(*) FROM tpch.sf100000.lineitem"


def create(server, name, component, properties):
    properties = {**SINGLE_NODE["softwareConfig"]["properties"], **properties}
    config = {"softwareConfig": {"optionalComponents": [component], "properties": properties}}
    return server.create_cluster(name, config)["clusterName"]


@pytest.fixture(scope="module")
def cluster(server):
    properties = {
        "trino:query.max-run-time": "47m",
        "trino:http-server.http.port": "1",
        "presto:query.max-memory-per-node": "51117MB",
        "trino-jvm:MaxJavaStackTraceDepth": "999",
        "presto-jvm:Duser.timezone": "Asia/Tokyo",
        "trino-catalog:iceberg.connector.name": "iceberg",
        "presto-catalog:tpch.tpch.column-naming": "STANDARD",
    }
    return create(server, "lake", "TRINO", properties)


def trino_process(server, cluster):
    processes = processes_of(server.cluster(cluster)["clusterUuid"])
    return next(process for process in processes if "hearth.TrinoService" in process.info["cmdline"])


def get(server, cluster, path, headers=None):
    """The status and text of one of Trino's pages. Without headers, the request has the cluster's secret."""
    environ = trino_process(server, cluster).environ()
    with open(environ["HEARTH_REPORT_FILE"]) as report:
        url = f"http://127.0.0.1:{json.load(report)['web']}{path}"
    headers = {"Authorization": f"Bearer {environ['_SPARK_AUTH_SECRET']}"} if headers is None else headers
    try:
        response = DIRECT.open(urllib.request.Request(url, headers=headers))
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


def query(server, cluster, text):
    """What Trino knows of the one query that has this text."""
    queries = json.loads(get(server, cluster, "/ui/api/query")[1])
    return next((it for it in queries if text in it["queryTextPreview"]), {})


def trino_job(*queries, **fields):
    return {"trinoJob": {"queryList": {"queries": queries}, **fields}}


def test_gcloud_runs_a_script_with_every_field(server, cluster, tmp_path):
    script = tmp_path / "script.sql"
    script.write_bytes(
        "\ufeff-- a comment; with a semicolon\r\n"
        "SHOW CATALOGS; SHOW SESSION LIKE 'query_max_%_time';\r\n"
        "SELECT max(n_name) AS last FROM tpch.tiny.nation; /* another; */\r\n"
        "SELECT 'é;' AS text -- the end".encode()
    )
    flags = ["--query-output-format=csv_header_unquoted", "--client-tags=one,two"]
    flags.append("--properties=query_max_execution_time=31 m")
    output = server.gcloud(f"dataproc jobs submit trino --cluster={cluster} --file={script}", *flags).stderr
    assert "Catalog\nhive\niceberg\nmemory\nsystem\ntpcds\ntpch\n" in output
    assert "query_max_execution_time,31 m," in output and "query_max_run_time,47.00m," in output
    assert "last\nVIETNAM\ntext\né;\n" in output
    assert "http-server.http.port is Hearth's to set" in output and "51117MB does not fit" in output
    query_id = query(server, cluster, "SELECT 'é;' AS text -- the end")["queryId"]
    session = json.loads(get(server, cluster, f"/ui/api/query/{query_id}")[1])["session"]
    assert sorted(session["clientTags"]) == ["one", "two"]
    options = {"-Duser.timezone=Asia/Tokyo", "-XX:MaxJavaStackTraceDepth=999"}
    assert options <= set(trino_process(server, cluster).cmdline())
    # A session has the time zone of its client.
    assert '"1970-01-01 00:00:00.000 UTC"' in server.result(
        server.submit(cluster, trino_job("SELECT from_unixtime(0)"))
    )


def test_every_request_needs_the_secret(server, cluster):
    server.result(server.submit(cluster, trino_job("SELECT 1")))
    wrong = [{}, {"Authorization": "Bearer x"}, {"X-Trino-Internal-Bearer": "x"}]
    wrong.append({"X-Trino-Extra-Credential": "hearth.secret=x"})
    for path in "/ui/", "/ui/api/query", "/v1/query", "/v1/statement", "/v1/info":
        assert [get(server, cluster, path, {**it, "X-Trino-User": "me"})[0] for it in wrong] == [401] * 4, path
    (status, page), (_, script) = get(server, cluster, "/ui/"), get(server, cluster, "/ui/dist/index.js")
    assert status == 200 and "Cluster Overview" in page and "googleapis" not in page
    assert "'./api/stats'" in script and "'/ui/" not in script
    ports = trino_process(server, cluster).net_connections()
    assert {it.laddr.ip.removeprefix("::ffff:") for it in ports if it.status == "LISTEN"} == {"127.0.0.1"}


def test_a_failure_has_trinos_message(server, cluster):
    command = f"dataproc jobs submit presto --cluster={cluster} --id=broken --driver-log-levels=root=DEBUG"
    result = server.gcloud(command, "--execute=SELECT 'before'; SELECT absent; SELECT upper('after')", check=False)
    assert result.returncode and '"before"' in result.stderr and '"AFTER"' not in result.stderr
    assert "at io.trino.sql.analyzer." in result.stderr
    status = server.job("broken")["status"]
    assert status["state"] == "ERROR" and "line 1:8: Column 'absent' cannot be resolved" in status["details"]

    going_on = server.submit(cluster, trino_job("SELECT 1/0", "SELEC", "SELECT upper('after')", continueOnFailure=True))
    for job_id, cause in [
        (going_on, "2 queries failed"),
        (server.submit(cluster, trino_job("SELECT 1", outputFormat="XML")), "MARKDOWN, NULL], not 'XML'"),
        (server.submit(cluster, trino_job("SELECT 1", properties={"absent": "1"})), "property absent"),
    ]:
        status = server.ended(job_id)["status"]
        assert status["state"] == "ERROR" and cause in status["details"], status
    assert '"AFTER"' in server.output(going_on) and "Division by zero" in server.job(going_on)["status"]["details"]


def test_a_query_ends_with_its_job(server, cluster):
    server.result(server.submit(cluster, trino_job("SELECT 1")))
    for ending in "CANCELLED", "ERROR":
        text = f"{ENDLESS} AS ends_{ending}"
        job_id = server.submit(cluster, trino_job(text))
        wait_for(lambda text=text: query(server, cluster, text).get("state") == "RUNNING", "the query to run")
        processes = processes_of(uuid := server.job(job_id)["jobUuid"])
        secret = trino_process(server, cluster).environ()["_SPARK_AUTH_SECRET"]
        assert not any(secret in word for it in [*processes, trino_process(server, cluster)] for word in it.cmdline())
        if ending == "CANCELLED":
            server.gcloud(f"dataproc jobs kill {job_id}")
        else:
            next(it for it in processes if "hearth.TrinoDriver" in it.cmdline()).kill()
        assert server.ended(job_id)["status"]["state"] == ending and not processes_of(uuid)
        wait_for(lambda text=text: query(server, cluster, text)["state"] == "FAILED", "the query to end", seconds=60)


def test_tables_are_shared_with_spark_at_once(server, cluster):
    server.upload("bucket", "")
    places = {"here": "", "stored": "gs://tests/stored", "spread": "hdfs:///spread"}
    script = "".join(
        f"CREATE TABLE {name} WITH (format = 'PARQUET'{place and f', external_location = {place!r}'}) AS SELECT 1 AS n;"
        f"INSERT INTO {name} VALUES 2; SELECT sum(n) FROM {name};"
        for name, place in places.items()
    )
    script += "USE iceberg.default; CREATE TABLE ice WITH (location = 'gs://tests/ice') AS SELECT 1 AS n;"
    output = server.result(
        server.submit(cluster, trino_job(script, "INSERT INTO ice VALUES 2; SELECT sum(n) FROM ice"))
    )
    assert output.count('"3"') == 4, output

    program = f"""
import subprocess
from pyspark.sql import SparkSession
spark = SparkSession.builder.enableHiveSupport().getOrCreate()
for name in {list(places)}:
    spark.sql(f"INSERT INTO {{name}} SELECT 10 * sum(n) FROM {{name}}")
spark.sql("CREATE TABLE made STORED AS ORC AS SELECT 400 AS n")
tables = " UNION ALL ".join(f"TABLE hive.default.{{name}}" for name in {[*places, "made"]})
subprocess.run(["trino", "--execute", f"SELECT sum(n) FROM ({{tables}})"], check=True)
"""
    job = {"pysparkJob": {"mainPythonFileUri": server.upload("share.py", program)}}
    assert '"499"' in server.result(server.submit(cluster, job))


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("presto:query.max-histry", "Configuration property 'query.max-histry' was not used"),
        ("presto-jvm:MaxHeapSise", "Unrecognized VM option 'MaxHeapSise=1'"),
    ],
    ids=["trino", "java"],
)
def test_a_bad_property_fails_the_job_and_not_the_cluster(server, key, cause):
    name = create(server, "typo", "PRESTO", {key: "1"})
    status = server.ended(server.submit(name, {"prestoJob": {"queryList": {"queries": ["SELECT 1"]}}}))["status"]
    assert status["state"] == "ERROR" and cause in status["details"], status
    assert server.cluster(name)["status"]["state"] == "RUNNING"
    server.delete_cluster(name)
