"""A real Chromium for the probe's tests, and a client of their own that plants faults in it."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import count

import psutil
import websocket
from support import FIXTURES, until

from harness.screen.chromium.browser import ChromiumBrowser
from harness.screen.criteria import ScreenCriteria
from harness.screen.diagnose.causes import PATIENCE
from harness.screen.pages.examine import Examination
from harness.screen.pages.protocol import Endpoint
from harness.screen.probe.attaching import AttachedProbe

sys.path.append(str(FIXTURES))
from browser import chromium_command, serve
from pages import Pages

LOADED = "document.readyState === 'complete' && location.href !== 'about:blank'"


class Client:
    def __init__(self, port, path):
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}{path}",
            socket=socket.create_connection(("127.0.0.1", port), 60),
            suppress_origin=True,
        )
        self.serials, self.events = count(1), []

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": (serial := next(self.serials)), "method": method, "params": params}))
        return serial

    def call(self, method, **params):
        serial = self.send(method, **params)
        while (message := json.loads(self.socket.recv())).get("id") != serial:
            self.events.append(message)
        return message.get("result", {})

    def evaluate(self, expression):
        return self.call("Runtime.evaluate", expression=expression, awaitPromise=True).get("result", {}).get("value")

    def await_event(self, method):
        while not any(each.get("method") == method for each in self.events):
            self.events.append(json.loads(self.socket.recv()))

    def close(self):
        self.socket.shutdown()


def get(port, path):
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", path)
        return json.load(connection.getresponse())


class App:
    """Something that was started with a debugging port, in a session of its own."""

    def __init__(self, argv, folder, env=None):
        folder.mkdir(exist_ok=True)
        self.log = folder / "log"
        places = {"HOME": str(folder), "XDG_CONFIG_HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                argv, stdout=log, stderr=log, env=os.environ | places | (env or {}), cwd=folder, start_new_session=True
            )
        try:
            url = until(lambda: self.log.read_text().partition("DevTools listening on ws://")[2].partition("\n")[0], 60)
            self.port = int(url.partition("/")[0].rpartition(":")[2])
            self.client = Client(self.port, "/" + url.partition("/")[2])
        except BaseException:
            self.kill()
            raise

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self):
        self.client.close()
        self.kill()

    def pids(self, kind):
        return [e["id"] for e in self.client.call("SystemInfo.getProcessInfo")["processInfo"] if e["type"] == kind]

    def page(self, target):
        return closing(Client(self.port, f"/devtools/page/{target}"))

    def crash(self, target):
        with self.page(target) as page:
            page.call("Inspector.enable")
            page.send("Page.crash")
            page.await_event("Inspector.targetCrashed")


class Desktop(App):
    """Chromium with no window, until a test opens one."""

    site = None

    def __init__(self, folder, *switches):
        Desktop.site = Desktop.site or serve(Pages)
        always = ["--headless", "--no-startup-window", "--remote-debugging-port=0", "--enable-unsafe-swiftshader"]
        super().__init__(chromium_command(folder / "profile", *always, "--use-angle=swiftshader", *switches), folder)
        self.targets = []

    def open(self, page, *, wait=True, **options):
        """No client stays attached: the probe comes after the fault."""
        options = options or {"newWindow": True, "width": 500, "height": 400}
        target = self.client.call("Target.createTarget", url=self.site + page, **options)["targetId"]
        self.targets.append(target)
        if wait:
            with self.page(target) as client:
                until(lambda: client.evaluate(LOADED), 60)
        return target

    def plant(self, script, page="healthy"):
        """A window that has painted, and then runs a script that never returns."""
        target = self.open(page)
        with self.page(target) as client:
            client.call("Page.captureScreenshot")
            client.call("Runtime.enable")
            client.send("Runtime.evaluate", expression=f"setTimeout(() => {{ console.log('now'); {script} }})")
            client.await_event("Runtime.consoleAPICalled")
        return target

    def close_windows(self):
        for target in self.targets:
            self.client.call("Target.closeTarget", targetId=target)
        self.targets = []
        until(lambda: not any(each["type"] == "page" for each in get(self.port, "/json/list")), 60)


@contextmanager
def stopped(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in filter(psutil.pid_exists, pids):
            os.kill(pid, signal.SIGCONT)


def verdict(outcome):
    """The probe's one line, checked against its exit code."""
    (line,) = outcome.stdout.splitlines() or [outcome.stderr]
    prefix, colour, fields = line.split(" ", 2)
    assert prefix == "BLACK_SCREEN_REPRO:", line
    found = json.loads(fields)
    assert (outcome.code, found["ok"]) == {"GREEN": (0, True), "RED": (1, False), "UNKNOWN": (3, False)}[colour]
    return colour, found


def says(outcome, colour, cause, *texts):
    actual, found = verdict(outcome)
    assert (actual, found["cause"]) == (colour, cause), outcome.stderr
    outcome.ends(outcome.code, *texts)
    return found


def probe_once(app, timeout=PATIENCE, **wanted):
    """Return the diagnosis that one `crash-harness probe PORT` gives, computed in this process."""
    probe = AttachedProbe(Endpoint("127.0.0.1", app.port), ScreenCriteria(**wanted), None)
    return probe.probe(time.monotonic() + timeout).diagnosis


def examine(app, until_it_is=lambda diagnosis: True, seconds=60, wary=False, **wanted):
    """The probe's judgement in this process. It ends once that is so of a complete look, not at a deadline."""
    with closing(ChromiumBrowser(Endpoint("127.0.0.1", app.port))) as browser:
        examination = Examination(browser, ScreenCriteria(**wanted), launched=False, wary=wary)
        deadline = time.monotonic() + seconds
        while True:
            diagnosis = examination.step()
            is_over = examination.is_settled or (diagnosis.colour != "GREEN" and until_it_is(diagnosis))
            if is_over or time.monotonic() > deadline:
                return diagnosis
            browser.pause(deadline)
