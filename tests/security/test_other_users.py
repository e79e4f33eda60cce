"""The host's other users get nothing from a cluster's ports or files. tests/console/test_web.py tries every port."""

import socket
import struct
from contextlib import suppress
from pathlib import Path

import pytest

from ..support.harness import SINGLE_NODE, processes_of
from ..support.ports import NOBODY, call_as, exchange, hangs_up_on, is_metastore, role, thrift_call

pytestmark = pytest.mark.full

# The first field of a call, as a struct whose own first field is the name.
DATABASE = struct.pack(">bhbhi", 12, 1, 11, 1, 7) + b"planted" + bytes(1)


def services(server, cluster):
    """The held port of each of a cluster's services, by the name of its unit."""
    held = {}
    for process in processes_of(server.cluster(cluster)["clusterUuid"]):
        if "shim" in process.info["cmdline"]:
            ports = [it.laddr.port for it in process.net_connections("tcp") if it.status == "LISTEN"]
            held |= {Path(process.info["cmdline"][-1]).name: port for port in ports}
    return held


def check_metastore(server, cluster):
    held = services(server, cluster)
    (port,) = [port for unit, port in held.items() if "metastore" in unit]
    assert len(held) >= 3 and all(hangs_up_on(NOBODY, port) for port in held.values())
    assert services(server, cluster) == held, "no daemon has taken its port"

    def plant():
        with call_as(NOBODY, port) as connection, suppress(ConnectionError):
            connection.sendall(thrift_call(b"create_database", DATABASE))

    # The stranger's calls wait in line behind this one, and their sockets are closed by the time that they are taken.
    with socket.create_connection(("127.0.0.1", port)):
        plant()
        assert is_metastore(port)
    plant()
    assert hangs_up_on(NOBODY, port)
    assert b"planted" not in exchange(port, thrift_call(b"get_all_databases"), then_close=True)
    exchange(port, thrift_call(b"create_database", DATABASE), then_close=True)
    assert b"planted" in exchange(port, thrift_call(b"get_all_databases"), then_close=True)


def test_a_stranger_neither_starts_the_metastore_nor_calls_it(server, single):
    check_metastore(server, single)


def test_the_same_holds_on_the_newest_java_and_in_the_namespace_of_a_cluster_with_actions(server):
    config = {
        "softwareConfig": {**SINGLE_NODE["softwareConfig"], "imageVersion": "3.0"},
        "initializationActions": [{"executableFile": server.upload("nothing.sh", "#!/bin/sh\n")}],
    }
    uuid = server.create_cluster("viewed", config)["clusterUuid"]
    check_metastore(server, "viewed")
    (java,) = [process for process in processes_of(uuid) if process.name() == "java" and role(process) == "Metastore"]
    assert Path(f"/proc/{java.pid}/uid_map").read_text().split()[2:] == ["1"]
    server.delete_cluster("viewed")


def test_mapreduce_in_a_driver_stages_its_job_in_the_jobs_own_folder(server, single):
    arguments = ["-mapper", "sh where.sh", "-numReduceTasks", "0"]
    arguments += ["-input", server.upload("line.txt", "one"), "-output", "gs://tests/staged"]
    job = {"mainJarFileUri": "file:///usr/lib/hadoop/hadoop-streaming.jar", "args": arguments}
    job["fileUris"] = [server.upload("where.sh", "cat >/dev/null; printenv mapreduce_job_dir")]
    server.result(server.submit(single, {"hadoopJob": {**job, "properties": {"mapreduce.framework.name": "local"}}}))
    assert server.download("gs://tests/staged/part-00000").decode().startswith(f"file:{server.data_dir}/units/")
