"""Implements `app.logs`: lines that are added to these files while the app runs count as the app's output.

The files are polled, so a rotation can take lines away before they are read, in three ways:

- A log is truncated between two reads. `Tail` notices that.
- A log is written, copied and truncated before the first read. The file watcher reports a write, a read and a write.
- A log is created and then renamed or deleted between two searches. The file watcher reports more logs than are found.

Each is noted as a gap in the launch's output: a line that was read still counts, but an absence or a count is UNKNOWN.

A rotation can also bring old lines back, in a copy. A file counts as a copy as far as it repeats the beginning of
another log. Two logs may well begin alike, so there must be a second sign: a program has read the other log during this
launch, or the other log was truncated and this file is new. That is still no proof, so a copy is noted as a gap too.
"""

import os
import stat
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from harness.errors import Unknown
from harness.process import wire
from harness.process.file_watcher import FileWatcher
from harness.process.host import host
from harness.runtime.context import RunContext
from harness.runtime.journal.file import LIMIT
from harness.runtime.journal.tailing import Content, Tail
from harness.runtime.observers.base import RunObserver
from harness.runtime.processes import Role, Started
from harness.syntax.globs import Glob
from harness.units import show_size

MOST_FILES = 200
"""Each log is held open, so this stays below 256, the default limit on open files on macOS."""
_MOST_DEPARTED = 16
"""The number of renamed or deleted logs that stay open, because the app may still write to them."""
_REST = 20
"""After a search for log files, wait this many times as long as it took, so that searching costs about 5% of a core."""
_COPIED_AND_TRUNCATED = "wrw"
"""The uses of a log that is rotated by copying: a write, a read, and the truncation, which is reported as a write."""
_MOST_EVENTS = 2000
"""If this many events are waiting at once, we stop watching reads and writes, since we could never catch up.

The number is our own choice.
"""

FileId = tuple[int, int]


