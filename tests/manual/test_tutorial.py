"""The tutorial's numbered steps, run as they are written."""

import os
import re
import shlex
from pathlib import Path

from ..support.harness import ELSEWHERE, HEARTH, OUTSIDE, ROOT, processes_of, run

# The section before these builds Hearth and installs pytest, and the tests have both.
STEPS = (ROOT / "docs/tutorial.md").read_text().partition("\n## 1. ")[2]
# Each code block, with the name that the sentence before it gives to a file.
BLOCKS = re.findall(r"(?:as\s`(\S+)`:\n\n)?^```(\w+)\n(.*?)^```$", STEPS, re.MULTILINE | re.DOTALL)


def test_the_example_has_the_tutorials_files():
    example = {file.name: file.read_text() for file in (ROOT / "examples/tutorial").iterdir() if file.is_file()}
    assert example == {name: text for name, _, text in BLOCKS if name}


def test_the_tutorial_works_as_written(tmp_path, data_dir):
    script, outputs, expected = ["set -eu"], [], []
    for name, language, text in BLOCKS:
        if name:
            script.append(f"printf %s {shlex.quote(text)} > {name}")
        elif language == "sh":
            outputs.append(tmp_path / f"output-{len(outputs)}")
            script.append(f"{{\n{text}}} > {shlex.quote(str(outputs[-1]))}")
        else:
            assert language == "text", f"the tutorial does not say what to do with this block:\n{text}"
            expected.append((outputs[-1], text.strip()))

    env = {
        **OUTSIDE,
        **ELSEWHERE,
        "PATH": os.pathsep.join([str(Path(HEARTH).parent), OUTSIDE["PATH"]]),
        "HEARTH_DATA_DIR": str(data_dir),
        "PYTEST_ADDOPTS": shlex.quote(f"--basetemp={tmp_path / 'inner'}"),
    }
    result = run(["bash", "-c", "\n".join(script)], env, check=False, cwd=tmp_path)
    assert result.returncode == 0, "\n".join([*(it.read_text() for it in outputs if it.exists()), result.stderr])

    assert expected[-1][1] == "1 passed"
    for output, text in expected:
        assert text in output.read_text()
    assert not processes_of(tmp_path)
