"""Prints, as JSON, what the driver and a task find of the job's files and settings."""

import json
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession


def look(_=None):
    import helper

    return [helper.NAME, Path("note.txt").read_text(), Path("bundle/inner.txt").read_text(), os.environ["FROM_CLUSTER"]]


spark = SparkSession.builder.getOrCreate()
found = {
    "args": sys.argv[1:],
    "driver": look(),
    "task": spark.sparkContext.parallelize([0], 1).map(look).first(),
    "properties": [spark.conf.get(f"spark.test.{name}") for name in ["shared", "own"]],
    "class": spark._jvm.Thread.currentThread().getContextClassLoader().getResource("from-jar.txt") is not None,
}
print("found", json.dumps(found))
