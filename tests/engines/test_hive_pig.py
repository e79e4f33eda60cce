"""Hive and Pig jobs, on one cluster. Later tests read the tables of earlier fixtures."""

import re
from pathlib import Path

import pytest

from ..support.harness import JOBS, SINGLE_NODE, processes_of, run, wait_for

pytestmark = pytest.mark.full

SALES = "1\tapple\t3\n2\tpear\t5\n3\tapple\t4\n4\tboom\t1\n"
HIVE_ON_YARN = {"hive.exec.mode.local.auto": "false"}
PIG_ON_YARN = {"pig.auto.local.enabled": "false"}


@pytest.fixture(scope="module")
def cluster(server):
    properties = {
        **SINGLE_NODE["softwareConfig"]["properties"],
        "hive:hive.exec.dynamic.partition.mode": "nonstrict",
        "hive:hive.execution.engine": "tez",
        "hive-log4j2:logger.parser.name": "org.apache.hadoop.hive.ql.parse",
        "hive-log4j2:logger.parser.level": "INFO",
        "pig:exectype": "tez",
        "pig-log4j:log4j.logger.org.apache.pig.backend": "INFO",
    }
    server.upload("sales/part-0", SALES)
    return server.create_cluster("bees", {"softwareConfig": {"properties": properties}})["clusterName"]


def submit(server, cluster, kind, *flags, check=True):
    return server.gcloud(f"dataproc jobs submit {kind} --region us-central1 --cluster {cluster}", *flags, check=check)


def rows(output):
    """The cells of every line of Beeline's tables, headers too."""
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in output.splitlines() if line[:2] == "| "]


def tuples(output):
    return [line for line in output.splitlines() if line.startswith("(")]


def queries(kind, *texts, **fields):
    return {f"{kind}Job": {"queryList": {"queries": texts}, **fields}}


def command_lines(server, cluster):
    return [process.info["cmdline"] or [] for process in processes_of(server.cluster(cluster)["clusterUuid"])]


@pytest.fixture(scope="module")
def shell_job(server, cluster):
    """The cluster's first job: its output, and what was running when it had ended."""
    script = "sh echo $greeting from Pig"
    output = submit(server, cluster, "pig", "-e", script, "--params=greeting=good day").stderr
    return output, command_lines(server, cluster)


@pytest.fixture(scope="module")
def udf_jar(server, cluster, shell_job, tmp_path_factory):
    """Compiled with the Java and the class path of a Pig job's own driver."""
    folder = tmp_path_factory.mktemp("udf")
    output = server.result(server.submit(cluster, queries("pig", r"sh cat /proc/\$PPID/cmdline")))
    java, *arguments = output.splitlines()[-1].split("\0")
    tools, classes = Path(java).parent, folder / "classes"
    class_path = arguments[arguments.index("-cp") + 1]
    run([tools / "javac", "-proc:none", "-cp", class_path, "-d", classes, JOBS / "Shout.java"], {})
    run([tools / "jar", "cf", folder / "shout.jar", "-C", classes, "."], {})
    return server.upload("shout.jar", folder / "shout.jar")


def test_a_shell_command_starts_no_daemon(shell_job):
    output, running = shell_job
    assert "good day from Pig" in output
    assert "WARNING: exectype=tez is ignored" in output
    assert "INFO executionengine.HExecutionEngine" in output
    assert not [command for command in running if command and command[0].endswith("/java")]


