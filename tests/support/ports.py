"""The listening sockets of a test's own server, and how each answers a caller that has no secret, or is
another user."""

import json
import os
import socket
import ssl
import struct
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from .harness import OUTSIDE, ROOT, processes_of, run

UNIX_LISTENING = 1 << 16
NOBODY = 65534


def exchange(port, request, wrap=lambda connection: connection, then_close=False):
    """All that the port says before it hangs up. Some keep the connection after a refusal."""
    answer = b""
    with wrap(socket.create_connection(("127.0.0.1", port), timeout=60)) as connection, suppress(ConnectionError):
        connection.sendall(request)
        if then_close:
            connection.shutdown(socket.SHUT_WR)
        while not is_401(answer) and (more := connection.recv(4096)):
            answer += more
    return answer


def get(port, path="/", headers="", **options):
    request = f"GET {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\r\n"
    return exchange(port, request.encode(), **options)


def is_401(answer):
    return answer.startswith(b"HTTP/1.1 401")


def unverified(connection):
    """The question is whom the port lets in, not who it is."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context.wrap_socket(connection)


def refuses_web(port):
    return is_401(get(port))


def refuses_api(port):
    return is_401(get(port, "/v1/projects/local/regions/us-central1/clusters"))


def refuses_https(port):
    return is_401(get(port, "/api", wrap=unverified))


def refuses_handshake(port):
    try:
        get(port, "/version", wrap=unverified)
    except ssl.SSLError as error:
        return "CERTIFICATE" in error.reason
    return False


def refuses_spark_rpc(port):
    # A frame's length, the type of a request, its id and the length of its body.
    request = struct.pack(">qbqi", 21 + 16, 3, 1, 16) + bytes(16)
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection, suppress(ConnectionError):
        connection.sendall(request)
        return b"Expected SaslMessage" in connection.makefile("rb").read(120)
    return False


def refuses_py4j(port):
    return b"Authentication error" in exchange(port, b"r\nu\njava\nrj\ne\n")


def refuses_accumulators(port):
    """It would acknowledge this empty update with a byte, after the right secret of 64 characters."""
    return exchange(port, b"x" * 64 + bytes(4), then_close=True) == b""


def refuses_python_worker(port):
    return exchange(port, struct.pack(">i", 5) + b"wrong").endswith(b"err")


def refuses_shuffle(port):
    answer = get(port, "/mapOutput?job=job_1_0001&reduce=0&map=a", "name: mapreduce\r\nversion: 1.0.0\r\n")
    return is_401(answer) and b"mapreduce" in answer


def call_as(user, port, family=socket.AF_INET):
    """A socket is the user's who made it. This needs root."""
    os.seteuid(user)
    try:
        connection = socket.socket(family)
    finally:
        os.seteuid(0)
    connection.settimeout(60)
    connection.connect(("127.0.0.1" if family == socket.AF_INET else "::ffff:127.0.0.1", port))
    return connection


def hangs_up_on(user, port):
    """Each of these protocols waits for its client to speak first. Java's clients have sockets of either family."""
    for family in [socket.AF_INET, socket.AF_INET6][: 1 + Path("/proc/net/tcp6").exists()]:
        with call_as(user, port, family) as connection, suppress(ConnectionResetError):
            if connection.recv(1):
                return False
    return True


def only_for_own_user(is_of_kind):
    def refuses_strangers(port):
        return is_of_kind(port) and hangs_up_on(NOBODY, port) and is_of_kind(port)

    return refuses_strangers


def is_hadoop_rpc(port):
    return b"Hadoop IPC port" in get(port)


def refuses_hadoop_rpc(port):
    # Version 9, with no authentication.
    return is_hadoop_rpc(port) and b"SIMPLE authentication is not enabled" in exchange(
        port, b"hrpc\x09\x00\x00", then_close=True
    )


def is_block_transfer(port):
    """It hangs up on any other protocol."""
    return get(port) == b""


