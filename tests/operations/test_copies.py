"""A state folder that is copied, moved or restored is whole, and changes nothing of the original's."""

import json
import shutil
import tarfile
from contextlib import closing, contextmanager
from urllib.parse import quote

import pytest

from ..support import postgres
from ..support.azure import CLUSTER, PARENT, SPEC, Kubernetes, wait_for_state
from ..support.harness import (
    FEW_TASKS,
    HEARTH,
    OUTSIDE,
    REGION,
    SINGLE_NODE,
    Server,
    end_units,
    processes_of,
    run,
    wait_for,
)
from ..support.kubeconfig import write_kubeconfig
from ..support.metastore import SHARING, sql

ICEBERG = {
    "spark.jars.packages": "org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.6.1",
    "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "spark.sql.catalog.spark_catalog": "org.apache.iceberg.spark.SparkSessionCatalog",
    "spark.sql.catalog.spark_catalog.type": "hive",
}
DELTA = {
    "spark.jars.packages": "io.delta:delta-spark_2.12:3.3.2",
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    # Delta's own queries are most of the time, and are tiny here.
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.codegen.wholeStage": "false",
}


def answers(server, cluster, *statements, properties=None):
    job = server.script("statements.py", *statements, properties=FEW_TASKS | (properties or {}))
    output = server.result(server.submit(cluster, job))
    return json.loads(output.split("answers: ")[1].splitlines()[0])


def start(folder, *flags):
    """A copy has a store of its own only on SQLite."""
    return closing(Server(folder, *flags, database=""))


def copy(server, folder):
    folder.mkdir()
    # A daemon's temporary files may go meanwhile, which cp complains of.
    run(["cp", "-a", server.data_dir, folder], OUTSIDE, check=False)
    return start(folder, *server.flags)


def restore(server, folder):
    folder.mkdir()
    assert "lacks" not in server.hearth("backup", folder / "backup.tar").stderr
    run([HEARTH, "restore", folder / "backup.tar", "--data-dir", folder / "state"], OUTSIDE)
    return start(folder, *server.flags)


@contextmanager
def undisturbed(server):
    """Its daemons, and the files of its tables and of HDFS, stay as they are."""

    def look():
        daemons = {it.pid for it in processes_of(server.data_dir / "units") if "-driver-" not in it.info["cwd"]}
        files = [*server.data_dir.glob("clusters/*/warehouse/**/*"), *server.data_dir.glob("clusters/**/blk_*")]
        return daemons, {file: file.is_file() and file.read_bytes() for file in files}

    before = look()
    yield
    assert look() == before


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with start(tmp_path_factory.mktemp("original"), "--warm-memory=0") as server:
        server.create_cluster("own", SINGLE_NODE)
        server.create_cluster("sharing", SHARING)
        rows = "AS SELECT id AS n, id % 2 AS odd FROM range(4)"
        answers(
            server,
            "own",
            "CREATE DATABASE other",
            f"CREATE TABLE parts USING parquet PARTITIONED BY (odd) {rows}",
            f"CREATE TABLE other.plain USING parquet {rows}",
            f"CREATE TABLE on_hdfs USING csv LOCATION '/on_hdfs' {rows}",
            "STREAM other.plain INTO streamed",
        )
        tables = [f"CREATE TABLE {name} USING parquet PARTITIONED BY (odd) {rows}" for name in ["shared", "appended"]]
        answers(server, "sharing", *tables)
        yield server


def change_own_tables(server):
    found = answers(
        server,
        "own",
        "INSERT INTO parts VALUES (5, 1)",
        "INSERT INTO on_hdfs VALUES (6, 0)",
        "INSERT INTO other.plain VALUES (7, 1)",
        "STREAM other.plain INTO streamed",
        "CREATE TABLE other.later USING parquet AS SELECT n FROM other.plain",
        "DROP TABLE other.plain",
        *(f"SELECT n FROM {table}" for table in ["parts", "on_hdfs", "other.later", "streamed"]),
        "SELECT input_file_name() FROM streamed",
    )
    assert found[:4] == [[0, 1, 2, 3, 5], [0, 1, 2, 3, 6], [0, 1, 2, 3, 7], [0, 1, 2, 3, 7]]
    assert all(str(server.data_dir) in file for file in found[4])
    assert not list(server.data_dir.glob("clusters/*/warehouse/other.db/plain"))


