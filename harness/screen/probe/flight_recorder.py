"""Implements `probe --watch`, which looks at an app until the first RED and keeps what led up to it."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import msgspec

from harness.process.interrupts import shielded
from harness.screen.diagnose.diagnosis import Diagnosis, diagnose
from harness.screen.probe.history import AppHistory
from harness.screen.probe.outcome import ProbeResult
from harness.screen.probe.story import LARGE_GROWTH, Story, tell
from harness.units import show_duration

# The numbers below are our own choices. No standard or other program fixes them.
_LOOK_INTERVAL = 1.0
_FIRST_SAVE = 2.0
_LONGEST_UNSAVED = 60.0
"""The evidence is saved at growing intervals of up to this many seconds, in case the watch itself is killed."""


class FlightRecorder:
    """Watches one app for `duration` seconds.

    `keep` is called from time to time to save the result so far, in case the watch is interrupted.
    """

    def __init__(self, duration: float, source_maps: str | None, keep: Callable[[ProbeResult], object]) -> None:
        self._duration, self._source_maps, self._keep = duration, source_maps, keep
        self._since: float | None = None
        self._latest = ProbeResult.unreachable("the watch was interrupted during its first look").diagnosis

    def watch(self, history: AppHistory, look: Callable[[], Diagnosis], pause: Callable[[float], None]) -> Diagnosis:
        """Call `look` until the time is up or the app is RED, and return the last diagnosis.

        `pause` waits briefly, and lets the history take its samples.
        """
        self._since = began = time.monotonic()
        end, save_due = began + self._duration, began + _FIRST_SAVE
        while True:
            is_last = time.monotonic() >= end
            self._latest = diagnosis = look()
            history.note(diagnosis)
            # A window that its user has minimised is no black screen, and may come back.
            is_put_away = diagnosis.cause == "no-window" and diagnosis.seen.windows
            if is_last or diagnosis.cause == "no-cdp" or (diagnosis.colour == "RED" and not is_put_away):
                return diagnosis
            history.read_grown_pages(LARGE_GROWTH)  # This stalls a page, so it must not overlap a look.
            if (now := time.monotonic()) >= save_due:
                self._keep(self.conclude(history, diagnosis, is_finished=False))
                save_due = now + min(now - began, _LONGEST_UNSAVED)
            next_look = min(now + _LOOK_INTERVAL, end)
            while time.monotonic() < next_look and not any(each.crashed_at > now for each in history.windows):
                pause(next_look)

    @contextmanager
    def kept_if_interrupted(self, history: AppHistory) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            with shielded():
                self._keep(self.conclude(history, self._latest, is_finished=False, asks=True))
            raise

    def conclude(
        self, history: AppHistory, diagnosis: Diagnosis, *, is_finished: bool = True, asks: bool = False
    ) -> ProbeResult:
        """Return the result of the watch, with an account of what happened to the app and the measurements."""
        story = tell(history, self._since or 0, self._source_maps, asks=asks or is_finished)
        if warnings := (*history.warnings, *story.warnings) if self._since else ():
            seen = replace(diagnosis.seen, earlier_warnings=warnings)
            diagnosis = diagnose(seen) if diagnosis.colour == "GREEN" else replace(diagnosis, seen=seen)
        outcome = with_story(diagnosis, history, story)
        now, crash = time.monotonic(), diagnosis.window.crash if diagnosis.window else None
        ending: dict[str, object] | None = None
        if crash:
            ending = {"process": "renderer", "status": crash.status, "code": crash.code}
        elif diagnosis.cause == "app-exited":
            ending = {"process": "main", "status": "exited", "code": history.main.status if history.main else None}
        outcome.journal = {
            "at": round(now - history.began, 3),
            "finished": is_finished,
            "exit": ending,
            "story": story.lines,
            "samples": [*history.rounds],
            **msgspec.to_builtins({"events": story.events, "usage": story.usage}),
        }
        cut_short = "" if is_finished else f" of {show_duration(self._duration)}; the watch did not finish"
        outcome.notes.append(f"watched for {show_duration(now - (self._since or history.began))}{cut_short}")
        return outcome


def with_story(diagnosis: Diagnosis, history: AppHistory, story: Story) -> ProbeResult:
    """Return a probe result made of the diagnosis and `story`, the account of what happened to the app over time.

    If the death of a process made the app RED, the result includes the minidump of that process.
    """
    crash = diagnosis.window.crash if diagnosis.window else None
    role = "main" if diagnosis.cause == "app-exited" else "renderer" if crash and crash.status != "killed" else None
    roles = {each.watch.pid: each.role for each in history.tracks}  # A process may die before its first sample.
    recent = (each for each in reversed(story.dumps) if each.dump.pid not in history.outlived_pids)
    dump = next((each for each in recent if role and roles.get(each.dump.pid or 0, each.dump.role) == role), None)
    if story.allocator and diagnosis.cause in ("renderer-busy", "renderer-crashed"):
        diagnosis = replace(diagnosis, detail=f"{diagnosis.detail}; the largest allocator was {story.allocator}")
    return ProbeResult(diagnosis, dump=dump, story=story)
