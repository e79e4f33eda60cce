"""What a VM's metadata server would say, from a file."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from cluster import FOLDER, TOOLS, Failure

# With no scheme, the short name needs its path to tell it from the name of a file.
SERVER = re.compile(
    r"""^(--url=)?(?:
        (?:https?://)?(?:metadata\.google\.internal\.?|metadata\.goog|169\.254\.169\.254)(?::\d+)?(?=[/?]|$)
        | https?://metadata(?::\d+)?(?=[/?]|$)
        | metadata(?::\d+)?(?=/computeMetadata)
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def tree() -> Any:
    cluster = json.loads((FOLDER / "metadata.json").read_text())
    name = os.environ.get("HEARTH_INSTANCE", cluster["attributes"]["dataproc-master"])
    attributes = {**cluster["attributes"], "dataproc-role": cluster["roles"][name]}
    zone = f"projects/{cluster['project']}/zones/{cluster['zone']}"
    return {
        "instance": {"attributes": attributes, "name": name, "hostname": name, "zone": zone},
        "project": {"attributes": {}, "project-id": cluster["project"]},
    }


def value(path: str, recursive: bool = False) -> str | None:
    found = tree()
    for part in os.path.normpath(path).strip("/").split("/"):
        if not isinstance(found, dict) or part not in found:
            return None
        found = found[part]
    if isinstance(found, str):
        return found
    if recursive:
        return json.dumps(found)
    return "".join(f"{key}{'/' * isinstance(entry, dict)}\n" for key, entry in found.items())


def print_value(arguments: list[str]) -> int:
    if len(arguments) != 1:
        raise Failure("get_metadata_value takes one path, such as attributes/dataproc-role")
    for scope in ("instance", "project"):
        if (found := value(f"{scope}/{arguments[0]}")) is not None:
            sys.stdout.write(found)
            return 0
    return 1


def print_host_name(arguments: list[str]) -> int:
    if any(not argument.startswith("-") for argument in arguments):
        raise Failure("an instance's host name cannot be changed")
    if {"-i", "-I", "--ip-address", "--all-ip-addresses"} & set(arguments):
        print("127.0.0.1")
    elif not {"-d", "--domain"} & set(arguments):
        print(value("instance/name"))
    return 0


def fetch_with(name: str, arguments: list[str]) -> int:
    """Runs the host's curl or wget, with the metadata server's URLs changed to one that this process answers."""
    others = [folder for folder in os.get_exec_path() if os.path.realpath(folder) != os.path.realpath(TOOLS)]
    program = shutil.which(name, path=os.pathsep.join(others))
    if program is None:
        print(f"{name}: command not found", file=sys.stderr)
        return 127
    if not any(SERVER.match(argument) for argument in arguments):
        os.execv(program, [name, *arguments])
    # Metadata may hold secrets, and other users of the host can reach the port.
    secret = secrets.token_hex()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url, start = urlsplit(self.path), f"/{secret}/computeMetadata/v1/"
            recursive = parse_qs(url.query.lower()).get("recursive") == ["true"]
            found = value(unquote(url.path[len(start) :]), recursive) if url.path.startswith(start) else None
            self.send_response(404 if found is None else 200)
            self.send_header("Metadata-Flavor", "Google")
            self.end_headers()
            self.wfile.write((found or "").encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    local = rf"\1http://127.0.0.1:{server.server_port}/{secret}"
    rewritten = [SERVER.sub(local, argument) for argument in arguments]
    return subprocess.call([program, *rewritten], env={**os.environ, "no_proxy": "127.0.0.1"})
