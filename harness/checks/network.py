"""Checks on the app's listeners."""

import socket
import threading
import time
from contextlib import suppress
from urllib.parse import SplitResult, quote, urlsplit

from harness.checks.base import Check
from harness.checks.queries import Queried
from harness.errors import Failed, NoAnswer, Unknown
from harness.live import listeners
from harness.live.context import Context
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, PORT, TEXT, typed
from harness.units import Range, clip, show_duration, show_size

BODY_LIMIT = 16 << 20
_URL_CHARACTERS = "%/:=&?~+!$,;'@()*[]"


def _url(text: str) -> SplitResult:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(f"{text!r} is not a URL, such as http://127.0.0.1:$port/health")
    return url


def _time_left(context: Context) -> float:
    return max(context.clock.deadline - time.monotonic(), 0.1)


class Port(Check):
    """A listener that this run started accepts connections on that loopback port."""

    port = argument(PORT)

    def judge(self, context: Context) -> str:
        listeners.connect(context, "localhost", self.port, _time_left(context)).close()
        return ""


class Http(Check, Queried):
    """A GET to a listener that this run started is answered so. Redirects are not followed."""

    http = argument(typed("a URL", _url))
    status = option(COUNTS, "Default: 200.", Range(200, 200, "200"))
    contains = option(TEXT, "Text in the body.")

    def judge(self, context: Context) -> str:
        url = self.http.geturl()
        status, body = self._fetch(context)
        if status not in self.status:
            raise Failed(f"{url} answered {status}", expected=str(self.status), actual=clip(f"{status} {body}"))
        if self.contains is not None and self.contains not in body:
            raise Failed(f"the answer from {url} lacks {self.contains!r}", expected=self.contains, actual=clip(body))
        self.judge_text(f"the answer from {url}", body)
        return str(status)

    def _fetch(self, context: Context) -> tuple[int, str]:
        import http.client

        url, limit = self.http, _time_left(context)
        host, port = url.hostname or "", url.port or {"http": 80, "https": 443}[url.scheme]
        client = http.client.HTTPConnection(host, port)
        with listeners.connect(context, host, port, limit) as connection, connection.dup() as handle:
            # A socket's timeout is for each read, which a server that drips can outlast for ever.
            timer = threading.Timer(limit, _hang_up, [handle])
            began = time.monotonic()
            timer.start()
            try:
                client.sock = _secured(connection) if url.scheme == "https" else connection
                target = quote(url._replace(scheme="", netloc="", fragment="").geturl(), _URL_CHARACTERS)
                client.request("GET", target or "/")
                with client.getresponse() as response:
                    body = response.read(BODY_LIMIT + 1)
                    if len(body) > BODY_LIMIT:
                        raise Unknown(f"the answer from {url.geturl()} is past the limit of {show_size(BODY_LIMIT)}")
                    if response.length or time.monotonic() - began >= limit:
                        raise http.client.IncompleteRead(body, response.length)
                    return response.status, body.decode("utf-8-sig", errors="replace")
            except (OSError, http.client.HTTPException) as error:
                if time.monotonic() - began >= limit:
                    raise NoAnswer(f"{url.geturl()} gave no whole answer within {show_duration(limit)}") from None
                raise Failed(f"{url.geturl()} gave no whole HTTP answer", actual=clip(repr(error))) from None
            finally:
                timer.cancel()
                client.close()


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _secured(connection: socket.socket) -> socket.socket:
    """The listener is known to be the run's own, which is all that a certificate could tell."""
    import ssl

    settings = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    settings.check_hostname, settings.verify_mode = False, ssl.CERT_NONE
    return settings.wrap_socket(connection)
