"""Real WebKitGTK and Tauri apps on a display of the test's own."""

import sys
import time
from contextlib import closing

from support import FIXTURES, until
from toolkits import SYSTEM_PYTHON, Screen

from harness.process import table
from harness.process.ports import Ports
from harness.screen.pages.driving import Driver
from harness.screen.probe.connecting import connect
from harness.screen.webkit.inspector import VARIABLE, free_inspectors

TAURI = [sys.executable, str(FIXTURES / "tauri/app.py")]
_LOADED = "while (document.readyState !== 'complete') await new Promise((done) => setTimeout(done, 20))"
GTK = [SYSTEM_PYTHON, str(FIXTURES / "webkit_pages.py")]


class WebKitScreen(Screen):
    def __init__(self, folder):
        super().__init__(folder)
        self.ports = self._stack.enter_context(closing(Ports()))
        self.port = self.ports.named("inspector")

    def start_inspected(self, argv):
        """Start the app with its inspector open, and return once its pages have loaded."""
        self.env[VARIABLE] = f"127.0.0.1:{self.port}"
        app = self.start(argv, ready="")
        run_in(app, _LOADED)
        return app


def attach(app):
    return closing(connect(until(lambda: free_inspectors(table.family(app.pid)), 60)[0], resident=True))


def driver_of(browser):
    window = until(lambda: [each for each in browser.windows() if each.has_page], 60)[0]
    return Driver(browser, window, time.monotonic() + 60, browser.pause)


def run_in(app, script):
    """Run the script in the app's first page, and leave the inspector free again."""
    with attach(app) as browser:
        driver_of(browser).evaluate(script, {})
    until(lambda: free_inspectors(table.family(app.pid)))


def web_processes(app):
    return [pid for pid in table.family(app.pid) if table.name(pid) == "WebKitWebProcess"]
