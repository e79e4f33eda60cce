"""Runs one Python task, which makes the file `task` in the folder argv[1], and waits for the file `gate` there."""

import sys
import time
from pathlib import Path

from pyspark import SparkContext

folder = Path(sys.argv[1])


def hold(number):
    (folder / "task").touch()
    while not (folder / "gate").exists():
        time.sleep(0.1)
    return number * 7


print("product", SparkContext().parallelize([6], 1).map(hold).sum())
