"""`cargo xtask soak`: small jobs in a row on one cluster, which must use no more near the end than near the start."""

import argparse
import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any

import psutil

from ..support.harness import HEARTH, OUTSIDE, Server
from . import meter, report
from .ours import running_cluster
from .work import PROGRAMS, expecting

WAYS = ["parquet", "table", "udf", "join", "rdd"]
QUERIES = {
    "table": [
        "CREATE TABLE t${n} USING parquet AS SELECT id FROM range(${n})",
        "SELECT concat('answer ', sum(id)) FROM t${n}",
        "DROP TABLE t${n}",
    ],
    "join": [
        "CREATE TEMPORARY VIEW numbers AS SELECT id, id % ${n} AS key FROM range(${n})",
        "SELECT concat('answer ', sum(a.id)) FROM numbers a JOIN numbers b USING (key)",
    ],
}
# The optimiser evaluates this in the driver.
WHICH_JVM = "SELECT concat('jvm ', reflect('java.lang.ProcessHandle', 'current')) FROM VALUES (0)"
# Jobs' records and output are kept until they are deleted, and executors' logs for an hour.
KEPT = ["store", "storage", "executors"]
LEAST_JOBS = 5 * len(WAYS)


@dataclass(frozen=True)
class Gauge:
    """It is flat if its late value is at most `factor` times its early one, plus `slack`."""

    name: str
    factor: float
    slack: float = 0


Sample = dict[Gauge, float]
SECONDS = Gauge("Seconds for a job", 1.2)


def nth_job(number: int, folder: Path) -> tuple[dict[str, Any], int]:
    """A job that differs from every other, and its answer."""
    way, count = WAYS[number % len(WAYS)], 10_000 + number
    if way in QUERIES:
        queries = {"queries": [WHICH_JVM, *QUERIES[way]]}
        job: dict[str, Any] = {"sparkSqlJob": {"queryList": queries, "scriptVariables": {"n": str(count)}}}
    else:
        args = [way, str(count), folder.as_uri()]
        job = {"pysparkJob": {"mainPythonFileUri": (PROGRAMS / "soak.py").as_uri(), "args": args}}
    return job, sum(range(count))


def disk_bytes(state: Path) -> int:
    total = 0
    for folder, folders, files in os.walk(state):
        folders[:] = [name for name in folders if name not in KEPT]
        for name in folders + files:
            with contextlib.suppress(FileNotFoundError):
                total += Path(folder, name).lstat().st_blocks * 512
    return total


def sample(server: Server) -> Sample:
    used: dict[str, list[tuple[int, int, int]]] = {"Server": [], "Warm JVMs": [], "Other processes": []}
    for process in meter.Tree().processes():
        # A process that has ended and is not yet reaped refuses to be read.
        with contextlib.suppress(psutil.NoSuchProcess, psutil.AccessDenied):
            if process.status() != psutil.STATUS_ZOMBIE:
                group = "Warm JVMs" if "hearth.Resident" in process.cmdline() else "Other processes"
                group = "Server" if process.pid == server.process.pid else group
                used[group].append((process.memory_info().rss, process.num_threads(), process.num_fds()))
    found: Sample = {}
    for group, processes in used.items():
        found[Gauge(f"{group}: memory, MB", 1.1, 5)] = sum(process[0] for process in processes) / report.MB
        found[Gauge(f"{group}: threads", 1.1, 4)] = sum(process[1] for process in processes)
        found[Gauge(f"{group}: open files", 1.05, 4)] = sum(process[2] for process in processes)
    found[Gauge("Disk, less records, buckets and logs, MB", 1.1, 2)] = disk_bytes(server.data_dir) / report.MB
    return found


def level(gauge: Gauge, window: Sequence[Sample]) -> float:
    """The kinds of job differ, so each has a median of its own."""
    return mean(median(found[gauge] for found in window[kind :: len(WAYS)]) for kind in range(len(WAYS)))


def judge(samples: Sequence[Sample]) -> bool:
    """Compares the last fifth with the second. In the first, JVMs compile their code and size their heaps."""
    size = len(samples) // 5
    lines = [["", f"Jobs {size + 1} to {2 * size}", f"Jobs {len(samples) - size + 1} to {len(samples)}", "Limit", ""]]
    flat = True
    for gauge in samples[0]:
        early, late = level(gauge, samples[size : 2 * size]), level(gauge, samples[-size:])
        limit = early * gauge.factor + gauge.slack
        flat &= late <= limit
        lines.append([gauge.name, *map(report.number, (early, late, limit)), "flat" if late <= limit else "GREW"])
    print(report.table(lines))
    return flat


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask soak")
    parser.add_argument("--jobs", type=int, default=400)
    parser.add_argument("--workers", type=int, default=0)
    options = parser.parse_args()
    if options.jobs < LEAST_JOBS:
        parser.error(f"--jobs must be at least {LEAST_JOBS}")

    subprocess.run([HEARTH, "engines", "install"], env=OUTSIDE, check=True)
    meter.adopt_orphans()
    print(f"Machine: {report.machine()}\n", flush=True)
    samples: list[Sample] = []
    jvms: set[str] = set()
    with running_cluster(options.workers, warm=True) as cluster:
        cluster.wait_until_idle()
        for number in range(options.jobs):
            job, answer = nth_job(number, cluster.server.folder / "numbers")
            seconds, output = cluster.run_job(job)
            expecting([str(answer)])(output)
            (jvm,) = re.findall(r"^jvm (\d+)$", output, re.MULTILINE)
            jvms.add(jvm)
            samples.append({SECONDS: seconds, **sample(cluster.server)})
            figures = " ".join(map(report.number, samples[-1].values()))
            print(f"job {number + 1}, {WAYS[number % len(WAYS)]}, JVM {jvm}: {figures}", file=sys.stderr)
    flat = judge(samples)
    print(f"\nDriver JVMs that served the {options.jobs} jobs: {len(jvms)}")
    return int(not flat)


if __name__ == "__main__":
    sys.exit(main())
