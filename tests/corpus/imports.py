"""Imports published files with gcloud. The folder's INDEX.tsv says in its `valid` column what should happen."""

import csv
import re
import sys
from pathlib import Path

from ..support.harness import REGION, temporary_server
from . import fields


def import_template(server, name, file):
    return server.gcloud(f"dataproc workflow-templates import {name} --source", file, check=False)


def import_policy(server, name, file):
    return server.gcloud(f"dataproc autoscaling-policies import {name} --source", file, check=False)


def import_cluster(server, name, file):
    result = server.gcloud(f"dataproc clusters import {name} --source", file, check=False)
    if server.send("GET", f"{REGION}/clusters/{name}")[0] == 200:
        server.delete_cluster(name)
    return result


def names_what_it_lacks(file, complaint):
    """A valid cluster may need a script or a policy that is not here, and must then say which."""
    needs = re.findall(r"gs://[^\s'\"]+|autoscalingPolicies/[\w-]+", file.read_text())
    return file.parent.name == "cluster" and any(need in complaint for need in needs)


IMPORTERS = {"workflow": import_template, "autoscaling": import_policy, "cluster": import_cluster}


def main(corpus):
    with open(corpus / "INDEX.tsv") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["file"].split("/")[0] in IMPORTERS]
    wrong = 0
    with temporary_server() as server:
        for number, row in enumerate(rows):
            result = IMPORTERS[row["file"].split("/")[0]](server, f"file-{number}", corpus / row["file"])
            accepted = result.returncode == 0
            excused = names_what_it_lacks(corpus / row["file"], result.stderr.rpartition("ERROR: ")[2])
            right = {"yes": accepted or excused, "no": not accepted}.get(row["valid"], True)
            wrong += not right
            outcome = "accepted" if accepted else " ".join(result.stderr.rpartition("ERROR: ")[2].split())
            print(f"{'ok   ' if right else 'WRONG'} {row['file']} (valid: {row['valid']}): {outcome}", flush=True)
    print(f"{len(rows) - wrong} passed, {wrong} failed")
    is_stale = fields.extract(corpus) != fields.LIST.read_text()
    advice = f"is stale: run `python -m tests.corpus.fields {corpus}`"
    print(fields.LIST.name, advice if is_stale else "has every field of the CRDs and definitions")
    return bool(wrong or is_stale or not rows)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
