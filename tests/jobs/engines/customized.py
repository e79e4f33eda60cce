"""Prints, as JSON, what the driver and an executor see of a cluster's customization and of its buckets."""

import importlib
import importlib.util
import json
import os
import sys

from pyspark.sql import SparkSession

MODULES = sys.argv[1:]


def look(_):
    refused = []

    def stay_on_this_machine(event, arguments):
        if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", "localhost"):
            refused.append(arguments[0])
            raise OSError("not this machine")

    sys.addaudithook(stay_on_this_machine)
    from google.cloud import storage

    client = storage.Client()
    return {
        "modules": [name for name in MODULES if importlib.util.find_spec(name) and importlib.import_module(name)],
        "variable": os.environ.get("FROM_ACTION"),
        "file": os.path.exists("/usr/local/bin/hearth-test"),
        "own source": client.bucket("tests").blob("customized.py").download_as_text().startswith('"""Prints'),
        "buckets": "tests" in [bucket.name for bucket in client.list_buckets()],
        "other hosts": refused,
    }


spark = SparkSession.builder.getOrCreate()
context = spark.sparkContext
resource = "java_method('java.lang.ClassLoader', 'getSystemResource', concat('marker', repeat('x', id), '.txt'))"
seen = {
    "driver": look(0),
    "executor": context.parallelize([0], 1).map(look).first(),
    "jar": [
        context._jvm.ClassLoader.getSystemResource("marker.txt") is not None,
        "marker.jar" in (spark.range(1).selectExpr(resource).first()[0] or ""),
    ],
    "site": context._jsc.hadoopConfiguration().get("test.site"),
    "properties": {key: value for key, value in context.getConf().getAll() if key.startswith("spark.test.")},
}
print("seen:", json.dumps(seen))
