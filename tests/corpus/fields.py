"""Lists the fields of Crossplane's CRDs and of four resource definitions, for crates/client/tests/fields.rs.

`python -m tests.corpus.fields FOLDER` rewrites the list. FOLDER has `crossplane-crds/`, and `schemas/` is beside it.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

LIST = Path(__file__).parents[2] / "crates/client/tests/fields.txt"
HEADING = """\
# The name and type of each field in these sources, written by tests/corpus/fields.py:
# - a version: forProvider in the CRDs of crossplane-contrib/provider-upjet-gcp (Apache-2.0), at v2.6.0 and at 8da2207.
#   `m/` marks the namespaced groups.
# - `parameter` and `observation`: that provider's Go types for Cluster and WorkflowTemplate, the Azure cluster's
#   schema in GoogleCloudPlatform/declarative-resource-client-library, and Pulumi's GdcSparkApplication.
# kind path type sources
"""
KINDS = {"containerazure": "Azure{}", "dataproc": "{}", "storage": "{}"}
GO_TYPES = {"*string": "string", "*float64": "number", "*bool": "boolean", "[]*string": "strings"}
POOL_CONFIG = "virtualClusterConfig.kubernetesClusterConfig.gkeClusterConfig.nodePoolTarget.nodePoolConfig"
# Both Go files are cut short. These say where the structs belong whose parents are missing.
GO_ROOTS = {
    "Cluster": {
        "Cluster": "",
        "Accelerators": "clusterConfig.masterConfig.accelerators",
        "DiskConfig": "clusterConfig.masterConfig.diskConfig",
        "AuxiliaryServicesConfig": "virtualClusterConfig.auxiliaryServicesConfig",
        "Autoscaling": f"{POOL_CONFIG}.autoscaling",
        "Config": f"{POOL_CONFIG}.config",
    },
    "WorkflowTemplate": {
        "Jobs": "jobs",
        "Parameters": "parameters",
        "Regex": "parameters.validation.regex",
        "ClusterSelector": "placement.clusterSelector",
        "ManagedCluster": "placement.managedCluster",
    },
}

# A path, a type and a source.
Field = tuple[str, str, str]


def joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def of_openapi(schema: dict[str, Any], path: str, source: str) -> Iterator[Field]:
    for name, field in schema.get("properties", {}).items():
        item = field.get("items", field)
        word = "map" if "additionalProperties" in item else item["type"].replace("integer", "number")
        own_source = "observation" if field.get("readOnly") else source
        yield joined(path, name), word + "s" * (item is not field), own_source
        yield from of_openapi(item, joined(path, name), own_source)


def of_crd(file: Path) -> Iterator[tuple[str, Field]]:
    crd = yaml.load(file.read_text(), yaml.CSafeLoader)["spec"]
    kind = KINDS[crd["group"].split(".")[0]].format(crd["names"]["kind"])
    for version in crd["versions"]:
        schema = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["forProvider"]
        source = "m/" * (".m." in crd["group"]) + version["name"]
        yield from ((kind, field) for field in of_openapi(schema, "", source))


def of_go_types(text: str, roots: dict[str, str]) -> Iterator[Field]:
    parts = re.split(r"^type (\w+) struct \{", text, flags=re.MULTILINE)
    structs = {
        name: re.findall(r'^\s*\w+ (\S+) `json:"(\w+)', body, re.MULTILINE)
        for name, body in zip(parts[1::2], parts[2::2], strict=True)
    }
    unread = {name for name, fields in structs.items() if fields}

    def walk(struct: str, path: str, source: str) -> Iterator[Field]:
        unread.discard(struct)
        for go_type, name in structs.get(struct, []):
            word = "map" if go_type.startswith("map[") else "objects" if go_type.startswith("[]") else "object"
            yield joined(path, name), GO_TYPES.get(go_type, word), source
            yield from walk(go_type.lstrip("[]*"), joined(path, name), source)

    for stem, path in roots.items():
        for suffix in ["Parameters", "InitParameters", "Observation"]:
            yield from walk(stem + suffix, path, "observation" if suffix == "Observation" else "parameter")
    if unread:
        raise ValueError(f"GO_ROOTS does not say where these belong: {sorted(unread)}")


def of_dcl(text: str) -> Iterator[Field]:
    """gofmt's indentation gives the nesting."""
    root: dict[str, Any] = {}
    enclosing = [(-1, root)]
    for line in text.partition("SchemaProperty:")[2].splitlines()[1:]:
        depth = len(line) - len(line.lstrip("\t"))
        enclosing = [entry for entry in enclosing if entry[0] < depth]
        schema = enclosing[-1][1]
        if opened := re.fullmatch(r'\s*(?:"(\w+)"|(Items|AdditionalProperties)): &dcl.Property\{', line):
            name, part = opened.groups()
            holder = schema.setdefault("properties", {}) if name else schema
            enclosing.append((depth, holder.setdefault(name or part[0].lower() + part[1:], {})))
        elif stated := re.fullmatch(r'\s*(Type|ReadOnly): +"?(\w+)"?,', line):
            schema[{"Type": "type", "ReadOnly": "readOnly"}[stated[1]]] = stated[2]
    return of_openapi(root, "", "parameter")


def of_pulumi(text: str) -> Iterator[Field]:
    code = re.sub(r"/\*\*.*?\*/", "", text, flags=re.DOTALL)
    for interface, body in re.findall(r"export interface \w+?(State|Args) \{(.*?)\}\s*(?=export|$)", code, re.DOTALL):
        for name, written in re.findall(r"(\w+)\??: pulumi\.Input(<\{|[^;]*)", body):
            word = "map" if written == "<{" else "strings" if "[]" in written else "string"
            word = "object" if name.endswith("Config") else "boolean" if name == "reconciling" else word
            yield name, word, "parameter" if interface == "Args" else "observation"


def extract(corpus: Path) -> str:
    def definition(name: str) -> str:
        return (corpus.parent / "schemas" / f"{name}.txt").read_text()

    found = [field for file in (corpus / "crossplane-crds").glob("*.yaml") for field in of_crd(file)]
    for kind, fields in {
        "Cluster": of_go_types(definition("cluster.go"), GO_ROOTS["Cluster"]),
        "WorkflowTemplate": of_go_types(definition("workflow-template.go"), GO_ROOTS["WorkflowTemplate"]),
        "AzureCluster": of_dcl(definition("azure-cluster.go")),
        "SparkApplication": of_pulumi(definition("gdc-spark-application.d.ts")),
    }.items():
        found += [(kind, field) for field in fields]
    sources = defaultdict(set)
    for kind, (path, word, source) in found:
        sources[kind, path, word].add(source)
    return HEADING + "".join(f"{' '.join([*key, *sorted(sources[key])])}\n" for key in sorted(sources))


if __name__ == "__main__":
    LIST.write_text(extract(Path(sys.argv[1]).resolve()))
