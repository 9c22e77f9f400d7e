"""Finds by experiment which outputs the command makes from an input file that it removes, empties or replaces.

The command runs again with that file emptied. The outputs that come out differently were made from it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from harness.data.files import digest, mark
from harness.data.proof import pieces_of
from harness.data.rules import Database, Moved, Whole
from harness.sweep.command.changes import Changes, size_in
from harness.sweep.command.clean_runs import CleanRun
from harness.sweep.command.files import bytes_of, mark_in
from harness.sweep.command.trail import Departure, Trail
from harness.sweep.model.image import Image

_MOST_EXPERIMENTS = 8
"""The most input files that are each emptied in a separate run.

If there are more, one run empties them all. The order of the operations then tells which output came from which input.
"""
_LEAST_SHRINKING, _ABOVE_CHANCE = 8, 4
"""Two output lengths count as different only if they differ by at least both of these margins.

The first is in bytes. The second is a multiple of the difference in length between two clean runs.
"""
_PADDING = "".join(digest(bytes([number])) + "\n" for number in range(32)).encode()
"""About a kilobyte of text that compresses badly. Added to an input, it lengthens even a padded, encrypted output."""


def conversions(changes: Changes, given_up: Mapping[str, Sequence[Departure]], outputs: list[str]) -> list[Moved]:
    """Return a rule for each input file that the command converts into some of the `outputs`.

    `given_up` maps each input to the contents that it had whenever it was renamed, replaced, removed or truncated.
    """
    if not outputs:
        return []
    groups = [[path] for path in given_up] if len(given_up) <= _MOST_EXPERIMENTS else [list(given_up)]
    experiments = {path: each for group in groups for each in [_Experiment(changes, group, outputs)] for path in group}
    ends = {path: max(own, key=lambda each: each.point) for path, own in given_up.items() if own}
    watched = {*outputs, *(f"{path}-wal" for path in changes.databases)}
    rules, earlier, latest = [], changes.start, changes.start
    for path in sorted(given_up, key=lambda path: ends[path].point if path in ends else 0):
        then = ends[path].after if path in ends else changes.end
        earlier, latest = latest if latest.changed(then) & watched else earlier, then
        rules += experiments[path].rule_for(path, earlier, then)
    return rules


@dataclass
class _Experiment:
    """Runs the command with the inputs emptied or lengthened, to learn which outputs depend on them."""

    changes: Changes
    inputs: list[str]
    outputs: list[str]

    @cached_property
    def _without(self) -> CleanRun:
        return self.changes.clean_runs.run_with(dict.fromkeys(self.inputs, b""))

    @cached_property
    def _with_more(self) -> CleanRun:
        clean_runs = self.changes.clean_runs
        return clean_runs.run_with({path: clean_runs.read(clean_runs.start, path) + _PADDING for path in self.inputs})

    def _differs(self, one: Image, other: Image, path: str) -> bool:
        return self.changes.fingerprint(one, path) != self.changes.fingerprint(other, path)

    def _is_made_from_inputs(self, path: str) -> bool:
        """Return whether the output at `path` comes out differently when the command runs with empty input files.

        An output whose bytes differ in every run anyway is judged by its length.
        """
        changes, without = self.changes, self._without.end
        if not self._differs(changes.end, without, path):
            return False
        if not changes.varies(path) or not self._differs(changes.start, without, path):
            return True
        first, control = self._size(changes.end, path), self._size(changes.clean_runs.control.end, path)
        margin = max(_LEAST_SHRINKING, _ABOVE_CHANCE * abs(first - control))
        return min(first, control) - self._size(without, path) >= margin or self._grows(path)

    @cached_property
    def _derived(self) -> list[str]:
        """The outputs that are made from the inputs. Those in HOME count only if the working folder has none."""
        found = sorted(filter(self._is_made_from_inputs, self.outputs))
        return [path for path in found if path.startswith("data/")] or found

    def rule_for(self, source: str, earlier: Image, then: Image) -> list[Moved]:
        """Return the rule that says which outputs must hold the data of the input `source`, if it has outputs.

        `then` is the state of the files just after the command removed or replaced this input. `earlier` is the
        corresponding state for the previous input.
        """
        changes, derived = self.changes, [path for path in self._derived if path != source]
        # With an empty input the command may stop early, and then all later outputs differ too. So prefer the outputs
        # that changed while the command was working on this input.
        own = [path for path in derived if self._differs(earlier, then, path)] or derived
        done = [path for path in derived if not self._differs(then, changes.end, path)]
        if len(self.inputs) == 1 and all(map(changes.varies, own)):
            own = own + [path for path in done if not changes.varies(path)]
        finished = [path for path in own if path in done]
        if len(self.inputs) > 1:
            own = finished or own
        if not own:
            return []
        rule = Moved(source, changes.old(source), [self._successor(path, then) for path in own])
        rule.stages = list(self._stages(source, own))
        # If some output is surely made from the input, others may differ for another reason, and are only doubtful: a
        # log differs in every run, and a file is missing if the command gave up before it came to write that file.
        if not all(map(changes.varies, finished)):
            gave_up = self._without.status != changes.clean_runs.first.status
            rule.doubtful = [path for path in own if changes.varies(path) or (gave_up and path not in finished)]
        elif not finished:
            rule.doubtful = [path for path in own if not self._takes_in(source, path)]
        return [rule]

    def _takes_in(self, source: str, path: str) -> bool:
        """Return whether the output at `path` seems to store the data of the input `source`, not just a note on it.

        That is so if the output is a database, gains lines or words of the input, or grows when the input is larger.
        """
        changes, read = self.changes, self.changes.clean_runs.read
        gained = pieces_of(read(changes.end, path)) - pieces_of(read(changes.start, path))
        return path in changes.databases or bool(gained & pieces_of(read(changes.start, source))) or self._grows(path)

    def _size(self, image: Image, path: str) -> int:
        return size_in(image, self.changes.namesake(path, image))

    def _grows(self, path: str) -> bool:
        return self._size(self._with_more.end, path) - self._size(self.changes.end, path) >= len(_PADDING) // 4

    def _successor(self, path: str, then: Image) -> Whole | Database:
        """Return the rule that says what the output at `path` must contain once its input is gone.

        `then` is the state of the files at that moment. The output may grow later, with data from other inputs.
        """
        changes, without = self.changes, self._without.end
        if path in changes.databases:
            old, before, after = (changes.tables(image, path) for image in (changes.start, without, changes.end))
            rows = [] if before.fault else sorted(after.rows - before.rows)
            return Database(path, None, rows, "" if old.fault else old.digest, "made from it")
        rule, read = changes.new(path), changes.clean_runs.read
        versions = set(map(mark, changes.survey.renamed_in.get(path, ())))
        if mark_in(then, path) in versions:
            rule.marks += sorted(versions - {rule.never})
        so_far, whole = read(then, path), read(changes.end, path)
        if size_in(changes.start, path) < len(so_far) < len(whole) and whole.startswith(so_far):
            rule.begins = (len(so_far), digest(so_far)) if read(without, path).endswith(whole[len(so_far) :]) else None
        return rule

    @cached_property
    def _lengths_without(self) -> dict[str, int]:
        """The greatest length that each intermediate file reached when the command ran with empty inputs."""
        trail = Trail(self._without.history)
        lengths = dict.fromkeys(trail.arrivals, 0)
        for each in trail.departures:
            lengths[each.path] = max(lengths.get(each.path, 0), each.entry.content.size)
        return lengths

    def _stages(self, source: str, outputs: list[str]) -> Iterator[Whole]:
        """Yield a rule for each intermediate file that holds the data of the input `source` for a time.

        Such a file equals the finished output, contains the input as an archive does, or is shorter if the input is
        empty.
        """
        changes, is_alone = self.changes, len(self.inputs) == 1
        old, final = changes.clean_runs.read(changes.start, source), {mark_in(changes.end, path) for path in outputs}
        for each in changes.trail.departures:
            held, size = mark(each.entry.substance), each.entry.content.size
            if held == mark_in(changes.start, each.path) or not changes.may_hold_data(each.path):
                continue
            if final == {held} or (
                is_alone
                and (
                    size - self._lengths_without.get(each.path, size) >= _LEAST_SHRINKING
                    or old in bytes_of(each.entry, changes.clean_runs.recorder.store)
                )
            ):
                yield Whole(each.path, [held])