class Logs(RunObserver):
    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._globs = context.app.logs if context.app else []
        context.output.has_logs = bool(self._globs)
        self._launch: Started | None = None
        """The launch that new lines belong to.

        This is None while the app is not running, and lines are then ignored.
        """
        self._tails: dict[FileId, Tail] = {}
        """The open logs, oldest first, so that a rotated file is read to its end before its successor."""
        self._streams: dict[tuple[Tail, int], int] = {}
        self._due = 0.0
        self._matched: set[Glob] = set()
        self._watcher: FileWatcher | None = None
        self._folders: set[Path] = set()
        self._inodes: set[tuple[int, int]] = set()
        """The inodes of all that the globs matched at the latest search.

        A symlink is not held open, so its inode can be reused. It is therefore listed with its time of change.
        """
        self._unfound = 0
        """How many more logs were created during this launch than the searches have found."""
        self._created = 0
        """How many logs were created since the latest search began."""
        self._watches_use = True
        self._uses: dict[str, str] = {}
        """Maps a path to the first uses of that file in this launch, as far as they follow `_COPIED_AND_TRUNCATED`."""
        self._paths: dict[Tail, str] = {}
        """The path of each open log at the latest search."""
        self._read_by_others: set[str] = set()
        """The paths of the files that another program has read during this launch."""

    def before_launch(self, argv: list[str], env: dict[str, str]) -> None:
        if not self._globs:
            return
        self.catch_up()
        if not self._watcher:
            self._watcher = host.file_watcher()
            # A line is timed when it is read, so the logs must also be read while a slow check runs.
            self.context.monitor.watchers.append(self.tick)
        self._launch, self._watches_use = None, True
        self._discover()
        self._unfound, self._uses = 0, {}
        for tail in self._tails.values():
            tail.skip()
        self._read_events()
        self._read_by_others.clear()

    def launched(self, launch: Started) -> None:
        self._launch = launch if self._globs else None

    def tick(self) -> None:
        if time.monotonic() >= self._due or not self.context.processes.living(Role.APP):
            self.catch_up()

    def catch_up(self) -> None:
        launch, self._launch = self._launch, None  # If this method raises, later calls do nothing.
        if not launch:
            return
        # Ask this before reading: only a read that begins after the app has ended is sure to see its last lines.
        is_running = bool(self.context.processes.living(Role.APP))
        self._discover()
        journal = self.context.output.journal
        for tail in sorted(self._tails.values(), key=self._may_become_a_copy):
            for data in tail.read(partial(self._originals, tail)):
                self._read_events(own_read=self._paths.get(tail))
                stream = self._streams.setdefault((tail, tail.life), wire.FIRST_LOG + len(self._streams))
                journal.append(launch.source, stream, data)
                if journal.now() > LIMIT:
                    raise Unknown(f"the app's output and logs passed the limit of {show_size(LIMIT)}")
        self.context.output.copies.update((path, each) for tail, path in self._paths.items() for each in tail.copied)
        if any(tail.copied for tail in self._tails.values()):
            self.context.output.gaps[launch.source] = "a log seems to be a copy of another; leave it out of app.logs"
        if self._unfound > 0:
            self.context.output.gaps[launch.source] = "a log was created, and rotated away before it could be read"
        if any(tail.has_gap for tail in self._tails.values()):
            self.context.output.gaps[launch.source] = "a log was truncated, perhaps before its last lines were read"
        self._launch = launch if is_running else None

    def _was_read_by_others(self, tail: Tail) -> bool:
        return self._paths.get(tail) in self._read_by_others

    def _may_become_a_copy(self, tail: Tail) -> bool:
        """Return whether this log must be read after the others, because it could repeat their latest lines."""
        return bool(self._read_by_others) and not self._was_read_by_others(tail) and tail.is_at_start()

    def _originals(self, tail: Tail) -> list[Content]:
        """Return the contents of other logs that may have been copied into this one."""
        self._read_events()
        others = [each for each in self._tails.values() if each is not tail]
        read = list(filter(self._was_read_by_others, others))
        return [*(each.content for each in read), *(each.truncated for each in (read if tail.life else others))]

    def _read_events(self, *, own_read: str | None = None) -> None:
        """Note what the file watcher has seen. One read of the path `own_read` is known to have been ours."""
        for count, event in enumerate(self._watcher.read() if self._watcher else ()):
            if count == _MOST_EVENTS:
                self._watches_use = False
                for folder in self._folders:
                    self._watch(folder)
            path = os.path.join(str(event.about), event.name)
            if event.is_new_file:
                self._created += any(glob.matches(path, self.context.sandbox.data) for glob in self._globs)
            elif event.is_name_removed:
                self._uses.pop(path, None)
                self._read_by_others.discard(path)
            elif event.is_read or event.is_written:
                if event.is_read and path == own_read:
                    own_read = None
                elif event.is_read:
                    self._read_by_others.add(path)
                uses = self._uses.get(path, "") + ("r" if event.is_read else "w")
                if _COPIED_AND_TRUNCATED.startswith(uses):
                    self._uses[path] = uses

    def _watch(self, folder: Path) -> None:
        if self._watcher and os.path.isdir(folder):
            self._folders.add(folder)
            self._watcher.watch(os.path.realpath(folder), str(folder), is_folder=True, with_use=self._watches_use)

    def _was_copied(self, path: Path) -> bool:
        self._read_events()
        return self._uses.get(str(path)) == _COPIED_AND_TRUNCATED

    def _discover(self) -> None:
        # The events are read first, so that the search has the chance to find every log that they report.
        self._read_events()
        created, self._created, earlier = self._created, 0, self._inodes
        spent = time.thread_time()
        present = self._present()
        self._due = time.monotonic() + _REST * (time.thread_time() - spent)
        self._unfound += created - len(self._inodes - earlier)
        if len(present) > MOST_FILES:
            raise Unknown(f"app.logs matches {len(present):,} files, and the limit is {MOST_FILES}; narrow its glob")
        for known in [known for known in self._tails if known not in present][:-_MOST_DEPARTED]:
            self._tails.pop(known).close()
        for _, path in sorted(found for identity, found in present.items() if identity not in self._tails):
            with suppress(FileNotFoundError):
                file = host.open_file(path, os.O_RDONLY)
                info = os.fstat(file)  # The path may name another file by now.
                if (info.st_dev, info.st_ino) in self._tails:
                    os.close(file)
                else:
                    self._tails[info.st_dev, info.st_ino] = Tail(file, partial(self._was_copied, path))
        self._paths = {tail: str(present[known][1]) for known, tail in self._tails.items() if known in present}

    def _present(self) -> dict[FileId, tuple[int, Path]]:
        present, self._inodes = {}, set()
        for glob in self._globs:
            paths = glob.find(self.context.sandbox.data)
            top = Path(glob.top(self.context.sandbox.data))
            for folder in {top.parent, top, *(path.parent for path in paths)}:
                self._watch(folder)
            for path in paths:
                with suppress(FileNotFoundError):
                    info = path.lstat()
                    self._inodes.add((info.st_ino, info.st_ctime_ns if stat.S_ISLNK(info.st_mode) else 0))
                    info = path.stat()
                    if stat.S_ISREG(info.st_mode):
                        present[info.st_dev, info.st_ino] = info.st_mtime_ns, path
                        self._matched.add(glob)
        return present

    def require_matches(self) -> None:
        """Require that every glob of `app.logs` has matched a file. Otherwise checks would pass without those lines."""
        context = self.context
        if context.app and context.processes.latest_launch:
            self._present()
            for glob in self._globs:
                complaint = f"no file ever matched {context.sandbox.show(str(glob))}, of app.logs"
                context.coverage.need(context.app.place, complaint, seen=glob in self._matched)

    def explain_failure(self) -> None:
        with suppress(Unknown, OSError):  # The failure that is being explained matters more.
            self.catch_up()
        if self._globs and self.context.processes.latest_launch and not self._tails:
            self.context.evidence.result.notes.append(f"No file matched app.logs: {', '.join(map(str, self._globs))}")

    def finish(self) -> None:
        with suppress(Unknown, OSError):  # Every check has been judged by now.
            self.catch_up()

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        while self._tails:
            self._tails.popitem()[1].close()
