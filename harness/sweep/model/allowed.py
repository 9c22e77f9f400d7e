"""Decides whether a power cut could have left a given image, and what it must have lost to do so.

The faults generate only some of the states that the model allows, but this module accepts all of them. It is used to
compare the model with real file systems, and to explain the states that they leave.
"""

from typing import NamedTuple

from harness.sweep.model.content import BLOCK, Content, Store
from harness.sweep.model.filesystem import Model, Node, join
from harness.sweep.model.image import Image
from harness.sweep.model.landing import SECTOR


class Losses(NamedTuple):
    """The changes that a power cut lost."""

    names: frozenset[int]
    """The indexes of the operations whose changes to folders were lost."""
    contents: dict[Node, Content]
    """The content that was left on the disk, for each file that lost data."""


def could_hold(node: Node, content: Content, store: Store) -> bool:
    """Return whether a power cut could leave the file with this content.

    The size must lie between the smallest and the largest that the file had since its last fsync, and each sector must
    hold what it held at some moment since then.
    """
    versions = [node.version(position) for position in range(len(node.unsynced), -1, -1)]
    if any(content.key == each.key for each in versions):
        return True
    if not min(each.size for each in versions) <= content.size <= max(each.size for each in versions):
        return False
    for index, block, _ in content.blocks.differences(versions[0].blocks):
        length = min(BLOCK, content.size - index * BLOCK)
        held = store.read(block).ljust(length, b"\0")
        unexplained = set(range(0, length, SECTOR))
        for earlier in {each.blocks.get(index) for each in versions} if unexplained else []:
            was = store.read(earlier).ljust(length, b"\0")[:length]
            unexplained -= {at for at in unexplained if was[at : at + SECTOR] == held[at : at + SECTOR]}
        if unexplained:
            return False
    return True


def losses_in(image: Image, model: Model, store: Store) -> Losses | None:
    """Return the smallest loss that turns the model's files into this image, or None if no power cut could."""
    inside: dict[str, set[str]] = {}
    for path, _ in image.items():
        folder, _, name = path.rpartition("/")
        inside.setdefault(folder, set()).add(name)
    lost: frozenset[int] = frozenset()
    doubtful: set[int] = set()
    """The operations that put a folder where another folder had been. The image may show either of the two folders."""

    def match(node: Node | None, path: str, above: tuple[Node, ...]) -> Losses | None:
        """Return the loss that makes `node` look like the image's entry at `path`, or None if there is no such loss."""
        entry = image.get(path)
        if not node or node in above or not entry:
            return None if entry or (node and node not in above) else Losses(frozenset(), {})
        if (entry.substance[0], entry.target) != (node.entry.substance[0], node.entry.target):
            return None
        if entry.is_folder:
            return match_folder(node, path, above)
        if entry.content.key == node.entry.content.key:
            return Losses(frozenset(), {})
        return Losses(frozenset(), {node: entry.content}) if could_hold(node, entry.content, store) else None

    def match_folder(folder: Node, path: str, above: tuple[Node, ...]) -> Losses | None:
        """Return what a power cut must lose to leave `folder` as `image` has it at `path`, or None if no loss would.

        For each name in the folder, keep as many unsynced changes as possible. `above` holds the folder's ancestors.
        """
        names, contents = set[int](), dict[Node, Content]()
        for name in {*folder.names, *inside.get(path, ()), *(each.name for each in folder.unsynced)}:
            changes = [each for each in folder.unsynced if each.name == name]
            bound = [folder.synced_names.get(name), *(each.new for each in changes)]
            most = next((at for at, each in enumerate(changes) if each.index in lost), len(changes))
            for kept in range(most, -1, -1):
                if found := match(bound[kept], join(path, name), (*above, folder)):
                    # A file that never reached the disk under this name may still be there under a later name.
                    undone = [*changes[kept : kept + 1], *(each for each in changes[kept + 1 :] if each.new)]
                    names |= found.names | {each.index for each in undone}
                    contents |= found.contents
                    if found.names and any(each and each.entry.is_folder for each in bound[:kept]):
                        doubtful.add(changes[kept - 1].index)
                    break
            else:
                return None
        return Losses(frozenset(names), contents)

    # A rename is lost as a whole. If one of its two names lost it, the other name must be matched again without it.
    # So the match is repeated until it needs no further loss.
    guesses, met = [lost], {lost}
    while guesses:
        lost = guesses.pop()
        if not (found := match_folder(model.root, "", ())):
            continue
        if found.names <= lost:
            return found._replace(names=lost)
        new = [each for each in [*(lost | {index} for index in doubtful), lost | found.names] if each not in met]
        met.update(new)
        guesses += new
    return None
