"""Warm JVMs: a job sees what a cold one sees, and a JVM is used again only when that is safe."""

import json
import os
import re
import signal
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from ..support.harness import (
    COLD,
    DEFAULT_COMPILERS,
    JOBS,
    REGION,
    SINGLE_NODE,
    SPARK_PI,
    Server,
    processes_of,
    run,
    wait_for,
)
from ..support.scenario import TOTAL, check_pi

# The optimiser evaluates this in the driver.
WHICH_JVM = "SELECT concat('jvm ', reflect('java.lang.ProcessHandle', 'current')) FROM VALUES (0)"
GATE = (JOBS / "gate.py").read_text()
# What no two jobs have in common, warm or cold.
OWN_NAMES = re.compile(r"(?i).*(port|secret|token|Time|\.app\.id|\.app\.name|executor\.id)")
OWN_PARTS = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=127\.0\.0\.1:)\d+|app-\d+-\d+(/\d+)?")
OWN_LINES = re.compile(r"(?m)^\d\d/\d\d/\d\d [\d:]+|\bjvm \d+$")


def single_node(**properties):
    return {"softwareConfig": {"properties": {**SINGLE_NODE["softwareConfig"]["properties"], **properties}}}


def python(server, code="", *args, **fields):
    """A job that names its JVM, and then runs `code`."""
    script = server.upload("program.py", f"import os, sys\nprint('jvm', os.getppid(), flush=True)\n{code}")
    return {"pysparkJob": {"mainPythonFileUri": script, "args": [str(arg) for arg in args], **fields}}


def sql(*queries):
    return {"sparkSqlJob": {"queryList": {"queries": [WHICH_JVM, *queries]}}}


def cold(job):
    return {kind: {**fields, "properties": {**fields.get("properties", {}), **COLD}} for kind, fields in job.items()}


def jvm_in(output):
    return int(re.search(r"^jvm (\d+)$", output, re.MULTILINE)[1])


def next_jvm(server, cluster):
    return jvm_in(server.result(server.submit(cluster, python(server))))


def warm_jvms(server, cluster):
    processes = processes_of(server.cluster(cluster)["clusterUuid"])
    return {process.pid for process in processes if "hearth.Resident" in (process.info["cmdline"] or [])}


def waiting_jvms(server, cluster):
    """A small job is the quickest way to have one."""
    used = next_jvm(server, cluster)
    server.wait_until_warm(cluster)
    waiting = warm_jvms(server, cluster)
    assert used in waiting
    return waiting


def is_optimising(pid):
    return "-XX:TieredStopAtLevel=1" not in psutil.Process(pid).cmdline()


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until_ended(*pids):
    wait_for(lambda: not any(map(alive, pids)), f"the end of {pids}", seconds=30)


def at_the_gate(server, cluster, folder, name="log"):
    """A running job and its JVM. It adds a line to the file `name`, and ends when the file `go` exists."""
    job_id = server.submit(cluster, python(server, GATE, folder / name, folder / "go"))
    server.wait_for_output(job_id, "at the gate")
    return job_id, jvm_in(server.output(job_id))


def look(server, cluster, *messes, **fields):
    """What `leftovers.py` finds after it has made the messes."""
    # Spark keeps the folder that it fetches files through.
    fields = {"fileUris": [server.upload("plain.txt", "text")], **fields}
    job_id = server.submit(cluster, server.script("engines/leftovers.py", *messes, **fields))
    output = server.result(job_id)
    return {**json.loads((server.folder / f"{job_id}.json").read_text()), "output": output, "job": job_id}


def soil_settings(server, cluster):
    return look(
        server,
        cluster,
        "settings",
        fileUris=[server.upload("soiled_submitted.txt", "text")],
        pythonFileUris=[server.upload("soiled_submitted.py", "pass")],
        properties={"spark.test.soiled": "yes", "spark.hadoop.submitted.soiled": "yes"},
        loggingConfig={"driverLogLevels": {"soiled": "DEBUG"}},
    )


