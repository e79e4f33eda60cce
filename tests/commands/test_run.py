"""`hearth run`, with and without a server."""

import json
import re
import shutil
import signal
import subprocess
import urllib.request
from collections import Counter

import pytest

from ..support.harness import (
    DIRECT,
    ELSEWHERE,
    FRUGAL,
    HEARTH,
    JOBS,
    NO_WAY_OUT,
    OUTSIDE,
    REGION,
    ROOT,
    SINGLE_NODE,
    end_processes_of,
    processes_of,
    run,
    wait_for,
)

pytestmark = pytest.mark.ordinary_user

EXAMPLE = ROOT / "examples/colours"


def check_example(env, data_dir):
    result = run([HEARTH, "run", "examples/colours/workflow.yaml"], {**env, "HEARTH_DATA_DIR": str(data_dir)}, cwd=ROOT)
    words = Counter(re.findall("[a-z]+", (EXAMPLE / "opticks.txt").read_text().lower()))
    colours = sorted(["red", "orange", "yellow", "green", "blue", "indigo", "violet"], key=words.get, reverse=True)
    assert result.stdout.split() == [str(word) for colour in colours for word in (colour, words[colour])]
    assert re.findall(r"done step (\w+)", result.stderr) == ["split", "count", "report"]
    assert not processes_of(data_dir)


def test_the_example_prints_the_right_answer(data_dir):
    check_example({**OUTSIDE, **ELSEWHERE}, data_dir)


@pytest.mark.full
def test_the_example_needs_no_java_python_or_cache_and_then_no_network(data_dir, tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for folder in ["/usr/bin", "/bin"]:
        for program in (ROOT / folder).iterdir():
            if (
                not re.match("java|python|pip|mvn|.*mamba|conda", program.name)
                and not (tools / program.name).is_symlink()
            ):
                (tools / program.name).symlink_to(program)
    bare = {name: value for name, value in OUTSIDE.items() if name not in ["JAVA_HOME", *FRUGAL]}
    bare |= {"PATH": str(tools), "HEARTH_CACHE_DIR": str(tmp_path / "cache")}
    assert "to download" in run([HEARTH, "engines", "list"], bare).stdout
    check_example({**bare, "HEARTH_NO_ARCHIVES": "1"}, data_dir)
    assert not list(tmp_path.glob("cache/**/class-data-*"))
    assert "installed" in run([HEARTH, "engines", "list"], bare).stdout
    check_example({**bare, **NO_WAY_OUT}, data_dir)
    # The class-data archive is made by a process that outlives the run, and writes in the cache.
    wait_for(lambda: list(tmp_path.glob("cache/**/class-data-*")), "work on the class-data archive")
    end_processes_of(tmp_path / "cache")
    shutil.rmtree(tmp_path / "cache")


def write_template(folder, script, config=SINGLE_NODE, args=(), **fields):
    shutil.copy(JOBS / script, folder)
    template = {
        "placement": {"managedCluster": {"clusterName": "run", "config": config}},
        "jobs": [{"stepId": "only", "pysparkJob": {"mainPythonFileUri": script, "args": args}}],
        **fields,
    }
    (folder / "workflow.json").write_text(json.dumps(template))
    return folder / "workflow.json"


def test_a_failure_ends_with_the_step_and_its_cause(server, tmp_path):
    result = run([HEARTH, "run", write_template(tmp_path, "fail.py")], server.env, check=False)
    assert result.returncode == 1 and "about to fail" in result.stdout
    assert re.search(r"error: Workflow failed at step 'only': .*ValueError: the ledger", result.stderr, re.DOTALL)


def test_ctrl_c_cancels_and_leaves_no_process(data_dir, tmp_path):
    command = [HEARTH, "--data-dir", data_dir, "run", write_template(tmp_path, "spin.py", config={})]
    with subprocess.Popen(command, env=OUTSIDE, stdout=subprocess.PIPE, text=True) as process:
        assert "spinning\n" in process.stdout
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=120) == 130
    assert not processes_of(data_dir)


def test_a_run_that_hosts_the_server_waits_for_its_guest(data_dir, tmp_path):
    parameters = [{"name": name, "fields": [f"jobs['only'].pysparkJob.args[{at}]"]} for at, name in enumerate("AB")]
    template = write_template(tmp_path, "gate.py", args=["", ""], parameters=parameters)
    command = [HEARTH, "--data-dir", data_dir, "run", template]
    assert "Missing a value for parameter B" in run([*command, "-p", "A=1"], OUTSIDE, check=False).stderr

    def start(name):
        values = ["-p", f"A={tmp_path / name}", "-p", f"B={tmp_path / name}-go"]
        process = subprocess.Popen([*command, *values], env=OUTSIDE, stderr=subprocess.PIPE, text=True)
        wait_for((tmp_path / name).exists, f"the {name}'s step")
        return process

    with start("host") as host, start("guest") as guest:
        (tmp_path / "host-go").touch()
        assert any("Waiting for other runs" in line for line in host.stderr)
        (tmp_path / "guest-go").touch()
        assert (guest.wait(timeout=120), host.wait(timeout=120)) == (0, 0)
    assert not processes_of(data_dir)


def test_eval_of_env_fails_without_a_server(data_dir):
    result = run(["sh", "-c", 'eval "$("$0" --data-dir "$1" env)"', HEARTH, data_dir], OUTSIDE, check=False)
    assert result.returncode == 1 and "start one with `hearth serve`" in result.stderr


def test_a_watch_names_the_job_that_has_more_output(server, tmp_path):
    step = {"stepId": "gate", **server.script("gate.py", tmp_path / "log", tmp_path / "go")}
    template = {"placement": {"managedCluster": {"clusterName": "watched", "config": SINGLE_NODE}}, "jobs": [step]}
    operation = server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)
    path = f"/hearth/watch/{operation['name']}"
    assert server.send("GET", path, token="wrong")[0] == 401
    request = urllib.request.Request(server.endpoint + path, headers={"Authorization": f"Bearer {server.token}"})
    with DIRECT.open(request, timeout=300) as watch:
        (tmp_path / "go").touch()
        job_id = next(line for line in watch if line.strip()).decode().strip()
    assert "gate" in server.output(job_id)
    server.succeeded(operation)
