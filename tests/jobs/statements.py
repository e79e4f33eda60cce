"""Runs the SQL statements that it is given, and prints the first column of each SELECT as one line of JSON.

`STREAM a INTO b` copies one table to another as a stream does.
"""

import json
import sys

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
answers = []
for statement in sys.argv[1:]:
    match statement.split():
        case ["STREAM", source, "INTO", target]:
            stream = spark.readStream.table(source).writeStream.trigger(availableNow=True)
            stream.toTable(target, checkpointLocation=f"gs://tests/{target}").awaitTermination()
        case ["SELECT", *_]:
            answers.append(sorted(row[0] for row in spark.sql(statement).collect()))
        case _:
            spark.sql(statement)
print("answers:", json.dumps(answers))
