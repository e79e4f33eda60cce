#!/usr/bin/env python
"""A streaming mapper that gives each line a word from everything that a task should have."""

import os
import sys
import time
from pathlib import Path

from google.cloud import storage

assert time.localtime(0).tm_hour == 0 and "LC_ALL" not in os.environ
assert f"-Duser.home={Path.home()}" in Path(f"/proc/{os.getppid()}/cmdline").read_text().split("\0")

for line in sys.stdin:
    if "fail" in line:
        raise ValueError("the ledger does not balance")
    if "wait" in line:
        storage.Client().bucket("tests").blob("waiting").upload_from_string("yes")
        time.sleep(3600)
    found = [Path(name).read_text() for name in ["side.txt", "named/inner.txt", "loose.txt"]]
    found += [storage.Client().bucket("tests").blob("side.txt").download_as_text(), os.environ["FROM_CLUSTER"]]
    print(line.strip(), *found, os.environ["from_job"], os.environ["HEARTH_INSTANCE"][:-1])