def comparable(findings):
    def masked(name, value):
        return "*" if OWN_NAMES.fullmatch(name) else OWN_PARTS.sub("*", value.replace(findings["folder"], "*"))

    return {
        f"{part}: {name}": masked(name, str(value))
        for part, values in {**findings["whole"], **findings["messes"]}.items()
        for name, value in values.items()
        # Jetty notes its version once, as it loads.
        if name not in [*COLD, "jetty.git.hash"]
    }


def check_soiled(findings, clean, mess):
    """Otherwise a job that found nothing would show nothing."""
    assert not [name for name, value in findings["messes"][mess].items() if value == clean["messes"][mess][name]]


def check_clean(findings, clean):
    found, expected = comparable(findings), comparable(clean)
    pairs = {name: (found.get(name), expected.get(name)) for name in sorted({*found, *expected})}
    differing = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
    assert not differing, json.dumps(differing, indent=1)
    assert "soiled" not in findings["output"]


def check_isolation(server, cluster, workers, clean):
    server.wait_until_warm(cluster, workers)
    waiting = warm_jvms(server, cluster)
    first = soil_settings(server, cluster)
    check_soiled(first, clean, "settings")
    wait_until_ended(*map(int, re.search("^children (.*)", first["output"], re.MULTILINE)[1].split()))

    server.wait_until_warm(cluster, workers)
    second = look(server, cluster)
    assert first["driver"] == second["driver"] and set(first["executors"]) == set(second["executors"])
    assert {second["driver"], *second["executors"]} <= waiting and len(set(second["executors"])) == max(workers, 1)
    assert not {clean["driver"], *clean["executors"]} & waiting
    assert first["application"] != second["application"] and first["folder"] != second["folder"]
    assert OWN_LINES.sub("", second["output"]) == OWN_LINES.sub(
        "", clean["output"].replace(clean["job"], second["job"])
    )
    assert server.output(first["job"]) == first["output"]
    check_clean(second, clean)


@pytest.fixture(scope="module")
def shared(server):
    return server.create_cluster("shared", single_node(**{"spark-env:FINDINGS": str(server.folder)}))["clusterName"]


@pytest.fixture(scope="module")
def clean(server, shared):
    return look(server, shared, properties=COLD)


@pytest.fixture(scope="module")
def jar(server, clean, tmp_path_factory):
    tools = Path(clean["whole"]["system properties"]["java.home"], "bin")
    classes = clean["whole"]["system properties"]["java.class.path"]
    folder = tmp_path_factory.mktemp("jar")
    run([tools / "javac", "-d", folder, "-cp", classes, JOBS / "Ending.java", JOBS / "Registered.java"], {})
    services = folder / "META-INF/services"
    services.mkdir(parents=True)
    (services / "org.apache.hadoop.io.compress.CompressionCodec").write_text("Registered$Codec")
    (services / "java.sql.Driver").write_text("Registered$Database")
    run([tools / "jar", "cfe", "ending.jar", "Ending", *os.listdir(folder)], {}, cwd=folder)
    return server.upload("ending.jar", folder / "ending.jar")


def test_a_job_unpacks_a_library_after_the_first_jobs_folder_has_gone(server):
    def shuffle(codec):
        code = "from pyspark.sql import SparkSession\nprint('rows', SparkSession.builder.getOrCreate().range(9).repartition(2).count())"
        job = python(server, code, properties={"spark.io.compression.codec": codec})
        output = server.result(server.submit("fresh", job))
        assert "rows 9" in output and "Cannot unpack" not in output
        return jvm_in(output)

    server.create_cluster("fresh", SINGLE_NODE)
    assert shuffle("lz4") == shuffle("zstd")
    server.delete_cluster("fresh")


