"""The `usage` check puts limits on the app's memory, CPU, open files and disk space."""

import re
from collections.abc import Callable
from functools import partial

from harness.checks.base import Check, fail_for, require_snapshot
from harness.errors import Failed, SawNothing, Unknown
from harness.runtime.context import Context
from harness.runtime.observers.usage import SAMPLING, ProcessTrack, Round, Sampler, UsageSnapshot
from harness.runtime.processes import Role
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.kinds import argument
from harness.syntax.readers import NAME, REGEX
from harness.syntax.reading import limit
from harness.syntax.variables import Variables
from harness.units import Range, parse_count, parse_number, parse_size, show_size
from harness.wording import clip

_SIZE = limit("a size", parse_size)
_COUNT = limit("a count", parse_count)
_PER_CENT = limit("a percentage", lambda text: parse_number(text.removesuffix("%")))
_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "memory": ("memory peaked at", show_size),
    "cpu": ("CPU averaged", "{:.1f}%".format),
    "open_files": ("open files peaked at", "{:,}".format),
    "disk": ("disk use peaked at", show_size),
    "memory_growth": ("memory grew by", show_size),
    "open_files_growth": ("open files grew by", "{:,}".format),
    "disk_growth": ("disk use grew by", show_size),
}


class Usage(Check):
    """Passes if the app's processes together stayed within these limits.

    The argument is `app`, or a regex that selects processes by their command line. Peaks and the mean cover the whole
    run. For the growth of a process that has ended, its peak is used as its present size.

    `disk` is the size of the files in `$data`, `$home` and `$tmp`. On Linux, a spike of one process's memory is seen
    even between two samples. An app that was never sampled is UNKNOWN. After the crash of a sweep, the check covers
    only that recovery.
    """

    needs_final_judgement = True
    covers_whole_run = True
    needs = (SAMPLING,)

    usage = argument(REGEX)
    memory = option(_SIZE, "The limit on peak resident memory. Pages that processes share count once for each process.")
    cpu = option(
        _PER_CENT,
        "The limit on mean CPU use, in per cent of one core, over the time in which any of the processes ran.",
    )
    open_files = option(_COUNT, "The limit on the peak number of open descriptors, including sockets and pipes.")
    disk = option(_SIZE, "The limit on the peak size of the sandbox's files, whoever wrote them.")
    memory_growth = option(_SIZE, "The limit on how much memory has grown since the `since` snapshot.")
    open_files_growth = option(_COUNT, "The limit on how much the number of open descriptors has grown.")
    disk_growth = option(_SIZE, "The limit on how much the sandbox's files have grown.")
    since = option(NAME, "The snapshot that growth is measured from. Default: `start`.", "start")

    ignores = (
        Ignored(
            "since",
            when=lambda check: not (check.memory_growth or check.open_files_growth or check.disk_growth),
            why="peaks and the mean cover the whole run; remove `since`, or add a limit on growth",
        ),
        Ignored(
            "usage",
            when=lambda check: check.usage.pattern != "app" and check.is_only_about_disk,
            depends_on="usage",
            why="the sandbox's files count whichever process wrote them; write `usage: app`",
        ),
    )

    @property
    def _limits(self) -> dict[str, Range]:
        return {name: allowed for name in _FIGURES if (allowed := getattr(self, name))}

    @property
    def is_only_about_disk(self) -> bool:
        return {name.removesuffix("_growth") for name in self._limits} == {"disk"}

    def validate(self) -> None:
        if not self._limits:
            raise ValueError(f"usage needs a limit: {', '.join(_FIGURES)}")

    def rehearse(self, variables: Variables) -> None:
        require_snapshot(self.since, variables)

    def judge(self, context: Context) -> str:
        context.processes.latest()
        sampler = context.observers.of(Sampler)
        sampler.sample()
        if self.disk or self.disk_growth:
            sampler.measure_disk()
        return self._compare(sampler, self._limits)

    def keep(self, context: Context) -> Callable[[], str]:
        """Return the function for `watch`, which checks each new sample against the upper limits.

        The limit on mean CPU, and any range with a lower limit, are checked only at the end.
        """
        sampler = context.observers.of(Sampler)
        limits = {name: allowed for name, allowed in self._limits.items() if name != "cpu" and allowed.low <= 0}
        judged: Round | None = None

        def look() -> str:
            nonlocal judged
            if judged is not sampler.latest:
                judged = sampler.latest
                self._compare(sampler, limits)
            return ""

        return look

    def _compare(self, sampler: Sampler, limits: dict[str, Range]) -> str:
        chosen = ChosenProcesses(sampler, None if self.usage.pattern == "app" else self.usage)
        seen, faults = [], []
        for name, allowed in limits.items():
            words, show = _FIGURES[name]
            value = self._figure(name, chosen)
            seen.append(f"{words} {show(value)}")
            if value not in allowed:
                message = f"{chosen.label}: {seen[-1]}{self._since_when(name, chosen)}"
                faults.append(Failed(message, expected=f"{name} {allowed}", actual=show(value)))
        fail_for(faults)
        return ", ".join(seen)

    def _figure(self, name: str, chosen: "ChosenProcesses") -> float:
        what, sampler = name.removesuffix("_growth"), chosen.sampler
        if what == "disk":
            if sampler.unreadable:
                raise Unknown(f"cannot measure the sandbox: there is no permission to read {sampler.unreadable}")
            return sampler.peak_disk if name == what else sampler.disk - self._baseline(sampler).disk
        chosen.require(what)
        if what == "cpu":
            return chosen.mean_cpu()
        return chosen.peak(what) if name == what else chosen.growth(what, self._baseline(sampler).round)

    def _baseline(self, sampler: Sampler) -> UsageSnapshot:
        if self.since not in sampler.baselines:
            raise Unknown(f"there is no snapshot called {self.since!r} to measure growth from")
        return sampler.baselines[self.since]

    def _since_when(self, name: str, chosen: "ChosenProcesses") -> str:
        if not name.endswith("_growth"):
            return ""
        if name == "disk_growth" or chosen.tracks & self._baseline(chosen.sampler).round.readings.keys():
            return f" since {self.since}"
        return f" since {self.since}, when it was not running; to leave out its start, take a snapshot after that"


