"""Writes the numbers below argv[2] to argv[1] as CSV, in argv[3] partitions."""

import sys

from pyspark.sql import SparkSession

numbers = SparkSession.builder.getOrCreate().range(0, int(sys.argv[2]), 1, 1)
numbers.selectExpr("id", f"id % {sys.argv[3]} AS k").write.partitionBy("k").csv(sys.argv[1])
