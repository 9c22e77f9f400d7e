"""Learns from clean runs how a second run after a crash must end, for `--again`.

Two series of clean runs, in different seconds, show what can be compared. If their statuses differ, the sweep is
UNKNOWN. Bytes are not compared in a binary store, or in files that are rotated or numbered anew. A damaged file that
the command reads, and in which nothing can be recognised, such as an encrypted key, is UNKNOWN.
"""

import itertools
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.data.again import Carried, Endings, GrowingLog, StoreEndings
from harness.data.files import MISSING, digest, is_lines, mark
from harness.data.known import STORES, is_text, layers, repository_of
from harness.data.proof import Shape, pieces_of
from harness.data.rules import AnyRule, Log, Moved, Whole
from harness.errors import Unknown
from harness.sweep.command import deriving
from harness.sweep.command.changes import Changes, is_file_in, size_in
from harness.sweep.command.clean_runs import CleanRun
from harness.sweep.command.files import mark_in
from harness.sweep.explain.ranking import by_worth
from harness.sweep.model.image import Image

_MOST_PIECES = 2_000
"""The most lines and words that are looked for after a second run. It is a chosen bound on the size of `rules.json`."""
_SHORTEST_WORD = 4
"""The fewest letters in a word that is looked for. A shorter word is too likely to be in a file by chance."""


def find_endings(changes: Changes, rules: Sequence[AnyRule], depth: int) -> tuple[Endings, set[str]]:
    """Learn what repeated runs of the command leave when nothing crashes, from two series of `depth + 1` runs each.

    Return the expected exit statuses and files, and the paths of the databases and repositories whose content differs
    between the two series.
    """
    clean_runs = changes.clean_runs

    def series(first: CleanRun) -> list[CleanRun]:
        return list(itertools.accumulate(range(depth), lambda last, _: clean_runs.run(last.end), initial=first))

    ours = series(clean_runs.first)
    time.sleep(1 - time.time() % 1)  # Wait for the next second, so that files that hold the time will differ.
    control = series(clean_runs.run(changes.start))
    statuses = [run.status for run in ours if run.status is not None]
    if statuses != [run.status for run in control]:
        told = ", ".join("no end" if run.status is None else str(run.status) for run in ours + control)
        raise Unknown(f"--again needs clean runs that end alike, and two series of them gave these statuses: {told}")
    endings, runs = Endings(statuses), _Series(changes, [run.end for run in ours], [run.end for run in control])
    moves = [rule for rule in rules if isinstance(rule, Moved)]
    # A second run that completes a rotation may push the older files one name further than a clean run does.
    rotating = {rule.path for rule in rules if isinstance(rule, Whole) and rule.may_rotate}
    older = {each.path for rule in moves if rule.path in rotating for each in rule.successors}
    runs.sort_files(endings, {path for rule in moves for path in rule.watched()}, older)
    endings.moves = [deriving.eased_move(rule, changes) for rule in moves]
    if rules:
        endings.kept = runs.kept(endings.followed, rotating)
        endings.carried = list(runs.carried(rules, set(endings.followed)))
        is_steady = all(one.answer == other.answer for one, other in zip(ours[1:], control[1:], strict=True))
        if is_steady and any(map(runs.is_binary, endings.followed)):
            endings.answers = [run.answer for run in control]
    return endings, runs.compare_stores(endings)


