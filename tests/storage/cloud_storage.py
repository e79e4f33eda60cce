"""A stand-in for Cloud Storage on loopback, in front of the tests' S3 server."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

PASSED = {name: name for name in ("range", "if-match", "content-type")} | {"x-goog-copy-source": "x-amz-copy-source"}


class CloudStorage(ThreadingHTTPServer):
    """Cloud Storage's XML API is S3's with another credential. This checks that one, and signs for S3 in its place."""

    def __init__(self, s3, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.s3, self.key = s3, rsa.generate_private_key(65537, 2048)
        pem = self.key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        account = {"private_key": pem.decode(), "private_key_id": "1", "client_email": "tests@hearth.test"}
        (folder / "account.json").write_text(json.dumps({"type": "service_account", **account}))
        self.variables = {
            "GOOGLE_APPLICATION_CREDENTIALS": str(folder / "account.json"),
            "GOOGLE_BASE_URL": f"http://127.0.0.1:{self.server_port}",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        signed, _, signature = self.headers["authorization"].removeprefix("Bearer ").rpartition(".")
        signature = base64.urlsafe_b64decode(signature + "==")
        self.server.key.public_key().verify(signature, signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name: self.headers[own] for own, name in PASSED.items() if own in self.headers}
        if self.headers["x-goog-if-generation-match"] == "0":
            headers["if-none-match"] = "*"
        query = parse_qsl(url.query, keep_blank_values=True)
        status, headers, content = self.server.s3.send(self.command, unquote(url.path[1:]), body, query, headers)
        self.send_response_only(status)
        for name in ("content-length", "content-range", "etag", "last-modified"):
            if name in headers:
                self.send_header(name, headers[name])
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
