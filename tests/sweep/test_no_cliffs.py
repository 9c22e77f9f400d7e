"""What a state costs follows what changed. These count what is touched; benchmarks/scale.py has the times."""

import mmap
import os
import stat
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from harness import trace
from harness.sweep.disk.blocks import FileStore
from harness.sweep.disk.restoring import Restorer, read_image
from harness.sweep.faults.base import survey
from harness.sweep.model.history import History
from harness.sweep.model.image import Entry, Image, Paths
from harness.sweep.model.operations import Operation


@pytest.fixture
def store():
    with tempfile.TemporaryFile() as file:
        yield FileStore(file.fileno())


def test_putting_back_more_than_the_watcher_can_report_does_not_blind_it(tmp_path, store):
    image = Image(Paths()).put("file", Entry(0, stat.S_IFREG | 0o600, 1))
    with closing(Restorer(tmp_path, store)) as restorer:
        restorer.put(image)
        change = restorer._change

        def flooding(*arguments):
            for _ in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())):
                os.utime(tmp_path)
                os.chmod(tmp_path / "file", 0o600)
            change(*arguments)

        restorer._change = flooding
        restorer.put(image)
        assert restorer.disturbed() == set()
        (tmp_path / "file").write_text("changed")
        assert restorer.disturbed() == {"file"}


@pytest.mark.parametrize("where", [None, "/dev/shm"], ids=["disk", "tmpfs"])
def test_a_file_opened_for_writing_is_put_back_only_if_it_changed(store, where):
    with tempfile.TemporaryDirectory(dir=where) as folder, closing(Restorer(root := Path(folder), store)) as restorer:
        for name in ("opened", "mapped", "stored", "backdated"):
            (root / name).write_text("old")
            os.utime(root / name, (5, 5))
        restorer.put(image := read_image(root, store))
        (root / "opened").open("r+b").close()
        for name in ("mapped", "stored", "backdated"):
            with (root / name).open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
                if mapped[:] == b"old" and name != "mapped":  # tmpfs stamps no store to a page that was read first
                    mapped[:] = b"new"
        os.utime(root / "backdated", (5, 5))
        assert restorer.disturbed() == {"stored", "backdated"}
        restorer.put(image)
        assert {path.read_text() for path in root.iterdir()} == {"old"}


def test_folders_deeper_than_python_recurses_are_moved(store):
    depth, image = sys.getrecursionlimit() + 10, Image(Paths())
    for level in range(1, depth + 1):
        image = image.put("/".join("d" * level), Entry(level, stat.S_IFDIR | 0o700, 0))
    operations = [Operation(trace.RENAME, path="d", other="e")]
    history = History(start=image, inodes={}, operations=operations, read=None, store=store, seen_at_end=0)
    found, states = survey(history, ["power-strict"], lambda path: True)
    assert found.end.get("e" + "/d" * (depth - 1))
    assert {state.image.key for state in states} == {image.key, found.end.key}


def test_a_large_file_that_a_recovery_changed_is_mended_in_place(tmp_path, store):
    whole, file = os.urandom(300_000) + bytes(50_000) + b"end", tmp_path / "large"
    file.write_bytes(whole)
    with closing(Restorer(tmp_path, store)) as restorer:
        restorer.put(image := read_image(tmp_path, store))
        with file.open("r+b", buffering=0) as held:
            for at, data, size in [(9, b"x", len(whole)), (320_000, b"hole", 400_000), (0, b"", 70_000)]:
                os.pwrite(held.fileno(), data, at)
                held.truncate(size)
                file.chmod(0o600)
                restorer.put(image)
                assert os.pread(held.fileno(), 1 << 20, 0) == whole
                assert read_image(tmp_path, store).get("large")[1:3] == image.get("large")[1:3]
        file.unlink()
        (other := tmp_path.parent / f"{tmp_path.name}-other").write_text("mine")
        file.symlink_to(other)
        restorer.put(image)
        assert (file.read_bytes(), other.read_text()) == (whole, "mine")


def test_states_that_are_thinned_out_are_counted_and_the_rare_ones_stay(store):
    image = Image(Paths())
    operations = [Operation(trace.CREATE, f"log-{at}" if at != 150 else "rare", mode=stat.S_IFREG) for at in range(300)]
    history = History(start=image, inodes={}, operations=operations, read=None, store=store, seen_at_end=0)
    found, states = survey(history, ["kill"], lambda path: True, most_alike=10)
    assert (len(states), found.thinned_out) == (14, 287)
    assert {151, 299, 300} <= {state.point for state in states}
