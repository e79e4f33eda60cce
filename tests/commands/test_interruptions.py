"""`hearth run` and `hearth apply` when they, their server or an answer are lost."""

import json
import select
import shutil
import signal
import socket
import socketserver
import subprocess
import threading
from contextlib import closing, contextmanager, suppress

import pytest

from ..support.harness import HEARTH, JOBS, OUTSIDE, REGION, SINGLE_NODE, Server, processes_of, run, wait_for

pytestmark = pytest.mark.ordinary_user


class Run:
    """A run of two steps, whose first waits until it is let through."""

    def __init__(self, folder, data_dir):
        folder.mkdir()
        shutil.copy(JOBS / "gate.py", folder)
        self.log, self.gate, self.messages = folder / "log", folder / "open", folder / "stderr"

        def step(name, *args, **fields):
            return {"stepId": name, "pysparkJob": {"mainPythonFileUri": "gate.py", "args": args}, **fields}

        steps = [
            step("first", str(self.log), str(self.gate)),
            step("second", str(self.log), prerequisiteStepIds=["first"]),
        ]
        template = {"placement": {"managedCluster": {"clusterName": folder.name, "config": SINGLE_NODE}}, "jobs": steps}
        (folder / "workflow.json").write_text(json.dumps(template))
        with open(self.messages, "w") as messages:
            command = [HEARTH, "--data-dir", data_dir, "run", folder / "workflow.json"]
            self.process = subprocess.Popen(command, env=OUTSIDE, stdout=subprocess.DEVNULL, stderr=messages)

    def __enter__(self):
        wait_for(lambda: self.log.exists() or self.process.poll() is not None, "the first step")
        assert self.process.poll() is None, self.messages.read_text()
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def interrupt_twice(self):
        self.process.send_signal(signal.SIGINT)
        wait_for(lambda: "Cancelling" in self.messages.read_text(), "the first Ctrl-C to be seen")
        self.process.send_signal(signal.SIGINT)
        self.process.wait(timeout=120)

    def steps_run(self):
        return self.log.read_text().count("ran")


@pytest.mark.parametrize("end", [Run.kill, Run.interrupt_twice])
def test_a_run_takes_over_from_the_run_that_was_its_server(data_dir, tmp_path, end):
    def serving():
        return run([HEARTH, "--data-dir", data_dir, "status"], OUTSIDE, check=False).stdout.partition("\n")[0]

    with Run(tmp_path / "host", data_dir) as host, Run(tmp_path / "guest", data_dir) as guest:
        address = serving()
        end(host)
        host.gate.touch()
        wait_for(lambda: serving() == address or guest.process.poll() is not None, "a server at the same address")
        guest.gate.touch()
        assert guest.process.wait(timeout=300) == 0, guest.messages.read_text()
    assert (host.steps_run(), guest.steps_run()) == (1, 2)
    assert not processes_of(data_dir)


def test_the_workflow_of_a_killed_run_is_cancelled_by_the_next_server_or_the_running_one(data_dir, tmp_path):
    def outcomes():
        operations = server.call("GET", f"{REGION}/operations?filter=operationType=WORKFLOW")["operations"]
        return [server.finished(operation).get("error", {}).get("message") for operation in operations]

    with Run(tmp_path / "alone", data_dir) as alone:
        alone.kill()
    alone.gate.touch()
    with closing(Server(tmp_path)) as server:
        assert outcomes() == ["Workflow cancelled"]
        with Run(tmp_path / "guest", data_dir) as guest:
            guest.kill()
        assert outcomes() == ["Workflow cancelled"] * 2
        assert (alone.steps_run(), guest.steps_run()) == (1, 1)
        assert server.log().count("since its `hearth run` has gone") == 2

        buckets = [bucket["name"] for bucket in server.call("GET", "/storage/v1/b?project=local")["items"]]
        staged = [f"/storage/v1/b/{bucket}/o?prefix=hearth-run/" for bucket in buckets]
        wait_for(lambda: not any(server.call("GET", path).get("items") for path in staged), "the files to be deleted")


@contextmanager
def losing_first_answer(server, marker):
    """The environment for a relay to the server, which hangs up in place of the first answer to a marked request."""
    lost = threading.Event()

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            is_marked = False
            with socket.create_connection(("127.0.0.1", server.port)) as upstream, suppress(ConnectionError):
                while data := (source := select.select([self.request, upstream], [], [])[0][0]).recv(1 << 16):
                    if source is upstream and is_marked:
                        return lost.set()
                    is_marked |= marker in data and not lost.is_set()
                    (self.request if source is upstream else upstream).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        yield {**server.env, "HEARTH_ENDPOINT": f"http://127.0.0.1:{relay.server_address[1]}"}
        relay.shutdown()
    assert lost.is_set()


def test_a_lost_answer_starts_nothing_twice(server, single, tmp_path):
    job = server.script("gate.py", tmp_path / "log")
    placement = {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": single}}}
    (tmp_path / "run.json").write_text(json.dumps({"placement": placement, "jobs": [{"stepId": "only", **job}]}))
    with losing_first_answer(server, b":instantiateInline") as env:
        assert "through the gate" in run([HEARTH, "run", tmp_path / "run.json"], env).stdout

    fields = {"placement": {"clusterName": single}, "pysparkConfig": job["pysparkJob"], "waitForCompletion": True}
    manifest = {"apiVersion": "dataproc.gcp.upbound.io/v1beta2", "kind": "Job", "metadata": {"name": "applied"}}
    (tmp_path / "job.json").write_text(json.dumps({**manifest, "spec": {"forProvider": fields}}))
    with losing_first_answer(server, b"jobs:submit") as env:
        assert run([HEARTH, "apply", "-f", tmp_path / "job.json"], env, check=False).returncode == 1
        run([HEARTH, "apply", "-f", tmp_path / "job.json"], env)

    assert len(server.call("GET", f"{REGION}/jobs")["jobs"]) == 2
    assert (tmp_path / "log").read_text() == "ran\n" * 2
