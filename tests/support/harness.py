"""The built binary and the real clients, each pointed at loopback alone."""

import json
import os
import secrets
import shlex
import signal
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from . import postgres

HEARTH = os.environ["TEST_HEARTH"]
ON_POSTGRES = "TEST_ON_POSTGRES" in os.environ
ROOT = Path(__file__).parents[2]
JOBS = ROOT / "tests/jobs"
REGION = "projects/local/regions/us-central1"
SINGLE_NODE = {
    "softwareConfig": {"imageVersion": "2.2", "properties": {"dataproc:dataproc.allow.zero.workers": "true"}}
}
SPARK_PI = {
    "mainClass": "org.apache.spark.examples.SparkPi",
    "jarFileUris": ["file:///usr/lib/spark/examples/jars/spark-examples.jar"],
    "args": ["4"],
}
COLD = {"spark.dataproc.hearth.warm": "false"}
# Short jobs gain nothing from many small tasks.
FEW_TASKS = {"spark.sql.shuffle.partitions": "2"}
# The tests' jobs are too few and too short to repay the optimising compiler, or an archive for each engine.
FRUGAL = {"HEARTH_QUICK_COMPILER": "1", "HEARTH_NO_ARCHIVES": "1"}
DEFAULT_COMPILERS = {"HEARTH_QUICK_COMPILER": "0"}
# Nothing listens on port 1, so a client's call to any other host fails at once, on this machine.
NO_WAY_OUT = {
    **dict.fromkeys(["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"], "http://127.0.0.1:1"),
    **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost"),
    **dict.fromkeys(["GCE_METADATA_ROOT", "GCE_METADATA_HOST", "GCE_METADATA_IP"], "127.0.0.1:1"),
}
# The user's own, with the network that installing engines needs, and no setting of a cloud client or of Hearth's state.
OUTSIDE = {
    name: value
    for name, value in os.environ.items()
    if name == "HEARTH_CACHE_DIR" or not name.startswith(("HEARTH_", "CLOUDSDK_", "GOOGLE_"))
}
# Every server of the tests runs in this time zone and locale, and no result may depend on them.
ELSEWHERE = {"TZ": "Pacific/Auckland", "LC_ALL": "C"}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(condition, what, seconds=300):
    """A look that costs much is repeated less often, since it takes its time from the work that it waits for."""
    deadline = time.monotonic() + seconds
    while True:
        began = time.monotonic()
        if result := condition():
            return result
        now = time.monotonic()
        assert now < deadline, f"gave up waiting for {what}"
        time.sleep(min(0.1 + 10 * (now - began), 0.5))


def run(command, env, check=True, **options):
    command = [str(word) for word in command]
    result = subprocess.run(
        command, env=env, check=False, capture_output=True, text=True, stdin=subprocess.DEVNULL, timeout=1200, **options
    )
    assert not check or result.returncode == 0, f"{shlex.join(command)}\n{result.stdout}\n{result.stderr}"
    return result


def free_ports(count):
    """Below the range that the kernel hands out, so that no connection takes one while its server is not listening."""
    with ExitStack() as held:
        ports = []
        while len(ports) < count:
            with suppress(OSError):
                port = 20000 + secrets.randbelow(10000)
                ports.append(held.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1])
        return ports


def processes_of(text):
    """The processes that have `text` in their arguments or folder, or in the name of their unit."""
    found = []
    for process in psutil.process_iter(["cmdline", "cwd", "environ"]):
        info = process.info
        marks = [*(info["cmdline"] or []), info["cwd"] or "", (info["environ"] or {}).get("HEARTH_REPORT_FILE", "")]
        if any(str(text) in mark for mark in marks):
            found.append(process)
    return found


def end_processes_of(folder):
    """Kills the processes of a folder of the test's own, and any that they start meanwhile."""

    def none_is_left():
        found = processes_of(folder)
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return not found

    wait_for(none_is_left, f"the processes of {folder} to end")


def end_units(data_dir):
    """Ends what a failed test left in its own state folder."""
    end_processes_of(data_dir / "units")


