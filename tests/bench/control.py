"""The control plane: reads against a long history, request rates, start-up, memory and durable writes."""

import json
import os
import random
import subprocess
import sys
import time
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from statistics import median
from typing import Any

import psutil

from ..support.harness import HEARTH, REGION, Server, temporary_server
from . import history, transfer, wire
from .ours import cluster_config
from .report import MB, Row

FEW, MANY = 1_000, 100_000
PAGE = 20
CALLS = 1_000
# More than the server keeps in memory.
SCATTERED = 20_000
RATE_RUNS, RATE_SECONDS = 5, 1.5
# Below this share of its core, the server was waiting for the load generator.
SATURATED = 0.7
STARTS = 11
SUBMITS, SUBMITTERS = 2_000, 16


def run() -> list[Row]:
    progress("durable submits")
    with temporary_server() as server:
        model = one_real_job(server)
        submits = durable_submits(server)
    progress("a long history")
    with server_with(model, FEW) as few, server_with(model, MANY) as many:
        rows = [get_job(few, many), *list_jobs(few, many), *rates(many), *start_and_rest(many)]
    progress("a large object")
    return [*rows, submits, *transfer.run()]


def progress(step: str) -> None:
    print(f"control: {step}", file=sys.stderr, flush=True)


def one_real_job(server: Server) -> dict[str, Any]:
    config = cluster_config(0, warm=False)
    config["softwareConfig"]["properties"]["dataproc:dataproc.scheduler.max-concurrent-jobs"] = "1"
    server.create_cluster("bench", config)
    job_id = server.submit("bench", server.script("gate.py", server.folder / "log"))
    assert "through the gate" in server.result(job_id)
    return history.read_job(server.data_dir, job_id)


