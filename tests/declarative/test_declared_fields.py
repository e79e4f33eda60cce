"""Generated manifests of every kind converge, import and come back. TEST_SEED gives others than the usual ones."""

import copy
import json
import os
import re
from dataclasses import dataclass
from random import Random

import fastjsonschema
import pytest
import yaml

from ..support.harness import HEARTH, REGION, run
from . import generated_specs as specs
from .generated_specs import PARENT, Exact, draw

SEED = os.environ.get("TEST_SEED", "7470")
VERSIONS = ["{}.gcp.upbound.io/v1beta1", "{}.gcp.upbound.io/v1beta2", "{}.gcp.m.upbound.io/v1beta1"]
OWN_GROUP = "dataproc.hearth.local/v1"
MAPS = re.compile(
    r"\w*([lL]abels|[pP]roperties|Variables|[tT]ags|Mapping|Levels)|annotations|metadata|componentVersion|configurations"
)
THEIRS = {"set-by-others": "kept"}


@dataclass
class Family:
    """Resources of one shape. The first `kept` change only at the paths `in_place`, and the rest are drawn anew."""

    kind: str
    group: str
    shape: dict
    count: int
    kept: int = 0
    in_place: str = ""

    @property
    def shared_map(self):
        return "annotations" if self.kind.startswith("Azure") else "labels"


DESCRIPTION = "displayName labels annotations"
AZURE_MACHINES = "controlPlane.vmSize controlPlane.rootVolume controlPlane.sshConfig controlPlane.proxyConfig"
SCALE = "clusterConfig.preemptibleWorkerConfig.numInstances clusterConfig.autoscalingConfig"
CASES = {
    "buckets": [Family("Bucket", "storage", specs.BUCKET, 40, 20, "labels cors website autoclass storageClass rpo")],
    "policies": [Family("AutoscalingPolicy", "dataproc", specs.POLICY, 40, 20, "labels workerConfig basicAlgorithm")],
    "templates": [Family("WorkflowTemplate", "dataproc", specs.TEMPLATE, 40, 20, "labels jobs placement parameters")],
    "clusters": [
        Family("Cluster", "dataproc", specs.CLUSTER_WITH_WORKERS, 1, 1, f"labels {SCALE}"),
        Family("Cluster", "dataproc", specs.CLUSTER, 8, 4, "labels clusterConfig.lifecycleConfig"),
        Family("Cluster", "dataproc", specs.VIRTUAL_CLUSTER, 4, 2, "labels"),
    ],
    "jobs": [Family("Job", "dataproc", specs.JOB, 10, 4, "labels")],
    "batches": [Family("Batch", OWN_GROUP, specs.BATCH, 8)],
    "gdc": [
        Family("ServiceInstance", OWN_GROUP, specs.INSTANCE, 16),
        Family("ApplicationEnvironment", OWN_GROUP, specs.ENVIRONMENT, 16, 8, f"{DESCRIPTION} namespace"),
        Family("SparkApplication", OWN_GROUP, specs.APPLICATION, 16, 8, DESCRIPTION),
    ],
    "azure": [
        Family("AzureClient", "containerazure", specs.AZURE_CLIENT, 4),
        Family(
            "AzureCluster",
            "containerazure",
            specs.AZURE_CLUSTER,
            1,
            1,
            f"annotations description authorization client azureServicesAuthentication loggingConfig {AZURE_MACHINES}",
        ),
        Family("AzureNodePool", "containerazure", specs.NODE_POOL, 8, 4, "annotations version autoscaling management"),
    ],
}


def as_lists(value, key=""):
    """As v1beta1 writes it, with each object in a list of one."""
    if isinstance(value, list):
        return [as_lists(item)[0] if isinstance(item, dict) else item for item in value]
    if isinstance(value, dict) and not MAPS.fullmatch(key):
        return [{name: as_lists(inner, name) for name, inner in value.items()}]
    return value


def exact_texts(value, path=()):
    if isinstance(value, Exact):
        yield path, value
    elif isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from exact_texts(inner, (*path, key))


