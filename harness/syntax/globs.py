"""Finds files by glob pattern, and matches such patterns against stored paths.

Wildcards match dotfiles too, and `**` follows no symlink. wcmatch translates the patterns, but this module lists the
folders itself: wcmatch takes an unreadable folder for an empty one, which would let `count: 0` pass.
"""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePath

_MAGIC = re.compile(r"[*?[]")
_ESCAPED = re.compile(r"\[([*?[])\]")
_SPECIAL_ONLY_TO_WCMATCH = re.compile(r"\\|(?<=\[)[\^:]")
"""Matches characters that are ordinary in our globs, as in Python's `fnmatch`, but not in those of wcmatch.

wcmatch reads a backslash as an escape, `[^a]` as "anything but a", and `[[:alpha:]]` as any letter.
"""


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _exists(path: str) -> bool:
    """Return whether the path exists, even as a broken symlink. Raise PermissionError if that cannot be known."""
    try:
        os.lstat(path)
    except PermissionError:
        raise
    except OSError:
        return False
    return True


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    """Yield every entry below a folder, without following symlinks. Folders that vanish meanwhile are skipped."""
    folders = [folder]
    while folders:
        for entry in _entries(folders.pop()):
            yield entry
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)


@dataclass(frozen=True)
class Glob:
    pattern: str

    @classmethod
    def exactly(cls, path: str) -> "Glob":
        """Return a glob that matches only this path, even if the path contains characters such as `*`."""
        return cls(glob.escape(path))

    def __str__(self) -> str:
        return _ESCAPED.sub(r"\1", self.pattern)

    def find(self, base: Path) -> list[Path]:
        """Return the existing paths that match, sorted by name. A relative pattern starts at `base`."""
        top, parts = _start(str(base), self.pattern)
        paths = {top}
        for index, part in enumerate(parts, 1):
            paths = {found for path in paths for found in _step(path, part, last=index == len(parts))}
        return [Path(path) for path in sorted(paths) if _exists(path)]

    def top(self, base: Path) -> str:
        """Return the part of the absolute pattern that comes before the first wildcard."""
        return _start(str(base), self.pattern)[0]

    def through_links(self, base: Path) -> list["Glob"]:
        """Return this glob, and one more for each symlinked folder that it passes through.

        Each added glob is the rest of the pattern, starting from the real path of the symlink's target.
        """
        globs, paths, parts = [self], {"/"}, _split(str(base), self.pattern)
        for index, part in enumerate(parts[:-1], 1):
            paths = {found for path in paths for found in _step(path, part, last=False)}
            for link in sorted(filter(os.path.islink, paths)):
                globs.append(Glob(os.path.join(glob.escape(os.path.realpath(link)), *parts[index:])))
        return globs

    def matches(self, path: str, base: Path) -> bool:
        """Return whether the glob matches this absolute path, which need not exist."""
        return bool(_compile(PurePath(*_split(str(base), self.pattern)).as_posix()).match(path))

    def covering(self, base: Path) -> re.Pattern[str]:
        """Return a regex that matches an absolute path if the glob matches that path or a folder above it."""
        return _covering(str(base), self.pattern)


def _split(base: str, pattern: str) -> tuple[str, ...]:
    """Return the components of the absolute pattern. The first component is the root or a drive."""
    return PurePath(os.path.normpath(os.path.join(glob.escape(base), pattern))).parts


@lru_cache
def _start(base: str, pattern: str) -> tuple[str, tuple[str, ...]]:
    """Split the absolute pattern into the path before the first wildcard, and the components from there on."""
    root, *parts = _split(base, pattern)
    plain = list(takewhile(_is_plain, parts))
    return os.path.join(root, *(_ESCAPED.sub(r"\1", part) for part in plain)), tuple(parts[len(plain) :])


@lru_cache
def _covering(base: str, pattern: str) -> re.Pattern[str]:
    path = PurePath(*_split(base, pattern))
    if path.name == "**":  # This names everything below a folder, but not the folder itself.
        path = path.with_name("*")
    return _compile(path.as_posix(), (path / "**").as_posix())


def _is_plain(part: str) -> bool:
    """Return whether a component of a pattern has no wildcard."""
    return not _MAGIC.search(_ESCAPED.sub("", part))


def _step(folder: str, part: str, *, last: bool) -> Sequence[str]:
    """Return the paths that one component of a pattern leads to from a folder."""
    if part == "**":
        below = [entry.path for entry in walk(folder) if last or entry.is_dir(follow_symlinks=False)]
        return below if last else [folder, *below]
    if _is_plain(part):
        return [os.path.join(folder, _ESCAPED.sub(r"\1", part))]
    matches = _compile(part).match
    return [entry.path for entry in _entries(folder) if matches(entry.name)]


@lru_cache
def _compile(*patterns: str) -> re.Pattern[str]:
    """Return a regex that matches a path if any of the patterns does."""
    # wcmatch takes about 20 ms to import, and most commands use this module only to list folders.
    import wcmatch.glob

    flags = wcmatch.glob.GLOBSTAR | wcmatch.glob.DOTGLOB
    escaped = [_SPECIAL_ONLY_TO_WCMATCH.sub(r"\\\g<0>", each) for each in patterns]
    regexes, _ = wcmatch.glob.translate(escaped, flags=flags)
    # Up to its version 13.0, wcmatch ends a regex with `$`, which also matches before a name's final line break.
    return re.compile(rf"(?:{'|'.join(regexes)})\Z")
