"""The example that runs every kind of job on one cluster."""

import re
import statistics
from collections import Counter

import pytest

from ..support.harness import DEFAULT_COMPILERS, ELSEWHERE, HEARTH, OUTSIDE, ROOT, processes_of, run

COLOURS = ["red", "orange", "yellow", "green", "blue", "indigo", "violet"]


@pytest.mark.full
def test_eight_engines_pass_their_results_on(data_dir):
    env = {**OUTSIDE, **ELSEWHERE, **DEFAULT_COMPILERS, "HEARTH_DATA_DIR": str(data_dir)}
    result = run([HEARTH, "run", "examples/spectrum/workflow.yaml"], env, cwd=ROOT)

    words = Counter(re.findall("[a-z]+", (ROOT / "examples/colours/opticks.txt").read_text().lower()))
    shares = [100 * words[colour] / sum(words[other] for other in COLOURS) for colour in COLOURS]
    slope, intercept = statistics.linear_regression(range(7), shares)
    trend = [intercept + slope * place for place in range(7)]
    rows = [f"{colour},{words[colour]},{shares[place]:.1f},{trend[place]:.1f}" for place, colour in enumerate(COLOURS)]
    assert re.findall(r"[a-z]+,\d+,[\d.]+,[\d.]+", result.stdout) == rows
    sides = Counter("above" if share > line else "below" for share, line in zip(shares, trend, strict=True))
    assert {side: int(count) for side, count in re.findall(r"(above|below): (\d+)", result.stdout)} == sides
    assert len(re.findall(r"done step \w+", result.stderr)) == 8
    assert not processes_of(data_dir)
