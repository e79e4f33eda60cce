"""Workers that come and go, by request, by policy and by accident."""

from ..support.harness import REGION, wait_for

WORKERS = "config.worker_config.num_instances"
# More than three four-core workers can run at once, so that there is always a backlog.
TASKS = 24


def started(folder):
    """The instance and number of each task that has started."""
    log = folder / "started"
    return [tuple(line.split()) for line in log.read_text().splitlines()] if log.exists() else []


def cores(server, cluster, kind):
    return int(server.cluster(cluster)["metrics"]["yarnMetrics"][f"yarn-vcores-{kind}"])


def check_backlog_job(server, job_id, folder):
    (folder / "finish").touch()
    output = server.result(job_id)
    assert f"first {sum(range(TASKS))}" in output and f"second {2 * TASKS - 3}" in output
    assert sorted(int(number) for _, number in started(folder)) == list(range(TASKS)), "a task ran twice"


def test_a_leaving_worker_finishes_its_tasks_and_a_dead_one_is_replaced(server, tmp_path):
    server.create_cluster("resized", {})
    server.gcloud("dataproc clusters update resized --num-workers 3 --update-labels team=a")
    assert sorted(server.workers("resized")) == ["resized-w-0", "resized-w-1", "resized-w-2"]
    job_id = server.submit("resized", server.script("backlog.py", tmp_path, TASKS))
    held = cores(server, "resized", "total")
    wait_for(lambda: len(started(tmp_path)) == held, "a task on every core")

    two = {"config": {"workerConfig": {"numInstances": 2}}}
    operation = server.update_cluster("resized", WORKERS, two, "gracefulDecommissionTimeout=3600s")
    assert operation["metadata"]["description"] == "Remove 1 workers."
    wait_for(lambda: cores(server, "resized", "allocated") < held, "the master to decommission the worker")
    assert server.cluster("resized")["status"]["state"] == "UPDATING" and len(server.workers("resized")) == 3
    (tmp_path / "go-resized-w-2").touch()
    server.succeeded(operation)
    assert len(started(tmp_path)) == held, "the leaving worker took another task"
    assert sorted(server.workers("resized")) == server.cluster("resized")["config"]["workerConfig"]["instanceNames"]
    (tmp_path / "go").touch()
    check_backlog_job(server, job_id, tmp_path)

    dead = server.workers("resized")["resized-w-1"]
    dead.kill()
    wait_for(lambda: server.workers("resized").get("resized-w-1", dead) != dead, "a replacement")
    assert server.cluster("resized")["labels"]["team"] == "a"
    server.delete_cluster("resized")


def test_a_backlog_adds_workers_and_its_end_removes_them(own_server, tmp_path):
    server = own_server
    factors = {"scaleUpFactor": 1, "scaleDownFactor": 1, "gracefulDecommissionTimeout": "3600s"}
    policy = {"id": "elastic", "workerConfig": {"maxInstances": 3}, "basicAlgorithm": {"yarnConfig": factors}}
    policy = server.call("POST", f"{REGION}/autoscalingPolicies", policy)
    server.create_cluster("elastic", {"autoscalingConfig": {"policyUri": policy["name"]}})
    assert server.refusal("DELETE", policy["name"])[0] == "FAILED_PRECONDITION"

    def after_cooldowns(workers):
        def reached():
            cluster = server.cluster("elastic")
            if cluster["status"]["state"] == "RUNNING" and len(server.workers("elastic")) != workers:
                server.advance_clock(120)
                return False
            return cluster["status"]["state"] == "RUNNING"

        wait_for(reached, f"{workers} workers")

    job_id = server.submit("elastic", server.script("backlog.py", tmp_path, TASKS))
    wait_for(lambda: cores(server, "elastic", "pending"), "a backlog")
    after_cooldowns(3)
    wait_for(lambda: "elastic-w-2" in dict(started(tmp_path)), "a task on the new worker")

    (tmp_path / "go").touch()
    server.wait_for_output(job_id, "first")
    after_cooldowns(2)
    check_backlog_job(server, job_id, tmp_path)
    updates = server.call("GET", f"{REGION}/operations?filter=operationType=UPDATE")["operations"]
    assert [update["metadata"]["description"] for update in updates] == ["Remove 1 workers.", "Add 1 workers."]
    timeline = server.call("GET", f"/hearth/overview/timelines/{REGION}/clusters/elastic")
    changes = [(each["from"], each["to"]) for each in timeline["decisions"] if each["from"] != each["to"]]
    assert changes == [(2, 3), (3, 2)]
    assert max(sample["workers"] for sample in timeline["samples"]) == 3
    assert any(sample["pending"] for sample in timeline["samples"])