@pytest.fixture(scope="module")
def hive_output(server, cluster, udf_jar):
    script = r"""-- The shop's tables; saved on Windows.
        CREATE EXTERNAL TABLE sales (id INT, fruit STRING, amount INT)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' LOCATION '${folder}';
        CREATE TABLE by_fruit (id INT, amount INT) PARTITIONED BY (fruit STRING) STORED AS ORC;
        INSERT INTO by_fruit PARTITION (fruit) SELECT id, amount, fruit FROM sales; -- it's dynamic
        CREATE TABLE ranked STORED AS PARQUET LOCATION 'gs://tests/ranked' AS
        SELECT id, rank() OVER (PARTITION BY fruit ORDER BY amount DESC) AS place FROM sales;
        CREATE TABLE records STORED AS AVRO AS SELECT id, fruit FROM sales;
        CREATE TABLE loaded LIKE sales LOCATION 'hdfs:///loaded';
        LOAD DATA INPATH '${hivevar:more}' INTO TABLE loaded;
        CREATE TEMPORARY FUNCTION shout AS 'Shout$InHive';
        SELECT shout(r.fruit) AS fruit, sum(b.amount * k.place) AS score
        FROM by_fruit b JOIN ranked k ON b.id = k.id JOIN records r ON r.id = b.id
        WHERE b.fruit IN ('apple', 'pear') GROUP BY r.fruit ORDER BY score;
        SELECT * FROM loaded;
        SELECT '${hiveconf:text}' AS text, '${hiveconf:chosen}' AS property;
        SELECT from_unixtime(0) AS epoch"""
    uri = server.upload("shop.hql", "\ufeff" + script.replace("\n", "\r\n"))
    more = server.upload("more.tsv", "9\tfig\t2\n")
    variables = f"--params=folder=gs://tests/sales,more={more},text=é; $(x) -- y"
    return submit(server, cluster, "hive", "-f", uri, variables, "--jars", udf_jar, "--properties=chosen=yes").stderr


def test_a_hive_script_prints_its_results_as_tables(hive_output):
    assert rows(hive_output) == [
        *(["fruit", "score"], ["PEAR@driver", "5"], ["APPLE@driver", "10"]),
        *(["loaded.id", "loaded.fruit", "loaded.amount"], ["9", "fig", "2"]),
        *(["text", "property"], ["é; $(x) -- y", "yes"]),
        *(["epoch"], ["1970-01-01 00:00:00"]),
    ]
    assert "WARNING: hive.execution.engine=tez is ignored" in hive_output
    assert "INFO parse." in hive_output


def test_hive_and_spark_read_each_others_tables_and_a_map_join_runs_on_yarn(server, cluster, hive_output, udf_jar):
    spark = queries(
        "sparkSql",
        "CREATE TABLE amounts USING ORC OPTIONS (compression 'zstd') AS SELECT id, fruit, amount FROM by_fruit",
        "CREATE TABLE places USING PARQUET AS SELECT id, place, DATE '2024-02-29' AS day FROM ranked",
    )
    server.result(server.submit(cluster, spark))
    hive = queries(
        "hive",
        "CREATE TEMPORARY FUNCTION shout AS 'Shout$InHive'",
        "SELECT shout(fruit), amount, day FROM amounts a JOIN places p ON a.id = p.id WHERE place = 2",
        jarFileUris=[udf_jar],
        properties=HIVE_ON_YARN,
    )
    job_id = server.submit(cluster, hive)
    output = server.result(job_id)
    assert rows(output)[1:] == [["APPLE@yarn", "3", "2024-02-29"]]
    assert "local task to process map join" in output
    assert [application["state"] for application in server.job(job_id)["yarnApplications"]] == ["FINISHED"]


def test_a_broken_hive_query_ends_the_job_unless_it_is_told_to_continue(server, cluster, hive_output, udf_jar):
    script = "CREATE TEMPORARY FUNCTION s AS 'Shout$InHive'; SELECT max(s(fruit)) FROM sales; SELECT 'after'"
    stopped = submit(server, cluster, "hive", "--id=stopped", "-e", script, "--jars", udf_jar, check=False)
    status = server.ended("stopped")["status"]
    assert stopped.returncode != 0 and not rows(stopped.stderr)
    assert status["state"] == "ERROR"
    assert re.search("FAILED: Execution Error.*cannot shout boom", status["details"]), status

    script = "SELECT * FROM absent; SET hive.support.concurrency=true; DELETE FROM sales; SELECT 'after' AS word"
    output = submit(server, cluster, "hive", "-e", script, "--continue-on-failure").stderr
    assert "Table not found 'absent'" in output and "ACID tables cannot be used" in output
    assert rows(output) == [["word"], ["after"]]