def durable_submits(server: Server) -> Row:
    """The jobs queue behind one that holds the cluster's only place, so no JVM competes with the server."""
    job = server.script("gate.py", server.folder / "log", server.folder / "never")
    server.wait_for_output(server.submit("bench", job), "at the gate")
    body = json.dumps({"job": {"placement": {"clusterName": "bench"}, **job}}).encode()
    request = wire.head(server, "POST", f"/v1/{REGION}/jobs:submit", len(body)) + body

    def submit(count: int) -> list[str]:
        accepted = []
        with wire.connect(server) as connection:
            for _ in range(count):
                connection.sendall(request)
                accepted.append(json.loads(wire.read_body(connection))["reference"]["jobId"])
        return accepted

    started = time.perf_counter()
    with ThreadPoolExecutor(SUBMITTERS) as pool:
        accepted = {job_id for ids in pool.map(submit, [SUBMITS // SUBMITTERS] * SUBMITTERS) for job_id in ids}
    seconds = time.perf_counter() - started
    server.kill()
    server.start(server.listen)
    assert len(accepted) == SUBMITS and accepted <= set(all_ids(server)), "an accepted job was lost"
    note = f"from {SUBMITTERS} connections; all {SUBMITS:,} were there after the server was killed"
    return Row("Durable submits", SUBMITS / seconds, None, "a second", higher_is_better=True, note=note)


def ids(page: dict[str, Any]) -> list[str]:
    return [job["reference"]["jobId"] for job in page["jobs"]]


def all_ids(server: Server) -> Iterator[str]:
    page = {"nextPageToken": ""}
    while "nextPageToken" in page:
        page = server.call("GET", f"{REGION}/jobs?pageSize=1000&pageToken={page['nextPageToken']}")
        yield from ids(page)


@contextmanager
def server_with(model: dict[str, Any], jobs: int) -> Iterator[Server]:
    with temporary_server() as server:
        server.kill()
        history.fill(server.data_dir, model, jobs)
        server.start(server.listen)
        yield server


def gets(server: Server, stored: int, count: int = CALLS) -> list[wire.Exchange]:
    """Of jobs from the whole history, each checked."""
    wanted = [history.job_id(index) for index in random.Random(1).sample(range(stored), count)]
    with wire.connect(server) as connection:
        exchanges = [wire.record(server, connection, f"/v1/{REGION}/jobs/{job_id}") for job_id in wanted]
    assert ids({"jobs": [json.loads(exchange.body) for exchange in exchanges]}) == wanted
    return exchanges


def get_job(few: Server, many: Server) -> Row:
    calls = {few: gets(few, FEW), many: gets(many, MANY)}
    # Otherwise both would answer from memory.
    for server in calls:
        server.kill()
        server.start(server.listen)
    return scaling("GetJob", calls)


def list_jobs(few: Server, many: Server) -> Iterator[Row]:
    def page(server: Server, stored: int, text: str, step: int | None) -> list[wire.Exchange]:
        with wire.connect(server) as connection:
            query = urllib.parse.urlencode({"filter": text, "pageSize": PAGE})
            exchange = wire.record(server, connection, f"/v1/{REGION}/jobs?{query}")
        matches = range(0, stored, step) if step else range(history.RARE)
        assert ids(json.loads(exchange.body)) == [history.job_id(index) for index in matches[::-1][:PAGE]], text
        return [exchange] * CALLS

    for name, text, step in [
        ("a common label", "status.state = NON_ACTIVE AND labels.team = t0", history.TEAMS),
        ("a rare label", "status.state = NON_ACTIVE AND labels.release = first", None),
        ("an early time", f'insertTime < "{history.submitted(history.RARE)}"', None),
    ]:
        yield scaling(f"ListJobs by {name}", {few: page(few, FEW, text, step), many: page(many, MANY, text, step)})


def scaling(name: str, calls: Mapping[Server, Sequence[wire.Exchange]]) -> Row:
    """Asks the server with few jobs and the one with many in turn, so that both meet the same noise."""
    with ExitStack() as stack:
        connections = [stack.enter_context(wire.connect(server)) for server in calls]
        pairs = zip(*calls.values(), strict=True)
        times = [list(map(wire.Exchange.seconds, pair, connections)) for pair in pairs]
    few, many = (median(side) * 1000 for side in zip(*times, strict=True))
    return Row(f"{name}, with {MANY:,} jobs beside {FEW:,}", many, few, "ms", 1.5)


@contextmanager
def on_one_core(server: Server) -> Iterator[None]:
    """Leaves the other cores to the load generator, which can then outpace the server."""
    if sys.platform != "linux":
        yield
        return
    cores = os.sched_getaffinity(0)
    server.kill()
    try:
        os.sched_setaffinity(0, {max(cores)})
        server.start(server.listen)
        os.sched_setaffinity(0, cores - {max(cores)} or cores)
        yield
    finally:
        os.sched_setaffinity(0, cores)


def rates(server: Server) -> list[Row]:
    return [get_job_rate(server, CALLS, 1 / 3), get_job_rate(server, SCATTERED, None)]


def get_job_rate(server: Server, polled: int, target: float | None) -> Row:
    """Replies for each second of the server's CPU time, so that any wait for the generator flatters neither side."""

    def load(exchanges: Sequence[wire.Exchange]) -> tuple[float, float]:
        process = psutil.Process(server.process.pid)
        before, started = sum(process.cpu_times()[:2]), time.perf_counter()
        replies = wire.saturate(server, exchanges, RATE_SECONDS)
        busy = sum(process.cpu_times()[:2]) - before
        return replies / busy, busy / (time.perf_counter() - started)

    with on_one_core(server), wire.connect(server) as connection:
        jobs, health = gets(server, MANY, polled), [wire.record(server, connection, "/healthz")]
        runs = [(*load(jobs), *load(health)) for _ in range(RATE_RUNS)]
    ours, our_share, baseline, baseline_share = map(median, zip(*runs, strict=True))
    return Row(
        f"GetJob of {polled:,} jobs in turn, beside /healthz",
        ours,
        baseline,
        "a second",
        target,
        higher_is_better=True,
        note=f"the server was {our_share:.0%} busy with GetJob and {baseline_share:.0%} with /healthz",
        void="" if min(our_share, baseline_share) >= SATURATED else "the server was not kept busy",
    )


def start_and_rest(server: Server) -> list[Row]:
    def start() -> float:
        server.kill()
        started = time.perf_counter()
        command = [HEARTH, "serve", "--listen", server.listen]
        server.process = subprocess.Popen(command, env=server.own_env, stderr=subprocess.DEVNULL)
        while server.process.poll() is None:
            with suppress(ConnectionRefusedError), wire.connect(server) as connection:
                wire.record(server, connection, "/healthz")
                wire.record(server, connection, f"/v1/{REGION}/jobs/{history.job_id(0)}")
                return time.perf_counter() - started
            time.sleep(0.001)
        raise AssertionError("the server did not start")

    ready = median(start() for _ in range(STARTS))
    time.sleep(2)
    resident = psutil.Process(server.process.pid).memory_info().rss
    return [
        Row(f"Start to the first GetJob, with {MANY:,} jobs", ready * 1000, None, "ms", 100),
        Row("Idle memory, without engines", resident / MB, None, "MB", 50),
    ]
