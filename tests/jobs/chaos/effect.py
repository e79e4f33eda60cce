"""Adds the line argv[2] to the file argv[1], and then sums some numbers: on executors, if there is an argv[3]."""

import sys
import time

with open(sys.argv[1], "a") as effects:
    print(sys.argv[2], file=effects)
if sys.argv[3:]:
    from pyspark import SparkContext

    total = SparkContext().parallelize(range(101), 2).sum()
else:
    time.sleep(1)
    total = sum(range(101))
print(sys.argv[2], "has", total)
