"""Finds out by experiment whether the writes that confinement refused made any difference to the app.

The same steps run again, and this time those writes succeed, on throwaway copies. If the app then exits, prints and
changes its sandbox just as before, the refusal was harmless, as it often is for a cache. If not, the confined app does
not behave as it does for its users, and no verdict can rest on that run.

A command with mounts of its own, as in bubblewrap, may be unable to reach the copies. Any refused write then makes the
verdict UNKNOWN.
"""

import errno
import filecmp
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.errors import Unknown
from harness.process.confinement import Confinement
from harness.process.fence import LANDLOCK, UNENFORCED
from harness.record.run import Failure
from harness.runtime.confining import refusal_message
from harness.runtime.journal.file import Journal, LineReader
from harness.runtime.sandbox.folders import Sandbox
from harness.sweep.disk.restoring import substance_on_disk
from harness.sweep.model.operations import shape
from harness.sweep.record.recorder import Recording
from harness.wording import clip

_ROUNDS = 7
"""The most rounds of the experiment. Each round is one run with the writes allowed and one without.

A difference between the two kinds of run counts if at most one run contradicts it. With seven rounds, a difference that
is only chance passes that test about once in a thousand times.
"""
_PATH_IN_TEXT = re.compile(r"""(?<![\w.:/])/[^\s'"‘’`:,()]+""")


class Behaviour(NamedTuple):
    """What one run did. Numbers and random names are left out of its lines and paths, as they differ in every run."""

    failed_steps: object
    messages: Sequence[str]
    lines: Sequence[str]
    effects: frozenset[object] = frozenset()
    """The run's exit statuses, the kinds of change that it made to each file, and the files that it left."""
    changed_sandbox: bool = True

    @classmethod
    def of_failures(cls, failures: Sequence[Failure], lines: Sequence[str]) -> "Behaviour":
        return cls([(each.line, each.verdict) for each in failures], [each.message for each in failures], lines)

    @classmethod
    def of_recording(cls, made: Recording, failures: Sequence[Failure], sandbox: Sandbox) -> "Behaviour":
        """Describe a recorded run. Call this while the sandbox still holds what that run left."""
        with closing(Journal(sandbox.scratch / "reading", made.past.journals)) as journal:
            reader = LineReader(journal, made.past.setup_end)
            lines = [line for each in [*reader.read(made.past.end), *reader.unfinished()] for line in each.lines]
        operations = {(each.kind, each.path, each.subject) for each in made.history.operations}
        changed = {path for _, *paths in operations for path in paths}
        ways = [(kind, *map(shape, paths)) for kind, *paths in operations]
        left = [(shape(path), each) for path in changed if (each := substance_on_disk(f"{sandbox.root}/{path}"))]
        statuses = enumerate(each.status for each in made.past.ran)
        effects = frozenset([*statuses, *ways, *left, *dict(left)])
        return cls.of_failures(failures, lines)._replace(effects=effects, changed_sandbox=bool(operations))

    @property
    def traits(self) -> frozenset[object]:
        """Everything that is compared between two runs, as one set."""
        return self.effects | {*map(shape, [*self.lines, *self.messages])}


@dataclass
class Refusals:
    """Tests the writes that confinement refuses during one sweep, and remembers which were harmless."""

    confinement: Confinement
    advise: Callable[[Sequence[str], bool], str]
    """Returns advice on how to avoid the refusal, given the paths and whether the app also changed its sandbox."""
    harmless: list[str] = field(default_factory=list)
    """The refused paths that made no difference."""
    unwritten: list[str] = field(default_factory=list)
    """The harmless paths that the app would have changed. A recovery that reads one of them sees stale content."""

    def require_harmless(
        self, seen: Callable[[], Behaviour], again: Callable[[], Behaviour], *, trusts_earlier: bool = True
    ) -> None:
        """Raise UNKNOWN if the run that has just ended was refused a write that matters.

        `seen` describes that run, and `again` makes and describes another like it. With `trusts_earlier`, paths that
        were harmless in an earlier run are not tried again.
        """
        confinement = self.confinement
        if not confinement.has_tracer:
            self.require_no_complaint(seen().lines)
            return
        if not (paths := self.untried(confinement.take_refused()) if trusts_earlier else confinement.take_refused()):
            return
        try:
            matters = self._makes_a_difference(paths, usual := seen(), again)
        finally:
            confinement.take_refused()  # Discard the paths that the experiment's own runs were refused.
        if matters:
            raise Unknown(refusal_message(paths, self.advise(paths, usual.changed_sandbox)))
        self.harmless += paths

    def untried(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that are not yet known to be harmless, without repeats."""
        known = set(map(shape, self.harmless))
        return [path for path in dict.fromkeys(paths) if shape(path) not in known]

    def _makes_a_difference(self, paths: list[str], usual: Behaviour, again: Callable[[], Behaviour]) -> bool:
        # A check that failed because of a refused path would fail in the experiment too, since checks never see the
        # throwaway copy. So such a failure counts as a difference without an experiment.
        if _mentions(usual.messages, paths):
            return True
        when_allowed, when_refused = [], [usual.traits]
        for _ in range(_ROUNDS):
            with self.confinement.shadowed() as shadow:
                allowed = again()
                copies = {path: f"{shadow}{path}" for path in paths if os.path.isfile(path)}
                self.unwritten += [path for path, copy in copies.items() if not _is_same(path, copy)]
            if allowed.failed_steps != usual.failed_steps or self.confinement.has_refused_while_shadowed:
                return True
            if not (differences := usual.traits ^ allowed.traits):
                return False
            if _mentions((line for line in usual.lines if shape(line) in differences), paths):
                return True
            when_allowed.append(allowed.traits)
            when_refused.append(again().traits)
            if not _can_be_told_apart(when_allowed, when_refused):
                return False
        return True

    def require_no_complaint(self, lines: Sequence[str]) -> None:
        """Raise UNKNOWN if the app printed an error about a refused write. Without a tracer, that is the only sign."""
        if self.confinement.has_tracer or self.confinement.mechanism == UNENFORCED:
            return
        fence, is_landlock = self.confinement.fence, self.confinement.mechanism == LANDLOCK
        error = os.strerror(errno.EACCES if is_landlock else errno.EROFS).lower()
        for line in (line for line in lines if error in line.lower()):
            if paths := [path for path in map(os.path.realpath, _PATH_IN_TEXT.findall(line)) if not fence.allows(path)]:
                raise Unknown(refusal_message(paths[-1:], self.advise(paths[-1:], True)), actual=clip(line))
            if not is_landlock:
                advice = "To let the app change it, name its folder with --allow-write"
                raise Unknown(refusal_message(["a file"], advice), actual=clip(line))


def _can_be_told_apart(some: list[frozenset[object]], others: list[frozenset[object]]) -> bool:
    """Return whether the two groups of runs behave differently.

    They do if some trait appears in every run of one group and in no run of the other, with at most one exception.
    """
    runs = [*some, *others]
    for trait in frozenset.union(*runs) - frozenset.intersection(*runs):
        fitting = sum(trait in run for run in some) + sum(trait not in run for run in others)
        if min(fitting, len(runs) - fitting) <= 1:
            return True
    return False


def _mentions(texts: Iterable[str], paths: Sequence[str]) -> bool:
    return any(path in text for text in texts for path in paths)


def _is_same(path: str, copy: str) -> bool:
    return os.path.isfile(copy) and filecmp.cmp(path, copy, shallow=False)
