"""Prints the counts, largest first."""

import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
for row in spark.read.parquet(sys.argv[1]).orderBy("mentions", ascending=False).collect():
    print(f"{row.colour:<8}{row.mentions:>4}")
