"""Getting to the app: proxies, strange ports, dropped connections, and finding or launching it."""

import base64
import hashlib
import json
import os
import re
import select
import shutil
import socket
import socketserver
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress

import pytest
from desktop import App, Desktop, chromium_command, says, stopped
from support import FIXTURES, until

from harness.process import table
from harness.screen.chromium.browser import ChromiumBrowser
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.diagnosis import diagnose
from harness.screen.pages import examine
from harness.screen.pages.cdp import Connection
from harness.screen.pages.protocol import Endpoint
from harness.screen.probe import attaching
from harness.screen.probe.attaching import AttachedProbe, find_app

PAGES = [sys.executable, FIXTURES / "pages.py"]


@contextmanager
def server(handle):
    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                handle(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.daemon_threads = True
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


def relay(port, edit=lambda data: data):
    """A tunnel. `edit` sees what the app sends, and returns None to drop the connection."""

    def handle(client):
        with socket.create_connection(("127.0.0.1", port)) as app:
            while True:
                for ready in select.select([client, app], [], [])[0]:
                    data = ready.recv(1 << 16)
                    if not data or (ready is app and (data := edit(data)) is None):
                        return
                    (client if ready is app else app).sendall(data)

    return handle


def answering(content):
    return lambda client: (client.recv(4096), client.sendall(content))


def silent(client):
    while client.recv(4096):
        pass


def dripping(client):
    client.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9999\r\n\r\n")
    while True:
        client.sendall(b" ")
        time.sleep(0.1)


@pytest.mark.parametrize(
    "handle",
    [
        silent,
        dripping,
        lambda client: None,
        answering(b"-ERR unknown command\r\n"),
        answering(b"HTTP/1.0 404 Not Found\r\n\r\n"),
        answering(b"HTTP/1.0 200 OK\r\n\r\n<html>"),
        answering(b"HTTP/1.0 200 OK\r\n\r\n[1]"),
        answering(b'HTTP/1.0 200 OK\r\n\r\n{"Browser": "node.js/v20"}'),
        answering(b'HTTP/1.0 200 OK\r\n\r\n{"webSocketDebuggerUrl": "ws://127.0.0.1/"}'),
    ],
    ids=["silent", "drips", "hangs-up", "not-http", "404", "html", "list", "node", "no-upgrade"],
)
def test_a_port_that_is_not_cdp_is_unknown(harness, handle):
    with server(handle) as port:
        says(harness("probe", port), "UNKNOWN", "no-cdp")


def upgrading(then):
    """Return a server that answers /json/version, and passes the request for a WebSocket to `then`."""

    def handle(client):
        if b"/json/version" in (request := client.recv(4096)):
            client.sendall(b'HTTP/1.0 200 OK\r\n\r\n{"webSocketDebuggerUrl": "ws://127.0.0.1/"}')
        else:
            then(client, request)

    return handle


def test_a_redirect_of_the_web_socket_is_not_followed(harness):
    visits = []
    with server(visits.append) as elsewhere:
        redirect = f"HTTP/1.1 302 Found\r\nLocation: ws://127.0.0.1:{elsewhere}/\r\n\r\n".encode()
        with server(upgrading(lambda client, _: client.sendall(redirect))) as port:
            says(harness("probe", port), "UNKNOWN", "no-cdp")
    assert not visits


def accept_web_socket(client, request):
    key = re.search(rb"Sec-WebSocket-Key: (\S+)", request)[1] + b"258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    accept = b"Sec-WebSocket-Accept: " + base64.b64encode(hashlib.sha1(key).digest())
    client.sendall(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" + accept + b"\r\n\r\n")


def test_a_late_and_large_message_arrives_though_the_caller_has_set_a_default_timeout(request):
    events, text = [], "é" * (4 << 20)

    def answer_late(client, handshake):
        accept_web_socket(client, handshake)
        time.sleep(0.3)
        message = json.dumps({"method": "Late", "params": {"text": text}}, ensure_ascii=False).encode()
        client.sendall(b"\x81\x7f" + len(message).to_bytes(8) + message)

    def without_timeout(client):
        client.settimeout(None)
        upgrading(answer_late)(client)

    with server(without_timeout) as port:
        request.addfinalizer(lambda: socket.setdefaulttimeout(None))
        socket.setdefaulttimeout(0.1)
        connection = Connection(
            Endpoint("127.0.0.1", port), lambda: None, lambda *got: events.append(got), lambda: None
        )
        connection.open()
        until(lambda: connection.lost)
    assert events == [(None, "Late", {"text": text})]


def test_a_peer_that_stops_reading_does_not_block_a_call():
    opened, over = threading.Event(), threading.Event()

    def accept_and_stall(client, request):
        accept_web_socket(client, request)
        over.wait(60)

    with server(upgrading(accept_and_stall)) as port:
        connection = Connection(Endpoint("127.0.0.1", port), opened.set, lambda *_: None, lambda: None)
        connection.open()
        assert opened.wait(60)
        replies = [connection.call("Flood", {"text": "x" * (1 << 20)}) for _ in range(20)]
        assert not any(each.done for each in replies)
        connection.close()
        until(lambda: all(each.error for each in replies))
        over.set()


def test_proxy_settings_are_ignored_and_urls_are_taken(harness, desktop):
    desktop.open("healthy")
    visits = []
    with server(visits.append) as proxy:
        names = ["http_proxy", "HTTP_PROXY", "https_proxy", "all_proxy"]
        env = dict.fromkeys(names, f"http://127.0.0.1:{proxy}") | {"no_proxy": "", "NO_PROXY": ""}
        for target in (
            desktop.port,
            f"http://localhost:{desktop.port}/json",
            f"ws://127.0.0.1:{desktop.port}/devtools",
        ):
            says(harness("probe", target, "--timeout", "60s", env=env), "GREEN", "healthy")
    assert not visits


def test_a_connection_that_drops_half_way(harness, desktop):
    desktop.open("healthy")
    drops = [None]
    with server(relay(desktop.port, lambda data: drops.pop() if drops and b"sessionId" in data else data)) as port:
        says(harness("probe", port, "--timeout", "60s"), "GREEN", "healthy")
    assert not drops
    with server(relay(desktop.port, lambda data: None if b"sessionId" in data else data)) as port:
        says(harness("probe", port), "UNKNOWN", "no-cdp")


def test_a_drop_is_the_cause_if_the_next_try_never_reaches_the_window(harness, desktop):
    desktop.open("healthy")
    drops = [None]

    def drop_then_withhold(data):
        """Only the answer to attaching is lost: it gets an id that was never asked."""
        if drops and b"sessionId" in data:
            return drops.pop()
        return re.sub(rb'\d+(?=,"result":\{"sessionId")', lambda found: b"0".ljust(len(found[0])), data)

    with server(relay(desktop.port, drop_then_withhold)) as port:
        says(harness("probe", port), "UNKNOWN", "no-cdp")


def test_a_drop_just_after_a_look_is_dialled_again(desktop, monkeypatch):
    desktop.open("healthy")
    looked, drops = threading.Event(), [None]

    def drop_after_a_look(data):
        return drops.pop() if drops and b"sessionId" in data and looked.wait(60) else data

    def diagnose_and_await_the_drop(seen):
        if seen.windows and not looked.is_set():
            looked.set()
            until(lambda: browsers[0].connection.lost)
        return diagnose(seen)

    def connect(endpoint):
        browsers.append(ChromiumBrowser(endpoint))
        return browsers[-1]

    browsers = []
    monkeypatch.setattr(attaching, "connect", connect)
    monkeypatch.setattr(examine, "diagnose", diagnose_and_await_the_drop)
    with server(relay(desktop.port, drop_after_a_look)) as port:
        found = AttachedProbe(Endpoint("127.0.0.1", port), ScreenCriteria(), None).probe(time.monotonic() + 60)
    assert not drops and found.diagnosis.cause == "healthy"


def test_a_crash_during_a_look_is_not_final_before_the_main_process_has_told_of_it(desktop, monkeypatch):
    target = desktop.open("healthy")
    with closing(ChromiumBrowser(Endpoint("127.0.0.1", desktop.port))) as browser:
        examination = examine.Examination(browser, ScreenCriteria(), launched=False)
        assert examination.run(time.monotonic() + 60, browser.pause).cause == "healthy"
        observe = examination._observe

        def crash_and_observe():
            desktop.crash(target)
            until(lambda: browser.windows()[0].crashed)
            return observe()

        with monkeypatch.context() as patch:
            until(lambda: examination._sampler.pulse.done)
            patch.setattr(examination, "_observe", crash_and_observe)
            assert examination.step().cause == "renderer-crashed" and not examination.is_settled
        assert examination.run(time.monotonic() + 60, browser.pause).window.crash.status == "crashed"


def test_a_silent_renderer_whose_process_cannot_be_seen(harness, desktop):
    desktop.open("healthy")
    renderers = desktop.pids("renderer")

    def as_if_elsewhere(data):
        """The main process's pid becomes that of a process which is not its helpers' parent."""
        (main,) = mains
        return data.replace(f'"id":{main},'.encode(), f'"id":{"9" * len(str(main))},'.encode())

    mains = desktop.pids("browser")
    with stopped(renderers), server(relay(desktop.port, as_if_elsewhere)) as port:
        says(harness("probe", port, "--timeout", "6s"), "RED", "renderer-unresponsive", "cannot be seen")


def test_finding_the_app(harness, desktop, tmp_path):
    """Only processes of this test's own are offered, so no other browser on the machine is ever a candidate."""

    def start(name):
        switches = ["--headless", "--remote-debugging-port=0", f"--app={Desktop.site}healthy"]
        return closing(App(chromium_command(tmp_path / name / "profile", *switches), tmp_path / name))

    def find(*apps):
        return find_app(None, [pid for app in apps for pid in table.family(app.process.pid)])

    assert "passed over as ordinary browsers" in find(desktop).diagnosis.detail
    with start("one") as one, start("two") as two:
        assert find(desktop, one).port == one.port
        several = find(desktop, one, two).diagnosis
        assert several.colour == "UNKNOWN"
        assert all(f"port {app.port})" in several.detail for app in (one, two))
        says(harness("probe", "--pid", one.process.pid, "--timeout", "60s"), "GREEN", "healthy")


def test_launching(harness):
    (harness.folder / "home").mkdir()
    outcome = harness("probe", "--text", "Inbox", "--", *PAGES, "healthy", env={"HOME": str(harness.folder / "home")})
    says(outcome, "GREEN", "healthy")
    pids = [int(line.split()[1]) for line in outcome.stderr.splitlines() if line.startswith("    main:")]
    assert [table.is_gone(pid) for pid in pids] == [True]
    assert [each.name for each in harness.folder.rglob("*")] == ["home"]


def test_a_launched_app_that_hangs_after_its_first_paint(harness):
    says(harness("probe", "--timeout", "12s", "--", *PAGES, "busy"), "RED", "renderer-busy")


def test_a_launched_app_that_dies_after_its_first_paint_leaves_its_screenshot(harness):
    found = says(harness("probe", "--timeout", "12s", "--", *PAGES, "dies-late"), "RED", "empty-page", "TypeError")
    assert (harness.folder / found["screenshot"]).read_bytes().startswith(b"\x89PNG")


def test_no_switches(harness):
    outcome = harness("probe", "--no-switches", "--", "sh", "-c", "echo got $# words; exit 7", "sh")
    says(outcome, "RED", "app-exited", "got 0 words")


def test_strict_and_like(harness, desktop):
    desktop.open("error-boundary")
    probe = ["probe", desktop.port, "--timeout", "60s"]
    assert "TypeError" in says(harness(*probe, "--out", "well"), "GREEN", "healthy")["warnings"][0]
    assert not says(harness(*probe, "--like", "well", "--strict", "--allow", "TypeE"), "GREEN", "healthy")["warnings"]
    says(harness("probe", desktop.port, "--strict", "--timeout", "6s"), "RED", "warning")


def test_a_launched_app_that_exits_or_has_no_port(harness):
    script = "import sys; print('no config in', sys.argv[1]); sys.exit(7)"
    outcome = harness("probe", "--", sys.executable, "-c", script, "$HOME")
    says(outcome, "RED", "app-exited", "status 7", "no config in $HOME")
    says(harness("probe", "--timeout", "1s", "--", "sh", "-c", "sleep 60"), "UNKNOWN", "no-cdp")
    harness("probe", "--", "no-such-program").is_refused("missing program")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["70000"], "is not a port"),
        (["./my-app"], "put -- before it"),
        (["--"], "a command after --"),
        (["1", "--", "true"], "either a running app"),
        (["1", "--timeout", "soon"], "is not a duration"),
        (["1", "--window", "("], "bad regex"),
        (["1", "--text", " "], "it is empty"),
        (["1", "--like", "."], "holds no GREEN probe"),
        (["1", "--allow", "x*"], "every warning"),
        (["1", "--out", "/dev/null/x"], "cannot keep evidence"),
    ],
)
def test_bad_usage(harness, arguments, message):
    assert not harness("probe", *arguments).is_refused(message).stdout


