"""Every released format of the state folder opens, and a newer one is refused. See fixtures/README.md."""

import hashlib
import json
import lzma
import sqlite3
import sys
import tarfile
import urllib.request
from contextlib import closing

import pytest

from ..support.harness import DIRECT, HEARTH, OUTSIDE, REGION, ROOT, Server, run

FIXTURES = sorted((ROOT / "tests/fixtures").glob("format-*.tar.xz"))
PLANE = "projects/local/locations/us-central1/azureClusters/plane"
AZURE = [PLANE, f"{PLANE}/azureNodePools/pool"]


def unpack(fixture, folder):
    with tarfile.open(fixture) as archive:
        archive.extractall(folder, filter="tar")
    return json.loads((folder / "answers.json").read_text())


@pytest.fixture(scope="module", params=FIXTURES, ids=lambda path: path.name.split(".")[0])
def opened(request, tmp_path_factory):
    """A server on a copy of the fixture, and what the fixture's own server answered."""
    folder = tmp_path_factory.mktemp("format")
    recorded = unpack(request.param, folder)
    server = Server(folder)
    yield server, recorded
    server.close()


def as_far_as(answer, recorded):
    """The answer, less the fields that later versions have added."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {key: as_far_as(answer[key], recorded[key]) for key in recorded if key in answer}
    if isinstance(answer, list) and isinstance(recorded, list) and len(answer) == len(recorded):
        return [as_far_as(*pair) for pair in zip(answer, recorded, strict=True)]
    return answer


def test_resources_and_objects_are_as_they_were(opened):
    server, recorded = opened
    for path, before in recorded["reads"].items():
        if path in AZURE:
            # The control plane is on its way back up, and a copy's has a port of its own.
            changing = ["state", "errors", "etag", "updateTime", "endpoint"]
            before = {key: it for key, it in before.items() if key not in changing}
        now = server.call("POST" if path.endswith("IamPolicy") else "GET", path)
        now = json.loads(json.dumps(now).replace(server.endpoint, recorded["endpoint"]))
        assert as_far_as(now, before) == before, path
    for path, digest in recorded["sha256"].items():
        assert hashlib.sha256(server.call("GET", f"{path}?alt=media")).hexdigest() == digest, path
    assert "ValueError: the ledger does not balance" in server.output("failed")


def test_request_ids_are_remembered(opened):
    server, recorded = opened
    for repeat in recorded["repeats"]:
        assert repeat["answer"].items() <= server.call("POST", repeat["path"], repeat["body"]).items()


def test_an_upload_goes_on(opened):
    server, recorded = opened
    headers = {"Content-Range": f"bytes {256 << 10}-{(256 << 10) + 2}/{(256 << 10) + 3}"}
    DIRECT.open(urllib.request.Request(server.endpoint + recorded["upload"], b"end", headers, method="PUT")).close()
    assert server.download("gs://labelled/resumed") == b"a" * (256 << 10) + b"end"


def test_unfinished_work_is_taken_up_and_not_repeated(opened):
    server, recorded = opened
    assert "The process was lost" in server.ended("lost")["status"]["details"]
    assert server.output("lost") == "at the gate\n"
    failed = server.call("GET", f"{REGION}/jobs?filter=status.state=ERROR")["jobs"]
    assert sorted(job["reference"]["jobId"] for job in failed) == ["failed", "lost"]

    unseen, later = server.succeeded({"name": recorded["workflow"]})["metadata"]["graph"]["nodes"]
    assert server.result(unseen["jobId"]) == "at the gate\nthrough the gate\n"
    # From a table that the fixture's server made.
    assert server.result(later["jobId"]).split() == ["30"]


def test_the_catalog_leads_to_the_folder_that_it_is_in_now(opened):
    server, recorded = opened
    # The first format's only table is on gs://.
    managed = recorded.get("managed", {})
    queries = ["DESCRIBE DATABASE default", *managed]
    output = server.result(server.submit("running", {"sparkSqlJob": {"queryList": {"queries": queries}}}))
    assert f"file:{server.data_dir}/clusters/metastore.local.us-central1.lake/warehouse" in output
    assert "hearth-fixture" not in output and all(answer in output.split() for answer in managed.values())


@pytest.mark.parametrize("ending", ["store.close()", "os._exit(0)"], ids=["stopped", "killed"])
def test_a_newer_format_is_refused_untouched(tmp_path, ending):
    unpack(FIXTURES[-1], tmp_path)
    state = tmp_path / "state"
    newer = (
        "import os, sqlite3; store = sqlite3.connect('store/hearth.db'); store.execute('PRAGMA user_version = 9999')"
    )
    run([sys.executable, "-c", f"{newer}; {ending}"], OUTSIDE, cwd=state)

    def files():
        # Whoever reads a database rebuilds the index of its log, and leaves an empty log where there was none.
        paths = (path for path in state.rglob("*") if path.is_file() and path.name != "hearth.db-shm")
        contents = {str(path.relative_to(state)): path.read_bytes() for path in paths}
        return {"store/hearth.db-wal": b"", **contents}

    before = files()
    refusal = run([HEARTH, "serve", "--listen=127.0.0.1:0", "--data-dir", state], OUTSIDE, check=False)
    assert refusal.returncode == 1 and "has format 9999" in refusal.stderr and "upgrade Hearth" in refusal.stderr
    after = files()
    assert [name for name in before | after if before.get(name) != after.get(name)] == []


def test_a_backup_of_the_first_format_restores(tmp_path):
    (tmp_path / "backup.tar").write_bytes(lzma.decompress((ROOT / "tests/fixtures/backup-1.tar.xz").read_bytes()))
    run([HEARTH, "restore", tmp_path / "backup.tar", "--data-dir", tmp_path / "state"], OUTSIDE)
    with closing(Server(tmp_path)) as server:
        assert server.download("gs://tests/kept") == b"from the first format"
        server.succeeded(server.call("POST", f"{REGION}/clusters/running:stop", {}))


def test_todays_format_has_a_fixture(tmp_path):
    server = Server(tmp_path, database="")
    server.close()
    with closing(sqlite3.connect(server.data_dir / "store/hearth.db")) as store:
        (version,) = store.execute("PRAGMA user_version").fetchone()
    assert f"format-{version}.tar.xz" in [path.name for path in FIXTURES]
