"""Keeps Python workers busy until it is stopped."""

import time

from pyspark import SparkContext

context = SparkContext()
context.parallelize([1], 1).map(abs).count()
print("spinning", flush=True)
context.parallelize(range(2), 2).foreach(lambda _: time.sleep(3600))