def test_a_green_probe_imports_little(harness, desktop):
    desktop.open("healthy")
    outcome = harness("probe", desktop.port, "--timeout", "60s", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in outcome.ends(0).stderr.splitlines()}
    assert "harness.screen.pages.cdp" in imported
    assert not imported & {"msgspec", "yaml", "rich", "harness.runtime", "harness.process.pool", "harness.report.page"}
    assert "jeepney" not in imported


class TestFlightRecorder:
    def watch(self, harness, app):
        """Returns once it has had a look at the window."""
        with app.page(target := app.open("healthy")) as page:
            page.call("Runtime.enable")
            probe = harness.start("probe", app.port, "--watch", "100s", "--timeout", "8s", "--out", "out")
            while "crash-harness" not in json.dumps(page.events):
                page.events.clear()
                page.await_event("Runtime.executionContextCreated")
        return probe, target

    @contextmanager
    def between_screenshots(self, probe, app, target):
        """For ending a renderer: if it dies in the middle of a screenshot, Chromium's main process may crash too."""
        with app.page(target) as page, stopped([probe.pid]):
            page.call("Inspector.enable")
            page.call("Page.captureScreenshot")  # answered no sooner than one that the probe has asked for
            yield page
            page.await_event("Inspector.targetCrashed")

    def journal(self, harness):
        (path,) = harness.folder.glob("out/*-journal.json")
        return json.loads(path.read_text())

    def test_running_out_of_memory(self, harness, desktop):
        probe, target = self.watch(harness, desktop)
        with self.between_screenshots(probe, desktop, target) as page:
            page.send("Page.navigate", url="chrome://memory-exhaust/")
        says(harness.finish(probe), "RED", "renderer-crashed", "ran out of memory", "no symbols")
        journal = self.journal(harness)
        assert (journal["exit"]["status"], journal["dump"]["out_of_memory"]) == ("crashed", True)
        main = next(each for each in journal["samples"][-1]["processes"] if each["role"] == "main")
        assert main["memory_bytes"] > 1 << 20
        (dump,) = harness.folder.glob("out/*/*.dmp")
        assert dump.parent.stat().st_mode & 0o077 == 0

    def test_a_kill_is_named_and_borrows_no_dump(self, harness, desktop):
        desktop.crash(desktop.open("one-word"))
        desktop.close_windows()
        probe, target = self.watch(harness, desktop)
        with self.between_screenshots(probe, desktop, target):
            for pid in desktop.pids("renderer"):
                with suppress(ProcessLookupError):
                    os.kill(pid, 9)
        says(harness.finish(probe), "RED", "renderer-crashed", "killed by SIGKILL")
        assert self.journal(harness)["dump"] is None

    def test_the_main_process_dies(self, harness, own_desktop):
        probe, _ = self.watch(harness, own_desktop)
        until(lambda: list(harness.folder.glob("out/*-journal.json")))  # By now it has learnt the main process's pid.
        os.killpg(own_desktop.process.pid, 9)
        says(harness.finish(probe), "RED", "app-exited", "SIGKILL")
        assert self.journal(harness)["exit"] == {"process": "main", "status": "exited", "code": -9}


def test_a_profile_that_would_fill_the_disk_is_not_copied(harness):
    with harness.write("profile/huge", "").open("wb") as sparse:
        sparse.truncate(shutil.disk_usage(tempfile.gettempdir()).free)
    outcome = harness("probe", "--", "sh", "-c", "touch started", "--user-data-dir=profile")
    outcome.is_refused("cannot copy the profile", "half of the free space")
    assert not (harness.folder / "started").exists()
