"""Shuffles 1,000 records and makes a database, then keeps its context until the file argv[1] exists."""

import os
import sys
import time

from pyspark.sql import SparkSession

spark = SparkSession.builder.appName("shuffle-and-wait").getOrCreate()
spark.range(0, 1000, 1, 2).repartition(2).write.format("noop").mode("overwrite").save()
spark.sql("CREATE DATABASE watched")
print("at the gate", flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.1)
