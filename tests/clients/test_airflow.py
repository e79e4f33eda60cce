"""Airflow's Google provider, unchanged, with the variables of `hearth env --proxy`."""

import os
import re

import pytest

from ..support.harness import ROOT, run

pytestmark = pytest.mark.full
REGION = "projects/analytics/regions/europe-west1"


@pytest.fixture(scope="module")
def airflow(server, tmp_path_factory):
    env = {
        **server.exports("--proxy"),
        "AIRFLOW_HOME": str(tmp_path_factory.mktemp("airflow")),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "tests/clients/airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }

    def airflow(*words):
        return run([os.environ["TEST_AIRFLOW"], *words], env).stdout

    airflow("db", "migrate")
    return airflow


@pytest.mark.parametrize("dag", [pytest.param("plain", marks=pytest.mark.matrix), "deferrable"])
def test_a_dag_runs_a_job_a_workflow_and_a_batch(server, airflow, dag):
    log = airflow("dags", "test", dag)

    def sums(output):
        return [int(total) for total in re.findall(r"sum (\d+)", output)]

    jobs = server.call("GET", f"{REGION}/jobs?clusterName={dag}")["jobs"]
    assert [job["status"]["state"] for job in jobs] == ["DONE", "DONE"]
    assert sorted(sums(server.stream(job["driverOutputResourceUri"])) for job in jobs) == [[45], [4950]]
    batch = server.call("GET", f"{REGION.replace('regions', 'locations')}/batches/{dag}")
    assert batch["state"] == "SUCCEEDED"
    assert sums(server.stream(batch["runtimeInfo"]["outputUri"])) == [499500]
    assert server.refusal("GET", f"{REGION}/clusters/{dag}")[0] == "NOT_FOUND"

    # A cluster may be ready, or gone, before its operator has had to defer.
    deferred = set(re.findall(r"Pausing task as DEFERRED.*task_id=(\w+)", log))
    assert deferred >= {"job", "workflow", "batch"} if dag == "deferrable" else not deferred
