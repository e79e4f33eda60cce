"""Takes published Crossplane manifests through plan, apply and delete, as the `valid` column of INDEX.tsv says."""

import csv
import json
import re
import sys
from collections import Counter
from pathlib import Path

from ..support.harness import HEARTH, ROOT, Server, run, temporary_server

SSH_KEY = re.findall(r"ssh-rsa \S+", (ROOT / "tests/clients/terraform/azure.tf").read_text())[0]
PLACEHOLDERS = {
    r"\$\{Rand\.RFC1123Subdomain\}": "example",
    r"\$\{data\.google_container_azure_versions[^}]*\}": "1.34.3-gke.100",
    r"ssh-rsa\s+\S*EXAMPLEKEYONLY": SSH_KEY,
    r"my-project-number": "123456789012",
}


def filled(file: Path, folder: Path) -> Path:
    text = file.read_text()
    for placeholder, value in PLACEHOLDERS.items():
        text = re.sub(placeholder, value, text)
    (folder / file.name).write_text(text)
    return folder / file.name


def check_pi(server: Server) -> str:
    (job,) = json.loads(run([HEARTH, "get", "jobs", "-o", "json"], server.env).stdout)["items"]
    (pi,) = re.findall(r"Pi is roughly ([\d.]+)", server.result(job["metadata"]["name"]))
    assert abs(float(pi) - 3.14159) < 0.01, f"pi came out as {pi}"
    return f", pi is {pi}"


def cycle(server: Server, file: Path) -> str:
    count = len(re.findall(r"^kind:", file.read_text(), re.MULTILINE))

    def plan_says(summary: str) -> None:
        printed = run([HEARTH, "plan", "-f", file], server.env).stdout
        assert printed.splitlines()[-1] == summary, printed

    plan_says(f"Plan: {count} to create, 0 unchanged.")
    try:
        run([HEARTH, "apply", "-f", file], server.env)
        pi = check_pi(server) if "SparkPi" in file.read_text() else ""
        plan_says(f"No changes: {count} unchanged.")
    finally:
        run([HEARTH, "delete", "-f", file], server.env)
    plan_says(f"Plan: {count} to create, 0 unchanged.")
    return f"{count} applied, planned clean and deleted{pi}"


def refuse(server: Server, file: Path) -> str:
    """Each complaint must name a field that is on the line that it gives."""
    result = run([HEARTH, "apply", "-f", file], server.env, check=False)
    complaints = re.findall(rf"{re.escape(file.name)}:(\d+): \S*?(\w+) is not a field", result.stderr)
    assert result.returncode == 1 and complaints, result.stdout + result.stderr
    lines = file.read_text().splitlines()
    assert all(f"{field}:" in lines[int(line) - 1] for line, field in complaints), result.stderr
    return "refused for " + ", ".join(f"{field} at line {line}" for line, field in complaints)


def check(server: Server, file: Path, mark: str) -> str:
    if mark == "no":
        return refuse(server, file)
    return cycle(server, filled(file, server.folder) if mark == "placeholder" else file)


def main(corpus: Path) -> bool:
    with open(corpus / "INDEX.tsv") as index:
        rows = [row for row in csv.DictReader(index, delimiter="\t") if row["file"].startswith("crossplane/")]
    passed: Counter[str] = Counter()
    with temporary_server() as server:
        for row in rows:
            try:
                verdict, outcome = "ok   ", check(server, corpus / row["file"], row["valid"])
                passed[row["valid"]] += 1
            except AssertionError as failure:
                verdict, outcome = "WRONG", str(failure)
            print(f"{verdict} {row['file']} (valid: {row['valid']}): {outcome}", flush=True)
    marks = ", ".join(f"{mark}: {count}" for mark, count in passed.items())
    print(f"{passed.total()} passed ({marks}), {len(rows) - passed.total()} failed")
    return passed.total() < len(rows) or not rows


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
