"""Writes the remarks on a command's PASS: what was judged, what the result depends on, and what was not judged."""

from collections.abc import Iterator, Sequence

from harness import trace
from harness.data.rules import AnyRule, Database, Log, Moved, Repository, Symlink, Whole
from harness.sweep.command.changes import Changes
from harness.sweep.command.files import mark_in
from harness.sweep.explain.ranking import looks_like_lock
from harness.sweep.model.image import Image
from harness.sweep.model.operations import show
from harness.wording import some

_HOW = {
    Whole: "{} as old or new",
    Symlink: "what {} leads to",
    Log: "{} by whole lines",
    Database: "{} after SQLite's recovery",
    Repository: "{} as git sees it",
    Moved: "the content of {} under whichever name holds it",
}


def named(paths: Sequence[str], most: int = 3) -> str:
    return some(list(map(show, paths)), most)


def judged(rules: Sequence[AnyRule]) -> list[str]:
    paths = {how: [rule.path for rule in rules if type(rule) is kind] for kind, how in _HOW.items()}
    return [how.format(named(these)) for how, these in paths.items() if these]


def unjudged(changes: Changes, rules: Sequence[AnyRule]) -> list[str]:
    """Return the files that the command made, and that no rule looks at."""
    watched = {path for rule in rules for path in rule.watched()}
    return [
        path for path in changes.made if path not in watched and (changes.is_plain(path) or path in changes.databases)
    ]


def on_tmpdir(changes: Changes) -> Iterator[str]:
    """Remark on files that were renamed from TMPDIR, which is atomic only within one file system."""
    moves = (each for each in changes.clean_runs.work.history.operations if each.kind == trace.RENAME)
    if paths := sorted({each.other for each in moves if each.path.startswith("tmp/") and changes.counts(each.other)}):
        yield (
            f"{named(paths)} came from TMPDIR by a rename, so this rests on TMPDIR being on the same file system "
            "(put `env TMPDIR=/dev/shm` before the command to try another)"
        )


def on_files_apart(changes: Changes, rules: Sequence[AnyRule], states: Sequence[Image]) -> Iterator[str]:
    """Remark on two files of which a crash can leave one new and the other old."""
    versions = {
        rule.path: (old, new)
        for rule in sorted(rules, key=lambda rule: isinstance(rule, Database))
        if isinstance(rule, Whole | Log | Database)
        and (old := mark_in(changes.start, rule.path)) != (new := mark_in(changes.end, rule.path))
    }
    for image in states if len(versions) > 1 else []:
        # A database's bytes show its version only while it has no journal or WAL.
        marks = {
            path: mark_in(image, path)
            for path in versions
            if not (image.get(f"{path}-journal") or image.get(f"{path}-wal"))
        }
        ahead = next((path for path, mark in marks.items() if mark == versions[path][1]), None)
        behind = next((path for path, mark in marks.items() if mark == versions[path][0]), None)
        if ahead and behind:
            yield (
                f"{show(ahead)} and {show(behind)} can be caught apart, one new and one old, "
                "which matters if they must change together"
            )
            return


def on_leftovers(changes: Changes, rules: Sequence[AnyRule], states: Sequence[Image]) -> Iterator[str]:
    """Remark on what a crash can leave for the next run to cope with, such as locks and half-written files."""
    start, end = changes.start, changes.end
    created = {each.path for each in changes.clean_runs.work.history.operations if each.kind == trace.CREATE}
    passing = sorted(path for path in {*changes.touched, *created} if not start.get(path) and not end.get(path))
    locks = list(filter(looks_like_lock, passing))
    stray = [path for path in passing if changes.counts(path) and changes.is_plain(path) and path not in locks]
    partial = _ever_partial(changes, list(filter(changes.is_plain, changes.made)), states)
    torn = [rule.path for rule in rules if isinstance(rule, Log) and _is_ever_torn(changes, rule.path, states)]
    stepwise = [rule.path for rule in rules if isinstance(rule, Database) and len(rule.commits or ()) > 2]
    kinds = {
        "the lock {}": locks,
        "{} half written": partial,
        "a torn last line in {}": torn,
        "{} between two transactions": stepwise,
        "{} behind": stray,
    }
    if left := [words.format(named(paths, 2)) for words, paths in kinds.items() if paths]:
        yield f"a crash can leave {', and '.join(left)} (add --again to see whether the next run copes)"


def _ever_partial(changes: Changes, paths: Sequence[str], states: Sequence[Image]) -> list[str]:
    found, wanted, last = set(), set(paths), changes.start
    for image in states:
        found |= {
            path
            for path in last.changed(image) & wanted
            if mark_in(image, path) not in ("", mark_in(changes.end, path))
        }
        last = image
    return sorted(found)


def _is_ever_torn(changes: Changes, path: str, states: Sequence[Image]) -> bool:
    versions = {mark_in(image, path): image for image in states}
    texts = (changes.clean_runs.read(image, path) for image in versions.values())
    return any(text[-1:] not in (b"", b"\n") or b"\0" in text for text in texts)
