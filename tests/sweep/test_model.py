"""The model's rules, on literal histories and against a naive model that copies everything."""

import copy
import os
import random
import stat

import pytest

from harness import trace
from harness.sweep.disk.blocks import FileStore, key_of_file
from harness.sweep.disk.restoring import Restorer, read_image
from harness.sweep.faults.base import survey
from harness.sweep.model import undoing
from harness.sweep.model.allowed import losses_in
from harness.sweep.model.content import EMPTY
from harness.sweep.model.filesystem import LostChanges
from harness.sweep.model.history import History
from harness.sweep.model.image import Entry, Image, Paths
from harness.sweep.model.operations import Operation
from harness.sweep.model.trie import Trie

FILE, FOLDER = stat.S_IFREG | 0o644, stat.S_IFDIR | 0o755


@pytest.fixture
def store(tmp_path):
    with (tmp_path / "blocks").open("w+b") as file:
        yield FileStore(file.fileno())


def bytes_of(content, store):
    held = bytearray(content.size)
    for index, block in content.blocks.items():
        held[index * 8192 : index * 8192 + block.length] = store.read(block)
    return bytes(held)


def plain(image, store):
    return {path: None if entry.is_folder else bytes_of(entry.content, store) for path, entry in image.items()}


class Disk:
    """Makes a history, and keeps beside it the simplest model that there could be."""

    def __init__(self, store):
        self.store, self.operations, self.data, self.seen = store, [], bytearray(), 0
        self.now = {1: {}}
        """By inode: a file's bytes, or a folder's names with their inodes."""
        self.synced = copy.deepcopy(self.now)

    def inode(self, path):
        inode = 1
        for name in filter(None, path.split("/")):
            inode = self.now[inode][name]
        return inode

    def bind(self, path, inode):
        parent, _, name = path.rpartition("/")
        names = self.now[self.inode(parent)]
        names.update({name: inode}) if inode else names.pop(name)

    def add(self, kind, path, **fields):
        self.operations.append(Operation(kind, path, seen=self.seen, **fields))
        return self

    def create(self, path, mode=FILE):
        inode = len(self.now) + 1
        self.now[inode], self.synced[inode] = ({}, {}) if mode == FOLDER else (b"", b"")
        self.bind(path, inode)
        return self.add(trace.CREATE, path, inode=inode, mode=mode)

    def write(self, path, data, at=0, flags=0):
        inode = self.inode(path)
        for held in [self.now, self.synced][: 2 if flags else 1]:
            held[inode] = held[inode][:at].ljust(at, b"\0") + data + held[inode][at + len(data) :]
        self.data += data
        place = {"number": at, "data_at": len(self.data) - len(data), "length": len(data)}
        return self.add(trace.WRITE, path, inode=inode, mode=FILE, flags=flags, **place)

    def truncate(self, path, size):
        inode = self.inode(path)
        self.now[inode] = self.now[inode][:size].ljust(size, b"\0")
        return self.add(trace.TRUNCATE, path, inode=inode, mode=FILE, number=size)

    def rename(self, old, new):
        self.bind(new, self.inode(old))
        self.bind(old, None)
        return self.add(trace.RENAME, old, other=new)

    def link(self, old, new):
        self.bind(new, self.inode(old))
        return self.add(trace.LINK, new, inode=self.inode(old))

    def remove(self, path):
        self.bind(path, None)
        return self.add(trace.REMOVE, path)

    def sync(self, path):
        self.synced[self.inode(path)] = copy.copy(self.now[self.inode(path)])
        return self.add(trace.SYNC, path, inode=self.inode(path))

    def say(self):
        self.seen += 1
        return self

    def flat(self, names, data, inode=1, path="", above=()):
        found = {}
        for name, inner in names[inode].items():
            if isinstance(data[inner], bytes):
                found[path + name] = data[inner]
            elif inner not in (*above, inode):
                found |= {path + name: None, **self.flat(names, data, inner, f"{path}{name}/", (*above, inode))}
        return found

    def churn(self, draw):
        held = self.flat(self.now, self.now)
        files, folders = (
            [path for path in held if held[path] is not None],
            [path for path in held if held[path] is None],
        )
        free = os.path.join(draw.choice(["", *folders]), draw.choice("abcdef"))
        file, folder = draw.choice(files or [None]), draw.choice(folders or [None])
        steps = [lambda: self.sync(draw.choice(["", *held]))] * 2
        if free not in held:
            steps += [lambda: self.create(free), lambda: self.create(free, FOLDER)]
            steps += [lambda: self.link(file, free)] * bool(file)
            steps += [lambda: self.rename(folder, free)] * bool(folder and not free.startswith(folder))
        if file:
            size = draw.choice([0, 5, 8192, 9000, 150_000])
            steps += [lambda: self.write(file, draw.randbytes(draw.choice([1, 700, 10_000])), size)] * 2
            steps += [lambda: self.truncate(file, size), lambda: self.remove(file)]
            if free not in folders and (free not in held or self.inode(free) != self.inode(file)):
                steps.append(lambda: self.rename(file, free))
        draw.choice(steps)()

    def history(self):
        def read(length, offset):
            return bytes(self.data[offset : offset + length])

        return History(
            start=Image(Paths()),
            inodes={1: ""},
            operations=self.operations,
            read=read,
            store=self.store,
            seen_at_end=self.seen,
        )

    def states(self, *faults, counts=bool, since=0):
        _, states = survey(self.history(), faults, counts, since)
        return [(state.fault, state.seen, plain(state.image, self.store)) for state in states]


