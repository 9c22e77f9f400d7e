"""Images in which a chosen part of what was not synced is lost.

Changes to different names are independent of each other. Those to one name land in order, and a rename lands whole;
but a file that is new can land under a later name without its earlier ones, as it does on Btrfs.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping

from harness.sweep.model.content import Content
from harness.sweep.model.filesystem import LossView, Model, Node, Unsynced, join
from harness.sweep.model.image import Image

Listings = dict[Node, dict[str, Node | None]]
"""For each folder, the names that lead elsewhere than they do in a view."""


def changes_by(model: Model, index: int) -> Iterator[tuple[Node, Unsynced]]:
    """The names that this operation changed and that are not yet synced, each with its folder."""
    for folder in model.unsynced_names.get(index, ()):
        at = folder.position(index)
        yield from ((folder, each) for each in folder.unsynced[at : at + 2] if each.index == index)


def tied(model: Model, indexes: Iterable[int], *, later: bool = True, most: int | None = None) -> frozenset[int]:
    """With the later operations on the same names, which are lost with these; or the earlier ones, which they need.

    Empty if that makes more than `most`.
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
    """With all that their folders did afterwards: what is lost where each folder's changes land in order."""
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
    """The live image, had these operations on names been lost, and with these files holding something else."""
    listings: Listings = {}
    for index in sorted(lost_names, reverse=True):
        for folder, change in changes_by(model, index):
            listings.setdefault(folder, {})[change.name] = change.old
    return _overlaid(model, model.live, listings, contents)


def with_only(model: Model, kept_names: Collection[int], nameless: LossView) -> Image:
    """The image of a view that loses names, had these operations on names landed after all."""
    listings: Listings = {}
    for index in sorted(kept_names):
        for folder, change in changes_by(model, index):
            listings.setdefault(folder, {})[change.name] = change.new
    return _overlaid(model, nameless, listings, {})


def with_only_new_name(model: Model, index: int, nameless: LossView) -> Image:
    """As `with_only`, for the second half of a rename alone, where the view has the file under no name."""
    listings: Listings = {
        folder: {change.name: change.new}
        for folder, change in changes_by(model, index)
        if change.new and not nameless.places(change.new) and model.changes_to[folder, change.name][0] == index
    }
    return _overlaid(model, nameless, listings, {})


def _overlaid(model: Model, view: LossView, listings: Listings, contents: Mapping[Node, Content]) -> Image:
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
    way: list[Node | None] = [model.root]
    for name in path.split("/"):
        if not (node := way[-1]) or node in way[:-1]:  # stale listings can put a folder inside itself
            return [None]
        way.append(listings.get(node, {}).get(name, view.listing(node).get(name)))
    return way


def _below(
    view: LossView, path: str, node: Node | None, listings: Listings, above: tuple[Node | None, ...] = ()
) -> Iterator[tuple[str, Node]]:
    waiting = [(path, node, above)]
    while waiting:
        path, node, above = waiting.pop()
        if node and node not in above:
            yield path, node
            if names := {**view.listing(node), **listings.get(node, {})}:
                way = (*above, node)
                waiting += [(f"{path}/{name}", inner, way) for name, inner in reversed(names.items())]
