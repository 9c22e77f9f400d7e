"""Answers well, or badly in the way that the path names."""

import http.server
import sys
import time
from contextlib import suppress
from pathlib import Path

BODIES = {
    "/empty": b"",
    "/?page=2": b"second page",
    "/huge": bytes(17 << 20),
    "/latin": "échec total".encode("cp1252"),
    "/deep": b"[" * 50_000 + b"]" * 50_000,
    "/nan": b'{"n": NaN}',
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/slow":
            Path("kept").unlink()
            time.sleep(600)
        if self.path == "/late":
            Path("busy").touch()
            time.sleep(0.4)
            Path("busy").unlink()
        body = BODIES.get(self.path, b'{"jobs": ["a"]}')
        self.send_response(404 if self.path == "/missing" else 200)
        self.send_header("Content-Length", str(999 if self.path == "/cut" else len(body)))
        for _ in range(200 if self.path == "/headers" else 0):
            self.send_header("Set-Cookie", "a=b")
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body)


http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
