"""An in-memory file system that tracks which changes are synced to the disk and which could still be lost."""

import stat
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from harness import trace
from harness.sweep.model.content import EMPTY, Content, Read, Store
from harness.sweep.model.image import Entry, Image
from harness.sweep.model.operations import Operation


class Unsynced(NamedTuple):
    """A change that a power cut could undo: to a file's content, or to one name in a folder."""

    index: int  # type: ignore[assignment]
    """The index of the operation that made the change."""
    content: Content = EMPTY
    """The file's content before this change."""
    name: str = ""
    """The name that changed, if this is a change to a folder. It led to `old` before, and leads to `new` afterwards."""
    old: "Node | None" = None
    new: "Node | None" = None


@dataclass(eq=False, slots=True)
class Node:
    """A file, folder or symlink, whichever names it has. This is the model's inode."""

    entry: Entry
    synced: Content
    """The file's content as of its last fsync."""
    names: dict[str, "Node"] = field(default_factory=dict)
    synced_names: dict[str, "Node"] = field(default_factory=dict)
    unsynced: list[Unsynced] = field(default_factory=list)

    def position(self, index: int) -> int:
        """Return the position in `unsynced` of the change that the operation with this index made."""
        return bisect_left(self.unsynced, index, key=attrgetter("index"))

    def version(self, kept: int) -> Content:
        """Return the file's content after the first `kept` of its unsynced changes."""
        return self.unsynced[kept].content if kept < len(self.unsynced) else self.entry.content


class LostChanges(NamedTuple):
    """Says which unsynced changes a `LossView` leaves out: those to file data, those to names in folders, or both."""

    data: bool = False
    names: bool = False


class LossView:
    """Maintains the image that a crash would leave if it lost the unsynced changes that a `LostChanges` names."""

    def __init__(self, image: Image, places: Mapping[Node, str], loss: LostChanges) -> None:
        self.image = image
        self.loses_data, self.loses_names = loss
        self._first_places = places
        self._places: dict[Node, set[str]] = {}

    def places(self, node: Node) -> set[str]:
        """Return the paths that lead to the node in this view. A file with hard links has several."""
        if node not in self._places:
            self._places[node] = {self._first_places[node]} if node in self._first_places else set()
        return self._places[node]

    def entry(self, node: Node) -> Entry:
        return node.entry._replace(content=node.synced) if self.loses_data and node.unsynced else node.entry

    def refresh(self, node: Node) -> None:
        """Update the image after the node's content or metadata has changed."""
        for path in filter(None, self.places(node)):
            self.image = self.image.put(path, self.entry(node))

    def rebind(self, folder: Node, name: str, old: Node | None, new: Node | None) -> None:
        """Update the image after a name in the folder has stopped leading to `old` and started leading to `new`."""
        for parent in list(self.places(folder)):
            path = join(parent, name)
            if old:
                self._detach(path, old)
            if new:
                self._attach(path, new)

    def listing(self, node: Node) -> dict[str, Node]:
        return node.synced_names if self.loses_names else node.names

    def _attach(self, path: str, node: Node) -> None:
        waiting = [(path, node)]
        while waiting:
            path, node = waiting.pop()
            if any(path.startswith(f"{place}/") for place in self.places(node)):
                continue  # Losing a rename can put a folder inside itself.
            self.places(node).add(path)
            self.image = self.image.put(path, self.entry(node))
            waiting += [(f"{path}/{name}", inner) for name, inner in reversed(self.listing(node).items())]

    def _detach(self, path: str, node: Node) -> None:
        waiting = [(path, node)]
        while waiting:
            path, node = waiting.pop()
            if path in self.places(node):
                self.places(node).remove(path)
                self.image = self.image.put(path, None)
                waiting += [(f"{path}/{name}", inner) for name, inner in reversed(self.listing(node).items())]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


