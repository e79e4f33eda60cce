"""Backups, retention, the doctor and a clean stop."""

import http.client
import itertools
import json
import os
import socket
import sqlite3
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from ..support import postgres
from ..support.harness import HEARTH, OUTSIDE, REGION, SINGLE_NODE, Server, run, wait_for

DAY = 24 * 3600


def test_a_backup_under_writes_restores_on_postgres_and_repeats_nothing(own_server, tmp_path):
    server, backup = own_server, tmp_path / "backup.tar"
    server.create_cluster("home", SINGLE_NODE)
    viewer = server.new_token("viewer", "--role", "local=viewer")
    done = server.submit("home", server.script("gate.py", tmp_path / "done.log"))
    steps = [{"stepId": "one", **server.script("gate.py", tmp_path / "one.log", tmp_path / "go")}]
    steps += [{"stepId": "two", "prerequisiteStepIds": ["one"], **server.script("gate.py", tmp_path / "two.log")}]
    template = {
        "placement": {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "home"}}},
        "jobs": steps,
    }
    printed = server.result(done)
    workflow = server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)
    wait_for((tmp_path / "one.log").exists, "the first step")

    enough = threading.Event()

    def keep_writing():
        for count in itertools.takewhile(lambda _: not enough.is_set(), itertools.count()):
            for name in ["leads", "follows"]:
                server.upload(name, f"{count} " * 1000)

    with ThreadPoolExecutor() as pool:
        writer = pool.submit(keep_writing)
        try:
            wait_for(lambda: server.download("gs://tests/follows"), "the first objects")
            server.hearth("backup", backup)
        finally:
            enough.set()
        writer.result()
    assert backup.stat().st_mode & 0o077 == 0

    database = postgres.shared().new_database()

    def restore(file, folder):
        return run(
            [HEARTH, "restore", file, "--data-dir", folder], {**OUTSIDE, "HEARTH_DATABASE": database}, check=False
        )

    (tmp_path / "cut.tar").write_bytes(backup.read_bytes()[:-3000])
    assert restore(tmp_path / "cut.tar", tmp_path / "new/state").returncode == 1 and not (tmp_path / "new").exists()
    assert "is not empty" in restore(backup, server.data_dir).stderr
    restored = restore(backup, tmp_path / "new/state")
    assert restored.returncode == 0, restored.stderr
    assert "is not empty" in restore(backup, tmp_path / "again").stderr

    with closing(Server(tmp_path / "new", database=database)) as new:
        assert (new.token, new.job(done), new.output(done)) == (server.token, server.job(done), printed)
        assert new.send("GET", f"{REGION}/jobs", token=viewer)[0] == 200
        leads, follows = [int(new.download(f"gs://tests/{name}").split()[-1]) for name in ["leads", "follows"]]
        assert leads - follows in [0, 1]
        assert "error" in new.finished(workflow)
        new.result(new.submit("home", new.script("gate.py", tmp_path / "after.log")))
    assert (tmp_path / "one.log").read_text() == "ran\n" and not (tmp_path / "two.log").exists()


