"""Tests each feature that the harness needs from the machine, by really using it."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness.checks.base import CHECKS
from harness.cli.onboarding.trial import try_out
from harness.errors import Problem, Unknown
from harness.process import display
from harness.process.child import why_untraceable
from harness.process.host import host
from harness.process.ledger import unstored_run
from harness.process.sleeping.moved_clock import find_compiler
from harness.record.run import ScenarioResult
from harness.runner.loading.scenario import Scenario
from harness.runner.running import Test
from harness.runtime.confining import try_confinement
from harness.runtime.context import RunContext
from harness.runtime.media.ffmpeg import PROGRAMS
from harness.screen.accessibility import bus
from harness.screen.chromium import launching
from harness.syntax.variables import literal

CHROMIUM_SETTING = "CRASH_HARNESS_CHROMIUM"
_CHROMIUMS = ("chromium", "chromium-browser", "google-chrome", "/Applications/Chromium.app/Contents/MacOS/Chromium")
_OFFLINE = ("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND")
_PAGE = "data:text/html,<h1>crash-harness doctor</h1>"
_DAEMON = """
import os, time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        print("detached", flush=True)
        os.execve("/bin/sleep", ["sleep", "60"], {})
"""


@dataclass(frozen=True)
class Requirement:
    name: str
    attempt: Callable[[], str]
    """A function that tries the feature. It returns a description of what worked, or raises a `Problem`."""
    needed_for: str
    remedy: str
    essential: bool = False


@dataclass(frozen=True)
class Diagnostic:
    name: str
    works: bool
    essential: bool
    detail: str
    needed_for: str
    remedy: str | None


def examine() -> Iterator[Diagnostic]:
    for trial in _trials():
        try:
            works, detail = True, trial.attempt()
        except Problem as problem:
            works, detail = False, problem.message
        except OSError as error:
            works, detail = False, str(error)
        yield Diagnostic(trial.name, works, trial.essential, detail, trial.needed_for, None if works else trial.remedy)


def _trials() -> Iterator[Requirement]:
    yield Requirement("crash", _crash, "every scenario", "Check that TMPDIR can be written to.", essential=True)
    yield Requirement(
        "terminal",
        _terminal,
        "seeing an app's output as soon as it is printed",
        "It needs Linux or macOS, with /dev/pts mounted on Linux.",
    )
    yield Requirement("subreaper", _subreaper, "killing daemons that leave their session", "It needs Linux.")
    yield Requirement(
        "tracing",
        _tracing,
        "sweeps of every point, and of power loss; without it a sweep samples what a kill leaves",
        "It needs Linux, with ptrace and seccomp allowed, and no debugger or strace around the harness.",
    )
    yield Requirement(
        "confinement",
        lambda: f"{try_confinement()} keeps a sweep from changing files outside its sandbox",
        "sweeps; without it one runs only with --allow-write /, and can then damage real files",
        "It needs Linux 5.12 with unprivileged user namespaces, or Linux 5.19 with Landlock.",
    )
    yield Requirement(
        "namespaces",
        _namespaces,
        "a sweep's workers side by side; without them it runs one state at a time",
        "Allow unprivileged user namespaces, or give the container CAP_SYS_ADMIN.",
    )
    yield Requirement(
        "suspend", _suspend, "the suspend step", "It needs Linux with glibc: apt install gcc libc6-dev dbus-daemon"
    )
    yield Requirement("ffmpeg", _ffmpeg, "the media check", "apt install ffmpeg, or brew install ffmpeg")
    yield Requirement(
        "display", _display, "apps that open a window", "apt install xvfb; or start the app with --headless"
    )
    yield Requirement(
        "accessibility",
        _accessibility,
        "reading the text of native windows",
        "It needs Linux: apt install xvfb dbus-daemon at-spi2-core",
    )
    yield Requirement(
        "chromium",
        _chromium,
        "testing a web page; an Electron app brings its own",
        f"apt install chromium, or set {CHROMIUM_SETTING} to its path",
    )
    for name in CHECKS.extensions.names:
        yield Requirement(f"check {name}", partial(_own_check, name), "scenarios that use it", "Fix or uninstall it.")


def _passing(keys: Mapping[str, object], test: Test | None = None) -> ScenarioResult:
    result = try_out({"timeout": "20s", **keys}, Path("doctor.yaml"), test)
    if result.failures:
        raise Unknown("; ".join([result.failures[0].message, *result.last_lines[-1:]]))
    return result


def _python(code: str) -> list[str]:
    return ["$python", "-I", "-S", "-c", code]


def _crash() -> str:
    app = {"command": _python("import time; print('up', flush=True); time.sleep(60)"), "terminal": False}
    _passing({"app": app, "steps": ["launch", {"wait": "up"}, "crash", {"expect": {"exit": "SIGKILL"}}]})
    return "launched a program in a sandbox, and killed it"


def _terminal() -> str:
    if not host.has_terminals:
        raise Unknown("apps get pipes here instead of a terminal, so an app must flush each line that a step waits for")
    app = _python("import sys; print('terminal', sys.stdout.isatty())")
    _passing({"app": app, "steps": ["launch", {"wait": "terminal True"}]})
    return "a program had a terminal"


def _subreaper() -> str:
    if not host.can_fork:
        return "not needed: a job object holds every process"
    if host.is_portable():
        raise Unknown("processes are followed by polling here, so a daemon that detaches quickly can be missed")
    found = [{"wait": "detached"}, {"wait": {"processes": 1, "matching": "^sleep 60"}}]
    _passing({"app": _python(_DAEMON), "steps": ["launch", *found, "crash", {"expect": {"processes": 0}}]})
    return "found and killed a daemon that had forked twice and cleared its environment"


def _tracing() -> str:
    if why := why_untraceable():
        raise Unknown(why)
    result = _passing(
        {
            "app": _python("open('notes', 'w').write('new')"),
            "setup": [{"write": "notes", "text": "old"}],
            "steps": ["launch", {"wait": {"exit": 0}}, "crash", {"expect": {"old_or_new": "notes"}}],
            "sweep": {"faults": ["kill"]},
            # The sweep need not be confined: the program is our own, and `doctor` tests confinement separately.
            "allow_write": "/",
            "xfail": "notes is empty",
        }
    )
    return f"swept {result.sweep.states if result.sweep else 0} crash states of a careless save, and caught it"


def _namespaces() -> str:
    with unstored_run() as (_, folder):
        if not host.can_have_private_mounts(folder):
            raise Unknown("this machine does not allow a private mount namespace")
    return "a process mounted a folder in a namespace of its own"


def _suspend() -> str:
    app = _python("import time; t = time.time(); print('up'); input(); print((time.time() - t) // 3600, 'hours')")
    _passing({"app": app, "steps": ["launch", {"wait": "up"}, {"suspend": "8h"}, {"send": "\n"}, {"wait": "^8.0 h"}]})
    return f"moved a program's clock by 8 hours, with a library built by {find_compiler()}"


def _ffmpeg() -> str:
    if missing := [name for name in PROGRAMS if not shutil.which(name)]:
        raise Unknown(f"not on PATH: {', '.join(missing)}")
    encode = "ffmpeg -v error -f lavfi -i testsrc=size=64x64:rate=5:duration=1 -c:v mpeg4 test.mp4"
    _passing({"steps": [{"run": encode}, {"expect": {"media": "test.mp4", "frames": 5, "blank": False}}]})
    return "encoded a video, and decoded every frame"


def _display() -> str:
    if not display.is_needed(os.environ):
        named = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY") or host.name
        return f"windows will open on your own display ({named}), which was not tried"
    if not display.is_installed():
        raise Unknown(f"there is no display, and no {display.PROGRAM} to make one")
    with unstored_run() as (ledger, folder), closing(display.VirtualDisplay(folder, ledger)) as virtual:
        virtual.environment()
    return f"started a virtual one with {display.PROGRAM}"


def _accessibility() -> str:
    if not host.uses_x11:
        raise Unknown(f"the native windows of {host.name} cannot be read")

    def connect(_scenario: Scenario, context: RunContext) -> None:
        env = context.command([]).env
        bus.start(env["DBUS_SESSION_BUS_ADDRESS"])
        with bus.connected(env) as connection:
            connection.windows_of([])

    _passing({"app": {"command": "true", "display": True}, "steps": ["launch"]}, connect)
    return "started a private accessibility bus, and connected to it"


def _chromium() -> str:
    names = [os.environ[CHROMIUM_SETTING]] if os.environ.get(CHROMIUM_SETTING) else _CHROMIUMS
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        raise Unknown(f"not found: {', '.join(names)}")
    switches = ["--headless", "--password-store=basic", *_OFFLINE, *launching.switches_for_root()]
    app = [*launching.with_switches([literal(program)]), *switches, _PAGE]
    _passing({"app": app, "steps": ["launch", {"wait": {"screen": "green", "text": "doctor"}, "timeout": "60s"}]})
    return f"{program} painted a page, and the probe saw it"


def _own_check(name: str) -> str:
    CHECKS.extensions.load(name, CHECKS.kinds)
    return f"loaded {CHECKS.extensions.origin(name)}"
