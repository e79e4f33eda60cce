"""Prints argv[1] numbered lines of 100 bytes each."""

import sys

sys.stdout.writelines(f"line {number:09} {'.' * 84}\n" for number in range(int(sys.argv[1])))
