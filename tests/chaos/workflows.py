"""`cargo xtask chaos`: kills the server, shims, workers and masters under workflows, and audits each step's effect."""

import argparse
import http.client
import random
import shutil
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import count, cycle, islice
from pathlib import Path
from typing import Any

import psutil

from ..support.harness import HEARTH, OUTSIDE, REGION, SINGLE_NODE, Server, free_ports, processes_of, run, wait_for

Json = dict[str, Any]

STEPS = {"first": [], "left": ["first"], "right": ["first"], "last": ["left", "right"]}
PLACEMENTS: dict[str, Json] = {
    "selected": {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "standing"}}},
    "managed": {"managedCluster": {"clusterName": "managed", "config": SINGLE_NODE}},
}
VICTIMS: dict[str, Callable[[list[str]], bool]] = {
    "driver's shim": lambda words: words[1:2] == ["shim"] and "-driver-" in words[2] and "-warm-" not in words[2],
    "worker": lambda words: "org.apache.spark.deploy.worker.Worker" in words,
    "other shim": lambda words: words[1:2] == ["shim"] and not VICTIMS["driver's shim"](words),
    "master": lambda words: "hearth.Master" in words,
}
SERVER_KILLS_PER_VICTIM = 8
LEAST_KILLS = 10


@dataclass
class Workflow:
    id: str
    operation: Json
    #: Only the server had been killed by the time that it ended, so it had no reason to fail.
    was_spared: bool


