"""Prints each argument on a line, and fails with the first."""

import sys

print(*sys.argv[1:], sep="\n", flush=True)
raise ValueError(sys.argv[1])