def test_a_copy_changes_only_itself_and_can_be_moved_from_under_its_daemons(original, tmp_path):
    with undisturbed(original), copy(original, tmp_path / "copy") as server:
        change_own_tables(server)
        server.kill()
        (tmp_path / "copy").rename(tmp_path / "moved")
        try:
            with start(tmp_path / "moved", *server.flags) as moved:
                assert not processes_of(server.data_dir)
                assert answers(moved, "own", "SELECT n FROM parts") == [[0, 1, 2, 3, 5]]
                assert "was copied" in moved.log() and "was moved" in moved.log()
                assert not (tmp_path / "copy").exists()
        finally:
            end_units(tmp_path / "moved/state")


def test_a_backup_has_the_tables_and_restores_beside_the_original(original, tmp_path):
    with undisturbed(original), restore(original, tmp_path / "restored") as server:
        found = answers(server, "sharing", "INSERT INTO shared VALUES (5, 1)", "SELECT n FROM shared")
        assert found == [[0, 1, 2, 3, 5]]
        change_own_tables(server)
    assert not list(original.data_dir.glob("clusters/.backup-*"))
    with tarfile.open(tmp_path / "restored/backup.tar") as archive:
        assert all(entry.isfile() or entry.isdir() for entry in archive)


def test_an_append_to_another_jobs_partitioned_table_logs_no_lost_connection(original):
    assert "lost connection" not in sql(original, "sharing", "INSERT INTO appended VALUES (7, 1)")


@pytest.mark.full
def test_an_iceberg_table_with_deleted_rows_follows_its_folder(original, tmp_path):
    table = "ice USING iceberg TBLPROPERTIES ('format-version' = '2', 'write.delete.mode' = 'merge-on-read')"
    made = [f"CREATE TABLE {table} AS SELECT id AS n FROM range(0, 4, 1, 1)", "DELETE FROM ice WHERE n = 2"]
    answers(original, "own", *made, properties=ICEBERG)
    with undisturbed(original), copy(original, tmp_path / "copy") as server:
        changes = ["INSERT INTO ice VALUES 5", "SELECT n FROM ice", "SELECT file_path FROM default.ice.all_files"]
        rows, files = answers(server, "own", *changes, "DROP TABLE ice PURGE", properties=ICEBERG)
        assert rows == [0, 1, 3, 5]
        assert any("deletes" in file for file in files) and all(str(server.data_dir) in file for file in files)


@pytest.mark.matrix
def test_a_delta_tables_shallow_clones_follow_their_folder(original, tmp_path):
    answers(
        original,
        "own",
        "CREATE TABLE whole USING delta TBLPROPERTIES ('delta.enableDeletionVectors' = 'true') "
        "AS SELECT id AS n FROM range(0, 4, 1, 1)",
        "DELETE FROM whole WHERE n = 2",
        "CREATE TABLE cloned SHALLOW CLONE whole",
        "CREATE TABLE sidecars SHALLOW CLONE whole TBLPROPERTIES ('delta.checkpointPolicy' = 'v2')",
        properties=DELTA,
    )
    with undisturbed(original), copy(original, tmp_path / "a copy") as server:
        clones = ["cloned", "sidecars"]
        reads = [f"SELECT {what} FROM {clone}" for what in ["n", "DISTINCT _metadata.file_path"] for clone in clones]
        found = answers(server, "own", *reads, properties=DELTA)
        assert found[:2] == [[0, 1, 3]] * 2
        assert all(quote(str(server.data_dir)) in file for (file,) in found[2:])
        logs = [*server.data_dir.glob("clusters/*/warehouse/*/_delta_log/**/[!.]*.*")]
        assert any(file.parent.name == "_sidecars" for file in logs)
        for file in logs:
            assert str(original.data_dir).encode() not in file.read_bytes(), file
            assert file.stat().st_mtime == (original.data_dir / file.relative_to(server.data_dir)).stat().st_mtime


def test_a_copy_initializes_its_clusters_again_in_its_own_folder(tmp_path):
    with start(tmp_path, "--unconfined-init-actions") as first:
        action = first.upload("note.sh", f"#!/bin/sh\npython -c 'import sys; print(sys.prefix)' >> {tmp_path}/ran\n")
        uuid = first.create_cluster("custom", {**SINGLE_NODE, "initializationActions": [{"executableFile": action}]})[
            "clusterUuid"
        ]
        expected = [f"{first.data_dir}/clusters/{uuid}/python"]
        for make in [copy, restore]:
            with make(first, tmp_path / make.__name__) as server:
                expected.append(f"{server.data_dir}/clusters/{uuid}/python")
                wait_for(lambda: list(server.data_dir.glob(f"units/{uuid}-yarn-*/lock")), "the services", seconds=60)
                wait_for(lambda: (tmp_path / "ran").read_text().split() == expected, "the action", seconds=60)
                assert server.call("GET", f"{REGION}/clusters/custom")["status"]["state"] == "RUNNING"


