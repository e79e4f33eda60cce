"""Runs a pandas UDF until it has run on two instances, and passes its result through argv[1]."""

import os
import sys
import time

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf

spark = SparkSession.builder.getOrCreate()


@pandas_udf("square long, instance string")
def square(numbers: pd.Series) -> pd.DataFrame:
    time.sleep(0.3)
    return pd.DataFrame({"square": numbers**2, "instance": os.environ["HEARTH_INSTANCE"]})


instances = set()
for _ in range(20):
    spark.range(0, 100, 1, 8).select(square("id").alias("r")).select("r.*").write.mode("overwrite").parquet(sys.argv[1])
    table = spark.read.parquet(sys.argv[1]).toPandas()
    instances |= set(table.instance)
    if len(instances) == 2:
        break
print("squares", table.square.sum(), "on", *sorted(instances))
