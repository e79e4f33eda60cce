"""Prints the job's own token, then waits for the file argv[1]."""

import os
import sys
import time

from pyspark import SparkContext

print("token", SparkContext()._jsc.hadoopConfiguration().get("fs.gs.auth.hearth.token"), flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.1)
