"""Reads a real folder into an image, and restores a folder to an image by changing only what differs.

A state is restored to the path at which it was recorded, because its files may contain that path. On Linux, inotify
reports what a recovery changed. If there are more paths than `fs.inotify.max_user_watches`, or one recovery makes more
changes than `max_queued_events`, the whole tree is restored each time.
"""

import os
import stat
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from harness.errors import Unknown
from harness.process import file_attributes, ledger
from harness.process.host import host
from harness.sweep.disk.blocks import FileStore, key_of_file
from harness.sweep.model.content import EMPTY
from harness.sweep.model.filesystem import join
from harness.sweep.model.image import Entry, Image, Paths, Substance
from harness.syntax.globs import walk
from harness.trace import PLAIN

_TICK_NS = 50_000_000
"""A time that is safely longer than one tick of the kernel's clock for file times, which is 10 ms at most."""
_SPECIAL = stat.S_ISUID | stat.S_ISGID | stat.S_IWUSR
"""The mode bits that decide whether a file can be written without changing its mode before or afterwards."""
_SMALLEST_REPAIRED = 1 << 17
"""A changed file of at least this many bytes is repaired in place. A smaller one is deleted and written again.

Repairing saves about 30 ms a state for a file of 16 MiB that the recovery syncs, such as PostgreSQL's WAL.
"""


