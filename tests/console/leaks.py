"""The secrets of a test's own server, and the places where none may be."""

import gzip
import json
import sqlite3
from base64 import b64encode
from contextlib import closing, suppress
from urllib.parse import quote

import psutil

from ..support.harness import OUTSIDE, REGION, run
from ..support.ports import own_processes

LOCATION = "projects/local/locations/us-central1"
SECRET_FIELDS = ["secret", "credential", "signing_key", "review_secret"]


def private_parts(server):
    if url := server.own_env.get("HEARTH_DATABASE"):
        query = "SELECT encode(kind, 'escape'), private FROM hearth_documents WHERE private LIKE '{%'"
        return [row.split("|", 1) for row in run(["psql", "-XAtc", query, url], OUTSIDE).stdout.splitlines()]
    with closing(sqlite3.connect(f"file:{server.data_dir}/store/hearth.db?mode=ro", uri=True)) as store:
        return store.execute("SELECT kind, private FROM documents WHERE private LIKE '{%'").fetchall()


def secrets(server):
    """What each is, by its value."""
    found = {server.token: "the owner's token", server.env["GOOGLE_OAUTH_ACCESS_TOKEN"]: "Terraform's token"}
    for kind, private in private_parts(server):
        fields = json.loads(private)
        found.update({fields[field]: f"{kind}'s {field}" for field in SECRET_FIELDS if fields.get(field)})
    return found


def argument_lists(server):
    for process in own_processes(server):
        with suppress(psutil.NoSuchProcess):
            yield f"the arguments of {process.name()} {process.pid}", " ".join(process.cmdline()).encode()


def logs(server):
    """The server's, units' output, the kept logs, and those of executors and containers."""
    patterns = ["units/*/output", "clusters/*/logs/*", "units/*/work/**/std[eo]*", "units/*/work/**/logs/**/*"]
    for path in [server.folder / "server.log", *(it for pattern in patterns for it in server.data_dir.glob(pattern))]:
        with suppress(FileNotFoundError, IsADirectoryError):
            yield str(path), path.read_bytes()


def answers(server):
    paths = [f"{REGION}/{it}" for it in ["clusters", "jobs", "operations"]]
    for path in [*paths, f"{LOCATION}/azureClusters", f"{LOCATION}/operations"]:
        yield path, json.dumps(server.call("GET", path)).encode()
    yield "the audit log", server.hearth("audit").stdout.encode()


def objects(server):
    """Drivers' output, event logs and diagnostic archives."""
    for bucket in server.call("GET", "/storage/v1/b?project=local")["items"]:
        for item in server.call("GET", f"/storage/v1/b/{bucket['name']}/o").get("items", []):
            content = server.download(f"gs://{bucket['name']}/{quote(item['name'])}") or b""
            yield item["name"], gzip.decompress(content) if item["name"].endswith(".gz") else content


def find_leaks(known, places):
    """Pairs of a secret's name and a place that has it, as it is or as the password of a request."""
    forms = {value.encode(): name for value, name in known.items()}
    forms |= {b64encode(b"hearth:" + value): name for value, name in forms.items()}
    return {(name, place) for place, content in places for form, name in forms.items() if form in content}
