"""A real PostgreSQL server, with a password, on a socket in a folder of its own."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

PASSWORD = "a-password-for-tests"


class Postgres:
    def __init__(self, *settings: str) -> None:
        # A socket's path must be short, which pytest's folders are not.
        self.folder = Path(tempfile.mkdtemp(prefix="hearth-pg-"))
        self.data, self.settings = self.folder / "data", ["listen_addresses=", "max_connections=300", *settings]
        (self.folder / "password").write_text(PASSWORD)
        access = ["--username=hearth", "--auth=scram-sha-256", f"--pwfile={self.folder / 'password'}"]
        self.run("initdb", "--pgdata", self.data, *access, "--no-sync", "--no-locale", "--encoding=UTF8")
        self.start()

    def run(self, *command: str | Path) -> str:
        """PostgreSQL refuses to be root, so root is someone else in a namespace."""
        disguise = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []
        env = {"PATH": os.environ["PATH"], "PGPASSWORD": PASSWORD, "PGHOST": str(self.folder), "PGUSER": "hearth"}
        env |= {"PGPORT": self.port}
        result = subprocess.run([*disguise, *command], env=env, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    @property
    def port(self) -> str:
        return dict(setting.split("=") for setting in self.settings).get("port", "5432")

    def start(self) -> None:
        options = " ".join(f"-c {setting}" for setting in [*self.settings, f"unix_socket_directories={self.folder}"])
        self.run("pg_ctl", "start", "--pgdata", self.data, "--log", self.folder / "log", "--options", options)

    def stop(self) -> None:
        """As a crash would."""
        self.run("pg_ctl", "stop", "--pgdata", self.data, "--mode=immediate")

    def close(self) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder)

    def new_database(self) -> str:
        """Its URL, with the password."""
        name = f"d{uuid.uuid4().hex}"
        self.run("createdb", name)
        return f"postgres://hearth:{PASSWORD}@/{name}?host={self.folder}&port={self.port}"


@functools.cache
def shared() -> Postgres:
    """For the tests that do not stop it."""
    postgres = Postgres()
    atexit.register(postgres.close)
    return postgres