def thrift_call(method, arguments=b""):
    return struct.pack(">Ii", 0x80010001, len(method)) + method + bytes(4) + arguments + bytes(1)


def is_metastore(port):
    return b"default" in exchange(port, thrift_call(b"get_all_databases"), then_close=True)


def refuses_other_users(folder):
    # From inside the unit's folder, so that the refusal is its own and not that of the test's folder.
    script = "import os, socket; door = socket.socket(socket.AF_UNIX); os.setuid(65534); door.connect('socket')"
    return "PermissionError" in run([sys.executable, "-c", script], OUTSIDE, check=False, cwd=folder).stderr


def rows(workers):
    """For each process, the manual's rows: how to know one's ports, and how many it has. The first that fits counts."""
    spark_daemon = {"Web pages": (refuses_web, 1), "RPC": (refuses_spark_rpc, 1)}
    own_users_rpc = only_for_own_user(is_hadoop_rpc)
    return {
        "Server": {"APIs, storage, gateway and proxy": (refuses_api, 1)},
        "Spark master": spark_daemon,
        "Spark worker": spark_daemon,
        "Spark driver": {
            "Web pages": (refuses_web, 1),
            "Python's gateway": (refuses_py4j, 1),
            "RPC and block manager": (refuses_spark_rpc, 2),
        },
        "Spark executor": {"Block manager": (refuses_spark_rpc, 1)},
        "PySpark program": {"Accumulators": (refuses_accumulators, 1)},
        "PySpark daemon": {"Python workers": (refuses_python_worker, 1)},
        "Warm JVM": {"Unix socket": (refuses_other_users, 1)},
        "History server": {"Web pages": (refuses_web, 2)},
        "Trino": {"Queries and web pages": (refuses_web, 2)},
        "Metastore": {"Thrift": (only_for_own_user(is_metastore), 1)},
        "HDFS": {
            # The held port, the name node's, and two for each data node.
            "Web pages and WebHDFS": (refuses_web, 2 + 2 * workers),
            "RPC of the name node and data nodes": (own_users_rpc, 1 + workers),
            "Block transfer": (only_for_own_user(is_block_transfer), workers),
        },
        "YARN": {
            "Web pages": (refuses_web, 3 + workers),
            "RPC of the scheduler and containers": (refuses_hadoop_rpc, 1 + workers),
            "RPC for clients, administrators, job history and localizers": (own_users_rpc, 4 + workers),
            "Shuffle": (refuses_shuffle, workers),
        },
        "MapReduce master": {"RPC for tasks": (refuses_hadoop_rpc, 1), "RPC for clients": (own_users_rpc, 1)},
        "etcd": {"Clients and peers": (refuses_handshake, 2)},
        "Kubernetes API server": {"HTTPS": (refuses_https, 1)},
    }


PROGRAMS = {
    "serve": "Server",
    "hearth.Master": "Spark master",
    "org.apache.spark.deploy.worker.Worker": "Spark worker",
    "hearth.Driver": "Spark driver",
    "org.apache.spark.executor.CoarseGrainedExecutorBackend": "Spark executor",
    "hold_task.py": "PySpark program",
    "pyspark.daemon": "PySpark daemon",
    "hearth.History": "History server",
    "hearth.TrinoService": "Trino",
    "hearth.Metastore": "Metastore",
    "hearth.Hdfs": "HDFS",
    "hearth.Yarn": "YARN",
    "hearth.AppMaster": "MapReduce master",
    "etcd": "etcd",
    "kube-apiserver": "Kubernetes API server",
}


def unit_of(process):
    return Path(process.environ()["HEARTH_REPORT_FILE"]).parent


def role(process):
    words = [word.rpartition("/")[2] for word in process.cmdline()]
    if "hearth.Resident" in words:
        return "Spark executor" if "executor" in unit_of(process).name else "Spark driver"
    return next((PROGRAMS[word] for word in words if word in PROGRAMS), " ".join(words))


