"""Prints the engine's versions, and passes a pandas UDF's result through CSV and a table under argv[1]."""

import http.client
import os
import sys

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf

spark = SparkSession.builder.master("yarn").config("spark.ui.enabled", "true").getOrCreate()
jvm = spark.sparkContext._jvm
scala, java = jvm.scala.util.Properties.versionNumberString()[:4], jvm.System.getProperty("java.specification.version")
print(f"Spark {spark.version}, Scala {scala}, Java {java}, Python {sys.version_info.major}.{sys.version_info.minor}")


@pandas_udf("square long, place string")
def square(numbers: pd.Series) -> pd.DataFrame:
    place = f"on {os.environ['HEARTH_INSTANCE'][:-1]} after action {os.environ['FROM_ACTION']}"
    return pd.DataFrame({"square": numbers**2, "place": place})


squares = spark.range(0, 10, 1, 1).select(square("id").alias("r")).select("r.*")
squares.write.csv(f"{sys.argv[1]}/csv")
spark.read.schema(squares.schema).csv(f"{sys.argv[1]}/csv").write.saveAsTable("squares", path=f"{sys.argv[1]}/table")
table = spark.table("squares").toPandas()
print("squares", table.square.sum(), *set(table.place))

pages = http.client.HTTPConnection(spark.sparkContext.uiWebUrl.removeprefix("http://"))
pages.request("GET", "/jobs/")
print("pages", pages.getresponse().status)
