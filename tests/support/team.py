"""Servers that share a database and a place for objects, and a load balancer for them."""

import socket
import threading
from contextlib import ExitStack, contextmanager, suppress

from . import postgres
from .harness import Server, wait_for


@contextmanager
def two_servers(folder, *flags, database=None):
    """The first one leads."""
    database = database or postgres.shared().new_database()
    (folder / "objects").mkdir()
    with ExitStack() as undo:
        servers = []
        for name in ["first", "second"]:
            (folder / name).mkdir()
            shared = ["--objects", (folder / "objects").as_uri(), "--lease", "3", *flags]
            servers.append(Server(folder / name, *shared, database=database))
            undo.callback(servers[-1].close)
            wait_for(lambda: leader(servers[-1]), "a leader")
        yield servers


def server_id(server):
    return (server.data_dir / "server-id").read_text().strip()


def members(server):
    return {member["id"]: member for member in server.call("GET", "/hearth/admin/servers")["servers"]}


def leader(server):
    """The id of the leader, as `server` knows it."""
    return next((name for name, member in members(server).items() if member["leader"]), None)


class Balancer:
    """Passes each connection to one server."""

    def __init__(self, host):
        self.listener, self.open, self.target = socket.create_server((host, 0)), [], None
        self.url = f"http://{host}:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                self.open.append(client)
                with suppress(OSError):
                    server = socket.create_connection(("127.0.0.1", self.target.port))
                    self.open.append(server)
                    for pair in [(client, server), (server, client)]:
                        threading.Thread(target=self.copy, args=pair, daemon=True).start()

    @staticmethod
    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def turn_to(self, server):
        """Breaks off what the last one had, as a failed health check does."""
        self.target = server
        for connection in list(self.open):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.turn_to(None)
        for connection in [self.listener, *self.open]:
            connection.close()
