"""HTTP on bare sockets. A library's client costs more than the server does, and would hide every difference."""

import itertools
import socket
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ..support.harness import Server

CONNECTIONS = 64
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Exchange:
    """A request, and the reply that it must get again. Only the head's date may differ, and its length does not."""

    request: bytes
    body: bytes
    length: int

    def finish(self, connection: socket.socket) -> None:
        reply = connection.recv(self.length, socket.MSG_WAITALL)
        assert reply.startswith(b"HTTP/1.1 200") and reply.endswith(self.body), reply

    def seconds(self, connection: socket.socket) -> float:
        started = time.perf_counter()
        connection.sendall(self.request)
        self.finish(connection)
        return time.perf_counter() - started


@contextmanager
def connect(server: Server) -> Iterator[socket.socket]:
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Python's own timeout would cost a third system call for each reply.
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack("ll", PATIENCE_SECONDS, 0))
        yield connection


def head(server: Server, verb: str, path: str, length: int = 0) -> bytes:
    headers = f"Host: {server.address}\r\nAuthorization: Bearer {server.token}\r\nContent-Length: {length}\r\n"
    return f"{verb} {path} HTTP/1.1\r\n{headers}\r\n".encode()


def read_head(connection: socket.socket) -> tuple[int, int]:
    """The lengths of a successful reply's head, which is consumed, and of its body, which is not."""
    text = b""
    while not text.endswith(b"\r\n\r\n"):
        waiting = connection.recv(4096, socket.MSG_PEEK)
        assert waiting, "the server closed the connection"
        before, blank, _ = (text + waiting).partition(b"\r\n\r\n")
        text += connection.recv(len(before + blank) - len(text))
    assert text.startswith(b"HTTP/1.1 200"), text + connection.recv(4096)
    return len(text), int(text.partition(b"content-length: ")[2].split()[0])


def read_body(connection: socket.socket) -> bytes:
    return connection.recv(read_head(connection)[1], socket.MSG_WAITALL)


def record(server: Server, connection: socket.socket, path: str) -> Exchange:
    request = head(server, "GET", path)
    connection.sendall(request)
    head_length, length = read_head(connection)
    return Exchange(request, connection.recv(length, socket.MSG_WAITALL), head_length + length)


def saturate(server: Server, exchanges: Sequence[Exchange], seconds: float) -> int:
    """Keeps one request open on each connection, with no pipelining. Returns the number of replies."""
    with ExitStack() as stack:
        connections = [stack.enter_context(connect(server)) for _ in range(CONNECTIONS)]
        upcoming = itertools.cycle(exchanges)
        awaited = list(itertools.islice(upcoming, CONNECTIONS))
        for connection, exchange in zip(connections, awaited, strict=True):
            connection.sendall(exchange.request)
        replies, deadline = 0, time.perf_counter() + seconds
        while time.perf_counter() < deadline:
            for index, connection in enumerate(connections):
                awaited[index].finish(connection)
                awaited[index] = exchange = next(upcoming)
                connection.sendall(exchange.request)
            replies += CONNECTIONS
        for connection, exchange in zip(connections, awaited, strict=True):
            exchange.finish(connection)
        return replies + CONNECTIONS
