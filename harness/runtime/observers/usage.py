"""Samples the memory, CPU time and open files of a run's processes, for the report and for the `usage` check."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.process import table
from harness.process.host import host
from harness.process.system import Reading
from harness.record.downsampling import Downsampled
from harness.record.usage import ProcessUsage, UsageSeries
from harness.runtime.context import RunContext
from harness.runtime.monitor import TICK
from harness.runtime.observers.base import RunObserver
from harness.runtime.processes import Role, Started
from harness.syntax.globs import walk
from harness.syntax.needs import Need

SAMPLING = Need("frequent samples of what the app uses, and one at each snapshot")
_FIRST_SAMPLE = 0.05
_INTERVAL = 0.25
_INTERVAL_WHEN_JUDGED = 0.05
_LONGEST_INTERVAL = 2.0
"""The seconds before and between samples, chosen so that short peaks are seen and the app is not slowed."""
_REST = 150
"""After a sample, wait this many times as long as it took, so that sampling costs under 1% of a core."""
_MOST_ROUNDS = 512
_MOST_ENDED = 500
_MOST_RECORDED = 40
"""The limits on what is kept, chosen so that memory use and `run.json` stay small however long the run is."""


@dataclass(eq=False)
class ProcessTrack:
    """The usage of one process over its whole life."""

    owner: Started
    pid: int
    born: float
    """The earliest moment at which the process can have started."""
    seen: float
    command_line: str = ""
    role: str = ""
    last: Reading | None = None
    readings: int = 0
    peak_memory: int = 0
    peak_open_files: int = 0
    hides_files: bool = False
    cpu: float = 0
    """The CPU seconds of the process, plus those of its children that have no track of their own."""
    children_accounted: float = 0
    series: UsageSeries = field(default_factory=UsageSeries)

    def note(self, reading: Reading, now: float) -> None:
        self.readings += 1
        # A new process may still exec or change its title, so read its command line at readings 1, 2, 4, 8 and so on.
        if not self.last or self.last.name != reading.name or self.readings.bit_count() == 1:
            self.command_line = table.command_line(self.pid) or self.command_line or reading.name
        self.role = self._role(reading.name)
        cpu = max(self.cpu, reading.cpu + max(reading.children_cpu - self.children_accounted, 0))
        self.series.add(now, now - self.seen, reading, cpu - self.cpu)
        self.last, self.seen, self.cpu = reading, now, cpu
        self.peak_memory = max(self.peak_memory, reading.peak_memory)
        self.peak_open_files = max(self.peak_open_files, reading.open_files or 0)
        self.hides_files = reading.open_files is None

    def _role(self, name: str) -> str:
        if self.owner.role is Role.COMPANION:
            return f"companion {self.owner.name or name}"
        if self.pid == self.owner.main_pid:
            return "main"
        return table.chromium_role(self.command_line) or name


class Round(NamedTuple):
    """One reading of each of the app's processes, all taken at one moment."""

    at: float
    readings: dict[ProcessTrack, Reading]

    @property
    def memory(self) -> int:
        return sum(reading.memory for reading in self.readings.values())

    @property
    def open_files(self) -> int:
        return sum(reading.open_files or 0 for reading in self.readings.values())


class UsageSnapshot(NamedTuple):
    round: Round
    disk: int