def listing(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the relative path and the `lstat` result of everything under `root`."""
    skip = len(str(root)) + 1
    for found in walk(str(root)):
        with suppress(FileNotFoundError):  # A running app may have just removed the file.
            yield found.path[skip:].replace(os.sep, "/"), os.lstat(found.path)


def read_image(root: Path, store: FileStore, paths: Paths | None = None) -> Image:
    image, by_inode = Image(paths or Paths()), dict[int, Entry]()
    for path, info in sorted(listing(root)):
        if info.st_ino not in by_inode:
            content = store.load(f"{root}/{path}") if stat.S_ISREG(info.st_mode) else EMPTY
            target = os.readlink(f"{root}/{path}") if stat.S_ISLNK(info.st_mode) else ""
            held = file_attributes.read(f"{root}/{path}", info)
            by_inode[info.st_ino] = Entry(len(by_inode), info.st_mode, info.st_mtime_ns, content, target, held)
        image = image.put(path, by_inode[info.st_ino])
    return image


def stamp_of(info: os.stat_result) -> tuple[int, ...]:
    """Return the parts of a `stat` result that show whether a file was changed or replaced."""
    return info.st_ino, info.st_mode, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def substance_on_disk(path: str) -> Substance | None:
    """Return the type, content key and symlink target of a real file, or None if it does not exist."""
    try:
        kind = stat.S_IFMT(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return None
    key = key_of_file(path) if stat.S_ISREG(kind) else EMPTY.key
    return kind, key, os.readlink(path) if stat.S_ISLNK(kind) else ""


class Restorer:
    """Makes the folder `root` hold one image after another, and watches it to learn what a recovery changed.

    The restorer may delete anything in `root`. No other process may use the folder during a `put`.
    """

    def __init__(self, root: Path, store: FileStore) -> None:
        self.root = root
        self.image: Image | None = None
        """The image that was last restored, or None if the folder's content is not known."""
        self._store = store
        self._watcher = host.file_watcher()
        self._entries: dict[str, Entry] = {}
        self._children: dict[str, set[str]] = defaultdict(set)
        self._links: dict[int, set[str]] = defaultdict(set)
        self._disturbed: set[str] = set()
        self._renewed: set[str] = set()
        """The disturbed paths that were created, removed or renamed, and so may now lead to a different file."""
        self._put_at = 0
        self._unsettled: set[str] = set()
        """The folders whose mode, owner, attributes or time must be set again."""

    def close(self) -> None:
        self._watcher.close()

    def disturbed(self) -> set[str] | None:
        """Return the paths that have changed since the last `put`, or None if the watcher cannot tell which."""
        for about, name, is_gone, is_only_closed, *_ in self._watcher.read():
            if isinstance(about, int):
                names = self._links[about]
                if not (is_only_closed and names.isdisjoint(self._disturbed) and all(map(self._is_intact, names))):
                    self._disturbed |= names
            elif is_gone and not about:
                self.image = None
            elif not is_gone:
                self._unsettled.add(about)
                if name:
                    self._renewed.update(below := list(self._below(join(about, name))))
                    self._disturbed.update(below)
        return self._disturbed if self._watcher.is_complete and self.image else None

    def _is_intact(self, path: str) -> bool:
        """Return whether a file that was opened for writing is unchanged, even by writes through a memory mapping.

        The file is read only if its modification time cannot settle the question.
        """
        real, entry = f"{self.root}/{path}", self._entries[path]
        try:
            info = os.lstat(real)
            if not stat.S_ISREG(info.st_mode) or info.st_mtime_ns != entry.mtime:
                return False
            time_tells = self._stores_are_stamped and entry.mtime < self._put_at - _TICK_NS
            return time_tells or key_of_file(real) == entry.content.key
        except OSError:
            return False

    @cached_property
    def _stores_are_stamped(self) -> bool:
        return host.stamps_mapped_stores(self.root)

    def put(self, image: Image) -> None:
        """Make the folder hold exactly this image."""
        disturbed, old, self.image = self.disturbed(), self.image, None
        if disturbed is not None and old and old.paths is image.paths:
            try:
                self._change(image, disturbed | {path for path, _, _ in old.differences(image)})
                return
            except PermissionError:
                pass  # The recovery made a folder inaccessible, so everything is made again.
        self._clear()
        self._change(image, {path for path, _ in image.items()})

    def _clear(self) -> None:
        if not self._watcher.is_complete:
            self._watcher.close()
            self._watcher = host.file_watcher()
        for table in (self._entries, self._children, self._links, self._disturbed, self._renewed, self._unsettled):
            table.clear()
        self.root.mkdir(mode=0o700, exist_ok=True)
        self.root.chmod(0o700)
        for name in os.listdir(self.root):
            _delete(f"{self.root}/{name}")
        self._watcher.watch(str(self.root), "", is_folder=True)

    def _change(self, image: Image, paths: set[str]) -> None:
        """Bring these paths into line with the image. All other paths must already match it."""
        ordered = sorted(paths)
        gone: set[str] = set()
        self._disturbed -= {path for path in self._disturbed if self._repaired_in_place(path)}
        for path in ordered:
            old, new = self._entries.get(path), image.get(path)
            if path not in gone and (path in self._disturbed or (old and not (new and _can_become(old, new)))):
                gone.update(self._remove(path))
        for path in sorted(paths | gone):
            if (new := image.get(path)) and (old := self._entries.get(path)) != new:
                self._update(path, old, new) if old else self._create(path, new)
                self._entries[path] = new
        for path in sorted(self._unsettled, reverse=True):
            if (folder := self._entries.get(path)) and folder.is_folder:
                _set_metadata(f"{self.root}/{path}", folder)
        self._watcher.forget()  # These events come from the restorer's own changes.
        self._disturbed.clear()
        self._renewed.clear()
        self._unsettled.clear()
        self.image, self._put_at = image, time.time_ns()

    def _repaired_in_place(self, path: str) -> bool:
        """Undo the changes to a large file, and return whether that was possible.

        The file must still be the one that the restorer made, and have no other hard link.
        """
        entry, real = self._entries.get(path), f"{self.root}/{path}"
        if (
            not entry
            or entry.content.size < _SMALLEST_REPAIRED
            or path in self._renewed
            or len(self._links[entry.node]) > 1
        ):
            return False
        try:
            if os.lstat(real).st_nlink > 1:
                return False
            file = host.open_file(real, os.O_RDWR)
        except OSError:
            return False
        try:
            self._store.mend(file, entry.content)
        finally:
            os.close(file)
        _set_metadata(real, entry)
        return True

    def _below(self, path: str) -> Iterator[str]:
        waiting = [path]
        while waiting:
            yield (path := waiting.pop())
            waiting += self._children.get(path, ())

    def _open_parent(self, path: str) -> str:
        """Make the path's parent folder writable, note that its metadata must be set again, and return the parent."""
        parent = path.rpartition("/")[0]
        folder = self._entries.get(parent)
        if folder and folder.mode & stat.S_IRWXU != stat.S_IRWXU:
            os.chmod(f"{self.root}/{parent}", stat.S_IRWXU)
        self._unsettled.add(parent)
        return parent

    def _remove(self, path: str) -> list[str]:
        """Delete a path and everything below it, and return the deleted paths."""
        parent = path.rpartition("/")[0]
        if parent and parent not in self._entries:
            return []  # The parent is already deleted. It may have become a symlink, which must not be followed.
        self._children[self._open_parent(path)].discard(path)
        _delete(f"{self.root}/{path}")
        gone = list(self._below(path))
        for each in gone:
            self._children.pop(each, None)
            if entry := self._entries.pop(each, None):
                self._links[entry.node].discard(each)
        return gone

    def _create(self, path: str, entry: Entry) -> None:
        real = f"{self.root}/{path}"
        self._children[self._open_parent(path)].add(path)
        if entry.is_folder:
            os.mkdir(real, stat.S_IRWXU)
            self._unsettled.add(path)
            self._watcher.watch(real, path, is_folder=True)
            return
        if twins := self._links[entry.node]:
            os.link(f"{self.root}/{next(iter(twins))}", real, follow_symlinks=False)
        else:
            if entry.is_file:
                self._write(real, os.O_CREAT | os.O_EXCL, Entry(0, 0, 0), entry)
            elif stat.S_ISLNK(entry.mode):
                os.symlink(entry.target, real)
            else:
                os.mknod(real, entry.mode)
            self._watcher.watch(real, entry.node, is_folder=False)
            _set_metadata(real, entry)
        twins.add(path)

    def _update(self, path: str, old: Entry, new: Entry) -> None:
        real = f"{self.root}/{path}"
        if new.is_folder:
            self._unsettled.add(path)
            return
        # A write leaves a plain file's mode alone, but takes away set-user-id bits and capabilities.
        stays_plain = old.mode == new.mode and new.mode & _SPECIAL == stat.S_IWUSR and old.traits == new.traits == PLAIN
        if old.content.key != new.content.key:
            if not stays_plain:
                os.chmod(real, stat.S_IWUSR)
            self._write(real, 0, old, new)
        if stays_plain and new.is_file:
            os.utime(real, ns=(new.mtime, new.mtime))
        else:
            _set_metadata(real, new)

    def _write(self, real: str, flags: int, old: Entry, new: Entry) -> None:
        file = host.open_file(real, os.O_WRONLY | getattr(os, "O_NOFOLLOW", 0) | flags)
        try:
            self._store.patch(file, old.content, new.content)
        finally:
            os.close(file)


def _can_become(old: Entry, new: Entry) -> bool:
    """Return whether the file can be changed in place from `old` to `new`, rather than deleted and made again."""
    same_kind = stat.S_IFMT(old.mode) == stat.S_IFMT(new.mode) and old.target == new.target
    return same_kind and (old.is_folder or old.node == new.node)


def _set_metadata(real: str, entry: Entry) -> None:
    """Give a real file the owner, attributes, times and permissions of the entry."""
    try:
        file_attributes.apply(real, entry.traits)
    except OSError as error:
        raise Unknown(f"cannot give {real} the owner and attributes that it had: {error.strerror}") from None
    os.utime(real, ns=(entry.mtime, entry.mtime), follow_symlinks=os.utime not in os.supports_follow_symlinks)
    if not stat.S_ISLNK(entry.mode):
        os.chmod(real, stat.S_IMODE(entry.mode))


def _delete(real: str) -> None:
    try:
        os.unlink(real)
    except IsADirectoryError:
        ledger.remove_folder(Path(real))
    except PermissionError:  # macOS and Windows raise this for a folder, and Windows for a read-only file too.
        if os.path.islink(real):
            raise
        if os.path.isdir(real):
            ledger.remove_folder(Path(real))
        else:
            os.chmod(real, stat.S_IWUSR)
            os.unlink(real)
    except FileNotFoundError:
        return