class Chaos:
    def __init__(self, server: Server, seed: int) -> None:
        self.server, self.random = server, random.Random(seed)
        self.units, self.effects = server.data_dir / "units", server.folder / "effects"
        self.script = server.script("chaos/effect.py")["pysparkJob"]
        self.kills: Counter[str] = Counter()
        self.retries = 0
        self.is_sparing = True
        self.over = threading.Event()
        self.effects.touch()

    def call(self, verb: str, path: str, body: Json | None = None) -> Json:
        """Tries until a server answers, as a client library does."""

        def attempt() -> Any:
            with suppress(OSError, http.client.HTTPException):
                status, answer = self.server.send(verb, path, body)
                if status != 503:
                    assert status == 200, answer
                    return answer
            self.retries += 1
            return None

        answer: Json = wait_for(attempt, f"an answer to {verb} {path}", seconds=120)
        return answer

    def run_workflow(self, lane: str, workflow: str) -> Workflow:
        def step(name: str) -> Json:
            on_executors = ["executors"] if (lane, name) == ("selected", "left") else []
            job = {**self.script, "args": [str(self.effects), f"{workflow}/{name}", *on_executors]}
            return {"stepId": name, "prerequisiteStepIds": STEPS[name], "pysparkJob": job}

        template = {"placement": PLACEMENTS[lane], "jobs": [step(name) for name in STEPS]}
        path = f"{REGION}/workflowTemplates:instantiateInline?requestId={workflow}"
        name = self.call("POST", path, template)["name"]

        def ended() -> Json | None:
            # Each look is the request again, so every server meets a client that has missed its answer.
            time.sleep(0.2)
            operation = self.call("POST", path, template)
            assert operation["name"] == name, f"the request id {workflow} made a second workflow"
            return operation if operation.get("done") else None

        return Workflow(workflow, wait_for(ended, f"the workflow {workflow}", seconds=600), self.is_sparing)

    def keep_busy(self, lane: str) -> list[Workflow]:
        workflows = []
        try:
            for number in count():
                if self.over.is_set():
                    break
                workflows.append(self.run_workflow(lane, f"{lane}-{number}"))
        finally:
            self.over.set()
        return workflows

    def await_moment(self) -> None:
        """The windows between a commit and its effect last milliseconds, so most kills are aimed at them."""

        def changes() -> tuple[int, int]:
            return self.units.stat().st_mtime_ns, (self.server.data_dir / "store/hearth.db-wal").stat().st_mtime_ns

        kind, pause, delay = self.random.random(), self.random.uniform(0, 3), self.random.expovariate(1 / 0.015)
        # One in seven comes during recovery.
        if kind > 0.15:
            time.sleep(pause)
        if kind > 0.35:
            before, deadline = changes(), time.monotonic() + 3
            while changes() == before and time.monotonic() < deadline:
                time.sleep(0.002)
        time.sleep(delay)

    def kill_one(self, kind: str) -> None:
        choice = self.random.random()

        def killed() -> bool:
            found = [it for it in processes_of(self.units) if VICTIMS[kind](it.info["cmdline"] or [])]
            with suppress(psutil.NoSuchProcess, IndexError):
                found[int(choice * len(found))].kill()
                return True
            return False

        self.is_sparing = False
        wait_for(killed, f"a {kind} to kill")
        self.kills[kind] += 1

    def kill_all(self, kills: int) -> None:
        """The first third of the run kills only the server."""
        kinds = list(islice(cycle(VICTIMS), max(len(VICTIMS), kills // SERVER_KILLS_PER_VICTIM)))
        start = kills // 3
        victims = {start + place * (kills - start) // len(kinds): kind for place, kind in enumerate(kinds)}
        for number in range(kills):
            if self.over.is_set():
                return
            self.await_moment()
            if number in victims:
                self.kill_one(victims[number])
                # The server may or may not have seen that death before its own.
                time.sleep(self.random.choice([0, 0.02, 1]))
            assert self.server.process.poll() is None, "the server ended by itself"
            self.server.kill()
            self.kills["server"] += 1
            time.sleep(self.random.choice([0, 0, 0, 0.3, 1.5]))
            self.server.start(self.server.listen)
            print(f"\r{number + 1} of {kills} kills", end="", file=sys.stderr, flush=True)
        print(file=sys.stderr)

    def audit_steps(self, workflows: list[Workflow], steps: Counter[str]) -> Iterator[str]:
        lines = self.effects.read_text().splitlines()
        effects = Counter(lines)
        for workflow in workflows:
            nodes = {node["stepId"]: node for node in workflow.operation["metadata"]["graph"]["nodes"]}
            error = workflow.operation.get("error", {}).get("message")
            if bool(error) == all(node["state"] == "COMPLETED" for node in nodes.values()):
                yield f"{workflow.id} has an outcome that its steps contradict: {error}"
            if error and workflow.was_spared:
                yield f"{workflow.id} failed, though only the server was killed: {error}"
            for name, prerequisites in STEPS.items():
                node, line = nodes[name], f"{workflow.id}/{name}"
                times = effects.pop(line, 0)
                outcome = node["state"].lower() if "jobId" in node else "skipped"
                steps[outcome] += 1
                if times not in {"completed": [1], "failed": [0, 1], "skipped": [0]}.get(outcome, []):
                    yield f"{line} is {outcome}, and took effect {times} times"
                if outcome == "completed" and self.server.output(node["jobId"]).count(f"{line} has 5050\n") != 1:
                    yield f"{line} is completed, and its output does not have its result once"
                if times and not {f"{workflow.id}/{it}" for it in prerequisites} <= set(lines[: lines.index(line)]):
                    yield f"{line} ran before its prerequisites"
        yield from (f"{line} is no step of an accepted workflow" for line in effects)

    def audit_leftovers(self) -> Iterator[str]:
        server = self.server
        if (state := server.cluster("standing")["status"])["state"] != "RUNNING":
            yield f"the selected cluster is {state}"
        server.delete_cluster("standing")

        def leftovers() -> list[Any]:
            return [
                *server.call("GET", f"{REGION}/clusters").get("clusters", []),
                *server.call("GET", f"{REGION}/jobs?jobStateMatcher=ACTIVE").get("jobs", []),
                *self.units.iterdir(),
                *(server.data_dir / "clusters").iterdir(),
                *processes_of(self.units),
            ]

        with suppress(AssertionError):
            wait_for(lambda: not leftovers(), "the last removals", seconds=60)
        yield from (f"left over: {it}" for it in leftovers())


def storm(server: Server, kills: int, seed: int) -> list[str]:
    """Prints the counts, and returns the faults."""
    server.create_cluster("standing", {"workerConfig": {"numInstances": 2}})
    chaos, started = Chaos(server, seed), time.monotonic()
    with ThreadPoolExecutor() as pool:
        lanes = [pool.submit(chaos.keep_busy, lane) for lane in PLACEMENTS]
        try:
            chaos.kill_all(kills)
        finally:
            chaos.over.set()
        workflows = [workflow for lane in lanes for workflow in lane.result()]

    steps: Counter[str] = Counter()
    faults = [*chaos.audit_steps(workflows, steps), *chaos.audit_leftovers()]
    succeeded = Counter(it.id.split("-")[0] for it in workflows if "error" not in it.operation)
    least = {"server": kills, **dict.fromkeys(VICTIMS, max(1, kills // SERVER_KILLS_PER_VICTIM // len(VICTIMS)))}
    faults += [f"too few kills: {kind}" for kind, number in least.items() if chaos.kills[kind] < number]
    faults += [f"too few {lane} workflows succeeded" for lane in PLACEMENTS if succeeded[lane] < kills // 50]
    if steps["completed"] < max(kills // 4, steps.total() // 4):
        faults.append("too few steps completed")
    if (spared := sum(it.was_spared for it in workflows)) < kills // 100:
        faults.append("too few workflows met only kills of the server")

    def listed(counts: Counter[str]) -> str:
        return ", ".join(f"{name} {number}" for name, number in counts.most_common())

    print(f"Seed {seed}, {time.monotonic() - started:.0f} s, {chaos.retries} requests tried again")
    print(f"Kills: {listed(chaos.kills)}")
    print(f"Workflows: {len(workflows)}, of which these succeeded: {listed(succeeded)}")
    print(f"Workflows that met only kills of the server: {spared}")
    print(f"Steps: {listed(steps)}")
    for workflow in workflows:
        if error := workflow.operation.get("error"):
            print(f"  {workflow.id}: {error['message'].splitlines()[0][:200]}", file=sys.stderr)
    return faults


def in_new_folder(find_faults: Callable[[Path], list[str]]) -> int:
    """Prints the faults, and returns the exit status."""
    run([HEARTH, "engines", "install"], OUTSIDE)
    folder = Path(tempfile.mkdtemp(prefix="hearth-chaos-"))
    print(f"The state and the server's log are in {folder}, which stays if the run fails.", file=sys.stderr)
    faults = find_faults(folder)
    print(*(f"FAULT: {fault}" for fault in faults), f"Faults: {len(faults)}", sep="\n")
    if not faults:
        shutil.rmtree(folder)
    return int(bool(faults))


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask chaos")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.kills < LEAST_KILLS:
        parser.error(f"--kills must be at least {LEAST_KILLS}")

    def find_faults(folder: Path) -> list[str]:
        with closing(Server(folder, listen=f"127.0.0.1:{free_ports(1)[0]}", database="")) as server:
            return storm(server, options.kills, options.seed)

    return in_new_folder(find_faults)


if __name__ == "__main__":
    sys.exit(main())
