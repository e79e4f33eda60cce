"""`hearth down` where no server can help it, and what becomes of the processes of a deleted state folder."""

import shutil
from contextlib import ExitStack, closing, suppress

import psutil
import pytest

from ..support.harness import HEARTH, OUTSIDE, REGION, SINGLE_NODE, Server, processes_of, run, wait_for

pytestmark = pytest.mark.ordinary_user


def down(data_dir):
    return run([HEARTH, "down", "--data-dir", data_dir], OUTSIDE).stderr


def alive(processes):
    found = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.add(process)
    return found


@pytest.fixture
def busy():
    """Starts a server whose workflow waits in its first step, and gives the workflow and the folder's processes too."""
    with ExitStack() as servers:

        def start(folder, *flags):
            folder.mkdir(parents=True)
            server = servers.enter_context(closing(Server(folder, *flags)))
            server.create_cluster("busy", SINGLE_NODE)
            steps = [
                {"stepId": "first", **server.script("gate.py", folder / "log", folder / "open")},
                {"stepId": "second", "prerequisiteStepIds": ["first"], **server.script("gate.py", folder / "log")},
            ]
            placement = {"clusterSelector": {"clusterLabels": {"goog-dataproc-cluster-name": "busy"}}}
            template = {"placement": placement, "jobs": steps}
            workflow = server.call("POST", f"{REGION}/workflowTemplates:instantiateInline", template)
            wait_for((folder / "log").exists, "the first step")
            return server, workflow, alive(processes_of(server.data_dir / "units"))

        yield start


@pytest.mark.parametrize("flag", ["--objects=file://{}/objects", "--database=sqlite:{}/store.db"])
def test_down_needs_none_of_the_flags_of_a_stopped_server(busy, tmp_path, flag):
    server, workflow, processes = busy(tmp_path / "own", flag.format(tmp_path))
    server.kill()
    run(["cp", "-a", server.data_dir, tmp_path / "copy"], OUTSIDE)
    down(tmp_path / "copy")
    assert alive(processes) == processes

    down(server.data_dir)
    assert not alive(processes) and not processes_of(server.data_dir)

    (server.folder / "open").touch()
    server.start(server.listen)
    assert server.finished(workflow)["error"]["message"] == "Workflow cancelled"
    wait_for(lambda: server.cluster("busy")["status"]["state"] == "STOPPED", "the cluster to stop")
    assert (server.folder / "log").read_text() == "ran\n"


def test_a_deleted_folders_processes_end_and_no_others(busy, tmp_path):
    server, _, processes = busy(tmp_path / "own")
    neighbour, _, others = busy(tmp_path / "own/state-2")
    server.kill()
    moved = server.data_dir.rename(tmp_path / "moved")
    down(server.data_dir)
    assert alive(processes) == processes
    shutil.rmtree(server.data_dir, ignore_errors=True)
    moved.rename(server.data_dir)

    # Nothing but `hearth down` is left to end the job whose shim is killed.
    job = next(process for process in processes if str(server.folder / "open") in process.cmdline())
    next(parent for parent in job.parents() if "shim" in parent.cmdline()).kill()
    (tmp_path / "link").symlink_to(server.data_dir)
    shutil.rmtree(server.data_dir)
    down(tmp_path / "link")
    assert not alive(processes) and not server.data_dir.exists()
    assert alive(others) == others and neighbour.process.poll() is None

    neighbour.data_dir.rename(tmp_path / "doomed")
    wait_for(lambda: run(["rm", "-r", tmp_path / "doomed"], OUTSIDE, check=False).returncode == 0, "the deletion")
    assert neighbour.process.wait(timeout=120) == 1 and "has been deleted" in neighbour.log()
    wait_for(lambda: not alive(others) and not processes_of(neighbour.data_dir), "the processes to end by themselves")
