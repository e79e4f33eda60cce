"""How long a plan with no changes takes: Hearth beside OpenTofu, for the same resources on one server.

Each tool makes its own copy, in a project of its own, so that neither sees the other's labels. The two plan in turn,
and each run is timed from the start of the process to its end.
"""

import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..support.harness import HEARTH, Server, run, temporary_server
from ..support.tofu import Tofu

ROUNDS = 7
REGION = "us-central1"
SINGLE_NODE = {"dataproc:dataproc.allow.zero.workers": "true"}

Fields = dict[str, Any]


def policy(name: str) -> tuple[Fields, Fields]:
    """The fields that both tools take, and those that only Terraform's provider does."""
    yarn = {"graceful_decommission_timeout": "30s", "scale_up_factor": 0.5, "scale_down_factor": 0.5}
    fields = {"location": REGION, "worker_config": {"max_instances": 5}, "basic_algorithm": {"yarn_config": yarn}}
    return fields, {"policy_id": name}


def template(name: str) -> tuple[Fields, Fields]:
    jobs = [
        {"step_id": "load", "spark_job": {"main_class": "example.Load", "args": [name]}},
        {"step_id": "report", "prerequisite_step_ids": ["load"], "spark_job": {"main_class": "example.Report"}},
    ]
    placement = {"cluster_selector": {"cluster_labels": {"team": "data"}}}
    return {"location": REGION, "labels": {"team": "data"}, "placement": placement, "jobs": jobs}, {"name": name}


def bucket(name: str) -> tuple[Fields, Fields]:
    return {"location": "US", "labels": {"team": "data"}, "uniform_bucket_level_access": True}, {"name": name}


def cluster(name: str) -> tuple[Fields, Fields]:
    config = {"software_config": {"override_properties": SINGLE_NODE}}
    return {"name": name, "region": REGION, "labels": {"team": "data"}, "cluster_config": config}, {}


MIX = [
    (65, policy, "dataproc", "AutoscalingPolicy", "google_dataproc_autoscaling_policy"),
    (65, template, "dataproc", "WorkflowTemplate", "google_dataproc_workflow_template"),
    (65, bucket, "storage", "Bucket", "google_storage_bucket"),
    (5, cluster, "dataproc", "Cluster", "google_dataproc_cluster"),
]
TOTAL = sum(count for count, *_ in MIX)


def write_files(folder: Path) -> None:
    documents: list[Fields] = []
    resources: dict[str, Fields] = {}
    for count, make, group, kind, resource in MIX:
        for index in range(count):
            name = f"{make.__name__}-{index}"
            spec = {"forProvider": {**make(f"hearth-{name}")[0], "project": "by-hearth"}}
            head = {"apiVersion": f"{group}.gcp.upbound.io/v1beta2", "kind": kind}
            documents.append({**head, "metadata": {"name": f"hearth-{name}"}, "spec": spec})
            fields, naming = make(f"tofu-{name}")
            resources.setdefault(resource, {})[name] = {**fields, **naming, "project": "by-tofu"}
    (folder / "manifests.yaml").write_text("\n---\n".join(json.dumps(document, indent=2) for document in documents))
    configuration = {
        "terraform": {"required_providers": {"google": {"source": "hashicorp/google"}}},
        "provider": {"google": {"poll_interval": "200ms"}},
        "resource": resources,
    }
    (folder / "main.tf.json").write_text(json.dumps(configuration))


def seconds(plan: Callable[[], None]) -> float:
    start = time.monotonic()
    plan()
    return time.monotonic() - start


def compare(server: Server, folder: Path) -> None:
    write_files(folder)
    env = Tofu(server, folder).env
    run([HEARTH, "apply", "-f", "manifests.yaml"], env, cwd=folder)
    run(["tofu", "apply", "-auto-approve", "-no-color", "-input=false"], env, cwd=folder)

    # With a detailed exit code, a plan that has changes fails.
    def with_hearth() -> None:
        printed = run([HEARTH, "plan", "--detailed-exitcode", "-f", "manifests.yaml"], env, cwd=folder).stdout
        assert printed == f"No changes: {TOTAL} unchanged.\n", printed

    def with_tofu() -> None:
        printed = run(["tofu", "plan", "-detailed-exitcode", "-no-color", "-input=false"], env, cwd=folder).stdout
        assert printed.count("Refreshing state") == TOTAL and "No changes." in printed, printed

    rounds = [(seconds(with_hearth), seconds(with_tofu)) for _ in range(ROUNDS)]
    hearth, tofu = zip(*rounds, strict=True)
    print(f"{TOTAL} resources, {ROUNDS} rounds, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}, {HEARTH}")
    for side, times in [("hearth", hearth), ("tofu", tofu)]:
        print(f"{side:6} median {statistics.median(times):6.3f} s, from {min(times):.3f} to {max(times):.3f}")
    print(f"ratio of medians: {statistics.median(tofu) / statistics.median(hearth):.1f}")


def main() -> None:
    with temporary_server() as server:
        compare(server, server.folder)


if __name__ == "__main__":
    main()
