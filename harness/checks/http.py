"""The `http` check sends a request to a server that the run started."""

import base64
import http.client
import socket
import ssl
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial
from urllib.parse import SplitResult, quote, unquote_to_bytes, urlsplit

from harness.checks.base import Check, turn_round
from harness.checks.port import time_left
from harness.checks.queries import Queried
from harness.errors import Failed, Inconclusive, NoAnswer, Unknown
from harness.runtime import port_owners
from harness.runtime.clock import require_seen_in_time
from harness.runtime.context import Context
from harness.runtime.decoding import doubting_absence
from harness.runtime.monitor import TICK
from harness.runtime.time_limit import within_deadline
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import COUNTS, SOME_TEXT
from harness.syntax.reading import typed
from harness.units import Range, show_duration, show_size
from harness.wording import clip

BODY_LIMIT = 16 << 20
_URL_CHARACTERS = "%/:=&?~+!$,;'@()*[]"


def _url(text: str) -> SplitResult:
    url = urlsplit(text)
    if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
        raise ValueError(f"{text!r} is not a URL, such as http://127.0.0.1:$port/health")
    return url


class Http(Check, Queried):
    """Sends a GET request to a server that this run started, and passes if the response is as expected.

    Redirects are not followed.
    """

    http = argument(typed("a URL", _url))
    status = option(COUNTS, "The HTTP statuses that are allowed. Default: 200.", Range(200, 200, "200"))
    contains = option(SOME_TEXT, "Text that the body must contain.")

    def judge(self, context: Context) -> str:
        status, body = self._fetch(context)
        self._judge_status(status, body)
        self._judge_contains(body)
        self._judge_value(body, context)
        return str(status)

    def refute(self, context: Context, title: str) -> str:
        asked: list[Callable[[bytes], None]] = []
        if self.contains:
            asked.append(self._judge_contains)
        if self.query or self.equals:
            asked.append(partial(self._judge_value, context=context))
        # With no content option and 200 allowed, `not` asks whether the server is down. So a refused connection passes.
        if not asked and 200 in self.status:
            return super().refute(context, title)
        status, body = self._fetch(context)
        if not asked:
            return turn_round(partial(self._judge_status, status, body), f"{title} holds")
        self._judge_status(status, body)
        return "; ".join(turn_round(partial(question, body), f"{title} holds") for question in asked)

    def _judge_status(self, status: int, body: bytes) -> None:
        if status not in self.status:
            message = f"{self.http.geturl()} answered {status}"
            raise Failed(message, expected=str(self.status), actual=clip(f"{status} {_text(body)}"))

    def _judge_contains(self, body: bytes) -> None:
        subject = f"the answer from {self.http.geturl()}"
        if self.contains and self.contains not in _text(body):
            with doubting_absence(subject, [body], self.contains):
                raise Failed(f"{subject} lacks {self.contains!r}", expected=self.contains, actual=clip(_text(body)))

    def _judge_value(self, body: bytes, context: Context) -> None:
        subject = f"the answer from {self.http.geturl()}"
        with within_deadline(context.clock, f"parsing {subject}"):
            self.judge_text(subject, body)

    def _fetch(self, context: Context) -> tuple[int, bytes]:
        """Send the request, and return the status and the body.

        The request runs in a thread, so that it has one deadline. A socket's timeout applies to each read, so a server
        that sends slowly could outlast it for ever.
        """
        url, limit = self.http, time_left(context)
        host, port = url.hostname or "", url.port or {"http": 80, "https": 443}[url.scheme]
        deadline = time.monotonic() + limit
        with (
            port_owners.connect(context, host, port, limit) as connection,
            connection.dup() as handle,
            ThreadPoolExecutor(1) as pool,
        ):
            connection.settimeout(None)
            answer = pool.submit(_get, url, host, port, connection)
            try:
                while not wait([answer], TICK).done:
                    if time.monotonic() > deadline:
                        raise NoAnswer(f"{url.geturl()} gave no whole answer within {show_duration(limit)}")
                    context.meanwhile()
                require_seen_in_time(deadline, f"{url.geturl()} answered")
            finally:
                with suppress(OSError):
                    handle.shutdown(socket.SHUT_RDWR)
        return answer.result()


def _text(body: bytes) -> str:
    return body.decode("utf-8-sig", errors="replace")


def _get(url: SplitResult, host: str, port: int, connection: socket.socket) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection(host, port)) as client:
        try:
            client.sock = _secured(connection, host) if url.scheme == "https" else connection
            target = quote((url.path or "/") + (url.query and f"?{url.query}"), _URL_CHARACTERS)
            client.request("GET", target, headers=_credentials(url))
            with client.getresponse() as response:
                body = response.read(BODY_LIMIT + 1)
                if len(body) > BODY_LIMIT:
                    raise Unknown(f"the answer from {url.geturl()} is past the limit of {show_size(BODY_LIMIT)}")
                if response.length:
                    raise http.client.IncompleteRead(body, response.length)
                return response.status, body
        except (OSError, http.client.HTTPException) as error:
            # The library raises these two for a header that is too long, and for too many headers.
            if type(error) in (http.client.LineTooLong, http.client.HTTPException):
                raise Unknown(f"the answer from {url.geturl()} is past a limit of our parser: {error}") from None
            raise Inconclusive(f"{url.geturl()} gave no whole HTTP answer", actual=clip(repr(error))) from None


def _credentials(url: SplitResult) -> dict[str, str]:
    """Return the header that carries the URL's user and password, or no header if the URL has none."""
    pair = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return {"Authorization": f"Basic {base64.b64encode(pair).decode()}"} if url.username is not None else {}


def _secured(connection: socket.socket, host: str) -> socket.socket:
    """Wrap a connection in TLS without verifying the certificate, as the server is known to be the run's own."""
    settings = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    settings.check_hostname, settings.verify_mode = False, ssl.CERT_NONE
    return settings.wrap_socket(connection, server_hostname=host)
