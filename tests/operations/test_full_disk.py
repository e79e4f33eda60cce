"""A state folder on a small file system, which fills up. The tests share one server, and run in this order."""

import errno
import json
from contextlib import contextmanager, suppress
from itertools import count

import psutil
import pytest

from ..support.harness import OUTSIDE, REGION, SINGLE_NODE, Server, processes_of, run, wait_for

pytestmark = pytest.mark.full

TEMPLATES = f"{REGION}/workflowTemplates"
UPLOADS = "/upload/storage/v1/b/tests/o?uploadType=media&name="
CONTENT = bytes(range(256)) * 64
NUMBERS = count()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("disk")
    (folder / "state").mkdir()
    run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs", folder / "state"], OUTSIDE)
    try:
        server = Server(folder)
        try:
            server.create_cluster("small", SINGLE_NODE)
            yield server
        finally:
            server.close()
    finally:
        run(["umount", "--lazy", folder / "state"], OUTSIDE)


@contextmanager
def full_disk(server):
    """Gives a function that takes whatever room has come free since."""
    path = server.data_dir / "filler"

    def fill():
        with pytest.raises(OSError) as refusal, open(path, "ab", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))
        assert refusal.value.errno == errno.ENOSPC

    fill()
    try:
        yield fill
    finally:
        path.unlink()


def check_refusal(status, answer):
    assert status == 503 and "disk is full" in answer["error"]["message"], answer


def write_until_refused(server, fill):
    """Returns what was acknowledged, by the path to read it at. The store has some room of its own, which runs out."""
    acknowledged = {}
    for number in NUMBERS:
        fill()
        status, answer = server.send("POST", TEMPLATES, {"id": f"template-{number}"})
        if status != 200:
            break
        acknowledged[answer["name"]] = answer
    check_refusal(status, answer)
    assert server.refusal("GET", f"{TEMPLATES}/template-{number}")[0] == "NOT_FOUND"

    for number in NUMBERS:
        fill()
        status, answer = server.send("POST", f"{UPLOADS}object-{number}", CONTENT)
        if status != 200:
            break
        acknowledged[f"/storage/v1/b/tests/o/object-{number}?alt=media"] = CONTENT
    check_refusal(status, answer)
    assert server.download(f"gs://tests/object-{number}") is None
    return acknowledged


def write_some(server):
    number = next(NUMBERS)
    template = server.call("POST", TEMPLATES, {"id": f"template-{number}"})
    server.call("POST", f"{UPLOADS}object-{number}", CONTENT)
    return {template["name"]: template, f"/storage/v1/b/tests/o/object-{number}?alt=media": CONTENT}


def check_reads(server, acknowledged):
    assert {path: server.call("GET", path) for path in acknowledged} == acknowledged
    assert server.cluster("small")["status"]["state"] == "RUNNING"


class Chatter:
    """A job that has come as far as its gate."""

    def __init__(self, server, folder, numbers):
        self.server, self.runs, self.gate = server, folder / f"runs-{numbers}", folder / "gate"
        self.output = f"at the gate\n{' '.join(map(str, range(numbers)))}\n"
        self.id = server.submit("small", server.script("chatter.py", self.runs, self.gate, numbers))
        server.wait_for_output(self.id, "at the gate")
        self.unit = server.data_dir / "units" / f"{server.job(self.id)['jobUuid']}-driver-0"

    def has_ended(self):
        """By its shim's record, which comes before the server's."""
        try:
            return bool(json.loads((self.unit / "exit.json.draft").read_text()))
        except (FileNotFoundError, json.JSONDecodeError) as error:
            return isinstance(error, FileNotFoundError)

    def check_ran_once(self):
        output = self.server.result(self.id)
        assert self.runs.read_text() == "ran\n"
        return output


def test_writes_fail_clearly_and_jobs_wait_for_room(server, tmp_path):
    quiet, chatty = Chatter(server, tmp_path, 1), Chatter(server, tmp_path, 200_000)
    acknowledged = write_some(server)
    late = {"placement": {"clusterName": "small"}, **server.script("gate.py", tmp_path / "late")}
    submission = ("POST", f"{REGION}/jobs:submit", {"requestId": "late", "job": late})
    with full_disk(server) as fill:
        acknowledged |= write_until_refused(server, fill)
        assert server.refusal(*submission)[0] == "UNAVAILABLE"
        quiet.gate.touch()
        wait_for(quiet.has_ended, "the quiet job to end")
        wait_for(lambda: (chatty.unit / "output").stat().st_size > len("at the gate\n"), "the chatty job to print")
        acknowledged |= write_until_refused(server, fill)
        check_reads(server, acknowledged)
        assert not chatty.has_ended()

    assert quiet.check_ran_once() == quiet.output and chatty.check_ran_once() == chatty.output
    assert "through the gate" in server.result(server.call(*submission)["reference"]["jobId"])
    assert (tmp_path / "late").read_text() == "ran\n"
    check_reads(server, acknowledged | write_some(server))


def test_nothing_is_lost_to_kills_on_a_full_disk(server, tmp_path):
    # Its output does not fit on the disk, and does in its pipe, so it can end.
    job = Chatter(server, tmp_path, 10_000)
    acknowledged = write_some(server)
    with full_disk(server) as fill:
        acknowledged |= write_until_refused(server, fill)
        server.kill()
        job.gate.touch()
        wait_for(job.has_ended, "the job to end")
        for shim in processes_of(job.unit):
            with suppress(psutil.NoSuchProcess):
                shim.kill()
        fill()
        server.start(server.listen)
        check_reads(server, acknowledged)
        acknowledged |= write_until_refused(server, fill)

    # The end of its output went with its shim.
    assert job.output.startswith(job.check_ran_once())
    assert "through the gate" in server.result(server.submit("small", server.script("gate.py", tmp_path / "late")))
    check_reads(server, acknowledged | write_some(server))
