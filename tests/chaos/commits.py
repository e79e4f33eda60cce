"""The second part of `cargo xtask chaos`: kills or pauses the server while Spark commits, and reads each table back."""

import argparse
import random
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..support.harness import SINGLE_NODE, Server, free_ports
from .workflows import in_new_folder

ROWS, PARTITIONS = 300, 150
# Longer than the connector waits for a reply.
PAUSE_SECONDS = 7
# A server for each, side by side, so that one works while another is paused.
PLACES = {"state folder": [], "shared folder": ["--objects={}"], "mounted folder": ["--bucket=tables={}"]}
ATTEMPTS = 3
# These make the creation of a tiny file cheaper, and leave the commit as it is.
THRIFT = {
    "spark.hadoop.fs.gs.create.items.conflict.check.enable": "false",
    "spark.hadoop.fs.gs.outputstream.buffer.size": "4096",
    "spark.hadoop.fs.gs.outputstream.pipe.buffer.size": "4096",
    "spark.hadoop.fs.gs.outputstream.upload.chunk.size": "262144",
}


@dataclass
class Write:
    place: str
    blow: str
    fault: str | None


def objects(server: Server, prefix: str, limit: int = 1000) -> list[dict[str, Any]]:
    page = server.call("GET", f"/storage/v1/b/tables/o?prefix={prefix}&maxResults={limit}")
    return list(page.get("items", []))


def await_commit(server: Server, job: str, table: str, chance: random.Random) -> None:
    """Until the task has moved its first files, or the job has moved a partition in the first half of its order."""
    early = sorted(map(str, range(PARTITIONS)))[: PARTITIONS // 2]
    # The task's commit is much the shorter, and each look costs the server time.
    sign, seconds = ("_temporary/0/task_", 0.1) if chance.random() < 0.3 else (f"k={chance.choice(early)}/", 0.3)
    while not server.job(job).get("done"):
        for _ in range(10):
            if objects(server, f"{table}/{sign}", limit=1):
                return
            time.sleep(seconds)


def await_change(server: Server) -> None:
    """Most of a commit's requests only read. A blow just as the database changes takes away the reply to a move."""
    log, deadline = server.data_dir / "store/hearth.db-wal", time.monotonic() + 3
    before = log.stat().st_mtime_ns
    while log.stat().st_mtime_ns == before and time.monotonic() < deadline:
        time.sleep(0.0002)


def strike(server: Server, blow: str) -> datetime:
    """Returns a time at which the server was not working."""
    if blow == "kill":
        server.kill()
        struck = datetime.now(UTC)
        server.start(server.listen)
    else:
        server.process.send_signal(signal.SIGSTOP)
        struck = datetime.now(UTC)
        time.sleep(PAUSE_SECONDS)
        server.process.send_signal(signal.SIGCONT)
    return struck


def audit(server: Server, job: str, table: str) -> str | None:
    if (status := server.ended(job)["status"])["state"] != "DONE":
        return f"{table} is {status['state']}: {status.get('details', '')[:500]}"
    names = [item["name"] for item in objects(server, f"{table}/")]
    rows = [
        (int(line), name.split("/")[1])
        for name in names
        if name.endswith(".csv")
        for line in server.download(f"gs://tables/{name}").split()
    ]
    if sorted(rows) != [(number, f"k={number % PARTITIONS}") for number in range(ROWS)]:
        return f"{table} has the wrong rows, {len(rows)} of them"
    if f"{table}/_SUCCESS" not in names or any("_temporary" in name for name in names):
        return f"{table} was not committed to its end"
    return None


def write(server: Server, name: str, blow: str, chance: random.Random) -> str | None:
    """The fault, if any. A write does not count if its commit was over before the blow."""
    for attempt in range(ATTEMPTS):
        table = f"{name}-{attempt}"
        script = server.script("chaos/partitions.py", f"gs://tables/{table}", ROWS, PARTITIONS, properties=THRIFT)
        job = server.submit("writer", script)
        await_commit(server, job, table, chance)
        await_change(server)
        struck = strike(server, blow)
        if fault := audit(server, job, table):
            return fault
        if datetime.fromisoformat(objects(server, f"{table}/_SUCCESS")[0]["timeCreated"]) > struck:
            return None
    return f"no {blow} came during a commit of {name}"


def write_all(folder: Path, place: str, numbers: range, seed: int) -> list[Write]:
    (files := folder / "files").mkdir(parents=True)
    flags, writes = [flag.format(files) for flag in PLACES[place]], []
    with closing(Server(folder, *flags, listen=f"127.0.0.1:{free_ports(1)[0]}", database="")) as server:
        server.send("POST", "/storage/v1/b?project=local", {"name": "tables"})
        server.create_cluster("writer", SINGLE_NODE)
        for number in numbers:
            blow, started = ("pause", "kill")[number % 2], time.monotonic()
            fault = write(server, f"table-{number}", blow, random.Random(f"{seed}-{number}"))
            writes.append(Write(place, blow, fault and f"after a {blow}, in the {place}, {fault}"))
            print(f"{number}: {place}, {blow}, {time.monotonic() - started:.0f} s, {fault or 'right'}", file=sys.stderr)
    return writes


def storm(folder: Path, count: int, seed: int) -> list[str]:
    """Prints the counts, and returns the faults."""
    started = time.monotonic()
    with ThreadPoolExecutor(len(PLACES)) as pool:
        lanes = [
            pool.submit(write_all, folder / str(first), place, range(first, count, len(PLACES)), seed)
            for first, place in enumerate(list(PLACES)[:count])
        ]
        writes = [it for lane in lanes for it in lane.result()]

    faults = [it.fault for it in writes if it.fault]
    print(f"Seed {seed}, {time.monotonic() - started:.0f} s")
    print(f"Writes: {len(writes)}, of which these ended DONE with the right rows: {len(writes) - len(faults)}")
    for (place, blow), number in sorted(Counter((it.place, it.blow) for it in writes).items()):
        print(f"  {place}, {blow}: {number}")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask chaos")
    parser.add_argument("--writes", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.writes < 1:
        parser.error("--writes must be at least 1")
    return in_new_folder(lambda folder: storm(folder, options.writes, options.seed))


if __name__ == "__main__":
    sys.exit(main())