class Sample:
    def __init__(self, family, number, is_kept, random):
        self.family, self.is_kept, self.random = family, is_kept, random
        self.name = f"{family.kind.lower()}-{number}"
        self.spec = draw(family.shape, random)

    def change(self):
        fresh = draw(self.family.shape, self.random)
        if not self.is_kept:
            self.spec = fresh
            return
        self.spec = copy.deepcopy(self.spec)
        for *parents, name in (path.split(".") for path in self.family.in_place.split()):
            target, source = self.spec, fresh
            for parent in parents:
                target, source = target[parent], source[parent]
            target.pop(name, None)
            target.update({name: source[name]} if name in source else {})

    def document(self):
        """In any of the kind's versions."""
        kind, version, spec = self.family.kind, self.family.group, self.spec
        if version != OWN_GROUP:
            chosen = self.random.choice(VERSIONS[::2] if kind == "AzureClient" else VERSIONS)
            version, spec = chosen.format(version), as_lists(spec)[0] if chosen == VERSIONS[0] else spec
        head = {"apiVersion": version, "kind": kind.removeprefix("Azure"), "metadata": {"name": self.name}}
        return json.loads(json.dumps({**head, "spec": {"forProvider": spec}}))

    @property
    def id(self):
        parents = {
            "AzureNodePool": "azurecluster-0/",
            "ApplicationEnvironment": "parent/",
            "SparkApplication": "parent/",
        }
        return parents.get(self.family.kind, "") + self.name

    def check_stored(self, imported):
        for path, text in exact_texts(self.spec):
            value = imported
            for key in path:
                value = value[key] if isinstance(value, list) else value.get(key, {})
            # The API does not tell empty text from none.
            assert (value or "") == text, (self.name, path)


class Commands:
    def __init__(self, server, folder, samples):
        self.server, self.file, self.samples = server, folder / "manifests.yaml", samples
        self.ids = {}
        for sample in samples:
            self.ids.setdefault(sample.family.kind, []).append(sample.id)

    def hearth(self, *words, check=True):
        return run([HEARTH, *words], self.server.env, check)

    def for_each_kind(self, verb, *flags):
        return [self.hearth(verb, kind, *ids, *flags).stdout for kind, ids in self.ids.items()]

    def imported(self):
        return "\n---\n".join(self.for_each_kind("import"))

    def live(self):
        return [
            found for text in self.for_each_kind("get", "-o", "yaml") for found in yaml.load_all(text, yaml.CSafeLoader)
        ]

    def apply(self, text):
        self.file.write_text(text)
        result = self.hearth("apply", "--yes", "-f", self.file, check=False)
        # Jobs and batches are made, and then fail, as their specs mean them to.
        failures = re.findall(r"^.*(?:failed:|skipped).*$", result.stderr, re.MULTILINE)
        assert all(re.match(r"(Job|Batch) .*It is in state (ERROR|FAILED)", line) for line in failures), result.stderr
        assert failures or result.returncode == 0, result.stderr
        assert "notice:" not in result.stderr
        self.check_plan_is_empty(text)
        return result.stdout

    def check_plan_is_empty(self, text):
        self.file.write_text(text)
        plan = self.hearth("plan", "--detailed-exitcode", "-f", self.file)
        assert plan.stdout.splitlines()[-1] == f"No changes: {len(self.samples)} unchanged."

    def add_label(self, sample, name):
        """As another tool would."""
        kind, field = sample.family.kind, sample.family.shared_map
        path = f"/storage/v1/b/{name}" if kind == "Bucket" else name
        live = self.server.call("GET", path)
        labels = {field: live.get(field, {}) | THEIRS}
        if kind in ["AutoscalingPolicy", "WorkflowTemplate"]:
            self.server.call("PUT", path, live | labels)
        elif "/operations/" in (answer := self.server.call("PATCH", f"{path}?updateMask={field}", labels)).get(
            "name", ""
        ):
            self.server.succeeded(answer)


@pytest.fixture(scope="module")
def validate(server):
    return fastjsonschema.compile(json.loads(run([HEARTH, "schema"], server.env).stdout))


