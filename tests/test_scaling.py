"""Workers that come and go, by request, by policy and by accident."""

from .harness import REGION, wait_for

WORKERS = "config.worker_config.num_instances"
# More than three workers have cores for, so that there is always a backlog.
TASKS = 48


def started(folder):
    """The instance and number of each task that has started."""
    log = folder / "started"
    return [tuple(line.split()) for line in log.read_text().splitlines()] if log.exists() else []


def wait_for_tasks_on(folder, *instances):
    wait_for(lambda: {instance for instance, _ in started(folder)} >= set(instances), f"tasks on {instances}")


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
    wait_for_tasks_on(tmp_path, "resized-w-0", "resized-w-1", "resized-w-2")

    two = {"config": {"workerConfig": {"numInstances": 2}}}
    operation = server.update_cluster("resized", WORKERS, two, "gracefulDecommissionTimeout=3600s")
    assert operation["metadata"]["description"] == "Remove 1 workers."
    server.wait_for_output(job_id, "decommissioned")
    assert server.cluster("resized")["status"]["state"] == "UPDATING" and len(server.workers("resized")) == 3
    before = len(started(tmp_path))
    (tmp_path / "go-resized-w-2").touch()
    server.succeeded(operation)
    assert len(started(tmp_path)) == before, "the leaving worker took another task"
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

    def pending():
        return int(server.cluster("elastic")["metrics"]["yarnMetrics"]["yarn-vcores-pending"])

    job_id = server.submit("elastic", server.script("backlog.py", tmp_path, TASKS))
    wait_for(pending, "a backlog")
    after_cooldowns(3)
    wait_for_tasks_on(tmp_path, "elastic-w-2")

    (tmp_path / "go").touch()
    server.wait_for_output(job_id, "first")
    after_cooldowns(2)
    check_backlog_job(server, job_id, tmp_path)
    updates = server.call("GET", f"{REGION}/operations?filter=operationType=UPDATE")["operations"]
    assert [update["metadata"]["description"] for update in updates] == ["Remove 1 workers.", "Add 1 workers."]
