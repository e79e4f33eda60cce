"""Stands in for an engine's web port: answers a POST with its headers and body. Prints the job's own token."""

import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Echo(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Set-Cookie", "from=engine")
        self.end_headers()
        self.wfile.write(f"{self.path}\n{self.headers}".encode() + body)


server = HTTPServer(("127.0.0.1", 0), Echo)
draft = Path(os.environ["HEARTH_REPORT_FILE"] + ".draft")
draft.write_text(json.dumps({"web": str(server.server_port)}))
draft.rename(os.environ["HEARTH_REPORT_FILE"])
print(json.loads(Path(os.environ["HEARTH_CREDENTIALS"]).read_text())["refresh_token"], "is the token", flush=True)
server.serve_forever()
