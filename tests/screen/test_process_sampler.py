"""A silent renderer is blamed only if the kernel gave it time to answer."""

import os
import time

import pytest

from harness.checks.window import Screen
from harness.errors import Unknown
from harness.process.host import host
from harness.screen.diagnose.diagnosis import diagnose
from harness.screen.diagnose.observations import AppSeen, ProcessSeen, WindowSeen
from harness.screen.pages.process_sampler import ProcessStates


@pytest.mark.parametrize(
    ("seconds", "runs", "waits", "status", "verdict"),
    [
        (0.7, 1, 0, "running", "RED renderer-busy"),
        (2.5, 0.25, 0.75, "running", "RED renderer-busy"),
        (6, 0.1, 0.9, "running", "RED renderer-busy"),
        (2.5, 0.1, 0.9, "running", "UNKNOWN renderer-starved"),
        (2, 0.22, 0.78, "running", "UNKNOWN renderer-starved"),
        (2.5, 0, 0, "running", "UNKNOWN renderer-starved"),
        (2.5, 0.05, 0.6, "sleeping", "UNKNOWN renderer-starved"),
        (2.5, 0, 0, "sleeping", "RED renderer-blocked"),
        (2.5, 0, 0, "stopped", "RED renderer-frozen"),
    ],
)
def test_silence_is_judged_by_the_time_that_the_main_thread_got(monkeypatch, seconds, runs, waits, status, verdict):
    """`runs` and `waits` are the shares of the time that the thread spends on a core and in the queue for one."""
    states, process = ProcessStates(), {"id": os.getpid(), "type": "renderer"}
    for at in (tenths / 10 for tenths in range(round(seconds * 10) + 1)):
        monkeypatch.setattr(host, "main_thread_times", lambda _pid, at=at: (9 + at * runs, 9 + at * waits))
        states.add(process | {"cpuTime": 9 + at * runs}, at, status)
    silent = WindowSeen(visible=True, silent_for=seconds + 0.3)
    for launched in (False, True):
        found = diagnose(AppSeen(windows=(silent,), processes=(states.seen(process),), launched=launched))
        assert f"{found.colour} {found.cause}" == verdict


def test_the_kernel_tells_how_long_a_main_thread_has_run():
    before = time.thread_time()
    ran, waited = host.main_thread_times(os.getpid())
    assert before - 0.1 <= ran <= time.thread_time()
    assert waited >= 0


def test_a_wait_goes_on_while_the_renderer_is_starved():
    app = AppSeen(windows=(WindowSeen(visible=True, silent_for=3),), processes=(ProcessSeen("renderer", 7, "starved"),))
    check = Screen.__new__(Screen)
    check.screen = "green"
    with pytest.raises(Unknown, match="renderer-starved") as raised:
        check._verdict(diagnose(app))
    assert not raised.value.final
