"""One step of a cluster's initialization."""

import json
import os
import re
import select
import subprocess
import sys
from pathlib import Path

import packages
import settings
import storage
from cluster import ROOT, Failure

MAX_SCRIPT_BYTES = 64 << 20
IMAGE_PATHS = re.compile(
    rb"(?:(?<=file://)|(?<![\w./}]))(?=/(?:etc/(?:spark|hadoop|hive)|usr/lib/spark|usr/share/google|opt/conda)(?![\w.-]))"
)


def run(arguments: list[str]) -> int:
    step = json.loads(Path(arguments[0]).read_text())
    packages.make_environment()
    if "uri" not in step:
        return packages.install(step["conda"], step["pip"])
    command = fetch(step["uri"], Path(f"dataproc-initialization-script-{step['index']}").absolute(), step["confined"])
    status = run_logged(command, ROOT / f"var/log/dataproc-initialization-script-{step['index']}.log")
    if status == 0:
        settings.publish()
    return status if status >= 0 else 128 - status


def fetch(uri: str, file: Path, confined: bool) -> list[str]:
    """Saves the script, and gives the command that runs it."""
    script = storage.read(uri).read(MAX_SCRIPT_BYTES + 1)
    if len(script) > MAX_SCRIPT_BYTES:
        raise Failure(f"{uri} is larger than 64 MiB")
    is_program, first_line = script.startswith(b"\x7fELF"), script.partition(b"\n")[0]
    if not is_program and first_line.endswith(b"\r"):
        raise Failure(f"{uri} has Windows line endings (CRLF). Save it with Unix ones (LF).")
    interpreter = first_line[2:].split()[:1] if first_line.startswith(b"#!") else []
    if not confined and not is_program:
        script = IMAGE_PATHS.sub(lambda _: bytes(ROOT), script)
    elif interpreter and not os.path.exists(interpreter[0]):
        raise Failure(f"{uri} is run by {interpreter[0].decode(errors='replace')}, which this host does not have")
    file.write_bytes(script)
    file.chmod(0o700)
    return [str(file)] if is_program or interpreter else ["bash", str(file)]


def run_logged(command: list[str], log: Path) -> int:
    """Ends when the script does, even if a process that it left behind still holds its output open."""
    source, sink = os.pipe()
    script = subprocess.Popen(command, stdout=sink, stderr=sink)
    with log.open("ab", buffering=0) as copy:
        while True:
            status = script.poll()
            if select.select([source], [], [], 0.05 if status is None else 0)[0]:
                # No pipe holds more than this, so the read after the script's end gets all that it wrote.
                output = os.read(source, 1 << 20)
                copy.write(output)
                sys.stdout.buffer.write(output)
                sys.stdout.buffer.flush()
            if status is not None:
                return status