@pytest.mark.parametrize("seed", range(12))
def test_what_is_lost_is_what_a_naive_model_loses(store, seed):
    disk, draw = Disk(store), random.Random(seed)
    model = disk.history().model(
        losses=[LostChanges(data=True), LostChanges(names=True), LostChanges(data=True, names=True)]
    )
    keys = {}
    for index in range(100):
        disk.churn(draw)
        model.apply(index, disk.operations[index])
        for view in model.views:
            wanted = disk.flat(
                disk.synced if view.loses_names else disk.now, disk.synced if view.loses_data else disk.now
            )
            assert plain(view.image, store) == wanted, f"after {disk.operations[index]}"
            assert keys.setdefault(frozenset(wanted.items()), view.image.key) == view.image.key
        everything = undoing.without(model, range(index + 1), {node: node.synced for node in model.dirty_files})
        assert plain(everything, store) == disk.flat(disk.synced, disk.synced)
    assert len(set(keys.values())) == len(keys)


@pytest.mark.parametrize("seed", range(4))
def test_any_state_is_put_back_whatever_the_last_recovery_did(store, tmp_path, seed):
    disk, draw = Disk(store), random.Random(seed)
    for _ in range(60):
        disk.churn(draw)
    _, states = survey(disk.history(), ["power-strict"], bool)
    root, outside = tmp_path / "root", tmp_path / "outside"
    outside.mkdir()
    (outside / "a").write_text("not ours")
    stage = Restorer(root, store)
    for state in draw.choices(states, k=80):
        stage.put(state.image)
        real = read_image(root, store, state.image.paths)
        assert real.key == state.image.key
        assert all(entry.mtime == state.image.get(path).mtime for path, entry in real.items())
        for path in draw.sample(paths := sorted(root.rglob("*")), min(len(paths), 2)):
            if os.path.lexists(path) and path.resolve() == path:
                disturb(path, draw, outside)
    stage.close()
    assert (outside / "a").read_text() == "not ours"


def disturb(path, draw, outside):
    away = outside.with_name(f"away-{draw.random()}")
    match draw.randrange(4), path.is_file():
        case 0, _:
            path.rename(away)
            path.symlink_to(outside)
        case 1, _:
            path.chmod(0o700)
        case 2, True:
            away.hardlink_to(path)
            away.write_text("through another name")
            away.unlink()
        case _, True:
            path.write_text("changed")
        case _:
            (path / "new" / "deep").mkdir(parents=True, exist_ok=True)


