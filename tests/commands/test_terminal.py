"""`hearth status`, `logs`, `down` and `console`."""

import re
import signal
import subprocess

import pytest

from ..support.harness import HEARTH, OUTSIDE, REGION, SINGLE_NODE, processes_of, run, wait_for

pytestmark = pytest.mark.ordinary_user


def test_status_logs_and_down(own_server, tmp_path):
    server = own_server
    assert "Nothing is running" in server.hearth("status").stdout
    assert "no job has run in local/us-central1" in server.hearth("logs", check=False).stderr
    server.create_cluster("lit", SINGLE_NODE)

    gated = server.submit("lit", server.script("gate.py", tmp_path / "log", tmp_path / "open"))
    with subprocess.Popen([HEARTH, "logs", "-f"], env=server.env, stdout=subprocess.PIPE, text=True) as following:
        assert "at the gate\n" in following.stdout
        rows = [line.split()[:3] for line in server.hearth("status").stdout.splitlines()]
        assert ["cluster", "lit", "RUNNING"] in rows and ["job", gated, "RUNNING"] in rows
        assert server.hearth("logs", gated).stdout.endswith("at the gate\n")
        (tmp_path / "open").touch()
        assert following.stdout.read() == "through the gate\n" and following.wait() == 0

    placement = {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "lit"}}}
    template = {"placement": placement, "jobs": [{"stepId": "audit", **server.script("fail.py")}]}
    workflow = server.finished(server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template))
    for name in ["audit", workflow["name"].rpartition("/")[2]]:
        assert "about to fail" in server.hearth("logs", name).stdout
        followed = server.hearth("logs", "--follow", name, check=False)
        assert followed.returncode == 1 and "the ledger does not balance" in followed.stderr
    (failed,) = re.findall(r"`hearth logs (\S+)` prints", server.hearth("logs", "-f", name, check=False).stderr)
    assert "`hearth logs --list`" in server.hearth("logs", "absent", check=False).stderr

    stuck = server.submit("lit", server.script("gate.py", tmp_path / "log", tmp_path / "never"))
    server.wait_for_output(stuck, "at the gate")
    assert f"Cancelling job {stuck}" in server.hearth("down").stderr
    assert server.process.wait(timeout=60) == 0 and not processes_of(server.data_dir)
    assert run([HEARTH, "status"], server.own_env, check=False).returncode == 3
    assert "through the gate" in run([HEARTH, "logs", gated], server.own_env).stdout
    listed = [line.split(maxsplit=3) for line in run([HEARTH, "logs", "--list"], server.own_env).stdout.splitlines()]
    assert [row[:2] for row in listed[1:]] == [[stuck, "CANCELLED"], [failed, "ERROR"], [gated, "DONE"]]
    assert listed[2][3] == "ValueError: the ledger does not balance"

    server.start(server.listen)
    assert (server.job(stuck)["status"]["state"], server.cluster("lit")["status"]["state"]) == ("CANCELLED", "STOPPED")


def test_down_ends_what_a_dead_server_left(own_server, tmp_path):
    server = own_server
    server.create_cluster("left", SINGLE_NODE)
    job_id = server.submit("left", server.script("gate.py", tmp_path / "log", tmp_path / "never"))
    server.wait_for_output(job_id, "at the gate")
    server.kill()
    assert "`hearth down` stops" in run([HEARTH, "status"], server.own_env, check=False).stdout
    run([HEARTH, "down"], server.own_env)
    assert not processes_of(server.data_dir)


def test_console_is_the_server_when_there_is_none_and_keeps_its_link_out_of_arguments(data_dir, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/draft && mv {tmp_path}/draft {tmp_path}/opened\n')
    browser.chmod(0o755)
    env = {**OUTSIDE, "HEARTH_DATA_DIR": str(data_dir), "BROWSER": str(browser)}
    with subprocess.Popen([HEARTH, "console"], env=env, stdout=subprocess.PIPE, text=True) as console:
        link = console.stdout.readline().strip()
        wait_for((tmp_path / "opened").exists, "the browser")
        redirect = data_dir / "console.html"
        assert (tmp_path / "opened").read_text().strip() == redirect.as_uri()
        assert link in redirect.read_text() and redirect.stat().st_mode & 0o077 == 0
        assert "is serving" in run([HEARTH, "status"], env).stdout
        console.send_signal(signal.SIGINT)
    assert run([HEARTH, "status"], env, check=False).returncode == 3
