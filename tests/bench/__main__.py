"""`cargo xtask bench`. Figures go to stdout, and progress to stderr."""

import argparse
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ..support.harness import HEARTH, OUTSIDE
from . import control, idle, meter, report, tpch
from .suite import Suite

JOBS = {
    "pyspark": Suite.pyspark,
    "workers": Suite.workers,
    "pi": Suite.pi,
    "chain": Suite.chain,
    "one": Suite.one,
    "tpch": Suite.tpch,
}
NAMES = [*JOBS, "control", "idle"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask bench")
    parser.add_argument("names", nargs="*", choices=NAMES)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--scale", type=float, default=tpch.SCALE)
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()

    # Installing includes the class-data archives, which a server would otherwise make while a side is being timed.
    subprocess.run([HEARTH, "engines", "install"], env=OUTSIDE, check=True)
    meter.adopt_orphans()
    print(f"Machine: {report.machine()}\n", flush=True)
    rows: list[report.Row] = []
    try:
        with tempfile.TemporaryDirectory() as folder:
            suite = Suite(Path(folder), options.runs, options.scale, warm=not options.cold)
            for name in options.names or NAMES:
                if name == "control":
                    rows += control.run()
                elif name == "idle":
                    rows += idle.run(options.runs)
                else:
                    row = JOBS[name](suite)
                    rows.append(replace(row, target=None) if options.cold else row)
    finally:
        print(report.render(rows))
    return int(any(row.missed for row in rows))


if __name__ == "__main__":
    sys.exit(main())