def test_a_state_that_is_put_back_leaves_untouched_files_alone(store, tmp_path):
    still = Image(Paths()).put("still", Entry(1, FILE, 5))
    stage = Restorer(tmp_path / "root", store)
    stage.put(still)
    before = (tmp_path / "root/still").stat()
    stage.put(still.put("other", Entry(2, FILE, 5)))
    stage.close()
    assert (tmp_path / "root/still").stat().st_ctime_ns == before.st_ctime_ns
    assert (tmp_path / "root/other").stat().st_mtime_ns == 5


def test_a_huge_hole_costs_nothing(store, tmp_path):
    content = store.write(EMPTY, 1 << 40, 2, lambda length, offset: b"hi")
    with (tmp_path / "sparse").open("wb") as file:
        store.patch(file.fileno(), EMPTY, content)
    assert key_of_file(str(tmp_path / "sparse")) == content.key


def test_a_trie_is_a_dict_that_keeps_its_versions():
    draw, versions = random.Random(1), [(Trie(), {})]
    for value in range(300):
        trie, held = draw.choice(versions)
        index = draw.randrange(1 << draw.choice([3, 5, 9, 40]))
        versions.append((trie.set(index, value), held | {index: value}))
        (one, ours), (other, theirs) = versions[-1], draw.choice(versions)
        assert dict(one.items(index)) == {at: each for at, each in ours.items() if at >= index}
        assert other.get(index) == theirs.get(index)
        differing = [
            (at, ours.get(at), theirs.get(at)) for at in sorted(ours | theirs) if ours.get(at) != theirs.get(at)
        ]
        assert list(one.differences(other)) == differing


def test_of_equal_states_the_one_that_saw_most_is_kept(store):
    disk = Disk(store).create("a").say().remove("a").say()
    assert disk.states("kill") == [("kill", 1, {"a": b""}), ("kill", 2, {})]


def test_a_kill_cuts_only_a_long_write_short_and_only_at_a_page(store):
    disk = Disk(store).create("a").write("a", b"x" * 4096).write("a", b"y" * 20_000, 4096)
    assert [len(held["a"]) for _, _, held in disk.states("kill") if held] == [0, 4096, 12_288, 24_096]


def test_a_power_cut_loses_or_cuts_unsynced_data_but_never_part_of_a_sector(store):
    disk = Disk(store).create("a").write("a", b"1234").sync("a").write("a", b"abcd").say().write("a", b"efgh", 4).say()
    late = [(fault, held["a"]) for fault, seen, held in disk.states("kill", "power") if seen == 2]
    assert sorted(late) == [
        ("kill", b"abcdefgh"),
        *[("power", held) for held in (b"1234", b"1234\0\0\0\0", b"abcd", b"abcd\0\0\0\0", b"abcdef")],
    ]


def test_one_file_can_lose_its_data_while_another_keeps_it(store):
    disk = Disk(store).create("data").write("data", b"d").create("index").write("index", b"i")
    assert ("power", 0, {"data": b"", "index": b"i"}) in disk.states("power")


def test_a_synchronous_write_is_never_lost_and_saves_no_other(store):
    disk = Disk(store).create("a").write("a", b"1").write("a", b"2", 1, trace.DURABLE).say()
    assert sorted(held["a"] for _, seen, held in disk.states("power") if seen) == [b"\x002", b"12"]


def test_one_folder_can_lose_its_names_but_a_rename_is_undone_whole(store):
    disk = Disk(store).create("in", FOLDER).create("out", FOLDER).create("in/a").sync("in").sync("")
    disk.rename("in/a", "out/a").create("mark").say()
    late = {frozenset(held) - {"in", "out"} for _, seen, held in disk.states("power-strict") if seen}
    assert late == set(map(frozenset, [["out/a", "mark"], ["in/a"], ["out/a"], ["in/a", "mark"]]))


@pytest.mark.parametrize("seed", range(6))
def test_every_state_that_is_made_is_one_that_the_rules_allow(store, seed):
    disk, draw = Disk(store), random.Random(seed)
    for _ in range(40):
        disk.churn(draw)
        disk.seen += draw.random() < 0.2
    history, model, done = disk.history(), disk.history().model(), 0
    _, states = survey(history, ["power-strict"], bool, seed=seed)
    assert sum(state.is_extra for state in states) > 10
    for state in states:
        for index in range(done, state.point):
            model.apply(index, disk.operations[index])
        done = state.point
        assert state.torn or losses_in(state.image, model, store), (
            f"at {state.point}: {plain(state.image, store).keys()}"
        )