def test_a_sql_file_is_told_its_line_and_its_unset_variables(server, shared):
    script = server.upload("slip.sql", "-- one\nSET known=1;\nSELECT '${known}${dya}';\n\nSELEC 2;")
    job_id = server.submit(shared, {"sparkSqlJob": {"queryFileUri": script}})
    assert "starts at slip.sql, line 5" in server.ended(job_id)["status"]["details"]
    assert re.findall(r"WARNING: (SQL statement \d uses \S+),", server.output(job_id)) == [
        "SQL statement 2 uses ${dya}"
    ]


def test_a_job_finds_nothing_of_the_last_one_in_its_jvm(server, shared, clean):
    next_jvm(server, shared)
    check_isolation(server, shared, 0, clean)


@pytest.mark.parametrize("mess", ["statics", "threads"])
def test_a_job_finds_nothing_that_the_last_one_did_to_the_jvm_itself(server, shared, clean, mess):
    waiting = waiting_jvms(server, shared)
    first = look(server, shared, mess)
    assert first["driver"] in waiting
    check_soiled(first, clean, mess)
    if mess == "threads":
        wait_until_ended(first["driver"])
    else:
        wait_for(lambda: "busy" not in server.residents(shared).values(), "the JVM to be cleaned or to leave")
    check_clean(look(server, shared), clean)


@pytest.mark.parametrize("way", ["main jar", "jar of a script", "ADD JAR", "reflect"])
def test_a_jvm_that_was_given_code_is_not_used_again(server, shared, jar, way):
    waiting = waiting_jvms(server, shared)
    job = {
        "main jar": {"sparkJob": {"mainJarFileUri": jar}},
        "jar of a script": python(server, jarFileUris=[jar]),
        "ADD JAR": sql(f"ADD JAR {jar}"),
        "reflect": sql("SELECT reflect('java.sql.DriverManager', 'setLoginTimeout', 7)"),
    }[way]
    used = jvm_in(server.result(server.submit(shared, job)))
    assert used in waiting
    wait_until_ended(used)


def test_a_jar_registers_its_codec_and_its_database_driver_in_a_used_jvm(server, shared, jar):
    earlier = (
        "from pyspark.sql import SparkSession\n"
        "spark = SparkSession.builder.getOrCreate()\n"
        "spark.read.text('file://' + sys.argv[0]).count()\n"
        "try: spark.read.jdbc('jdbc:none:', 'a')\n"
        "except Exception as error: assert 'No suitable driver' in str(error)"
    )
    used = jvm_in(server.result(server.submit(shared, python(server, earlier))))
    output = server.result(server.submit(shared, {"sparkJob": {"mainClass": "Registered", "jarFileUris": [jar]}}))
    assert jvm_in(output) == used and "codec: true\ndriver: true\n" in output


@pytest.mark.full
def test_jobs_that_use_hdfs_share_a_jvm(server, shared):
    code = (
        "from pyspark.sql import SparkSession\n"
        "spark = SparkSession.builder.getOrCreate()\n"
        "spark.range(21).write.parquet('/tmp/numbers', mode='append')\n"
        "print('rows', spark.read.parquet('/tmp/numbers').count())"
    )
    first, second = (server.result(server.submit(shared, python(server, code))) for _ in range(2))
    assert "rows 21" in first and second == first.replace("rows 21", "rows 42")


def test_a_server_can_keep_tasks_to_the_quick_compiler(server, shared):
    assert not any(map(is_optimising, waiting_jvms(server, shared)))