@dataclass
class _Series:
    """What two series of clean runs left after each run."""

    changes: Changes
    ours: list[Image]
    control: list[Image]

    def _read(self, image: Image, path: str) -> bytes:
        return self.changes.clean_runs.read(image, path)

    def is_binary(self, path: str) -> bool:
        return not all(is_text(layers(self._read(each, path))[-1]) for each in (self.changes.start, *self.ours))

    def sort_files(self, endings: Endings, moving: set[str], older: set[str]) -> None:
        """Decide how each plain file is checked after the command runs again, and record that in `endings`.

        A file is checked as a growing log, or is compared byte for byte. If its bytes cannot be predicted, it is listed
        in `endings.followed`, and only the survival of its data is checked. `moving` are the files that old content
        leaves, passes through or ends in, and `older` are those of them that may be the older files of a rotation.
        """
        changes, images = self.changes, [self.changes.start, *self.ours, *self.control]
        paths = {path for image in images for path, entry in image.items() if not entry.is_folder}
        # In a folder where each run creates new names, a crashed run may use up a name. The second run then writes the
        # same content under another name, so such files cannot be compared by name.
        renamed = (path for path in paths if is_file_in(self.ours[0], path) != is_file_in(self.ours[1], path))
        numbered = set(map(os.path.dirname, renamed))
        # A backup holds whatever its original held, which after a crash may be any of the original's versions.
        replaced = {mark_in(changes.start, path) for path in changes.existing if size_in(changes.start, path)}
        moving = moving | {
            path for path in changes.start.changed(changes.end) if mark_in(changes.end, path) in replaced
        }
        for path in sorted(filter(changes.counts, paths), key=by_worth(changes.start, changes.end)):
            if not changes.is_plain(path) or path == f"{repository_of(path, changes.repositories)}/index":
                continue
            marks, others = ([mark_in(image, path) for image in series] for series in (self.ours, self.control))
            keeps_changing = len(set(marks)) > 1
            shifts = keeps_changing and (path in moving or os.path.dirname(path) in numbered or self.is_binary(path))
            # A rotated log that ends empty may as well be absent, since its writer makes it again.
            shifts |= path in moving and all(image.get(path) and not size_in(image, path) for image in self.ours)
            if keeps_changing and (log := self._growing_log(path)):
                endings.logs.append(log)
            elif marks != others or shifts or path in older or changes.is_store(path):
                endings.followed.append(path)
            else:
                endings.files[path] = marks
                if path in changes.everywhere:
                    renamed_in = (mark(held) for held in changes.survey.renamed_in.get(path, ()) if held and held[1][0])
                    endings.whole[path] = sorted({mark_in(changes.start, path), *marks, *renamed_in})

    def _growing_log(self, path: str) -> GrowingLog | None:
        old = self._read(self.changes.start, path)
        texts = [[self._read(image, path) for image in series] for series in (self.ours, self.control)]
        steps = [step for series in texts for step in itertools.pairwise([old, *series])]
        if not all(
            is_lines(less) and is_lines(more) and more.startswith(less) and more != less for less, more in steps
        ):
            return None
        counts = [more.count(b"\n") for _, more in steps]
        record = min(more.index(b"\n", len(less)) - len(less) for less, more in steps)
        marks = [mark_in(image, path) for image in self.ours]
        return GrowingLog(path, len(old), digest(old), marks, (min(counts), max(counts)), max(record, 1))

    def kept(self, followed: list[str], rotating: set[str]) -> dict[str, bool]:
        """Return the old lines and words that are in the `followed` files after every clean run.

        They are old if those files or the `rotating` ones had them at the start. Each maps to whether its absence would
        prove that data was lost.
        """

        def pieces(image: Image, paths: list[str]) -> set[str]:
            return {piece for path in paths for piece in pieces_of(self._read(image, path))}

        old = pieces(self.changes.start, [*followed, *rotating])
        kept = old.intersection(*(pieces(image, followed) for image in self.ours + self.control))
        lines = sorted(each for each in kept if each.endswith("\n"))[:_MOST_PIECES]
        stores = [path for path in followed if not self.changes.is_appended(path) or self.is_binary(path)]
        own = pieces(self.changes.start, [*stores, *rotating])
        words = sorted(each for each in kept & own if each.isalpha() and len(each) >= _SHORTEST_WORD)[:_MOST_PIECES]
        # A line may have moved into a binary file, and a word may be the program's own, so neither is proof.
        return dict.fromkeys(words, False) | dict.fromkeys(lines, not any(map(self.is_binary, followed)))

    def carried(self, rules: Sequence[AnyRule], followed: set[str]) -> Iterator[Carried]:
        """Yield, for the files in `followed`, the old content that a run of the command preserves.

        That is learned by running the command with those files emptied, and comparing the result with a normal run's.
        """
        changes, clean_runs = self.changes, self.changes.clean_runs
        own = [rule for rule in rules if isinstance(rule, Whole | Log) and rule.path in followed]
        own = [rule for rule in own if all(image.get(rule.path) for image in self.ours + self.control)]
        # The method `kept` covers the files that may be rotated.
        own = [rule for rule in own if not (isinstance(rule, Whole) and rule.may_rotate)]
        emptied = {rule.path: b"" for rule in own if size_in(changes.start, rule.path)}
        afresh = clean_runs.run_with(emptied).end if emptied else changes.end
        read = clean_runs.read_by_command(list(emptied)) if emptied else set()
        for rule in own:
            made_anew = pieces_of(self._read(afresh, rule.path))
            pairs = [
                [self._read(image, rule.path) for image in pair] for pair in zip(self.ours, self.control, strict=True)
            ]
            pieces = [sorted((pieces_of(one) & pieces_of(other)) - made_anew)[:_MOST_PIECES] for one, other in pairs]
            shape = Shape.of(content for pair in pairs for content in pair)
            # Lengths vary, so a binary file counts as cut short only if its length is nearer to that after an empty
            # start than to that after a clean run.
            fresh, usual = size_in(afresh, rule.path), int(deriving.NEARLY * shape.shortest)
            shortest = (fresh + usual) // 2 + 1 if fresh < usual and self.is_binary(rule.path) else min(usual, 1)
            carried = Carried(rule, pieces, shape._replace(shortest=shortest))
            carried.clean = [mark_in(image, rule.path) for image in self.ours + self.control]
            # A file that is overwritten unread, such as a time stamp, carries nothing over. A binary file may be read
            # through a memory mapping, which cannot be seen.
            may_matter = rule.path in read or (rule.path in emptied and self.is_binary(rule.path))
            carried.is_unrecognisable = may_matter and shortest <= 1 and not any(pieces)
            if all(one == other for one, other in pairs) and mark_in(afresh, rule.path) not in carried.clean:
                carried.afresh = mark_in(afresh, rule.path)
            yield carried

    def compare_stores(self, endings: Endings) -> set[str]:
        """Record in `endings` the parts of each database and repository that are equal in both series of runs.

        Return the paths of the databases and repositories in which some part differs between the series.
        """
        varying, changes = set(), self.changes
        for kind, stores in (("database", changes.databases), ("repository", changes.repositories)):
            for path in stores:
                ours, others = (
                    [changes.holdings(STORES[kind], image, path).parts for image in each]
                    for each in (self.ours, self.control)
                )
                values = {part: [each.get(part, MISSING) for each in ours] for parts in ours for part in parts}
                agreed = {part: own for part, own in values.items() if own == [x.get(part, MISSING) for x in others]}
                endings.stores += [StoreEndings(path, kind, agreed)] if all(ours + others) else []
                varying |= {path} if len(agreed) < len(values) or not all(ours + others) else set()
        return varying
