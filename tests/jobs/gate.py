"""Adds a line to the file argv[1], then waits until the file argv[2] exists, if one is named."""

import os
import sys
import time

with open(sys.argv[1], "a") as log:
    print("ran", file=log)
print("at the gate", flush=True)
while sys.argv[2:] and not os.path.exists(sys.argv[2]):
    time.sleep(0.1)
print("through the gate")