class Server:
    def __init__(self, folder, *flags, listen="127.0.0.1:0", spares=False, database=None, env=None):
        """Warming spares for every idle cluster of the tests would take much of two cores."""
        self.folder, self.flags = folder, flags
        self.data_dir = folder / "state"
        self.own_env = {**OUTSIDE, "HEARTH_DATA_DIR": str(self.data_dir), "HEARTH_NO_SPARES": str(not spares)}
        self.own_env |= env or {}
        if database is None and ON_POSTGRES and not self.data_dir.exists():
            database = postgres.shared().new_database()
        if database:
            self.own_env["HEARTH_DATABASE"] = database
        self.start(listen)

    def start(self, listen):
        with open(self.folder / "server.log", "a") as log:
            command = [HEARTH, "serve", "--listen", listen, *map(str, self.flags)]
            self.process = subprocess.Popen(command, env={**self.own_env, **ELSEWHERE}, stderr=log)
        self.env = self.exports()
        self.endpoint, self.token = self.env["HEARTH_ENDPOINT"], self.env["HEARTH_TOKEN"]
        self.address = self.endpoint.removeprefix("http://")
        self.port = int(self.address.rpartition(":")[2])
        self.listen = f"{listen.rpartition(':')[0]}:{self.port}"

    def exports(self, *flags):
        """The environment of a shell after `eval "$(hearth env)"`."""
        before = {**self.own_env, **NO_WAY_OUT, "CLOUDSDK_CONFIG": str(self.folder / "gcloud")}
        script = 'exports=$("$0" env "$@") && eval "$exports" && env -0'
        shell = run(["sh", "-c", script, HEARTH, *flags], before)
        return dict(entry.split("=", 1) for entry in shell.stdout.split("\0") if entry)

    def kill(self):
        self.process.send_signal(signal.SIGKILL)
        self.process.wait()

    def close(self):
        self.kill()
        end_units(self.data_dir)

    def hearth(self, *words, check=True):
        return run([HEARTH, *words], self.env, check)

    def new_token(self, name, *flags):
        return self.hearth("tokens", "create", name, *flags).stdout.strip()

    def log(self):
        return (self.folder / "server.log").read_text()

    def gcloud(self, command, *words, check=True):
        return run(["gcloud", "--quiet", *shlex.split(command), *words], self.env, check)

    def gcloud_json(self, command, *words):
        return json.loads(self.gcloud(command, *words, "--format=json").stdout)

    def send(self, verb, path, body=None, token=None):
        """The status and the body of one REST call."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        url = self.endpoint + (path if path.startswith("/") else f"/v1/{path}")
        headers = {"Authorization": f"Bearer {token or self.token}", "Content-Type": "application/json"}
        try:
            response = DIRECT.open(urllib.request.Request(url, data, headers, method=verb))
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            content = response.read()
            return response.status, content if "alt=media" in path or not content else json.loads(content)

    def call(self, verb, path, body=None):
        status, answer = self.send(verb, path, body)
        assert status < 300, answer
        return answer

    def refusal(self, verb, path, body=None):
        status, answer = self.send(verb, path, body)
        assert status >= 400, answer
        return answer["error"]["status"], answer["error"]["message"]

    def finished(self, operation):
        return wait_for(lambda: (now := self.call("GET", operation["name"])).get("done") and now, operation["name"])

    def succeeded(self, operation):
        operation = self.finished(operation)
        assert "error" not in operation, operation["error"]
        return operation

    def create_cluster(self, name, config, **fields):
        self.succeeded(self.call("POST", f"{REGION}/clusters", {"clusterName": name, "config": config, **fields}))
        return self.cluster(name)

    def cluster(self, name):
        return self.call("GET", f"{REGION}/clusters/{name}")

    def delete_cluster(self, name):
        self.succeeded(self.call("DELETE", f"{REGION}/clusters/{name}"))

    def upload(self, name, content):
        self.send("POST", "/storage/v1/b?project=local", {"name": "tests"})
        content = content.read_bytes() if isinstance(content, Path) else content.encode()
        self.call("POST", f"/upload/storage/v1/b/tests/o?uploadType=media&name={name}", content)
        return f"gs://tests/{name}"

    def download(self, uri):
        """The object's bytes, or None if it does not exist."""
        bucket, name = uri.removeprefix("gs://").split("/", 1)
        status, content = self.send("GET", f"/storage/v1/b/{bucket}/o/{name.replace('/', '%2F')}?alt=media")
        return content if status == 200 else None

    def script(self, name, *args, **fields):
        """A job that runs one of the files in `jobs/`."""
        uri = self.upload(Path(name).name, JOBS / name)
        return {"pysparkJob": {"mainPythonFileUri": uri, "args": [str(arg) for arg in args], **fields}}

    def submit(self, cluster, job):
        job = {"placement": {"clusterName": cluster}, **job}
        return self.call("POST", f"{REGION}/jobs:submit", {"job": job})["reference"]["jobId"]

    def job(self, job_id):
        return self.call("GET", f"{REGION}/jobs/{job_id}")

    def ended(self, job_id):
        return wait_for(lambda: (job := self.job(job_id)).get("done") and job, f"job {job_id}")

    def stream(self, uri):
        chunks = []
        while chunk := self.download(f"{uri}.{len(chunks):09}"):
            chunks.append(chunk)
        return b"".join(chunks).decode()

    def output(self, job_id):
        return self.stream(self.job(job_id)["driverOutputResourceUri"])

    def wait_for_output(self, job_id, text):
        def appeared():
            job, output = self.job(job_id), self.output(job_id)
            assert text in output or not job.get("done"), (job["status"], output)
            return text in output

        wait_for(appeared, f"'{text}' from job {job_id}")

    def result(self, job_id):
        """The output of a job that must succeed."""
        status = self.ended(job_id)["status"]
        assert status["state"] == "DONE", (status, self.output(job_id))
        return self.output(job_id)

    def wait_until_no_executors(self, cluster):
        """Executors are their worker's children, and it ends them when the master says that their job has gone."""
        uuid = self.cluster(cluster)["clusterUuid"]

        def executors():
            commands = (" ".join(process.info["cmdline"] or []) for process in processes_of(uuid))
            return [command for command in commands if "ExecutorBackend" in command or "pyspark.daemon" in command]

        wait_for(lambda: not executors(), "the executors to end", seconds=60)

    def advance_clock(self, seconds):
        self.call("POST", f"/hearth/clock:advance?seconds={seconds}")

    def update_cluster(self, name, mask, cluster, query=""):
        return self.call("PATCH", f"{REGION}/clusters/{name}?updateMask={mask}&{query}", cluster)

    def workers(self, cluster):
        """The live worker processes of a cluster, by instance name."""
        return {
            process.info["environ"]["HEARTH_INSTANCE"]: process
            for process in processes_of(self.cluster(cluster)["clusterUuid"])
            if "org.apache.spark.deploy.worker.Worker" in (process.info["cmdline"] or [])
        }

    def residents(self, cluster):
        """The state of each warm JVM of a cluster that has not ended, by the name of its unit."""
        states = {}
        for unit in (self.data_dir / "units").glob(f"{self.cluster(cluster)['clusterUuid']}-warm-*"):
            try:
                state = json.loads((unit / "report.json").read_text()).get("state", "warming")
            except FileNotFoundError:
                state = "warming"
            if unit.exists() and not any((unit / record).exists() for record in ("exit.json", "lost.json")):
                states[unit.name] = state
        return states

    def wait_until_warm(self, cluster, workers=0):
        """Until a driver, and an executor for each worker, wait for a job, and no other warm JVM is at work."""
        states = []

        def warm():
            states[:] = self.residents(cluster).values()
            return len(states) > workers and set(states) == {"idle"}

        try:
            wait_for(warm, f"the warm JVMs of {cluster}", seconds=180)
        except AssertionError as error:
            raise AssertionError(f"{error}, which are {states}") from None


@contextmanager
def temporary_server(spares=False):
    """For scripts that run outside pytest. Its folder goes with it."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), spares=spares)
        try:
            yield server
        finally:
            server.close()
