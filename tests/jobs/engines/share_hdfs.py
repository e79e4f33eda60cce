"""Writes to HDFS with Spark and with Hadoop's commands, or reads with each what the other wrote."""

import subprocess
import sys

from pyspark.sql import SparkSession


def shell(command):
    return subprocess.run(command, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout


spark = SparkSession.builder.getOrCreate()
if sys.argv[1] == "write":
    spark.range(0, 100, numPartitions=12).write.csv("numbers")
    spark.sparkContext.parallelize([0], 1).foreach(lambda _: shell("hadoop fs -cp gs://tests/side.txt /tmp/side.txt"))
    print(shell("hdfs dfsadmin -report -live && yarn node -list"))
    examples = "/usr/lib/hadoop-mapreduce/hadoop-mapreduce-examples.jar"
    print(shell(f"_SPARK_AUTH_SECRET=wrong hadoop jar {examples} teragen 1 refused 2>&1 || true"))
else:
    print("sum", sum(map(int, shell("hdfs dfs -cat 'numbers/part-*'").split())))
    print("text", spark.read.text("hdfs:///tmp/side.txt").first().value)
