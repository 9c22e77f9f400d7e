"""Serves a real app, and breaks it in ways that know nothing of its markup.

As a program it is a desktop app around one of the pages: serving.py DATA PAGE [SWITCH...]
"""

import mimetypes
import re
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import unquote

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "fixtures"))
from browser import Handler, chromium_command, serve  # noqa: E402

TITLE_BAR = b"""<style>html { padding-top: 32px }</style>
<div style="position: fixed; inset: 0 0 auto; height: 32px; z-index: 2147483647; background: #333;
  color: #eee; font: 14px/32px sans-serif">&nbsp; My App <span style="float: right">_ &#9633; x &nbsp;</span></div>"""
FRAME_HOST = b"""<!doctype html><title>Host</title><body style="margin: 0; background: #111">%s
<iframe src="%s" style="position: fixed; top: 32px; border: 0; width: 100%%; height: calc(100%% - 32px)"></iframe>"""
CUT_STORAGE = b"""<script>for (const [key, value] of Object.entries(localStorage))
  localStorage[key] = value.slice(0, value.length / 2)</script>"""
PROLOGUES = {"throws": b"throw new Error('planted');", "spins": b"for (;;);"}


class Site:
    """In front of a folder, or of a server's port. `main` and `lazy` are regexes for the paths of two scripts."""

    def __init__(self, source, main="", lazy="", document=None):
        self.source, self.main, self.lazy, self.document = source, main, lazy, document
        self.fault, self.has_title_bar, self.was_struck, self.last_request = None, False, False, 0
        site = self

        class Requests(Handler):
            def do_GET(self):
                site.last_request = float("inf")
                body = self.body() if self.headers["Content-Length"] else None
                status, kind, content = site.answer(self.command, self.path, body)
                site.last_request = time.monotonic()
                self.send_response(status)
                self.send_header("Content-Type", kind)
                self.send_header("Cache-Control", "no-store")
                self.end_headers()
                self.wfile.write(content)

            do_PUT = do_POST = do_GET

        self.url = serve(Requests).rstrip("/")

    def answer(self, method, path, body):
        if path.startswith("/host?"):
            inner = self.url.replace("127.0.0.1", "localhost") + path.removeprefix("/host?")
            return 200, "text/html", FRAME_HOST % (TITLE_BAR, inner.encode())
        if path == "/document":
            if body is not None and self.document:
                self.document.with_suffix(".new").write_bytes(body)
                self.document.with_suffix(".new").replace(self.document)
            return 200, "text/plain", self.document.read_bytes() if self.document and self.document.exists() else b""
        status, kind, content = self._fetch(method, path, body)
        struck = self.lazy if self.fault == "no-chunk" else self.main
        if self.fault in ("no-script", "no-chunk", *PROLOGUES) and re.search(struck, path.partition("?")[0]):
            self.was_struck = True
            return (200, kind, PROLOGUES[self.fault] + content) if self.fault in PROLOGUES else (404, "text/plain", b"")
        if self.fault == "corrupt" and "/api/workspaces/" in path:  # where JupyterLab keeps its state
            content = content[: len(content) // 2]
        if kind.startswith("text/html"):
            added = TITLE_BAR * self.has_title_bar + CUT_STORAGE * (self.fault == "corrupt")
            content = re.sub(rb"<body[^>]*>", lambda found: found[0] + added, content, count=1)
        return status, kind, content

    def _fetch(self, method, path, body):
        if isinstance(self.source, int):
            with closing(HTTPConnection("127.0.0.1", self.source, timeout=120)) as upstream:
                upstream.request(method, path, body, {"Accept": "*/*"})
                response = upstream.getresponse()
                return response.status, response.headers.get("Content-Type", "text/plain"), response.read()
        file = self.source / unquote(path.partition("?")[0]).lstrip("/")
        if ".." in file.parts or not file.is_file():
            return 404, "text/plain", b""
        return 200, mimetypes.guess_type(file)[0] or "application/octet-stream", file.read_bytes()


if __name__ == "__main__":
    data, page, *switches = sys.argv[1:]
    url = f"{Site(HERE, document=Path(data, 'document.txt')).url}/pages/{page}.html"
    sys.exit(subprocess.call(chromium_command(Path.home() / "profile", f"--app={url}", *switches)))