@pytest.mark.parametrize(
    ("held", "is_allowed"),
    [
        ({"a": b"old"}, True),
        ({"a": b"\0" * 1024}, True),
        ({"a": b"\0" * 512 + b"n" * 512}, True),
        ({"a": b"old", "t": b"n" * 100}, True),
        ({"a": b"\0" * 100 + b"n" * 924}, False),
        ({"a": b"n" * 1025}, False),
        ({"a": b"ol"}, False),
        ({}, False),
        ({"a": b"n" * 1024, "t": b"n" * 1024}, False),
        ({"a": b"old", "other": b""}, False),
    ],
)
def test_the_rules_allow_no_torn_sector_half_a_rename_or_loss_of_what_was_synced(store, held, is_allowed):
    disk = Disk(store).create("a").write("a", b"old").sync("a").sync("")
    disk.create("t").write("t", b"n" * 1024).rename("t", "a")
    image = Image(Paths())
    for name, data in held.items():
        content = store.write(EMPTY, 0, len(data), lambda length, at, data=data: data[at : at + length])
        image = image.put(name, Entry(0, FILE, 0, content))
    assert bool(losses_in(image, disk.history().model(len(disk.operations)), store)) is is_allowed


def test_each_page_of_a_file_can_be_the_one_that_is_lost_or_the_one_that_lands(store):
    disk = Disk(store).create("a").write("a", b"." * 4096 * 6).sync("a")
    for page in range(6):
        disk.write("a", b"x" * 4096, page * 4096)
    pages = {held["a"][::4096] for _, _, held in disk.sync("a").states("power") if held}
    for page in range(6):
        assert {b"x" * page + b"." + b"x" * (5 - page), b"." * page + b"x" + b"." * (5 - page)} <= pages


def test_a_write_loses_a_page_in_its_middle_even_if_it_is_synchronous(store):
    for flags in (0, trace.DURABLE):
        disk = Disk(store).create("a").write("a", b"x" * 4096 * 3, flags=flags)
        assert b"x\0x" in {held["a"][::4096] for _, _, held in disk.states("power") if held}


def test_any_of_many_files_can_be_the_one_that_loses_its_data(store):
    disk, names = Disk(store), [f"f{number}" for number in range(40)]
    for name in names:
        disk.create(name).write(name, b"1")
    late = [held for _, seen, held in disk.say().states("power") if seen]
    assert all({**dict.fromkeys(names, b"1"), name: b""} in late for name in names)


def test_names_land_in_any_order_but_a_name_is_free_only_once_it_was_given_up(store):
    disk = Disk(store).create("log").write("log", b"1").sync("log").sync("")
    disk.rename("log", "older").create("log").create("mark").say()
    late = [held for _, seen, held in disk.states("power-strict") if seen]
    assert {"log": b"1", "mark": b""} in late
    assert all(b"1" in held.values() for held in late)


def test_the_further_states_are_bounded_and_follow_the_seed(store):
    disk = Disk(store).create("log")
    for number in range(150):
        disk.write("log", b"x" * 300, number * 300).say()

    def keys(seed):
        return {state.image.key for state in survey(disk.history(), ["power"], bool, 0, seed, 50)[1] if state.is_extra}

    assert 10 < len(keys(1)) <= 50
    assert keys(1) == keys(1) != keys(2)


def test_only_the_changes_that_count_make_points(store):
    disk = Disk(store).create("log").say().create("a").write("log", b"1").say().write("a", b"1").write("log", b"2")
    counted = [(1, {"log": b""}), (2, {"a": b"", "log": b"1"}), (2, {"a": b"1", "log": b"2"})]
    assert [state[1:] for state in disk.states("kill", counts="a".__eq__)] == counted
    assert [state[1:] for state in disk.states("kill", counts="a".__eq__, since=2)] == counted[1:]
