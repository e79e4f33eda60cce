"""What a trivial job costs the server itself, beside one idle cluster and beside many."""

import sys
import time

import psutil

from ..support.harness import JOBS, REGION, SINGLE_NODE, Server, temporary_server, wait_for
from .report import Row

PROGRAM = JOBS / "gate.py"
MANY = 300
RUNS = 30
TARGET = 2.0
# Longer than a cluster waits before its last pass after a job.
QUIET_SECONDS = 3
QUIET_CPU_SECONDS = 0.02


def run(jobs: int | None) -> list[Row]:
    with temporary_server() as server:
        add_clusters(server, ["busy", "idle-0"])
        # The first job starts the JVM that the others use.
        run_job(server, "first")
        few = cost(server, "few", jobs or RUNS)
        add_clusters(server, [f"idle-{number}" for number in range(1, MANY)])
        many = cost(server, "many", jobs or RUNS)
    return [Row(f"The server's CPU for a job, beside {MANY} idle clusters and one", many, few, "ms", TARGET)]


def add_clusters(server: Server, names: list[str]) -> None:
    print(f"idle: {len(names)} more clusters", file=sys.stderr, flush=True)
    requests = [{"clusterName": name, "config": SINGLE_NODE} for name in names]
    for operation in [server.call("POST", f"{REGION}/clusters", request) for request in requests]:
        server.succeeded(operation)


def run_job(server: Server, name: str) -> None:
    """Its end is seen in the state folder, since the answers to a polling client would count as the job's cost."""
    log = server.folder / name
    job_id = server.submit("busy", {"pysparkJob": {"mainPythonFileUri": PROGRAM.as_uri(), "args": [str(log)]}})
    unit = server.data_dir / "units" / f"{server.job(job_id)['jobUuid']}-driver-0"
    wait_for(lambda: log.exists() and not unit.exists(), f"job {job_id}")
    assert server.job(job_id)["status"]["state"] == "DONE"


def cost(server: Server, name: str, jobs: int) -> float:
    """In milliseconds for each job, with whatever the server goes on to do after the last."""
    before = cpu_seconds_at_rest(server)
    for number in range(jobs):
        run_job(server, f"{name}-{number}")
    return (cpu_seconds_at_rest(server) - before) / jobs * 1000


def cpu_seconds_at_rest(server: Server) -> float:
    process = psutil.Process(server.process.pid)
    while True:
        before = sum(process.cpu_times()[:2])
        time.sleep(QUIET_SECONDS)
        now: float = sum(process.cpu_times()[:2])
        if now - before <= QUIET_CPU_SECONDS:
            return now