@pytest.mark.parametrize("file", ["outside.db", "state/inside.db"])
def test_a_copy_that_would_share_its_database_is_refused(tmp_path, file):
    database = f"sqlite:{tmp_path}/{file}"
    with closing(Server(tmp_path, database=database)) as server:
        shutil.copytree(server.data_dir, tmp_path / "copy")
        command = [HEARTH, "serve", "--data-dir", tmp_path / "copy", "--database", database, "--listen=127.0.0.1:0"]
        refusal = run(["timeout", "20", *command], OUTSIDE, check=False)
        assert refusal.returncode == 1 and f"is a copy of {server.data_dir}" in refusal.stderr


def kubernetes(server):
    cluster = wait_for_state(server, "RUNNING")
    pki = server.data_dir / "clusters" / cluster["uid"] / "pki"
    return Kubernetes(cluster["endpoint"], pki / "ca.crt", certificate=(pki / "hearth.crt", pki / "hearth.key"))


def test_kubernetes_objects_are_restored_and_a_copy_leaves_the_originals_pods_alone(tmp_path):
    secrets, pods = "/api/v1/namespaces/default/secrets", "/api/v1/namespaces/default/pods"
    with start(tmp_path) as first:
        first.succeeded(first.call("POST", f"{PARENT}/azureClusters?azureClusterId=real", SPEC))
        api = kubernetes(first)
        kept = api.call("POST", secrets, {"metadata": {"name": "kept"}, "stringData": {"word": "hidden"}})
        with restore(first, tmp_path / "restored") as server:
            own = kubernetes(server)
            assert own.url != api.url and own.call("GET", f"{secrets}/kept")["data"] == kept["data"]
            own.call("DELETE", f"{secrets}/kept")
            assert server.call("GET", f"{CLUSTER}/jwks") == first.call("GET", f"{CLUSTER}/jwks")
        assert api.call("GET", f"{secrets}/kept") == kept

        certificate, key = map(str, api.session.cert)
        credentials = {"client-certificate": certificate, "client-key": key}
        kubeconfig = write_kubeconfig(tmp_path, api.url, api.session.verify, credentials)
        (tmp_path / "user").mkdir()
        with start(tmp_path / "user", f"--kubernetes=k={kubeconfig}", "--batch-target=k/default") as user:
            batch = {"pysparkBatch": {"mainPythonFileUri": user.upload("empty.py", "")}}
            user.call("POST", f"{PARENT}/batches?batchId=waiting", batch)
            name = f"{PARENT}/batches/waiting"
            wait_for(lambda: "nodes" in user.call("GET", name).get("stateMessage", ""), "the pod to wait for a node")
            (pod,) = api.call("GET", pods)["items"]
            with copy(user, tmp_path / "copy") as server:
                wait_for(lambda: server.call("GET", name)["state"] == "FAILED", "the copy's batch to fail", seconds=30)
                assert "stay with the original" in server.call("GET", name)["stateMessage"]
                server.call("DELETE", name)
            (still,) = api.call("GET", pods)["items"]
            assert still["metadata"]["uid"] == pod["metadata"]["uid"] and "deletionTimestamp" not in still["metadata"]
            assert user.call("GET", name)["state"] == "PENDING"


def test_no_server_starts_before_the_one_that_has_the_restored_files(tmp_path):
    with start(tmp_path) as first:
        first.create_cluster("home", SINGLE_NODE)
        first.hearth("backup", tmp_path / "backup.tar")
    flags = [f"--objects={tmp_path}/objects"]
    env = {**OUTSIDE, "HEARTH_DATABASE": postgres.shared().new_database()}
    run([HEARTH, "restore", tmp_path / "backup.tar", "--data-dir", tmp_path / "restored", *flags], env)
    other = ["timeout", "20", HEARTH, "serve", "--listen=127.0.0.1:0", "--data-dir", tmp_path / "other", *flags]
    assert "start that one first" in run(other, env, check=False).stderr
