"""The baseline: Spark's own scripts, with the engine, cores, heap, catalog and log level that Hearth gives a job.

It has no JVM option of Hearth's. Its web page is off, as Hearth's is, and it does not authenticate.
"""

import json
import re
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from ..support.harness import COLD, NO_WAY_OUT, OUTSIDE, SPARK_PI, wait_for
from .ours import Cluster
from .work import PROGRAMS, Step, answers

SHARED_PROPERTIES = [
    "spark.driver.memory",
    "spark.executor.cores",
    "spark.executor.memory",
    "spark.master",
    "spark.sql.catalogImplementation",
    "spark.ui.enabled",
    "spark.ui.showConsoleProgress",
]
LOGGING = """rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
logger.master.name = org.apache.spark.deploy.master
logger.master.level = info
"""


@dataclass(frozen=True)
class Stock:
    env: dict[str, str]
    properties: dict[str, str]
    versions: str
    examples_jar: Path
    master: list[psutil.Process] = field(default_factory=list)
    workers: list[psutil.Process] = field(default_factory=list)

    def script(self, name: str) -> str:
        return f"{self.env['SPARK_HOME']}/bin/{name}"

    def command(self, step: Step) -> list[str]:
        options = [word for name, value in self.properties.items() for word in ("--conf", f"{name}={value}")]
        if step.file.suffix == ".sql":
            variables = [word for name, value in step.arguments.items() for word in ("--define", f"{name}={value}")]
            return [self.script("spark-sql"), *options, *variables, "-f", str(step.file)]
        main = ["--class", step.main_class] if step.main_class else []
        return [self.script("spark-submit"), *options, *main, str(step.file), *step.arguments.values()]

    def run(self, steps: Sequence[Step], folder: Path) -> tuple[float, str]:
        """The steps share the metastore and the warehouse that Spark makes in the current folder."""
        start, output = time.perf_counter(), ""
        for command in map(self.command, steps):
            ended = subprocess.run(
                command, env=self.env, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
            )
            assert ended.returncode == 0, f"{command} failed:\n{ended.stdout}\n{ended.stderr}"
            output += ended.stdout
        return time.perf_counter() - start, output

    def wait_until_idle(self) -> None:
        wait_for(lambda: not any(worker.children() for worker in self.workers), "the baseline's executors to end")

    def pids(self) -> list[int]:
        return [daemon.pid for daemon in self.master + self.workers]


def like(cluster: Cluster, folder: Path) -> Stock:
    """Asks a job what it was given. The job is cold, so that the cluster's spare has run nothing when timing starts."""
    jar = folder / "spark-examples.jar"
    probe = {
        "mainPythonFileUri": (PROGRAMS / "settings.py").as_uri(),
        "jarFileUris": SPARK_PI["jarFileUris"],
        "args": [str(jar)],
        "properties": COLD,
    }
    (answer,) = answers(cluster.run_job({"pysparkJob": probe})[1])
    found = json.loads(answer)
    conf = folder / "conf"
    conf.mkdir()
    (conf / "log4j2.properties").write_text(LOGGING)
    own = {name: value for name, value in OUTSIDE.items() if not name.startswith(("SPARK_", "PYSPARK_", "HADOOP_"))}
    env = {**own, **NO_WAY_OUT, **found["env"], "SPARK_CONF_DIR": str(conf), "SPARK_LOCAL_IP": "127.0.0.1"}
    properties = {name: found["properties"][name] for name in SHARED_PROPERTIES if name in found["properties"]}
    return Stock(env, properties, found["versions"], jar)


@contextmanager
def standalone(stock: Stock, workers: int, folder: Path) -> Iterator[Stock]:
    """A master, and workers that each have room for one executor of the size of Hearth's."""
    with ExitStack() as daemons:

        def start(name: str, main: str, *arguments: str) -> psutil.Process:
            command = [stock.script("spark-class"), f"org.apache.spark.deploy.{main}", "--host", "127.0.0.1"]
            command += ["--port", "0", "--webui-port", "0", *arguments]
            with open(folder / f"{name}.log", "w") as log:
                process = subprocess.Popen(command, env=stock.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            daemons.callback(process.wait)
            daemons.callback(process.terminate)
            return psutil.Process(process.pid)

        def logged(pattern: str) -> list[str]:
            return re.findall(pattern, (folder / "master.log").read_text())

        master = start("master", "master.Master")
        (url,) = wait_for(lambda: logged(r"Starting Spark master at (spark://\S+)\n"), "the baseline's master", 120)
        size = ["--cores", stock.properties["spark.executor.cores"]]
        size += ["--memory", stock.properties["spark.executor.memory"]]
        names = [f"worker-{index}" for index in range(workers)]
        started = [start(name, "worker.Worker", *size, "--work-dir", str(folder / name), url) for name in names]
        wait_for(lambda: len(logged("Registering worker")) >= workers, "the baseline's workers", 120)
        yield replace(stock, properties={**stock.properties, "spark.master": url}, master=[master], workers=started)