class Model:
    """The sandbox's file system at one point of a recorded run. `apply` moves it forward by one operation."""

    def __init__(
        self, start: Image, inodes: Mapping[int, str], store: Store, read: Read, losses: Collection[LostChanges] = ()
    ) -> None:
        """Start from the image `start`, and maintain a view for each of `losses`.

        `inodes` maps each inode number that the operations use to a path in `start`. `read` supplies the data of
        writes.
        """
        self._store, self._read = store, read
        self.root = Node(Entry(-1, stat.S_IFDIR, 0), EMPTY)
        places, further_links = {self.root: ""}, []
        by_path, by_number = {"": self.root}, dict[int, Node]()
        for path, entry in sorted(start.items()):
            node = by_path[path] = by_number.get(entry.node) or Node(entry, entry.content)
            by_number[entry.node] = node
            parent, _, name = path.rpartition("/")
            by_path[parent].names[name] = by_path[parent].synced_names[name] = node
            if places.setdefault(node, path) != path:
                further_links.append((node, path))
        self._next_node = max(by_number, default=0) + 1
        self._inodes = {inode: by_path[path] for inode, path in inodes.items() if path in by_path}
        self.losing = {loss: LossView(start, places, loss) for loss in (LostChanges(), *losses)}
        self.views, self.live = list(self.losing.values()), self.losing[LostChanges()]
        for view in self.views:
            for node, path in further_links:
                view.places(node).add(path)
        self.dirty_files: dict[Node, None] = {}
        """The files that have unsynced changes, as an ordered set. The one that changed last is at the end."""
        self.dirty_folders: dict[Node, None] = {}
        """The folders that have unsynced changes, in the same kind of order."""
        self.unsynced_edits: OrderedDict[int, Node] = OrderedDict()
        """Maps the index of each operation whose change to file data is not yet synced to the file that it changed."""
        self.unsynced_names: OrderedDict[int, dict[Node, None]] = OrderedDict()
        """Maps the index of each operation whose change to names is not yet synced to the folders that need an fsync.
        """
        self.changes_to: dict[tuple[Node, str], list[int]] = {}
        """Maps a folder and a name in it to the indexes of the unsynced operations that changed that name."""

    def node_of(self, operation: Operation) -> Node | None:
        return self._inodes.get(operation.inode)

    def find(self, path: str) -> Node | None:
        node: Node | None = self.root
        for name in path.split("/") if path else []:
            node = node.names.get(name) if node else None
        return node

    def synced_by(self, operation: Operation) -> list[Node]:
        """Return the files and folders whose unsynced changes this fsync or sync operation would make safe."""
        nodes = [self.node_of(operation)] if operation.inode else [*self.dirty_files, *self.dirty_folders]
        return [node for node in nodes if node and node.unsynced]

    def apply(self, index: int, operation: Operation) -> None:
        """Apply one operation, and ignore it if it concerns a file that the model does not know.

        If such an operation mattered, the recorder notices that the model's last image differs from the real sandbox.
        """
        kind, node = operation.kind, self.node_of(operation)
        if kind == trace.CREATE:
            entry = Entry(self._next_node, operation.mode, operation.mtime, EMPTY, operation.other, operation.traits)
            self._next_node += 1
            node = self._inodes[operation.inode] = Node(entry, EMPTY)
            self._name(index, operation, operation.path, node)
        elif kind == trace.REMOVE:
            self._name(index, operation, operation.path, None)
        elif kind in (trace.RENAME, trace.EXCHANGE):
            moved, displaced = self.find(operation.path), self.find(operation.other)
            self._name(index, operation, operation.path, displaced if kind == trace.EXCHANGE else None)
            self._name(index, operation, operation.other, moved)
        elif kind == trace.SYNC:
            for each in self.synced_by(operation):
                self._sync(each)
        elif node and kind == trace.LINK:
            self._name(index, operation, operation.path, node)
        elif node and kind in (*trace.ACCESS_CHANGES, trace.TOUCH):
            traits = node.entry.traits if kind == trace.TOUCH else operation.traits
            node.entry = node.entry._replace(mode=operation.mode, mtime=operation.mtime, traits=traits)
            self._refresh(node)
        elif node and kind in trace.CONTENT_CHANGES:
            self._change_content(index, operation, node)

    def edited(self, content: Content, operation: Operation, length: int | None = None) -> Content:
        """Return the content after a write or truncation. With `length`, only that many bytes of a write are made."""
        if operation.kind == trace.TRUNCATE:
            return self._store.truncate(content, operation.number)
        return self._store.write(
            content if operation.kind == trace.WRITE else self._store.truncate(content, operation.length),
            operation.number,
            operation.length if length is None else length,
            lambda count, offset: self._read(count, operation.data_at + offset),
        )

    def _change_content(self, index: int, operation: Operation, node: Node) -> None:
        before = node.entry.content
        node.entry = node.entry._replace(
            content=self.edited(before, operation), mode=operation.mode, mtime=operation.mtime
        )
        if not operation.flags & trace.DURABLE:
            node.unsynced.append(Unsynced(index, before))
            self.unsynced_edits[index] = node
            self.dirty_files.pop(node, None)
            self.dirty_files[node] = None
        elif operation.kind == trace.WRITE and node.unsynced and before.weight:
            # O_SYNC makes this write safe, but not earlier writes that were made through another descriptor.
            node.unsynced = [each._replace(content=self.edited(each.content, operation)) for each in node.unsynced]
            node.synced = node.unsynced[0].content
        else:
            self._sync(node)
        self._refresh(node)

    def _name(self, index: int, operation: Operation, path: str, new: Node | None) -> None:
        """Make `path` lead to the node `new`, or remove the name if `new` is None."""
        parent, _, name = path.rpartition("/")
        if not name or not (folder := self.find(parent)):
            return
        old = folder.names.get(name)
        _bind(folder.names, name, new)
        folder.entry = folder.entry._replace(mtime=max(operation.mtime, folder.entry.mtime))
        for view in self.views:
            view.refresh(folder)
            if not view.loses_names:
                view.rebind(folder, name, old, new)
        if operation.flags & trace.DURABLE:
            if saved := self.changes_to.pop((folder, name), None):
                folder.unsynced = [each for each in folder.unsynced if each.name != name]
                self._forget_names(folder, set(saved) - {each.index for each in folder.unsynced})
            self._sync_name(folder, name)
        else:
            folder.unsynced.append(Unsynced(index, name=name, old=old, new=new))
            self.unsynced_names.setdefault(index, {})[folder] = None
            self.changes_to.setdefault((folder, name), []).append(index)
            self.dirty_folders.pop(folder, None)
            self.dirty_folders[folder] = None

    def undo_name(self, folder: Node, change: Unsynced) -> None:
        """Undo a change to one entry of a folder, unless that entry has changed again since.

        The views that already leave out unsynced changes to folders need no update.
        """
        if folder.names.get(change.name) is change.new:
            _bind(folder.names, change.name, change.old)
            for view in self.views:
                if not view.loses_names:
                    view.rebind(folder, change.name, change.new, change.old)

    def _sync(self, node: Node) -> None:
        for name in {each.name for each in node.unsynced if each.name}:
            self._sync_name(node, name)
            del self.changes_to[node, name]
        self._forget_names(node, {each.index for each in node.unsynced if each.name})
        for each in node.unsynced:
            self.unsynced_edits.pop(each.index, None)
        node.synced, node.unsynced = node.entry.content, []
        self.dirty_files.pop(node, None)
        self.dirty_folders.pop(node, None)
        self._refresh(node)

    def _forget_names(self, folder: Node, indexes: Iterable[int]) -> None:
        for index in indexes:
            del self.unsynced_names[index][folder]
            if not self.unsynced_names[index]:
                del self.unsynced_names[index]

    def _sync_name(self, folder: Node, name: str) -> None:
        old, new = folder.synced_names.get(name), folder.names.get(name)
        if old is not new:
            _bind(folder.synced_names, name, new)
            for view in self.views:
                if view.loses_names:
                    view.rebind(folder, name, old, new)

    def _refresh(self, node: Node) -> None:
        for view in self.views:
            view.refresh(node)

    def holding(self, node: Node, content: Content, view: LossView | None = None) -> Image:
        """Return a view's image with one file's content replaced. The default view loses nothing."""
        view = view or self.live
        image = view.image
        for path in view.places(node):
            image = image.put(path, node.entry._replace(content=content))
        return image


def _bind(names: dict[str, Node], name: str, node: Node | None) -> None:
    if node:
        names[name] = node
    else:
        names.pop(name, None)