def test_all_of_a_last_long_print_is_kept(server, shared):
    waiting = waiting_jvms(server, shared)
    output = server.result(server.submit(shared, python(server, "print('line\\n' * 400_000, 'end')")))
    assert jvm_in(output) in waiting and output.endswith("line\n" * 400_000 + " end\n")


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ("exception", "ValueError: the ledger"),
        ("sys.exit", "code 3"),
        ("System.exit(3)", "code 3"),
        ("System.exit(0)", None),
    ],
)
def test_a_job_ends_as_a_cold_one_does_and_its_jvm_with_it(server, shared, jar, way, cause):
    def outcome(job):
        job_id = server.submit(shared, job)
        ended, output = server.ended(job_id), server.output(job_id)
        details = OWN_LINES.sub("", OWN_PARTS.sub("*", ended["status"].get("details", "")))
        # Java's own frames differ, as the two JVMs have different main classes.
        text = re.sub(r"(?m)^\tat .*\n", "", OWN_LINES.sub("", OWN_PARTS.sub("*", output)))
        return jvm_in(output), (ended["status"]["state"], details, text)

    waiting = waiting_jvms(server, shared)
    if way.startswith("System"):
        job = {"sparkJob": {"mainJarFileUri": jar, "args": [way[-2]]}}
    else:
        job = python(server, "sys.exit(3)" if way == "sys.exit" else (JOBS / "fail.py").read_text())
    used, warm = outcome(job)
    assert used in waiting
    assert warm == outcome(cold(job))[1]
    assert (warm[0] == "ERROR" and cause in warm[1]) if cause else warm[0] == "DONE"
    wait_until_ended(used)


def test_a_cancel_ends_the_jvm_and_every_process_of_the_job(server, shared):
    waiting = waiting_jvms(server, shared)
    job_id = server.submit(shared, python(server, (JOBS / "spin.py").read_text()))
    server.wait_for_output(job_id, "spinning")
    used = jvm_in(server.output(job_id))
    family = [process.pid for process in psutil.Process(used).children(recursive=True)]
    assert used in waiting and len(family) >= 2
    server.call("POST", f"{REGION}/jobs/{job_id}:cancel", {})
    job = server.ended(job_id)
    assert job["status"]["state"] == "CANCELLED"
    assert not list(filter(alive, [used, *family])) and not processes_of(job["jobUuid"])


def test_a_job_fails_when_its_jvm_is_killed(server, shared, tmp_path):
    waiting = waiting_jvms(server, shared)
    job_id, used = at_the_gate(server, shared, tmp_path)
    assert used in waiting
    (script,) = psutil.Process(used).children()
    os.kill(used, signal.SIGKILL)
    assert server.ended(job_id)["status"]["state"] == "ERROR"
    wait_until_ended(script.pid)
    assert (tmp_path / "log").read_text() == "ran\n"


def test_a_job_with_its_own_options_or_heap_gets_a_jvm_that_has_them(server, shared):
    waiting = waiting_jvms(server, shared)
    code = (
        "from pyspark.java_gateway import launch_gateway\n"
        "print(*launch_gateway().jvm.java.lang.management.ManagementFactory.getRuntimeMXBean().getInputArguments(), '')"
    )
    for name, value, option in [("extraJavaOptions", "-Xss3m", "-Xss3m "), ("memory", "700m", "-Xmx700m ")]:
        job = python(server, code, properties={f"spark.driver.{name}": value})
        output = server.result(server.submit(shared, job))
        assert option in output and jvm_in(output) not in waiting and not alive(jvm_in(output))
    assert next_jvm(server, shared) in waiting


def test_jobs_at_once_have_a_jvm_each_and_outlast_the_server(server, shared, tmp_path):
    waiting = waiting_jvms(server, shared)
    (first, used), (second, other) = (at_the_gate(server, shared, tmp_path, name) for name in "ab")
    assert used in waiting and other != used
    server.kill()
    server.start(server.listen)
    (tmp_path / "go").touch()
    for job_id, jvm, name in [(first, used, "a"), (second, other, "b")]:
        assert server.result(job_id) == f"jvm {jvm}\nat the gate\nthrough the gate\n"
        assert (tmp_path / name).read_text() == "ran\n"
    server.wait_until_warm(shared)
    assert next_jvm(server, shared) in {used, other}


