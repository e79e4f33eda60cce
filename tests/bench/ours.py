"""Hearth's side: a job on an idle cluster, or a workflow with no server."""

import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..support.harness import COLD, HEARTH, NO_WAY_OUT, OUTSIDE, Server, end_units, run, temporary_server
from .work import Step

POLL_SECONDS = 0.02
JOB_LIMIT_SECONDS = 3600


def cluster_config(workers: int, warm: bool) -> dict[str, Any]:
    properties = {} if warm else {f"spark:{name}": value for name, value in COLD.items()}
    if workers:
        return {"workerConfig": {"numInstances": workers}, "softwareConfig": {"properties": properties}}
    return {"softwareConfig": {"properties": {**properties, "dataproc:dataproc.allow.zero.workers": "true"}}}


@dataclass(frozen=True)
class Cluster:
    server: Server
    workers: int
    warm: bool
    name: str = "bench"

    def run_job(self, job: dict[str, Any]) -> tuple[float, str]:
        """The seconds from the request until a client sees the terminal state, and the output."""
        start = time.perf_counter()
        job_id = self.server.submit(self.name, job)
        while not self.server.job(job_id).get("done"):
            assert time.perf_counter() - start < JOB_LIMIT_SECONDS, f"job {job_id} did not end"
            time.sleep(POLL_SECONDS)
        return time.perf_counter() - start, self.server.result(job_id)

    def run(self, steps: Sequence[Step], folder: Path) -> tuple[float, str]:
        (step,) = steps
        return self.run_job(step.job(step.file.as_uri()))

    def wait_until_idle(self) -> None:
        if self.warm:
            self.server.wait_until_warm(self.name, self.workers)

    def pids(self) -> list[int]:
        return [self.server.process.pid]


@contextmanager
def running_cluster(workers: int, warm: bool) -> Iterator[Cluster]:
    with temporary_server(spares=True) as server:
        cluster = Cluster(server, workers, warm)
        server.create_cluster(cluster.name, cluster_config(workers, warm))
        yield cluster
        server.delete_cluster(cluster.name)


@dataclass(frozen=True)
class Workflow:
    """`hearth run` with a new state folder, timed from the start of the command to its end."""

    warm: bool

    def run(self, steps: Sequence[Step], folder: Path) -> tuple[float, str]:
        jobs: list[dict[str, Any]] = []
        for step in steps:
            shutil.copy(step.file, folder)
            before = [job["stepId"] for job in jobs[-1:]]
            jobs.append({"stepId": f"step-{len(jobs) + 1}", "prerequisiteStepIds": before, **step.job(step.file.name)})
        placement = {"managedCluster": {"clusterName": "bench", "config": cluster_config(0, self.warm)}}
        template = folder / "workflow.json"
        template.write_text(json.dumps({"placement": placement, "jobs": jobs}))
        env = {**OUTSIDE, **NO_WAY_OUT, "HEARTH_DATA_DIR": str(folder / "state")}
        start = time.perf_counter()
        try:
            output = run([HEARTH, "run", template], env).stdout
            return time.perf_counter() - start, output
        except BaseException:
            end_units(folder / "state")
            raise

    def wait_until_idle(self) -> None:
        """Nothing outlives the command."""

    def pids(self) -> list[int]:
        return []
