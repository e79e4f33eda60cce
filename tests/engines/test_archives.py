"""Java drops a class-data archive that does not fit without a word, so these look at what each JVM has mapped."""

import re
from pathlib import Path

import pytest

from ..support.harness import COLD, HEARTH, OUTSIDE, processes_of, run

HOLD = """
import sys, time
from pyspark.sql import SparkSession
spark = SparkSession.builder.getOrCreate()
spark.sql("SHOW TABLES").collect()
print("holding", flush=True)
time.sleep(600)
"""


def archives(server):
    """The layer of the archive that each of the server's JVMs uses, by the last name of its main class."""
    found = {}
    for process in processes_of(server.data_dir):
        words = process.info["cmdline"] or [""]
        if words[0].endswith("/bin/java"):
            layer = re.search(r"([a-z-]*class-data)-\w+/classes\.jsa", Path(f"/proc/{process.pid}/maps").read_text())
            found[words[words.index("-cp") + 2].rpartition(".")[2]] = layer and layer[1]
    return found


def test_sparks_jvms_use_its_archive(own_server):
    run([HEARTH, "engines", "install"], OUTSIDE)
    own_server.create_cluster("pair", {"workerConfig": {"numInstances": 2}})
    for properties in {}, COLD:
        job = {"mainPythonFileUri": own_server.upload("hold.py", HOLD), "properties": properties}
        own_server.wait_for_output(own_server.submit("pair", {"pysparkJob": job}), "holding")
    mains = ["CoarseGrainedExecutorBackend", "Driver", "Master", "Metastore", "Resident", "Worker"]
    assert archives(own_server) == dict.fromkeys(mains, "class-data")


@pytest.mark.matrix
def test_hadoops_and_trinos_jvms_use_theirs(own_server):
    run([HEARTH, "engines", "install", "hadoop", "trino"], OUTSIDE)
    software = {"optionalComponents": ["TRINO"], "properties": {"dataproc:dataproc.allow.zero.workers": "true"}}
    own_server.create_cluster("lake", {"softwareConfig": software})
    queries = ["SELECT 'hold' || 'ing'", "SELECT count(*) FROM tpch.sf100000.lineitem"]
    for job in [
        {"hiveJob": {"queryList": {"queries": ["dfs -ls /", "SELECT concat('hold', 'ing')", "!sh sleep 600"]}}},
        {"trinoJob": {"queryList": {"queries": queries}}},
    ]:
        own_server.wait_for_output(own_server.submit("lake", job), "holding")
    assert archives(own_server) == {
        "Hdfs": "hadoop-class-data",
        "HiveJob": "hadoop-class-data",
        "Metastore": "class-data",
        "TrinoDriver": "trino-class-data",
        "TrinoService": "trino-server-class-data",
    }
