"""Prints, as JSON, what a driver and a task find around them. Writes a table under the URI argv[1]."""

import json
import locale
import os
import shutil
import subprocess
import sys
from datetime import datetime
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark import TaskContext
from pyspark.sql import SparkSession

# 2026-03-28, half an hour before midnight in UTC.
MOMENT = 1774740600


def command(*words):
    program = shutil.which(words[0])
    # Any other might call Google.
    if "/tools/bin/" not in (program or ""):
        return program
    result = subprocess.run(words, capture_output=True, text=True, check=False)
    return [result.returncode, (result.stdout + result.stderr).strip()]


def look(_):
    return {
        "time": datetime.fromtimestamp(MOMENT).isoformat(),
        "shell": subprocess.getoutput(f"date -d @{MOMENT} +%H | awk '{{print $1}}'; printf é | wc -m").split(),
        "encoding": locale.nl_langinfo(locale.CODESET),
        "home": str(Path.home()),
        "in home": sorted(path.name for path in Path.home().iterdir()),
        "host's tool": shutil.which("hosts-tool"),
        "gsutil": command("gsutil", "cat", "gs://tests/greeting"),
        "gcloud": command("gcloud", "auth", "print-access-token"),
        "bq": command("bq", "ls"),
        "variables": dict(os.environ),
    }


def pass_at(attempt):
    def task(_):
        if TaskContext.get().attemptNumber() + 1 < attempt:
            raise ValueError("not yet")
        return True

    try:
        return context.parallelize([0], 1).map(task).collect()[0]
    except Py4JJavaError:
        return False


spark = SparkSession.builder.config(map=dict(pair.split("=") for pair in sys.argv[2:])).getOrCreate()
context, java = spark.sparkContext, spark.sparkContext._jvm
own = java.org.apache.hadoop.fs.Path("gs://tests/surroundings.py")
home = "reflect('java.lang.System', 'getProperty', concat('user.home', repeat('x', id)))"
seen = {
    "jvm": os.getppid(),
    "driver": look(0),
    "task": context.parallelize([0], 1).map(look).first(),
    "day": str(spark.sql("SELECT string(to_date(timestamp'2026-03-28T23:30:00Z'))").first()[0]),
    "java's homes": [java.System.getProperty("user.home"), spark.range(1).selectExpr(home).first()[0]],
    "block size": own.getFileSystem(context._jsc.hadoopConfiguration()).getFileStatus(own).getBlockSize(),
    "passes at": [attempt for attempt in (2, 4, 5) if pass_at(attempt)],
    "files": sorted(path.name for path in Path().glob("*.txt")),
    "hadoop": "/bin/hadoop" in (shutil.which("hadoop") or ""),
}
try:
    spark.sql("SELECT 1 AS n, 'München' AS city").write.partitionBy("city").parquet(sys.argv[1])
    seen["cities"] = [row.city for row in spark.read.parquet(sys.argv[1]).collect()]
except Py4JJavaError as error:
    seen["cities"] = ascii(error)[:300]
print("seen:", json.dumps(seen))
