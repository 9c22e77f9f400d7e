"""Says how a second run after a crash must end, for `--again`. The sweep learns that from clean runs."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import NamedTuple

from msgspec import Struct

from harness.data.files import MISSING, Files, digest, files_under
from harness.data.known import STORES
from harness.data.proof import Loss, Shape, pieces_of
from harness.data.rules import Log, Moved, Whole
from harness.wording import clip, plural, show_path, some

ByRun = list[str]
"""The versions of one value: after one clean run, after two in a row, and, with `--depth 2`, after three."""


class GrowingLog(Struct):
    """A text file to which each run adds lines. A run that was cut short may have added some too."""

    path: str
    size: int
    digest: str
    """The digest of the file's content before the first run."""
    marks: ByRun
    lines: tuple[int, int]
    """The fewest and the most lines that the file has after clean runs."""
    record: int
    """The length of the first line that a run adds."""

    def fault(self, before: bytes, files: Files) -> str | None:
        data, name = files.read(self.path), show_path(self.path)
        if files.mark(self.path) in self.marks:
            return None
        if digest(data[: self.size]) != self.digest:
            return f"{name} has lost lines that it had"
        is_torn = before[-1:] not in (b"", b"\n") and data.startswith(before)
        if is_torn and data.find(b"\n", len(before)) >= len(before) + self.record:
            return f"in {name} the next record is joined to half a line"
        if not self.lines[0] <= (count := data.count(b"\n")) <= self.lines[1]:
            return f"{name} has {plural(count, 'line')}, where clean runs leave {self.lines[0]} or {self.lines[1]}"
        return None


class StoreEndings(Struct):
    """The parts of a database or a repository, such as its tables, that two series of clean runs leave alike."""

    path: str
    kind: str
    parts: dict[str, ByRun]


class Carried(Struct):
    """Checks that a second run does not start afresh from a file that the crash damaged, as a counter would from 0.

    This check is for a file whose bytes cannot be compared between runs. The sweep learns the fields from a run that
    starts with the file emptied.
    """

    rule: Whole | Log
    """The file's rule. The file is checked after the second run only if the crash broke this rule."""
    pieces: list[list[str]]
    """The lines and words that the file has after each clean run, but lacks if it starts empty."""
    shape: Shape
    afresh: str | None = None
    """The file's fingerprint after a run that starts with the file empty.

    This is None unless clean runs write predictable bytes, and those differ from the result of the empty start.
    """
    is_unrecognisable: bool = False
    """Whether the program may need the old content, though neither words nor length would reveal the loss of it."""
    clean: list[str] = []
    """The fingerprints that clean runs left in the file."""

    def loss(self, crash: Loss, files: Files) -> Loss | None:
        """Say what is still wrong with the file after the second run. `crash` is what was wrong with it before."""
        path, name = self.rule.path, show_path(self.rule.path)
        if files.mark(path) in self.clean:
            return None
        earlier = f" (right after the crash, {crash.text})"
        if damage := self.shape.damage(files.read(path) if files.held(path) else None):
            return Loss(crash.text if crash.text == f"{name} {damage}" else f"{name} {damage}{earlier}")
        if files.mark(path) == self.afresh:
            return Loss(f"{name} has been begun afresh, without its old content{earlier}", crash.is_proved)
        if self.is_unrecognisable and crash.is_proved:
            return Loss(f"nothing shows that {name} has its old content again{earlier}", is_proved=False)
        held = pieces_of(files.read(path))
        lacking = min(([each for each in wanted if each not in held] for wanted in self.pieces), key=len)
        return Loss(f"{name} lacks the text {_quoted(lacking)}{earlier}", crash.is_proved) if lacking else None


class Crashed(NamedTuple):
    """What a crash state was like before the second run."""

    logs: Mapping[str, bytes]
    whole: set[str]
    """The paths in `Endings.files` that held a complete version right after the crash."""
    lost: list[Moved]
    damaged: list[tuple[Carried, Loss]]