@pytest.fixture(scope="module")
def surroundings(server, single):
    """What the generated specs refer to."""
    server.upload("nothing.sh", "#!/bin/sh\n")
    policy = {
        "id": "steady",
        "workerConfig": {"maxInstances": 2},
        "secondaryWorkerConfig": {"maxInstances": 1},
        "basicAlgorithm": {"cooldownPeriod": "3600s", "yarnConfig": {"gracefulDecommissionTimeout": "0s"}},
    }
    server.call("POST", f"{REGION}/autoscalingPolicies", policy)
    client = {"tenantId": "t", "applicationId": "a"}
    server.succeeded(server.call("POST", f"{PARENT}/azureClients?azureClientId=usual", client))
    server.succeeded(server.call("POST", f"{PARENT}/serviceInstances?serviceInstanceId=parent", {}))
    server.call("POST", f"{PARENT}/serviceInstances/parent/applicationEnvironments?applicationEnvironmentId=usual", {})


def samples_of(case):
    random = Random(f"{SEED} {case}")
    samples = []
    for family in CASES[case]:
        first = sum(sample.family.kind == family.kind for sample in samples)
        samples += [Sample(family, first + index, index < family.kept, random) for index in range(family.count)]
    return samples


@pytest.mark.parametrize("case", [pytest.param(it, marks=[pytest.mark.matrix] * (it == "azure")) for it in CASES])
def test_generated_manifests_converge_import_and_come_back(server, surroundings, validate, tmp_path, case):
    samples = samples_of(case)
    commands = Commands(server, tmp_path, samples)

    def apply_and_import():
        documents = [validate(sample.document()) for sample in samples]
        plan = commands.apply(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))
        text = commands.imported()
        commands.check_plan_is_empty(text)
        # Kubernetes reads YAML 1.1, as PyYAML does.
        imported = [validate(found)["spec"]["forProvider"] for found in yaml.load_all(text, yaml.CSafeLoader)]
        for sample, spec in zip(samples, imported, strict=True):
            sample.check_stored(spec)
        return plan, text, imported

    plan, _, _ = apply_and_import()
    assert f"Plan: {len(samples)} to create" in plan

    for sample, live in zip(samples, commands.live(), strict=True):
        if sample.is_kept:
            commands.add_label(sample, live["status"]["atProvider"]["id"])
    commands.check_plan_is_empty(yaml.dump_all([sample.document() for sample in samples], Dumper=yaml.CSafeDumper))

    for sample in samples:
        sample.change()
    plan, text, imported = apply_and_import()
    for sample, spec in zip(samples, imported, strict=True):
        field = sample.family.shared_map
        assert spec.get(field, {}) == sample.spec.get(field, {}) | (THEIRS if sample.is_kept else {}), sample.name
        assert not (sample.is_kept and f" {sample.id}: replace" in plan), plan

    commands.hearth("delete", "-f", commands.file)
    assert f"Plan: {len(samples)} to create" in commands.apply(text)
    assert commands.imported().splitlines() == text.splitlines()
    for kind, ids in reversed(commands.ids.items()):
        commands.hearth("delete", kind, *ids, "--force")


def objects_in(value, key=""):
    if isinstance(value, dict) and not MAPS.fullmatch(key):
        yield value
        for name, inner in value.items():
            yield from objects_in(inner, name)
    elif isinstance(value, list):
        for item in value:
            yield from objects_in(item)


@pytest.mark.parametrize("case", CASES)
def test_the_schema_and_the_commands_both_refuse_a_misspelt_field(server, validate, tmp_path, case):
    documents = []
    for sample in samples_of(case):
        documents.append(validate(sample.document()))
        chosen = sample.random.choice([found for found in objects_in(documents[-1]["spec"]) if found])
        name = sample.random.choice(list(chosen))
        chosen[f"{name}x"] = chosen.pop(name)
        with pytest.raises(fastjsonschema.JsonSchemaValueException, match=f"{name}x"):
            validate(documents[-1])
    (tmp_path / "misspelt.json").write_text(json.dumps(documents))
    refusal = run([HEARTH, "plan", "-f", tmp_path / "misspelt.json"], server.env, check=False)
    assert refusal.returncode == 1 and refusal.stderr.count("x is not a field.") == len(documents), refusal.stderr
