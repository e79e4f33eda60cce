"""Sums the numbers in argv[1] on two executors, through Parquet under argv[2].

It leaves one object under argv[2]/runs for each start. With argv[3], it waits for that object before it ends.
"""

import socket
import sys
import time
import uuid
from pathlib import Path

from google.cloud import storage
from pyspark.sql import SparkSession


def blob(uri):
    return storage.Blob.from_string(uri, storage.Client())


def shipped():
    return "+".join(path.read_text() for path in sorted(Path().glob("dependency/*")))


def where(_):
    time.sleep(0.3)
    return f"{socket.gethostname()}:{shipped()}"


blob(f"{sys.argv[2]}/runs/{uuid.uuid4()}").upload_from_string("")
spark = SparkSession.builder.getOrCreate()
numbers = spark.read.text(sys.argv[1]).repartition(4)
numbers.selectExpr("cast(value AS long) AS n").write.parquet(f"{sys.argv[2]}/numbers")
print("total", spark.read.schema("n long").parquet(f"{sys.argv[2]}/numbers").groupBy().sum().first()[0])
executors = set()
for _ in range(60):
    executors |= set(spark.sparkContext.parallelize(range(4), 4).map(where).collect())
    if len(executors) == 2:
        break
print("executors", *sorted(executors))
print(f"driver {socket.gethostname()}:{shipped()}", flush=True)
while sys.argv[3:] and not blob(sys.argv[3]).exists():
    time.sleep(0.2)
print("through the gate")