def test_a_jvm_serves_one_cluster_and_ends_with_it(server, shared):
    others = waiting_jvms(server, shared)
    uuid = server.create_cluster("brief", single_node(**{"spark-env:FINDINGS": str(server.folder)}))["clusterUuid"]
    own = waiting_jvms(server, "brief")
    assert not own & others
    server.succeeded(server.call("POST", f"{REGION}/clusters/brief:stop", {}))
    assert not any(map(alive, own)) and not processes_of(uuid)
    server.succeeded(server.call("POST", f"{REGION}/clusters/brief:start", {}))
    own = waiting_jvms(server, "brief")
    server.delete_cluster("brief")
    assert not any(map(alive, own)) and not processes_of(uuid)


@pytest.fixture
def with_spares(tmp_path):
    with closing(Server(tmp_path, spares=True, env=DEFAULT_COMPILERS)) as server:
        yield server


@pytest.mark.parametrize("image", ["2.2", pytest.param("3.0", marks=pytest.mark.matrix)])
def test_tasks_find_nothing_of_the_last_job_in_their_executors(with_spares, image):
    properties = {
        "spark-env:FINDINGS": str(with_spares.folder),
        "spark-env:dotted.name": "kept",
        # Each job must have both executors from its start to its end, however busy the machine is.
        "spark:spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "spark:spark.dynamicAllocation.minExecutors": "2",
    }
    config = {"workerConfig": {"numInstances": 2}, "softwareConfig": {"imageVersion": image, "properties": properties}}
    uuid = with_spares.create_cluster("pair", config)["clusterUuid"]
    clean = look(with_spares, "pair", properties=COLD)
    assert clean["whole"]["task 0: JVM's environment"]["dotted.name"] == "kept"
    check_isolation(with_spares, "pair", 2, clean)
    assert sum(map(is_optimising, warm_jvms(with_spares, "pair"))) >= 2
    with_spares.delete_cluster("pair")
    assert not processes_of(uuid)


def test_an_idle_jvm_is_released(own_server):
    own_server.create_cluster("idle", SINGLE_NODE)
    waiting = waiting_jvms(own_server, "idle")
    own_server.advance_clock(8 * 60)
    assert next_jvm(own_server, "idle") in waiting
    own_server.wait_until_warm("idle")
    # The server may note that the JVM is idle only after the clock has moved.
    wait_for(lambda: own_server.advance_clock(10 * 60) or not own_server.residents("idle"), "no warm JVM", seconds=30)
    wait_until_ended(*waiting)


def test_a_budget_of_nothing_keeps_no_jvm(tmp_path):
    with closing(Server(tmp_path, "--movable-clock", "--warm-memory", "0", spares=True)) as server:
        server.create_cluster("lean", SINGLE_NODE)
        # Past the time at which an idle cluster would get a spare.
        server.advance_clock(60)
        assert not alive(next_jvm(server, "lean")) and not server.residents("lean")


@pytest.fixture(scope="module")
def always_cold(server):
    config = single_node(**{f"spark:{name}": value for name, value in COLD.items()})
    return server.create_cluster("cold", config)["clusterName"]


def test_spark_pyspark_and_sql_with_warm_starts_off(server, always_cold):
    jobs = [{"sparkJob": SPARK_PI}, server.script("total.py", 1000, "gs://tests/cold"), sql("SELECT 'is ' || 6 * 7")]
    job_ids = [server.submit(always_cold, job) for job in jobs]
    wait_for(lambda: server.residents(always_cold) or server.job(job_ids[0]).get("done"), "the first job")
    assert not server.residents(always_cold)
    pi, total, answer = map(server.result, job_ids)
    check_pi(pi)
    assert TOTAL in total and "is 42" in answer
    assert not alive(jvm_in(answer)) and not server.residents(always_cold)


@pytest.mark.matrix
def test_sparkr_with_warm_starts_off(server, always_cold):
    code = 'library(SparkR)\ninvisible(sparkR.session())\ncat("rows", count(createDataFrame(faithful)), "\\n")\n'
    job = {"sparkRJob": {"mainRFileUri": server.upload("rows.R", code)}}
    assert "rows 272" in server.result(server.submit(always_cold, job))
    assert not server.residents(always_cold)