def test_a_pig_script_reads_and_writes_buckets_hdfs_and_hives_tables(server, cluster, hive_output, udf_jar):
    script = """/* Totals; saved on Windows. */
        REGISTER /usr/lib/pig/piggybank.jar;
        sales = LOAD '$folder' AS (id:int, fruit:chararray, amount:int); -- it's text
        places = LOAD 'ranked' USING org.apache.hive.hcatalog.pig.HCatLoader();
        best = FILTER (JOIN sales BY id, places BY id) BY place == 1 AND fruit != 'boom';
        totals = FOREACH (GROUP best BY fruit) GENERATE Shout\\$InPig(group), SUM(best.amount);
        STORE totals INTO '/totals';
        fs -ls /;
        again = LOAD '/totals' AS (fruit:chararray, amount:int);
        ordered = ORDER again BY amount DESC;
        DUMP ordered;
        STORE again INTO 'gs://tests/totals' USING org.apache.pig.piggybank.storage.CSVExcelStorage()"""
    uri = server.upload("totals.pig", "\ufeff" + script.replace("\n", "\r\n"))
    flags = ["--params=folder=gs://tests/sales", "--jars", udf_jar, "--driver-log-levels=org.apache.pig.impl=INFO"]
    output = submit(server, cluster, "pig", "-f", uri, *flags).stderr
    assert tuples(output) == ["(PEAR@driver,5)", "(APPLE@driver,4)"]
    assert re.search(r"^drwx.* /totals$", output, re.MULTILINE)
    assert "INFO util.SpillableMemoryManager" in output
    stored = server.download("gs://tests/totals/part-m-00000")
    assert sorted(stored.split()) == [b"APPLE@driver,4", b"PEAR@driver,5"]


def test_broken_pig_jobs_end_with_pigs_message(server, cluster, udf_jar):
    broken = submit(server, cluster, "pig", "--id=unparsed", "-e", "b = FILTER absent BY 1 > 0; DUMP b", check=False)
    status = server.ended("unparsed")["status"]
    assert broken.returncode != 0 and status["state"] == "ERROR"
    assert "Undefined alias: absent" in status["details"]

    partly = queries(
        "pig",
        # Pig would drop this setting in the driver, so the work goes to YARN.
        "SET mapreduce.map.maxattempts 1",
        "absent = LOAD 'gs://tests/absent'",
        "STORE absent INTO 'gs://tests/never'",
        "shouted = FOREACH (LOAD 'gs://tests/sales' AS (id:int, fruit:chararray)) GENERATE id, fruit",
        "first = FOREACH (FILTER shouted BY id == 1) GENERATE Shout\\$InPig(fruit)",
        "STORE first INTO 'gs://tests/first'",
        jarFileUris=[udf_jar],
        continueOnFailure=True,
    )
    status = server.ended(server.submit(cluster, partly))["status"]
    assert status["state"] == "ERROR" and "Input path does not exist: gs://tests/absent" in status["details"]
    assert server.download("gs://tests/first/part-m-00000") == b"APPLE@yarn\n"


@pytest.mark.parametrize(
    "job",
    [
        queries("hive", "SELECT TRANSFORM (id) USING 'sleep 86399' FROM sales", properties=HIVE_ON_YARN),
        pytest.param(
            queries(
                "pig", "s = STREAM (LOAD 'gs://tests/sales') THROUGH `sleep 86399`", "DUMP s", properties=PIG_ON_YARN
            ),
            marks=pytest.mark.matrix,
        ),
    ],
    ids=["hive", "pig"],
)
def test_a_cancel_leaves_no_process_and_no_application(server, cluster, hive_output, job):
    def sleeping():
        assert not server.job(job_id).get("done"), server.output(job_id)
        return [command for command in command_lines(server, cluster) if command[-1:] == ["86399"]]

    job_id = server.submit(cluster, job)
    wait_for(sleeping, "the task to start")
    server.gcloud(f"dataproc jobs kill {job_id} --region us-central1")
    cancelled = server.ended(job_id)
    assert cancelled["status"]["state"] == "CANCELLED"
    # An engine that is told to stop kills its own MapReduce job, whose application then finishes by itself.
    (application,) = cancelled["yarnApplications"]
    assert application["state"] in ("FINISHED", "KILLED")
    left = [" ".join(command) for command in command_lines(server, cluster)]
    assert not [command for command in left if re.search(r"86399|YarnChild|MRAppMaster|hearth\.\w+Job", command)]
