"""Keeps a few frames of the videos that were judged, for the report."""

import shutil
from collections.abc import Iterable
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
        self._kept: dict[str, tuple[Path, str]] = {}
        self._made = 0
        self._picture = context.sandbox.scratch / "filmstrip.jpg"

    def make_room(self, name: str) -> Path | None:
        """Delete the video's old filmstrip (a picture of a few frames), and return the path for its next one.

        Return None inside a sweep, which keeps no filmstrips of its crash states.
        """
        self._forget(name)
        self._picture.unlink(missing_ok=True)
        return None if self.context.mode.is_one_of_many else self._picture

    def keep(self, name: str, seconds: float, marks: Iterable[str]) -> None:
        """Keep the picture that was written to the path from `make_room`.

        `seconds` is the video's duration, and `marks` are the labels of the stretches that are marked on the picture.
        """
        picture = self._picture
        if not (picture.exists() and picture.stat().st_size):
            return
        self._made += 1
        self._kept[name] = (
            picture.replace(picture.with_name(f"filmstrip-{self._made}.jpg")),
            "; ".join([f"{name}: {FRAMES} frames, evenly spaced over {show_duration(seconds)}", *marks]),
        )
        if len(self._kept) > _MOST_FILMSTRIPS:
            self._forget(next(iter(self._kept)))

    def _forget(self, name: str) -> None:
        if name in self._kept:
            self._kept.pop(name)[0].unlink()

    def finish(self) -> None:
        for picture, title in self._kept.values():
            shutil.copyfile(picture, self.context.evidence.attach("filmstrip", title, picture.name))
