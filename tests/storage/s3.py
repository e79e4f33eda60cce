"""A real S3 server on loopback, and just enough of a client to look at it without Hearth."""

import hashlib
import hmac
import http.client
import json
import secrets
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote
from xml.etree import ElementTree

from ..support.harness import NO_WAY_OUT, OUTSIDE, free_ports, wait_for

PARTS = ("master", "volume", "filer", "s3")
PORTS = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]


class S3:
    def __init__(self, folder):
        self.folder = folder
        self.ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        self.address = f"127.0.0.1:{self.ports['s3.port']}"
        self.key, self.secret = secrets.token_hex(10), secrets.token_hex(20)
        self.variables = {
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_ENDPOINT_URL": f"http://{self.address}",
        }
        credentials = [{"accessKey": self.key, "secretKey": self.secret}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = {
            **self.ports,
            **dict.fromkeys(["ip", "ip.bind"], "127.0.0.1"),
            "dir": folder,
            "filer.localSocket": folder / "filer.sock",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
            "volume.max": 100,
            "volume.minFreeSpace": "100MiB",
        }
        command = ["weed", "-logtostderr", "server", "-s3", *(f"-{name}={value}" for name, value in flags.items())]
        with open(folder / "weed.log", "w") as log:
            self.process = subprocess.Popen(command, cwd=folder, env={**OUTSIDE, **NO_WAY_OUT}, stdout=log, stderr=log)

    def wait_until_ready(self, bucket):
        def takes_objects():
            assert self.process.poll() is None, (self.folder / "weed.log").read_text()
            with suppress(ConnectionError):
                return self.send("PUT", bucket)[0] < 500 and self.send("PUT", f"{bucket}/ready", b"1")[0] == 200

        wait_for(takes_objects, "SeaweedFS to start")

    def close(self):
        self.process.kill()
        self.process.wait()
        # No flag moves these.
        for part in PARTS:
            Path(f"/tmp/seaweedfs-{part}-grpc-{self.ports[f'{part}.port']}.sock").unlink(missing_ok=True)

    def send(self, verb, path, body=b"", query=(), headers=None):
        """The status, headers and body of one request with AWS's signature."""
        now, digest = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()), hashlib.sha256(body).hexdigest()
        headers = {**(headers or {}), "host": self.address, "x-amz-content-sha256": digest, "x-amz-date": now}
        path, query = quote(f"/{path}"), "&".join(f"{name}={quote(value, '')}" for name, value in sorted(query))
        names, scope = ";".join(sorted(headers)), f"{now[:8]}/us-east-1/s3/aws4_request"
        request = [verb, path, query, *(f"{name}:{headers[name]}" for name in sorted(headers)), "", names, digest]
        text = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256("\n".join(request).encode()).hexdigest()])
        signature = f"AWS4{self.secret}".encode()
        for step in [*scope.split("/"), text]:
            signature = hmac.digest(signature, step.encode(), "sha256")
        signed = f"AWS4-HMAC-SHA256 Credential={self.key}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
        connection = http.client.HTTPConnection(self.address, timeout=120)
        try:
            connection.request(verb, f"{path}?{query}", body, {**headers, "authorization": signed})
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def put(self, path, content):
        assert self.send("PUT", path, content)[0] == 200

    def get(self, path):
        status, _, content = self.send("GET", path)
        return content if status == 200 else None

    def names(self, path):
        """What follows `path` in the name of each object that starts with it."""
        bucket, prefix = path.split("/", 1)
        listing = ElementTree.fromstring(self.send("GET", bucket, query=[("list-type", "2"), ("prefix", prefix)])[2])
        return sorted(key.text.removeprefix(prefix) for key in listing.iterfind("{*}Contents/{*}Key"))
