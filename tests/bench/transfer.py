"""One large object, up and down, beside copies of the same file."""

import base64
import filecmp
import hashlib
import json
import os
import random
import shutil
import socket
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from ..support.harness import Server, temporary_server
from . import wire
from .meter import Tree
from .report import MB, Row

SIZE_MB = 1024
RUNS = 3
# Far less than the object, and enough for buffers and for code that is paged in on first use.
FLAT_MB = 32


def write_source(file: Path) -> str:
    """Returns its MD5 as the server spells it. Each megabyte differs, so one out of place is noticed."""
    block, digest = random.Random(1).randbytes(MB - 8), hashlib.md5()
    with file.open("wb") as out:
        for index in range(SIZE_MB):
            chunk = index.to_bytes(8) + block
            out.write(chunk)
            digest.update(chunk)
        out.flush()
        os.fsync(out.fileno())
    return base64.b64encode(digest.digest()).decode()


def upload(server: Server, source: Path, md5: str) -> None:
    with wire.connect(server) as connection, source.open("rb") as file:
        path = "/upload/storage/v1/b/bench/o?uploadType=media&name=large"
        connection.sendall(wire.head(server, "POST", path, SIZE_MB * MB))
        connection.sendfile(file)
        assert json.loads(wire.read_body(connection))["md5Hash"] == md5


def download(server: Server, target: Path) -> None:
    with wire.connect(server) as connection, target.open("wb") as file:
        connection.sendall(wire.head(server, "GET", "/storage/v1/b/bench/o/large?alt=media"))
        left, buffer = wire.read_head(connection)[1], memoryview(bytearray(MB))
        while left:
            length = connection.recv_into(buffer, min(left, MB), socket.MSG_WAITALL)
            assert length, "the download was cut short"
            left -= file.write(buffer[:length])


def copy(source: Path, target: Path, synced: bool) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        # Not `copyfile`, which some file systems answer without moving a byte.
        shutil.copyfileobj(reader, writer, MB)
        if synced:
            writer.flush()
            os.fsync(writer.fileno())


def rate(work: Callable[[], None]) -> float:
    started = time.perf_counter()
    work()
    return SIZE_MB / (time.perf_counter() - started)


def run() -> list[Row]:
    others = [process.pid for process in Tree().processes()]
    with temporary_server() as server:
        source, target = server.folder / "source", server.folder / "target"
        md5 = write_source(source)
        server.call("POST", "/storage/v1/b?project=local", {"name": "bench"})
        ups, synced_copies, downs, copies = [], [], [], []
        with Tree(others).memory_samples() as memory:
            for _ in range(RUNS):
                ups.append(rate(lambda: upload(server, source, md5)))
                synced_copies.append(rate(lambda: copy(source, target, synced=True)))
                target.unlink()
                downs.append(rate(lambda: download(server, target)))
                assert filecmp.cmp(source, target, shallow=False), "the download differs from the upload"
                target.unlink()
                copies.append(rate(lambda: copy(source, target, synced=False)))
                target.unlink()
                server.call("DELETE", "/storage/v1/b/bench/o/large")
    note = "both sides sync to disk, and Hearth computes MD5 and CRC32C too"
    return [
        Row("1 GB upload, beside a file copy", median(ups), median(synced_copies), "MB/s", note=note),
        Row("1 GB download, beside a file copy", median(downs), median(copies), "MB/s"),
        Row("Growth of the server's memory during both", (max(memory) - memory[0]) / MB, None, "MB", FLAT_MB),
    ]
