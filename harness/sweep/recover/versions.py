"""Works out which contents `old_or_new` allows in each file, and compares a state with them."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from harness import trace
from harness.errors import Unknown
from harness.sweep.disk.restoring import Restorer, substance_on_disk
from harness.sweep.model.history import History, Survey
from harness.sweep.model.image import Image, Substance, substance
from harness.sweep.model.operations import show
from harness.sweep.record.recorder import Recording
from harness.wording import plural, some

Allowed = dict[str, set[Substance | None]]
"""The contents that each path may hold. None means that the file may be missing."""
_MOST_LINKS = 40
"""Linux follows at most this many symlinks in one path (MAXSYMLINKS)."""


@dataclass(eq=False)
class Versions:
    allowed: Allowed
    linked: Allowed = field(default_factory=dict)
    """The allowed contents of paths that go through a symlink, as a reader who follows the link finds them."""
    doubtful: dict[str, str] = field(default_factory=dict)
    """The files that the work may have left half written, each with the reason to think so."""
    unsure: set[Substance | None] = field(default_factory=set)
    """The contents that cannot be judged: a run with an injected error left them, in files that differ in each run."""
    _matching: dict[re.Pattern[str], set[str]] = field(default_factory=dict, init=False)
    _image: Image | None = field(default=None, init=False)
    _strays: set[str] = field(default_factory=set, init=False)

    @classmethod
    def of(cls, work: Recording, found: Survey, root: str, counts: Callable[[str], bool], *, new: bool) -> "Versions":
        """Collect the whole versions of each file from a recording. With `new`, include files that the work created."""
        start, end = work.history.start, found.end
        premature, (emptied, doubtful) = _renamed_too_soon(work.history), _unfinished(work, end)

        def versions(path: str) -> set[Substance | None]:
            later = found.renamed_in.get(path, set()) - premature[path]
            return {substance(start.get(path)), *later, *([] if path in emptied else [substance(end.get(path))])}

        images = [start, end][: 1 + new]
        files = {path for image in images for path, entry in image.items() if not entry.is_folder}
        linked: Allowed = {}
        for path in {path for image in images for path in _behind_links(image, root)}:
            ends = [_resolve(image, path, root) for image in (start, end)]
            if counts(path) and all(real is not None and counts(real) for real in ends):
                linked[path] = _linked_versions(path, root, start, found, versions)
                doubtful |= {path: doubtful[ends[1]]} if ends[1] in doubtful else {}
        return cls({path: versions(path) for path in filter(counts, files)}, linked, doubtful)

    def add(self, other: "Versions") -> None:
        """Add the versions from another run of the work. Call this before any state is judged."""
        for ours, theirs in ((self.allowed, other.allowed), (self.linked, other.linked)):
            for path, held in theirs.items():
                ours[path] = ours.get(path, set()) | held
        self.doubtful |= other.doubtful

    def judge(self, restorer: Restorer, wanted: re.Pattern[str]) -> tuple[int, list[str]]:
        """Return how many files match, and what is wrong with each bad one.

        Only files that the recovery changed, or that are wrong in the image, are read. With 100 files, reading all of
        them makes a sweep over three times as slow.
        """
        root = restorer.root
        if wanted not in self._matching:
            self._matching[wanted] = {path for path in {*self.allowed, *self.linked} if wanted.match(f"{root}/{path}")}
        matching, disturbed = self._matching[wanted], restorer.disturbed()
        if disturbed is None or not restorer.image:
            suspects = matching
        else:
            suspects = (self._strays_in(restorer.image) | disturbed | self.linked.keys()) & matching
        strays, unsure = [], []
        for path in sorted(suspects):
            held = substance_on_disk(os.path.realpath(f"{root}/{path}") if path in self.linked else f"{root}/{path}")
            if held in (self.linked.get(path) or self.allowed[path]):
                continue
            if held in self.unsure:
                unsure.append(show(path))
            else:
                strays.append(_describe(path, held))
        if unsure and not strays:
            raise Unknown(
                f"the work writes other bytes to {some(unsure)} each time, so old_or_new cannot tell whether it is "
                "whole after an error; use a check that reads it"
            )
        if not strays and (
            doubts := [f"{show(path)} {why}" for path, why in self.doubtful.items() if path in matching]
        ):
            raise Unknown(
                f"the new content is not known: {some(sorted(doubts))}; let the work finish its save before the crash"
            )
        return len(matching), strays

    def _strays_in(self, image: Image) -> set[str]:
        """Return the paths whose content in the image is neither a complete old version nor a complete new one.

        For speed, only the paths that differ from the image of the previous call are examined again.
        """
        last, self._image = self._image, image
        for path in last.changed(image) if last else self.allowed:
            if path in self.allowed and substance(image.get(path)) not in self.allowed[path]:
                self._strays.add(path)
            else:
                self._strays.discard(path)
        return self._strays


def _describe(path: str, held: Substance | None) -> str:
    if not held:
        return f"{show(path)} is missing"
    size = held[1][0]
    return f"{show(path)} holds something else ({plural(size, 'byte')})" if size else f"{show(path)} is empty"


def _renamed_too_soon(history: History) -> Allowed:
    """Return the contents that were renamed into place while their writer still had more to write."""
    found: Allowed = defaultdict(set)
    if any(each.flags & trace.STILL_OPEN for each in history.operations):
        model, renamed = history.model(), dict[object, tuple[str, Substance]]()
        for index, operation in enumerate(history.operations):
            if operation.kind in trace.CONTENT_CHANGES and (early := renamed.pop(model.node_of(operation), None)):
                found[early[0]].add(early[1])
            model.apply(index, operation)
            if operation.flags & trace.STILL_OPEN and (node := model.find(operation.other)):
                renamed[node] = operation.other, node.entry.substance
    return found


def _unfinished(work: Recording, end: Image) -> tuple[set[str], dict[str, str]]:
    """Return the files that the final crash left empty, and those that it may have left half written, with reasons."""
    last: dict[str, str] = {}
    for each in work.history.operations:
        if each.kind in (trace.CREATE, trace.RENAME, trace.SYNC, *trace.CONTENT_CHANGES):
            last[each.subject] = trace.SYNC if each.flags & trace.DURABLE else each.kind
    left_open = set(work.remarks[trace.LEFT_OPEN])
    was_cut_short = any(each.status != 0 for each in work.past.ran if each.start >= work.past.setup_end)
    emptied, doubtful = set(), {}
    for path in work.history.start.changed(end):
        old, new = work.history.start.get(path), end.get(path)
        if not new or not new.is_file or last.get(path) == trace.SYNC:
            continue
        is_emptied = bool(old and old.content.size and not new.content.size)
        if is_emptied and path in left_open:
            emptied.add(path)
        elif path in left_open and last.get(path) != trace.RENAME:
            doubtful[path] = "was still open for writing at the end of the work"
        elif is_emptied and was_cut_short and last.get(path) != trace.RENAME:
            doubtful[path] = "was left empty by work that did not end well"
        elif was_cut_short and not work.knows_open_files and last.get(path) in trace.CONTENT_CHANGES:
            doubtful[path] = "was changed in place by work that did not end well"
    return emptied, doubtful


def _resolve(image: Image, path: str, root: str) -> str | None:
    """Follow the symlinks in a path, which need not exist. Return None if they leave the sandbox or form a loop."""
    done, left, links = list[str](), path.split("/"), 0
    while left:
        name = left.pop(0)
        if name == "..":
            if not done:
                return None
            done.pop()
        elif name not in ("", "."):
            entry = image.get("/".join([*done, name]))
            if not entry or not stat.S_ISLNK(entry.mode):
                done.append(name)
                continue
            links, target = links + 1, entry.target
            if links > _MOST_LINKS or (target.startswith("/") and not target.startswith(f"{root}/")):
                return None
            if target.startswith("/"):
                done, target = [], target.removeprefix(root)
            left[:0] = target.split("/")
    return "/".join(done)


def _behind_links(image: Image, root: str) -> Iterator[str]:
    """Yield every path that reaches a file through a symlink."""
    folders = defaultdict(list)
    for path, entry in image.items():
        if stat.S_ISLNK(entry.mode) and (real := _resolve(image, path, root)) and (found := image.get(real)):
            if found.is_folder:
                folders[real].append(path)
            else:
                yield path
    for path, entry in image.items() if folders else ():
        above = path
        while entry.is_file and (above := above.rpartition("/")[0]):
            yield from (link + path.removeprefix(above) for link in folders.get(above, ()))


def _linked_versions(
    path: str, root: str, start: Image, found: Survey, versions: Callable[[str], set[Substance | None]]
) -> set[Substance | None]:
    """Return the versions of each file that the path led to at the start, at the end, or after a link was replaced."""
    images = [found.end]
    for link in (each for each in found.renamed_in if f"{path}/".startswith(f"{each}/")):
        if entry := found.end.get(link) or start.get(link):
            links = (held[2] for held in found.renamed_in[link] if held and held[2])
            images += [found.end.put(link, entry._replace(mode=stat.S_IFLNK, target=target)) for target in links]
    first, last = (_resolve(image, path, root) or "" for image in (start, found.end))
    reals = {first, *(_resolve(image, path, root) or "" for image in images)}
    whole = {held for real in reals for held in versions(real) if held and not held[2]}
    return whole | ({None} if not (start.get(first) and found.end.get(last)) else set())
