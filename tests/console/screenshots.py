"""Pictures of every page of the console, empty and then on a server with work in every state."""

import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Page

from ..support.azure import PARENT, POOL, SPEC
from ..support.browser import chromium
from ..support.harness import REGION, ROOT, SINGLE_NODE, SPARK_PI, Server, wait_for

LISTS = ["workflows", "templates", "jobs", "clusters", "batches", "applications", "kubernetes", "buckets"]
LOOKS: list[tuple[str, Any, int]] = [("light", "light", 1280), ("dark", "dark", 1280), ("narrow", "light", 390)]


def picture(page: Page, folder: Path, name: str) -> None:
    for look, scheme, width in LOOKS:
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        page.set_viewport_size({"width": width, "height": 600})
        page.screenshot(path=folder / f"{name}-{look}.png", full_page=True)


def visit(page: Page, folder: Path, paths: dict[str, str]) -> None:
    for name, path in paths.items():
        page.goto(f"{page.url.partition('#')[0]}#/local/us-central1/{path}")
        page.reload(wait_until="networkidle")
        picture(page, folder, name)


def autoscale(server: Server) -> None:
    factors = {"scaleUpFactor": 1, "scaleDownFactor": 1, "gracefulDecommissionTimeout": "60s"}
    policy = {"id": "elastic", "workerConfig": {"maxInstances": 3}, "basicAlgorithm": {"yarnConfig": factors}}
    name = server.call("POST", f"{REGION}/autoscalingPolicies", policy)["name"]
    config = {"autoscalingConfig": {"policyUri": name}, "endpointConfig": {"enableHttpPortAccess": True}}
    server.create_cluster("elastic", config, labels={"team": "data"})
    job_id = server.submit("elastic", server.script("backlog.py", server.folder, 12))
    wait_for(lambda: int(server.cluster("elastic")["metrics"]["yarnMetrics"]["yarn-vcores-pending"]), "a backlog")
    wait_for(lambda: server.advance_clock(20) or len(server.workers("elastic")) == 3, "a third worker")
    wait_for(lambda: server.cluster("elastic")["status"]["state"] == "RUNNING", "the worker to join")
    server.advance_clock(100)
    server.call("POST", f"{REGION}/jobs/{job_id}:cancel")
    server.ended(job_id)
    wait_for(lambda: server.advance_clock(20) or len(server.workers("elastic")) == 2, "the worker to go")


def fill(server: Server) -> dict[str, str]:
    """Returns the paths of the pages about what it made."""

    def latest_run() -> str:
        name = server.call("GET", f"{REGION}/operations?filter=operationType=WORKFLOW")["operations"][0]["name"]
        return f"workflows/{name.rpartition('/')[2]}"

    server.hearth("run", ROOT / "examples/colours/workflow.yaml")
    paths = {"workflow": latest_run()}
    server.create_cluster("shared", SINGLE_NODE)
    passing = server.script("gate.py", server.folder / "log")
    steps = [
        {"stepId": "extract", **passing},
        {"stepId": "audit", "prerequisiteStepIds": ["extract"], **server.script("fail.py")},
        {"stepId": "enrich", "prerequisiteStepIds": ["extract"], **server.script("gate.py", server.folder / "log", "")},
        {"stepId": "publish", "prerequisiteStepIds": ["audit", "enrich"], **passing},
        {"stepId": "archive-the-raw-events", "prerequisiteStepIds": ["extract", "publish"], **passing},
    ]
    gate = {"name": "GATE", "fields": ["jobs['enrich'].pysparkJob.args[1]"], "description": "The file to wait for"}
    placement = {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "shared"}}}
    template = {"id": "nightly", "placement": placement, "jobs": steps, "parameters": [gate]}
    name = server.call("POST", f"{REGION}/workflowTemplates", template)["name"]
    server.finished(server.call("POST", f"{name}:instantiate", {"parameters": {"GATE": "/"}}))
    paths["workflow-failed"] = latest_run()
    steps[1] |= passing
    steps[2] |= server.script("gate.py", server.folder / "log", "/absent")
    server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", {"placement": placement, "jobs": steps})
    paths["workflow-running"] = latest_run()
    paths["job"] = f"jobs/{server.ended(server.submit('shared', server.script('fail.py')))['reference']['jobId']}"

    server.finished(
        server.call(
            "POST", f"{PARENT}/batches?batchId=find-pi", {"sparkBatch": SPARK_PI, "runtimeConfig": {"version": "1.2"}}
        )
    )
    instance = {"gdceCluster": {"gdceCluster": "edge"}}
    server.finished(server.call("POST", f"{PARENT}/serviceInstances?serviceInstanceId=edge", instance))
    applications = f"{PARENT}/serviceInstances/edge/sparkApplications"
    server.call("POST", f"{applications}?sparkApplicationId=find-pi", {"sparkApplicationConfig": SPARK_PI})
    wait_for(lambda: server.call("GET", f"{applications}/find-pi")["state"] == "SUCCEEDED", "the application")
    server.finished(server.call("POST", f"{PARENT}/azureClusters?azureClusterId=apps", SPEC))
    server.call("POST", f"{PARENT}/azureClusters/apps/azureNodePools?azureNodePoolId=workers", POOL)
    return paths | {
        "batch": "batches/find-pi",
        "application": "applications/edge/find-pi",
        "kubernetes-cluster": "kubernetes/apps",
        "bucket": "buckets/colours",
        "object": "buckets/tests/gate.py",
        "missing": "jobs/absent",
        "template": "templates/nightly",
    }


def main(folder: Path) -> None:
    with (
        TemporaryDirectory() as scratch,
        closing(Server(Path(scratch), "--movable-clock")) as server,
        chromium(Path(scratch)) as browser,
    ):
        page, link = browser.new_page(), server.hearth("console", "--print").stdout.strip()
        page.on("pageerror", lambda error: print(page.url, error.message, file=sys.stderr))
        page.goto(link.partition("#")[0], wait_until="networkidle")
        picture(page, folder, "signed-out")
        page.goto(link)
        page.get_by_role("button", name="Sign out").wait_for()
        visit(page, folder, {f"empty-{kind}": kind for kind in LISTS})
        visit(page, folder, {kind: kind for kind in LISTS} | fill(server))
        page.get_by_role("button", name="Run", exact=True).click()
        picture(page, folder, "form")
        # Last, since it puts the server's clock ahead of the browser's.
        autoscale(server)
        visit(page, folder, {"cluster": "clusters/elastic"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