def test_retention_removes_what_has_been_finished_for_long_enough(tmp_path):
    with closing(Server(tmp_path, "--movable-clock", "--retention=2d", "--audit-retention=2d")) as server:
        made = server.call("POST", f"{REGION}/clusters", {"clusterName": "home", "config": SINGLE_NODE})
        folder = server.data_dir / "clusters" / server.succeeded(made)["response"]["clusterUuid"]
        stray = folder.with_name(str(uuid.uuid4()))
        stray.mkdir()

        def finished_job(**fields):
            job = server.submit("home", {**server.script("gate.py", tmp_path / "log"), **fields})
            server.result(job)
            return job

        def pass_days(count):
            """Retention's passes are quick, and one is due after each of these."""
            for _ in range(count * 2):
                marker = folder.with_name(str(uuid.uuid4()))
                marker.mkdir()
                os.utime(marker, (0, 0))
                server.advance_clock(DAY // 2)
                wait_for(lambda marker=marker: not marker.exists(), "a pass of retention")

        old, kept = finished_job(), finished_job(labels={"hearth-keep": ""})
        main = {"mainPythonFileUri": "gs://tests/gate.py", "args": [str(tmp_path / "log")]}
        spec = {"placement": {"clusterName": "home"}, "reference": {"jobId": "applied"}, "pysparkConfig": main}
        manifest = {"apiVersion": "dataproc.gcp.upbound.io/v1beta2", "kind": "Job", "metadata": {"name": "applied"}}
        (tmp_path / "job.json").write_text(json.dumps({**manifest, "spec": {"forProvider": spec}}))
        server.hearth("apply", "-f", tmp_path / "job.json")
        server.result("applied")
        output = server.job(old)["driverOutputResourceUri"]
        running = server.submit("home", server.script("gate.py", tmp_path / "log", tmp_path / "go"))
        server.wait_for_output(running, "at the gate")
        pass_days(1)
        assert server.stream(output) and stray.exists()
        (tmp_path / "go").touch()
        server.result(running)
        pass_days(2)

        left = {job["reference"]["jobId"] for job in server.call("GET", f"{REGION}/jobs")["jobs"]}
        assert left == {kept, "applied", running}
        assert server.send("GET", made["name"])[0] == 404 and not server.stream(output)
        assert server.output(running) and server.download("gs://tests/gate.py")
        assert folder.exists() and not stray.exists()
        assert "CreateCluster" not in server.hearth("audit").stdout


def test_sigterm_finishes_the_requests_in_hand_and_leaves_jobs_running(own_server, tmp_path):
    server = own_server
    step = {"stepId": "gate", **server.script("gate.py", tmp_path / "log", tmp_path / "go")}
    template = {"placement": {"managedCluster": {"clusterName": "drained", "config": SINGLE_NODE}}, "jobs": [step]}
    workflow = server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)
    wait_for((tmp_path / "log").exists, "the step")
    headers = {"Authorization": f"Bearer {server.token}"}
    watch, upload, idle = [http.client.HTTPConnection(server.address) for _ in range(3)]
    idle.connect()
    watch.request("GET", f"/hearth/watch/{workflow['name']}", headers=headers)
    lines = watch.getresponse()
    path = "/upload/storage/v1/b/tests/o?uploadType=media&name=late"
    upload.request("POST", path, headers={**headers, "Content-Length": "4", "Expect": "100-continue"})
    assert b" 100 " in upload.sock.recv(100)
    upload.send(b"la")

    server.process.terminate()

    def is_refusing():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    wait_for(is_refusing, "the port to close")
    upload.send(b"te")
    assert json.load(upload.getresponse())["size"] == "4"
    lines.read()
    assert server.process.wait(timeout=60) == 0 and "unanswered" not in server.log()

    server.start(server.listen)
    (tmp_path / "go").touch()
    server.succeeded(workflow)
    assert (server.download("gs://tests/late"), (tmp_path / "log").read_text()) == (b"late", "ran\n")


def test_the_doctor_says_what_to_fix_and_changes_nothing(tmp_path):
    def doctor(**variables):
        result = run(
            [HEARTH, "doctor"], {**OUTSIDE, "HEARTH_DATA_DIR": str(tmp_path / "state"), **variables}, check=False
        )
        problems = [line.split(None, 1)[1] for line in result.stdout.splitlines() if line.startswith("problem")]
        assert result.returncode == bool(problems), result.stderr
        return "\n".join(problems), result.stdout

    problems, report = doctor(HEARTH_CACHE_DIR=str(tmp_path / "cache"))
    assert not problems and "hearth engines install" in report and not list(tmp_path.iterdir())
    assert "store" in doctor(HEARTH_DATABASE="postgres://hearth@127.0.0.1:1/none")[0]
    with closing(Server(tmp_path, database="")) as server:
        assert f"{server.endpoint} answers" in doctor()[1]
        assert (
            "invalid authentication" in doctor(HEARTH_ENDPOINT=f"http://localhost:{server.port}", HEARTH_TOKEN="old")[0]
        )
    (server.data_dir / "token").chmod(0o644)
    with closing(sqlite3.connect(server.data_dir / "store/hearth.db")) as database:
        database.execute("PRAGMA user_version = 99")
    problems, report = doctor()
    assert "can read the owner's token" in problems and "format 99" in problems and "Upgrade Hearth" in report
