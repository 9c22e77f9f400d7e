"""The probe on apps that we did not write, healthy and broken. `./dev apps` installs them.

The right answers are model-labelled, from the screenshots that each run leaves in reports/real-apps.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from socket import create_connection

import pytest
from desktop import Desktop, examine, says, verdict
from support import ROOT, program, until

from harness.process.ports import Ports
from harness.screen.diagnose.explain import as_data, explanation

HERE = Path(__file__).parent
sys.path.append(str(HERE))
from serving import Site  # noqa: E402

pytestmark = pytest.mark.apps
KEPT = ROOT / "reports" / "real-apps"
GREEN, WARNED, EMPTY, BUSY = "GREEN healthy", "GREEN healthy, with a warning", "RED empty-page", "RED renderer-busy"
USUAL = {"healthy": GREEN, "no-script": EMPTY, "throws": EMPTY}
# Name: its page, its main script, a script that it loads later, and the answers beyond the usual.
APPS = {
    "monaco": ("/pages/monaco.html", r"/loader\.js", r"/editor\.main\.js", {"no-chunk": EMPTY, "corrupt": EMPTY}),
    "xterm": ("/pages/xterm.html", r"/xterm\.js", "", {}),
    "excalidraw": ("/pages/excalidraw.html", r"/excalidraw\.prod", "/vendor-", {"no-chunk": WARNED, "corrupt": EMPTY}),
    "reveal": ("/pages/reveal.html", r"/reveal\.js$", "", {}),
    "swagger": ("/pages/swagger.html", r"-bundle\.js", "", {}),
    "pdfjs": ("/web/viewer.html?file=", r"/viewer\.js", "", {"corrupt": GREEN}),
    "vite": ("/", r"/main\.jsx", r"/Counter\.jsx", {"no-chunk": EMPTY, "corrupt": EMPTY}),
    "jupyterlab": ("/lab", r"/lab/main\.", "/jlab_core", {"no-chunk": EMPTY, "corrupt": WARNED}),
}


@contextmanager
def server(argv, port, folder):
    def is_listening():
        assert process.poll() is None, f"{argv[0]} has ended"
        with suppress(OSError), create_connection(("127.0.0.1", port)):
            return True

    env = os.environ | {"HOME": str(folder)}
    process = subprocess.Popen(argv, env=env, cwd=folder, stdin=subprocess.DEVNULL, start_new_session=True)
    try:
        until(is_listening, 180)
        yield port
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def source_of(name, folder):
    with closing(Ports()) as ports:
        port = ports.named("app")
        if name == "vite":
            argv = [HERE / "node_modules/.bin/vite", HERE / "vite", "--host", "127.0.0.1", "--port", str(port)]
        elif name == "jupyterlab":
            argv = [program("jupyter-lab"), "--allow-root", "--no-browser", f"--port={port}", "--ip=127.0.0.1"]
            argv += ["--IdentityProvider.token=", "--ServerApp.disable_check_xsrf=True", "--LabApp.news_url=None"]
            argv += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
            argv += ["--LabApp.extension_manager=readonly", "--log-level=ERROR"]
        else:
            yield Path("/usr/share/javascript/pdf") if name == "pdfjs" else HERE
            return
        with server(argv, port, folder):
            yield port


@pytest.fixture(scope="module")
def apps_desktop(tmp_path_factory):
    with closing(Desktop(tmp_path_factory.mktemp("apps"), "--disable-gpu")) as desktop:
        yield desktop


def judge(desktop, site, path, right):
    """A GREEN ends it, right or wrong. A RED ends it only when it is the right one and has seen the fault."""

    def is_final(found):
        has_seen_fault = site.was_struck if right == BUSY else found.warnings and found.window and found.window.pixels
        return right == f"{found.colour} {found.cause}" and has_seen_fault

    site.last_request = float("inf")
    with desktop.page(desktop.targets[0]) as page:
        page.call("Page.navigate", url=site.url + path)
    until(lambda: time.monotonic() > site.last_request + (1.5 if right == WARNED else 0.3), 180)
    return examine(desktop, is_final, seconds=float(os.environ.get("PATIENCE", 60)))


@pytest.mark.parametrize("name", APPS)
@pytest.mark.parametrize("setting", ["alone", "framed", "titled"])
def test_an_app_healthy_and_broken(apps_desktop, tmp_path, name, setting):
    page, main, lazy, more = APPS[name]
    KEPT.mkdir(parents=True, exist_ok=True)
    wrong = []
    apps_desktop.close_windows()
    apps_desktop.open("healthy", newWindow=True, width=1000, height=700)
    with source_of(name, tmp_path) as source:
        site = Site(source, main, lazy)
        for fault, right in (USUAL | more | {"spins": BUSY}).items():  # nothing can follow the last
            site.fault, site.has_title_bar, site.was_struck = fault, setting == "titled", False
            diagnosis = judge(apps_desktop, site, f"/host?{page}" if setting == "framed" else page, right)
            assert site.was_struck or fault in ("healthy", "corrupt"), f"{fault} changed nothing"
            case, line = f"{name}-{setting}-{fault}", explanation(diagnosis)[0]
            (KEPT / f"{case}.json").write_text(json.dumps(as_data(diagnosis)))
            if diagnosis.window and diagnosis.window.screenshot:
                (KEPT / f"{case}.png").write_bytes(diagnosis.window.screenshot)
            is_right = right.startswith(line.partition(":")[0]) and (right != WARNED or diagnosis.warnings)
            print("right" if is_right else "WRONG", case, line, flush=True)
            wrong += [] if is_right else [f"{case} should be {right}: {line}"]
    apps_desktop.close_windows()
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize(("fault", "verdict"), [(None, ("GREEN", "healthy")), ("no-script", ("RED", "empty-page"))])
def test_qutebrowser_takes_no_switches(harness, fault, verdict):
    page, main, _, _ = APPS["reveal"]
    site = Site(HERE, main)
    site.fault = fault
    argv = [program("qutebrowser"), "--temp-basedir", site.url + page]
    env = {"QTWEBENGINE_DISABLE_SANDBOX": "1", "PYTHONPATH": str(ROOT)}
    says(harness("probe", "--no-switches", "--timeout", "60s", "--window", "reveal", "--", *argv, env=env), *verdict)


@pytest.mark.parametrize("name", ["monaco", "xterm"])
def test_typing_into_real_editors(harness, name):
    harness("run", HERE / f"{name}.yaml").passes()


def test_the_examples_that_hand_the_window_over(harness, run_pytest):
    examples = ROOT / "examples" / "drivers"
    harness("run", examples / "playwright.yaml").passes()
    harness("run", examples / "puppeteer.yaml", env={"NODE_PATH": str(HERE / "node_modules")}).passes()
    harness.env["NODE_PATH"] = str(HERE / "node_modules")
    outcome, results = run_pytest(examples / "test_drivers.py", "--rootdir=.", "-c", "pytest.ini")
    assert list(results.values()) == ["passed"] * 2, outcome.stdout


def test_healthy_apps_are_never_red_with_every_core_loaded(harness, apps_desktop):
    """As a user would run it: the default timeout, and a whole process each time."""
    rounds, colours = int(os.environ.get("PROBES", 200)) // 4, Counter()
    apps_desktop.close_windows()
    target = apps_desktop.open("healthy", newWindow=True, width=1000, height=700)
    for name in ("monaco", "xterm", "excalidraw", "swagger"):
        with apps_desktop.page(target) as page:
            page.call("Page.navigate", url=Site(HERE).url + APPS[name][0])
        assert examine(apps_desktop, lambda _: False, wary=True).colour == "GREEN"
        with loaded_cores():
            for _ in range(rounds):
                colour, found = verdict(harness("probe", apps_desktop.port))
                colours[colour, name, found["cause"]] += 1
        print(colours, flush=True)
    assert not [each for each in colours if each[0] == "RED"], colours


@contextmanager
def loaded_cores():
    is_swamped = os.getloadavg()[0] > 3 * os.cpu_count()
    burners = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(0 if is_swamped else os.cpu_count())
    ]
    try:
        yield
    finally:
        for each in burners:
            each.kill()
            each.wait()