def own_processes(server):
    """Descendants count too, whatever they have made of their environment."""
    found = {psutil.Process(server.process.pid), *processes_of(server.data_dir / "units")}
    for process in found.copy():
        with suppress(psutil.NoSuchProcess):
            found.update(process.children(recursive=True))
    return sorted(found, key=psutil.Process.create_time)


def listening(server):
    """For each process, its role and what it listens on: ports, or the folder of a Unix socket."""
    table = [line.split() for line in Path("/proc/net/unix").read_text().splitlines()[1:]]
    unix = {f"socket:[{row[6]}]" for row in table if int(row[3], 16) & UNIX_LISTENING}
    seen = set()
    for process in own_processes(server):
        # What ends meanwhile was a task or a probe's worker, and a daemon that did is missed by its row.
        with suppress(psutil.NoSuchProcess, FileNotFoundError):
            ports = set()
            for it in process.net_connections("inet"):
                assert it.type == socket.SOCK_STREAM or it.raddr or not it.laddr, f"{role(process)} listens on {it}"
                if it.status == psutil.CONN_LISTEN:
                    assert it.laddr.ip.removeprefix("::ffff:") == "127.0.0.1", f"{role(process)} listens on {it}"
                    ports.add(it.laddr.port)
            doors = unix & set(links(Path(f"/proc/{process.pid}/fd")))
            # A child may have inherited its parent's.
            ports, doors = ports - seen, doors - seen
            seen |= ports | doors
            if ports:
                yield role(process), sorted(ports)
            if doors:
                is_warm = "hearth.Resident" in process.cmdline()
                yield ("Warm JVM", [unit_of(process)] * len(doors)) if is_warm else (f"{role(process)}'s socket", [])


def links(folder):
    for link in folder.iterdir():
        with suppress(FileNotFoundError):
            yield str(link.readlink())


def manual():
    """Whether the manual calls it the server's user's alone, for each process and port."""
    lines = (ROOT / "docs/reference/ports.md").read_text().splitlines()
    cells = [line.strip("| ").split(" | ") for line in lines if line.count(" | ") == 2][1:]
    return {(process, port): guard.startswith("[The caller's user]") for process, port, guard in cells}


def check_ports(server, workers):
    known = rows(workers)
    probes = {(process, port): probe for process in known for port, (probe, _) in known[process].items()}
    assert all(probe.__name__.startswith("refuses_") for probe in probes.values())
    assert manual() == {row: probe.__name__ == "refuses_strangers" for row, probe in probes.items()}

    found = list(listening(server))
    assert {process for process, _ in found} == known.keys(), {process for process, _ in found} ^ known.keys()
    faults = {}
    for process, ports in found:
        own = known[process]
        fits = Counter(next((name for name, (probe, _) in own.items() if probe(port)), "unknown") for port in ports)
        if fits != {name: number for name, (_, number) in own.items()}:
            faults[process] = fits
    assert not faults, json.dumps(faults, indent=1)


def makes_archive(process):
    """A class-data archive is made in the engine cache, and holds nothing of any job's."""
    return any(it.cmdline()[1:3] == ["engines", "archive"] for it in [process, *process.parents()])


def exposed_files(server):
    """What the server's processes work in, or have open for writing, that is in no private folder of its own."""
    private = [folder for folder in server.data_dir.iterdir() if folder.is_dir() and not folder.stat().st_mode & 0o077]
    paths = set()
    for process in own_processes(server):
        with suppress(psutil.NoSuchProcess):
            if process.pid != server.process.pid and "shim" not in process.cmdline() and not makes_archive(process):
                paths.add(process.cwd())
                paths.update(file.path for file in process.open_files() if file.flags & os.O_ACCMODE != os.O_RDONLY)
    return {path for path in paths if not any(Path(path).is_relative_to(folder) for folder in private)}
