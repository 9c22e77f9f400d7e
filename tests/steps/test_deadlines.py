"""Steps that are held up, as by a slow `watch`, while the thing that they wait for happens."""

import time

import pytest
from inprocess import gives

from harness.runtime.clock import LEEWAY
from harness.runtime.monitor import Monitor

WORK = "until test -e $here/go; do sleep 0.01; done; echo recovered; touch $here/done"
UNTIMED = "unknown: cannot tell whether .* in time"
# On a busy machine the deadline can pass before the first pause, and the work then never begins.
OR_NEVER = "|fail: (timed out|.* did not end)"


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        ("wait: {file: $here/done}, timeout: 50ms", UNTIMED + OR_NEVER),
        ("wait: {not: {processes: 1..}}, timeout: 50ms", UNTIMED + OR_NEVER),
        ("wait: {exit: 0}, takes: ..50ms", UNTIMED + OR_NEVER),
        (f"run: [sh, -c, '{WORK}'], timeout: 50ms", UNTIMED + OR_NEVER),
        ("wait: {file: $here/done}, takes: 200ms..", "unknown: cannot tell whether .* too soon"),
        ("wait: {file: $here/done}", "pass"),
        ("wait: recovered, timeout: 1s", "pass"),
    ],
)
def test_what_is_first_seen_after_the_deadline_passes_only_if_its_time_is_known(tmp_path, monkeypatch, step, wanted):
    pause = Monitor.pause

    def held_up(monitor, until, **options):
        if not (tmp_path / "go").exists():
            (tmp_path / "go").touch()
            while not (tmp_path / "done").exists():
                time.sleep(0.01)
            left = until - time.monotonic()
            time.sleep(2 * LEEWAY + (max(left, 0) if left < 5 else 0.1))
        pause(monitor, until, **options)

    monkeypatch.setattr(Monitor, "pause", held_up)
    gives(wanted, f"app: [sh, -c, '{WORK}']\nsteps: [launch, {{{step}}}, wait: {{exit: 0}}]", tmp_path)
