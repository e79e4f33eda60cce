"""Runs argv[2] tasks. Each logs its start in the folder argv[1], and ends when `go` or `go-INSTANCE` is there."""

import os
import sys
import time
from pathlib import Path

from pyspark import SparkContext

folder = Path(sys.argv[1])


def task(number):
    instance = os.environ["HEARTH_INSTANCE"]
    with open(folder / "started", "a") as log:
        print(instance, number, file=log)
    while not (folder / "go").exists() and not (folder / f"go-{instance}").exists():
        time.sleep(0.1)
    return number


context, count = SparkContext(), int(sys.argv[2])
print("first", context.parallelize(range(count), count).map(task).sum(), flush=True)
while not (folder / "finish").exists():
    time.sleep(0.1)
print("second", context.parallelize(range(count), 2).map(lambda n: (n % 2, n)).reduceByKey(max).values().sum())
