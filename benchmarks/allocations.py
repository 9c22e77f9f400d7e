"""What it costs an app that we sample its allocations, with its debugger enabled, as a watch and a scenario do.

The app does nothing but allocate: it parses a chat's transcript, builds small objects from it, and keeps the latest
few. The figures are CPU seconds of the app's whole process, taken in turns with and without us. Each is the median of
the rounds' ratios. Name `page` or `node` to run one part.
"""

import re
import statistics
import subprocess
import sys
from contextlib import closing, nullcontext

import psutil
from _measure import ROOT, finish, report, workspace

sys.path.append(str(ROOT / "tests"))
from desktop import Desktop
from support import until

from harness.screen.chromium.browser import ChromiumBrowser
from harness.screen.chromium.node_inspector import NodeInspector
from harness.screen.pages.protocol import Endpoint

ROUNDS = 25
WORK = """
const transcript = JSON.stringify(Array.from({ length: 2000 }, (_, id) => ({ id, text: `message ${id} `.repeat(8) })));
function work() {
  const undo = [];
  for (let turn = 0; turn < 150; turn++) {
    undo[turn % 10] = JSON.parse(transcript).map(({ id, text }) => ({ key: `m${id}`, words: text.split(" ") }));
  }
  return undo.length;
}
"""


def compare(what, cpu_seconds_of_work, sampling):
    """`sampling` returns a context in which the app is sampled."""

    def cost(context):
        with context:
            return cpu_seconds_of_work()

    cost(nullcontext())  # The compiler's work is not what is measured.
    turns = [(cost(nullcontext()), cost(sampling())) for _ in range(ROUNDS)]
    slowdown = 100 * (statistics.median(sampled / alone for alone, sampled in turns) - 1)
    alone = statistics.median(each for each, _ in turns)
    report(f"sampling slows {what}", slowdown, "%", at_most=5, beside=f"{alone:.2f}s of CPU alone")


def page():
    with closing(Desktop(folder / "desktop")) as desktop, desktop.page(desktop.open("healthy")) as client:
        client.evaluate(WORK)
        renderers = list(map(psutil.Process, desktop.pids("renderer")))

        def work():
            client.call("HeapProfiler.collectGarbage")
            before = sum(sum(each.cpu_times()[:2]) for each in renderers)
            assert client.evaluate("work()") == 10
            return sum(sum(each.cpu_times()[:2]) for each in renderers) - before

        def sampling():
            browser = ChromiumBrowser(Endpoint("127.0.0.1", desktop.port), resident=True)
            until(lambda: browser.ready and browser.windows()[0].session)
            answer = browser.windows()[0].evaluate("0")
            until(lambda: answer.ok and not browser.windows()[0].is_enabling_debugger)
            return closing(browser)

        compare("a page", work, sampling)


def node():
    timing = "gc(); const before = process.cpuUsage(); work(); const { user, system } = process.cpuUsage(before);"
    script = f"{WORK} process.stdin.on('data', () => {{ {timing} console.log(String((user + system) / 1e6)) }})"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["node", "--inspect=0", "--expose-gc", "-e", script], text=True, **pipes) as app:
        port, path = re.search(r":(\d+)(/\S+)", app.stderr.readline()).groups()

        def work():
            print(file=app.stdin, flush=True)
            return float(app.stdout.readline())

        def sampling():
            inspector = NodeInspector(Endpoint("127.0.0.1", int(port)), path)
            answer = inspector.connection.call("Runtime.evaluate", {"expression": "0"})
            until(lambda: answer.ok)
            return closing(inspector.connection)

        compare("Node", work, sampling)


with workspace() as folder:
    for part in (page, node):
        if part.__name__ in (sys.argv[1:] or ["page", "node"]):
            part()
finish()
