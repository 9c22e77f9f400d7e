"""Globs that include dotfiles, whose `**` follows no symlink, and that also match a stored listing."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePath

import wcmatch.glob

_FLAGS = wcmatch.glob.GLOBSTAR | wcmatch.glob.DOTGLOB
_MAGIC = re.compile(r"[*?[]")
_ESCAPED = re.compile(r"\[([*?[])\]")


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _is_there(path: str) -> bool:
    """A folder that may not be searched raises: nobody knows what is in it."""
    try:
        os.lstat(path)
    except PermissionError:
        raise
    except OSError:
        return False
    return True


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    """Everything below a folder. What a live app removes meanwhile is passed over."""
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
        return cls(glob.escape(path))

    def __str__(self) -> str:
        return _ESCAPED.sub(r"\1", self.pattern)

    def find(self, base: Path) -> list[Path]:
        """What is there now, in name order. A relative pattern starts at `base`."""
        top, parts = _start(str(base), self.pattern)
        paths = {top}
        for index, part in enumerate(parts, 1):
            paths = {found for path in paths for found in _step(path, part, last=index == len(parts))}
        return [Path(path) for path in sorted(paths) if _is_there(path)]

    def top(self, base: Path) -> str:
        """Its path up to the first wildcard."""
        return _start(str(base), self.pattern)[0]

    def through_links(self, base: Path) -> list["Glob"]:
        """Itself, and for each linked folder on its way, the rest of it from where that really is."""
        globs, paths, parts = [self], {"/"}, _split(str(base), self.pattern)
        for index, part in enumerate(parts[:-1], 1):
            paths = {found for path in paths for found in _step(path, part, last=False)}
            for link in sorted(filter(os.path.islink, paths)):
                globs.append(Glob(os.path.join(glob.escape(os.path.realpath(link)), *parts[index:])))
        return globs

    def covering(self, base: Path) -> re.Pattern[str]:
        """Its `match` takes an absolute path that the glob names, or that lies in a folder it names."""
        return _covering(str(base), self.pattern)


def _split(base: str, pattern: str) -> tuple[str, ...]:
    return PurePath(os.path.normpath(os.path.join(glob.escape(base), pattern))).parts


@lru_cache
def _start(base: str, pattern: str) -> tuple[str, tuple[str, ...]]:
    """The path up to the first wildcard, and the parts from there on."""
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
    return not _MAGIC.search(_ESCAPED.sub("", part))


def _step(folder: str, part: str, *, last: bool) -> Sequence[str]:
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
    # In our globs a backslash is an ordinary character, whereas wcmatch reads it as an escape.
    regexes, _ = wcmatch.glob.translate([each.replace("\\", "\\\\") for each in patterns], flags=_FLAGS)
    return re.compile("|".join(regexes))
