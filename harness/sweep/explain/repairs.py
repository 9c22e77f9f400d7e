"""Edits a state to undo one suspected cause. If the recovery then passes, that cause is proved."""

from collections.abc import Iterable

from harness.sweep.model.image import Image

_NEW_NODES = -(1 << 32)
"""Inode numbers for restored files count down from here, far from any number that the model uses."""


def is_within(path: str, top: str) -> bool:
    return path == top or path.startswith(f"{top}/")


def _with_all_below(image: Image, top: str) -> list[str]:
    entry = image.get(top)
    if entry and entry.is_folder:
        return [path for path, _ in image.items() if is_within(path, top)]
    return [top] if entry else []


def without(image: Image, tops: Iterable[str]) -> Image:
    for top in tops:
        for path in _with_all_below(image, top):
            image = image.put(path, None)
    return image


def as_in(other: Image, image: Image, paths: Iterable[str]) -> Image:
    """Return `image` with these paths, and only these, as they are in `other`."""
    for path in sorted(paths):
        entry, present = other.get(path), image.get(path)
        if not (entry and entry.is_folder and present and present.is_folder):
            image = without(image, [path])
        if not entry:
            continue
        parts = path.split("/")
        for parent in ("/".join(parts[:depth]) for depth in range(1, len(parts))):
            if not ((folder := image.get(parent)) and folder.is_folder):
                image = image.put(parent, other.get(parent))
        # With its old inode number, the file would be a hard link to wherever the original has moved.
        image = image.put(path, entry._replace(node=_NEW_NODES - image.paths.numbers[path]))
    return image


def topmost(paths: Iterable[str]) -> list[str]:
    """Return the paths whose parent folder is not among them."""
    given = set(paths)
    return sorted(path for path in given if path.rpartition("/")[0] not in given)


def holds_nothing(image: Image, top: str) -> bool:
    entries = (image.get(path) for path in _with_all_below(image, top))
    return not any(entry and (entry.content.size or entry.target) for entry in entries)