class Sampler(RunObserver):
    """Takes samples only while a step waits, so it never delays the `crash` that follows a marker."""

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self.is_judged = context.blueprint.needs.may_have(SAMPLING)
        self._is_wanted = self.is_judged or not context.mode.is_one_of_many
        self._due = self._disk_due = 0.0
        self._living: dict[int, ProcessTrack] = {}
        self._ended: list[ProcessTrack] = []
        self._rounds: Downsampled[Round] = Downsampled(
            _MOST_ROUNDS, lambda *both: max(both, key=lambda each: each.memory)
        )
        self.latest = self._most_files = Round(0, {})
        self.forgotten_cpu = 0.0
        """The CPU seconds of the app's ended processes whose tracks were dropped to save memory."""
        self.disk = self.peak_disk = 0
        self.unreadable: str | None = None
        """A path that could not be read, so that the size of the sandbox is incomplete."""
        self.baselines: dict[str, UsageSnapshot] = {}

    @property
    def tracks(self) -> list[ProcessTrack]:
        return [*self._ended, *self._living.values()]

    @property
    def rounds(self) -> list[Round]:
        """Some of the readings of the app's processes so far, including those with the most memory and open files."""
        return [*self._rounds.items, self._most_files, self.latest]

    def launched(self, launch: Started) -> None:
        self._due = time.monotonic() + _FIRST_SAMPLE

    def catch_up(self) -> None:
        """Do nothing, because the sampler adds no output to the journal."""

    def tick(self) -> None:
        now = time.monotonic()
        if self._is_wanted and now >= self._due:
            self.sample()
        if self.is_judged and now >= self._disk_due:
            self.measure_disk()

    def snapshot(self, name: str) -> None:
        if self.is_judged:
            self.sample()
            self.measure_disk()
            self.baselines[name] = UsageSnapshot(self.latest, self.disk)

    def sample(self) -> None:
        began, spent = time.monotonic(), time.thread_time()
        owners = [each for each in self.context.processes.living() if each.role is not Role.COMMAND]
        members = {pid: owner for owner in owners for pid in owner.child.members()}
        self._retire([pid for pid, track in self._living.items() if members.get(pid) is not track.owner])
        readings = {}
        for pid, owner in members.items():
            born = max(self.latest.at, owner.child.began_at)
            track = self._living.get(pid) or ProcessTrack(owner, pid, born, born)
            if reading := host.measure(pid):
                track.note(reading, time.monotonic())
                self._living[pid] = track
                if owner.role is Role.APP:
                    readings[track] = reading
        self.latest = Round(began, readings)
        if self.is_judged:
            self._rounds.add(self.latest)
            self._most_files = max(self._most_files, self.latest, key=lambda each: each.open_files)
        # Only wall time shows the supervisors' share of the cost. Cap it, because a busy machine inflates it.
        cost = min(time.monotonic() - began, 4 * (time.thread_time() - spent))
        least = _INTERVAL_WHEN_JUDGED if self.is_judged else _INTERVAL
        interval = min(max(least, _REST * cost), _LONGEST_INTERVAL)
        if self.is_judged and (launch := self.context.processes.latest_launch) and not launch.child.gone:
            # Usage after the last sample is never seen, so sample often while the app is young.
            interval = min(interval, max(TICK, (began - launch.child.began_at) / 8))
        self._due = time.monotonic() + interval

    def _retire(self, pids: list[int]) -> None:
        for pid in reversed(pids):  # Retire children first, so that their CPU time is credited to their parents.
            track = self._living.pop(pid)
            if parent := self._living.get(track.last.parent if track.last else 0):
                parent.children_accounted += track.cpu + track.children_accounted
            self._ended.append(track)
        while len(self._ended) > _MOST_ENDED:
            least = min(self._ended, key=lambda track: track.peak_memory)
            self._ended.remove(least)
            least.series = UsageSeries()
            self.forgotten_cpu += least.cpu if least.owner.role is Role.APP else 0

    def measure_disk(self) -> None:
        """Add up the sizes of the sandbox's files, without the holes in sparse files."""
        spent, sizes = time.thread_time(), {}
        try:
            for entry in walk(str(self.context.sandbox.root)):
                with suppress(FileNotFoundError):
                    if entry.is_file(follow_symlinks=False):
                        info = entry.stat(follow_symlinks=False)
                        sizes[entry.inode()] = min(info.st_size, max(getattr(info, "st_blocks", info.st_size), 1) * 512)
        except PermissionError as error:
            self.unreadable = error.filename
        self.disk = sum(sizes.values())
        self.peak_disk = max(self.peak_disk, self.disk)
        self._disk_due = time.monotonic() + max(_INTERVAL, 2 * _REST * (time.thread_time() - spent))

    def finish(self) -> None:
        if not self._is_wanted:
            return
        if not self.tracks:
            self.sample()
        kept = sorted(self.tracks, key=lambda track: track.peak_memory * track.readings)[-_MOST_RECORDED:]
        self.context.evidence.result.usage = [
            ProcessUsage(pid=track.pid, role=track.role, samples=track.series.samples(self.context.clock.began))
            for track in sorted(kept, key=lambda track: track.born)
        ]
