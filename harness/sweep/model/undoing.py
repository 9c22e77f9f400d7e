"""Builds images in which chosen unsynced changes to folders are lost.

Changes to different names reach the disk independently. Changes to one name reach it in order, and a rename reaches it
as a whole. There is one exception, seen on Btrfs: a new file can appear under a later name although its earlier names
never reached the disk.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping

from harness.sweep.model.content import Content
from harness.sweep.model.filesystem import LossView, Model, Node, Unsynced, join
from harness.sweep.model.image import Image

Listings = dict[Node, dict[str, Node | None]]
"""Maps a folder to the names to override in it, and each name to its new node. None removes the name."""


def changes_by(model: Model, index: int) -> Iterator[tuple[Node, Unsynced]]:
    """Yield the unsynced changes to names that the operation with this index made, each with its folder."""
    for folder in model.unsynced_names.get(index, ()):
        at = folder.position(index)
        yield from ((folder, each) for each in folder.unsynced[at : at + 2] if each.index == index)


def tied(model: Model, indexes: Iterable[int], *, later: bool = True, most: int | None = None) -> frozenset[int]:
    """Return these operations plus the later ones on the same names, which must be lost if these are lost.

    With `later=False`, add the earlier ones instead, which must be kept if these are kept. The result is empty if it
    would have more than `most` members.
    """
    found = set(indexes)
    waiting = list(found)
    while waiting:
        index = waiting.pop()
        for folder, change in changes_by(model, index):
            chain = model.changes_to[folder, change.name]
            at = bisect_right(chain, index) if later else bisect_left(chain, index) - 1
            if 0 <= at < len(chain) and chain[at] not in found:
                found.add(chain[at])
                waiting.append(chain[at])
        if most and len(found) > most:
            return frozenset()
    return frozenset(found)


def with_rest_of_folders(model: Model, indexes: Iterable[int]) -> frozenset[int]:
    """Return these operations plus all later unsynced operations in the same folders.

    This is what a file system loses if it writes each folder's changes in order.
    """
    found, taken_from = set(indexes), dict[Node, int]()
    waiting = list(found)
    while waiting:
        index = waiting.pop()
        for folder in model.unsynced_names.get(index, ()):
            at, end = folder.position(index), taken_from.get(folder, len(folder.unsynced))
            taken_from[folder] = min(at, end)
            new = {each.index for each in folder.unsynced[at:end]} - found
            found |= new
            waiting += new
    return frozenset(found)


def without(model: Model, lost_names: Collection[int], contents: Mapping[Node, Content]) -> Image:
    """Return the current image with the operations in `lost_names` undone, and the files in `contents` replaced."""
    listings: Listings = {}
    for index in sorted(lost_names, reverse=True):
        for folder, change in changes_by(model, index):
            listings.setdefault(folder, {})[change.name] = change.old
    return _overlaid(model, model.live, listings, contents)


def with_only(model: Model, kept_names: Collection[int], nameless: LossView) -> Image:
    """Return the image in which, of all unsynced changes to names, only the operations in `kept_names` survive.

    `nameless` is the view that loses all unsynced changes to names.
    """
    listings: Listings = {}
    for index in sorted(kept_names):
        for folder, change in changes_by(model, index):
            listings.setdefault(folder, {})[change.name] = change.new
    return _overlaid(model, nameless, listings, {})


def with_only_new_name(model: Model, index: int, nameless: LossView) -> Image:
    """Return the image of `nameless`, a view that loses all unsynced names, plus the new name that a rename gave.

    The name is added only if the view has the file under no other name.
    """
    listings: Listings = {
        folder: {change.name: change.new}
        for folder, change in changes_by(model, index)
        if change.new and not nameless.places(change.new) and model.changes_to[folder, change.name][0] == index
    }
    return _overlaid(model, nameless, listings, {})


def _overlaid(model: Model, view: LossView, listings: Listings, contents: Mapping[Node, Content]) -> Image:
    """Return the view's image with some names overridden by `listings`, and some files' data by `contents`."""
    image = view.image
    tops = [place for node in contents for place in view.places(node)]
    for folder, listing in listings.items():
        for parent in view.places(folder):
            for name in listing:
                tops.append(join(parent, name))
                for path, _ in _below(view, tops[-1], view.listing(folder).get(name), {}):
                    image = image.put(path, None)
    for top in sorted(tops):
        *above, found = _way_to(model, view, top, listings)
        for path, node in _below(view, top, found, listings, tuple(above)):
            entry = view.entry(node)
            image = image.put(path, entry._replace(content=contents.get(node, entry.content)))
    return image


def _way_to(model: Model, view: LossView, path: str, listings: Listings) -> list[Node | None]:
    """Return the nodes from the root down to `path`. The last item is None if the path leads nowhere."""
    way: list[Node | None] = [model.root]
    for name in path.split("/"):
        if not (node := way[-1]) or node in way[:-1]:  # Losing a rename can put a folder inside itself.
            return [None]
        way.append(listings.get(node, {}).get(name, view.listing(node).get(name)))
    return way


def _below(
    view: LossView, path: str, node: Node | None, listings: Listings, above: tuple[Node | None, ...] = ()
) -> Iterator[tuple[str, Node]]:
    """Yield the node and everything below it, with their paths. `above` lists its ancestors, to stop at a cycle."""
    waiting = [(path, node, above)]
    while waiting:
        path, node, above = waiting.pop()
        if node and node not in above:
            yield path, node
            if names := {**view.listing(node), **listings.get(node, {})}:
                way = (*above, node)
                waiting += [(f"{path}/{name}", inner, way) for name, inner in reversed(names.items())]