class Endings(Struct):
    """How the command ends after each number of clean runs. A second run after a crash must match one of these."""

    statuses: list[int]
    files: dict[str, ByRun] = {}
    stores: list[StoreEndings] = []
    logs: list[GrowingLog] = []
    moves: list[Moved] = []
    """The rules for content that the command moves. If the crash broke a rule, the second run must repair that.

    A second clean run may also find its input gone, so ending like one does not show that nothing was lost.
    """
    carried: list[Carried] = []
    followed: list[str] = []
    """The files whose bytes are not compared, because they differ by chance, or are binary stores, or are rotated."""
    kept: dict[str, bool] = {}
    """The old lines and words that every clean run leaves in one of the `followed` files.

    Each maps to True if its absence proves a loss, and to False if that only raises a doubt.
    """
    answers: list[str] = []
    """The digests of the outputs of clean runs. The second run's output must match one of them.

    It is empty unless clean runs print the same each time, and one of the `followed` files is binary.
    """
    whole: dict[str, list[str]] = {}
    """The fingerprints of the whole versions of each file in `files` that the command changes."""

    def before(self, files: Files) -> Crashed:
        return Crashed(
            {log.path: files.read(log.path) for log in self.logs},
            {path for path, marks in self.whole.items() if files.mark(path) in marks},
            [move for move in self.moves if (loss := move.loss(files)) and loss.is_proved],
            [(each, loss) for each in self.carried if (loss := each.rule.loss(files))],
        )

    def still_lost(self, crashed: Crashed, files: Files) -> list[Loss]:
        """Return the losses of the crash that the second run has not made good."""
        moves, damaged = (move.loss(files) for move in crashed.lost), crashed.damaged
        return list(filter(None, [*moves, *(each.loss(loss, files) for each, loss in damaged)]))

    def differences(self, status: int, answer: str, crashed: Crashed, files: Files) -> list[Loss]:
        """Say how the files, the exit status and the output differ from the nearest clean ending."""
        either = [text for log in self.logs if (text := log.fault(crashed.logs[log.path], files))]
        ways = [[f"it exits with status {status}, not {wanted}"] * (status != wanted) for wanted in self.statuses]
        doubts = []
        for path, marks in self.files.items():
            mark = files.mark(path)
            if path in crashed.whole and mark not in (*marks, *self.whole[path]) and files.read(path) and all(marks):
                # The crash left the file intact, so the program itself wrote this unexpected content. That may be
                # harmless, as when a program rebuilds an index, so it is only a doubt.
                doubts.append(f"{show_path(path)} {files.describe(path)}")
                continue
            for way, clean in zip(ways, marks, strict=True):
                if mark != clean:
                    way.append(f"{show_path(path)} {'is still there' if clean == MISSING else files.describe(path)}")
        for store in self.stores:
            parts, _, fault = STORES[store.kind](files, store.path)
            if fault:
                either.append(f"the {store.kind} {show_path(store.path)} {fault}")
                continue
            for turn, way in enumerate(ways):
                wrong = [part for part, clean in store.parts.items() if parts.get(part, MISSING) != clean[turn]]
                way += [f"the {store.kind} {show_path(store.path)} differs in {wrong[0]}"] if wrong else []
        doubts += ["it prints something else"] if self.answers and answer not in self.answers else []
        unproved = [Loss(text, is_proved=False) for text in doubts]
        return [*map(Loss, min(ways, key=len) + either), *self._nowhere(files), *unproved]

    def _nowhere(self, files: Files) -> Iterator[Loss]:
        """Yield a loss if a line or word in `kept` is found in no file. Those in `self.files` are not searched."""
        lacking = set(self.kept)
        others = (path for path in files_under(str(files.real(""))) if path not in self.files)
        for path in chain(self.followed, others):
            if not (lacking := lacking - pieces_of(files.read(path))):
                return
        if proofs := [each for each in lacking if self.kept[each]]:
            yield Loss(f"no file has {_quoted(proofs)} any more")
        elif lacking:
            yield Loss(f"no file shows {_quoted(list(lacking))} any more", is_proved=False)


def _quoted(pieces: list[str]) -> str:
    """Quote the most legible pieces: plain words come first, and lines only if there is no word."""
    words = [each for each in pieces if not each.endswith("\n")]
    ranked = sorted(words or pieces, key=lambda each: (not each.isalpha(), -len(each), each))
    return some([f"'{text}'" if '"' in text else f'"{text}"' for text in (clip(x.strip(), 60) for x in ranked)], 2)
