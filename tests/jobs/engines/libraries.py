"""Queries H2 over JDBC. With `delta FOLDER`, keeps a Delta table and H2's jar there; with `bigquery`, asks for that."""

import sys

from google.cloud import storage
from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
database = {"url": "jdbc:h2:mem:test", "driver": "org.h2.Driver", "query": "SELECT 6 * 7 AS n"}
print("jdbc", spark.read.format("jdbc").options(**database).load().first()[0], flush=True)

if sys.argv[1] == "bigquery":
    spark.read.format("bigquery").load("samples.shakespeare")
else:
    from delta.tables import DeltaTable

    table = f"{sys.argv[2]}/table"
    for start in (0, 5):
        spark.range(start, start + 5, 1, 1).write.format("delta").mode("append").save(table)
    first = spark.read.format("delta").option("versionAsOf", 0).load(table)
    totals = [sum(row.id for row in rows.collect()) for rows in (first, DeltaTable.forPath(spark, table).toDF())]
    print("delta", totals[0], "then", totals[1])
    (jar,) = [uri for uri in spark.conf.get("spark.jars").split(",") if "h2database" in uri]
    storage.Blob.from_string(f"{sys.argv[2]}/h2.jar", storage.Client()).upload_from_filename(jar.removeprefix("file:"))
