"""Keeps a few frames of the videos that were judged, for the report."""

import shutil
from collections.abc import Hashable, Iterable
from pathlib import Path

from harness.runtime.context import RunContext
from harness.runtime.media.ffmpeg import FRAMES
from harness.runtime.observers.base import RunObserver
from harness.units import show_duration

_MOST_FILMSTRIPS = 6
"""The most filmstrips that a report shows. We chose the limit to keep the report small."""


class Filmstrips(RunObserver):
    """Keeps the latest filmstrip of each video, since a `wait` or a `repeat` can judge one video many times."""

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._kept: dict[Hashable, tuple[Path, str]] = {}
        self._at_fault: set[Hashable] = set()
        self._made = 0
        self._picture = context.sandbox.scratch / "filmstrip.jpg"

    def make_room(self, key: Hashable) -> Path | None:
        """Delete the video's old filmstrip (a picture of a few frames), and return the path for its next one.

        Return None inside a sweep, which keeps no filmstrips of its crash states.
        """
        self._forget(key)
        self._picture.unlink(missing_ok=True)
        return None if self.context.mode.is_one_of_many else self._picture

    def keep(self, key: Hashable, name: str, seconds: float, marks: Iterable[str]) -> None:
        """Keep the picture that was written to the path from `make_room`.

        `seconds` is the video's duration, and `marks` are the labels of the stretches that are marked on the picture.
        """
        picture = self._picture
        if not (picture.exists() and picture.stat().st_size):
            return
        self._made += 1
        self._kept[key] = (
            picture.replace(picture.with_name(f"filmstrip-{self._made}.jpg")),
            "; ".join([f"{name}: {FRAMES} frames, evenly spaced over {show_duration(seconds)}", *marks]),
        )

    def blame(self, key: Hashable, *, is_at_fault: bool) -> None:
        """Record whether a video failed its check.

        If there are too many filmstrips, delete the oldest one whose video passed, or else the oldest of all.
        """
        if is_at_fault:
            self._at_fault.add(key)
        if len(self._kept) > _MOST_FILMSTRIPS:
            self._forget(min(self._kept, key=lambda each: each in self._at_fault))

    def _forget(self, key: Hashable) -> None:
        self._at_fault.discard(key)
        if key in self._kept:
            self._kept.pop(key)[0].unlink()

    def finish(self) -> None:
        evidence, blamed = self.context.evidence, 0
        for key, (picture, title) in self._kept.items():
            shutil.copyfile(picture, evidence.attach("filmstrip", title, picture.name))
            if key in self._at_fault:  # GitLab shows only a test's first picture, so a failing video goes to the front.
                evidence.result.attachments.insert(blamed, evidence.result.attachments.pop())
                blamed += 1
