"""Imports published files with gcloud. The folder's INDEX.tsv says in its `valid` column what should happen."""

import csv
import sys
import tempfile
from pathlib import Path

from .harness import Server


def import_template(server, name, file):
    return server.gcloud(f"dataproc workflow-templates import {name} --source", file, check=False)


IMPORTERS = {"workflow": import_template}


def main(corpus):
    with open(corpus / "INDEX.tsv") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["file"].split("/")[0] in IMPORTERS]
    wrong = 0
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder))
        try:
            for number, row in enumerate(rows):
                result = IMPORTERS[row["file"].split("/")[0]](server, f"file-{number}", corpus / row["file"])
                accepted = result.returncode == 0
                right = {"yes": accepted, "no": not accepted}.get(row["valid"], True)
                wrong += not right
                outcome = "accepted" if accepted else " ".join(result.stderr.rpartition("ERROR: ")[2].split())
                print(f"{'ok   ' if right else 'WRONG'} {row['file']} (valid: {row['valid']}): {outcome}", flush=True)
        finally:
            server.close()
    print(f"{len(rows) - wrong} passed, {wrong} failed")
    return bool(wrong or not rows)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
