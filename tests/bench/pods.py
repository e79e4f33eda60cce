"""How fast applications become driver pods: Hearth beside `spark-submit` in cluster mode, on one API server.

The control plane has no node, so no pod runs. Both sides submit from as many clients as there are cores, and each is
timed from its first request until a watch on the API server has shown its last driver pod.
"""

import json
import os
import ssl
import statistics
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..support.harness import HEARTH, NO_WAY_OUT, OUTSIDE, SPARK_PI, Server, run, temporary_server
from ..support.node import admin_kubeconfig, create_cluster

APPLICATIONS = 200
SAMPLE = 10
PARENT = "projects/local/locations/us-central1"
INSTANCE = f"{PARENT}/serviceInstances/bench"


class ApiServer:
    def __init__(self, kubeconfig: Path) -> None:
        command = ["kubectl", "--kubeconfig", kubeconfig, "config", "view", "--raw", "--output=json"]
        config = json.loads(run(command, OUTSIDE).stdout)
        cluster = config["clusters"][0]["cluster"]
        self.url: str = cluster["server"]
        self.token: str = config["users"][0]["user"]["token"]
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=cluster["certificate-authority"]))
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)

    def arrivals(self, side: str, count: int) -> dict[int, float]:
        """When each of a side's driver pods was first seen, by its index."""
        url = f"{self.url}/api/v1/namespaces/default/pods?watch=1&labelSelector=side%3D{side}"
        seen: dict[int, float] = {}
        with self.opener.open(
            urllib.request.Request(url, headers={"Authorization": f"Bearer {self.token}"}), None, 300
        ) as watch:
            while len(seen) < count:
                labels = json.loads(watch.readline())["object"]["metadata"]["labels"]
                seen.setdefault(int(labels["index"]), time.monotonic())
        return seen


def measure(api: ApiServer, side: str, count: int, submit: Callable[[int, dict[str, str]], None]) -> float:
    """Prints one side's figures, and returns its pods per second."""

    def timed(index: int) -> float:
        start = time.monotonic()
        submit(index, {"spark.kubernetes.driver.label.side": side, "spark.kubernetes.driver.label.index": str(index)})
        return start

    with ThreadPoolExecutor(1) as watcher, ThreadPoolExecutor(os.cpu_count()) as clients:
        arrivals = watcher.submit(api.arrivals, side, count)
        starts = list(clients.map(timed, range(count)))
        seen = arrivals.result()
    seconds = max(seen.values()) - min(starts)
    median = statistics.median(seen[index] - start for index, start in enumerate(starts))
    print(f"{side:12} {count:4} pods in {seconds:6.2f} s: {count / seconds:6.2f} a second, median wait {median:.2f} s")
    return count / seconds


def compare(server: Server, folder: Path) -> None:
    create_cluster(server, "10.200.0.0/16")
    where = ["--cluster", "edge", "--region", "us-central1"]
    run([HEARTH, "node-config", "pool1", *where, "--output", folder / "node"], server.env)
    kubeconfig = admin_kubeconfig(server, folder / "node", folder)
    api = ApiServer(kubeconfig)
    instance = {"gdceCluster": {"gdceCluster": f"{PARENT}/clusters/edge"}}
    server.succeeded(server.call("POST", f"{PARENT}/serviceInstances?serviceInstanceId=bench", instance))

    run([HEARTH, "engines", "install"], server.own_env)
    cache = Path(OUTSIDE.get("HEARTH_CACHE_DIR", Path.home() / ".cache/hearth"))
    prefix = max(cache.glob("spark-3.5-*"), key=os.path.getmtime)
    spark = next(prefix.glob("lib/python3.11/site-packages/pyspark"))
    env = {**OUTSIDE, **NO_WAY_OUT, "JAVA_HOME": str(prefix / "lib/jvm"), "SPARK_HOME": str(spark)}

    def with_spark_submit(index: int, labels: dict[str, str]) -> None:
        properties = {
            **labels,
            "spark.kubernetes.container.image": "localhost/spark",
            "spark.kubernetes.submission.waitAppCompletion": "false",
        }
        command = [spark / "bin/spark-submit", "--master", f"k8s://{api.url}", "--deploy-mode", "cluster"]
        command += [f"--conf={key}={value}" for key, value in properties.items()]
        command += ["--class", SPARK_PI["mainClass"], "local:///opt/hearth/spark-examples.jar"]
        run(command, {**env, "KUBECONFIG": str(kubeconfig)})

    def with_hearth(index: int, labels: dict[str, str]) -> None:
        application = {"sparkApplicationConfig": SPARK_PI, "properties": labels}
        server.call("POST", f"{INSTANCE}/sparkApplications?sparkApplicationId=app-{index}", application)

    baseline = measure(api, "spark-submit", SAMPLE, with_spark_submit)
    print(f"ratio of rates: {measure(api, 'hearth', APPLICATIONS, with_hearth) / baseline:.0f}")


def main() -> None:
    with temporary_server() as server:
        compare(server, server.folder)


if __name__ == "__main__":
    main()
