"""Sums the numbers below argv[1], by way of Parquet at argv[2]."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.range(int(sys.argv[1])).write.mode("overwrite").parquet(sys.argv[2])
print("total", spark.read.parquet(sys.argv[2]).groupBy().sum("id").first()[0])