def _total(what: str, tracks: set[ProcessTrack], moment: Round) -> int:
    return sum(getattr(reading, what) or 0 for track, reading in moment.readings.items() if track in tracks)


class ChosenProcesses:
    """Computes figures for the app's sampled processes whose command line matches, or for all of them."""

    def __init__(self, sampler: Sampler, pattern: re.Pattern[str] | None) -> None:
        self.sampler, self._pattern = sampler, pattern
        self.label = f"the processes matching /{clip(pattern.pattern, 120)}/" if pattern else "the app"
        known = {*sampler.tracks, *(track for each in sampler.rounds for track in each.readings)}
        self.tracks = {
            track
            for track in known
            if track.owner.role is Role.APP and (not pattern or pattern.search(track.command_line))
        }

    def require(self, what: str) -> None:
        """Raise unless the samples can give a figure for the resource `what`."""
        if not self.tracks and self._pattern:
            raise SawNothing(f"no process of the app that was sampled matches /{clip(self._pattern.pattern, 120)}/")
        if not self.tracks:
            raise SawNothing("the app ended before it could be sampled")
        if what == "open_files" and (hidden := [track for track in self.tracks if track.hides_files]):
            raise Unknown(f"this system does not tell which files pid {hidden[0].pid} has open")

    def peak(self, what: str) -> int:
        alone: int = max(getattr(track, f"peak_{what}") for track in self.tracks)
        if what == "memory" and not self._pattern:
            launches = [each for each in self.sampler.context.processes.all if each.role is Role.APP]
            alone = max(alone, *(each.child.peak_memory for each in launches))
        return max(alone, *map(partial(_total, what, self.tracks), self.sampler.rounds))

    def mean_cpu(self) -> float:
        tracks = [track for track in self.sampler.tracks if track in self.tracks]
        seconds = reached = 0.0
        for track in sorted(tracks, key=lambda track: track.born):
            seconds += max(track.seen - max(track.born, reached), 0)
            reached = max(reached, track.seen)
        if not seconds:
            raise SawNothing(f"{self.label} ran too briefly to be sampled")
        return (
            100 * (sum(track.cpu for track in tracks) + (0 if self._pattern else self.sampler.forgotten_cpu)) / seconds
        )

    def growth(self, what: str, baseline: Round) -> int:
        """Return by how much the resource `what` has grown since the baseline.

        Processes that have ended count at their peak, so that an exit cannot hide a leak.
        """
        latest = self.sampler.latest
        any_alive = bool(self.tracks & latest.readings.keys())
        ended = {track for track in self.tracks if track.owner.child.gone or not any_alive}
        later = [each for each in self.sampler.rounds if each.at > baseline.at]
        if not any(self.tracks & each.readings.keys() for each in later):
            raise SawNothing(f"{self.label} did not run after the snapshot, so no growth could be seen")
        size = max(_total(what, self.tracks, latest), *map(partial(_total, what, ended), later))
        return size - _total(what, self.tracks, baseline)
