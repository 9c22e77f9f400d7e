"""An xz stream of many blocks is read on several cores, and is refused whenever the program `xz` refuses it."""

import io
import random
import subprocess
import tarfile
import threading

import pytest
from support import program

from harness.errors import Misuse
from harness.gate.unpack import xz
from harness.gate.unpack.unpacking import unpack

CONTENT = random.Random(1).randbytes(3000).hex().encode()


def compress(content, *options):
    argv = [program("xz"), "-0", "--block-size=2048", *options]
    return subprocess.run(argv, input=content, capture_output=True, check=True).stdout


@pytest.fixture(scope="module")
def tar():
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo("words")
        member.size = len(CONTENT)
        archive.addfile(member, io.BytesIO(CONTENT))
    return stream.getvalue()


def unpacked(stream, folder, limit=1 << 20):
    folder.mkdir()
    (folder / "a.tar.xz").write_bytes(stream)
    return (unpack(folder / "a.tar.xz", folder / "out", limit).root / "words").read_bytes()


@pytest.mark.parametrize("option", ["-T1", "-T2", "--check=sha256", "--check=none"])
def test_blocks_are_read_in_order(tar, tmp_path, option):
    stream = compress(tar, option)
    assert [block.size for block in xz.independent_blocks(io.BytesIO(stream))] == [2048] * 5
    assert unpacked(stream, tmp_path / "a") == CONTENT


def test_streams_that_were_joined_are_read_whole(tar, tmp_path):
    assert unpacked(compress(tar[:5000]) + compress(tar[5000:]), tmp_path / "a") == CONTENT


def test_damage_is_refused_and_leaves_no_thread(tar, tmp_path):
    stream, threads = compress(tar, "-T2"), threading.active_count()
    with pytest.raises(Misuse, match="past the limit"):
        unpacked(stream, tmp_path / "large", limit=100)
    for at in [*range(6, len(stream) - 120, 37), *range(len(stream) - 120, len(stream))]:
        flipped = stream[:at] + bytes([stream[at] ^ 4]) + stream[at + 1 :]
        for name, damaged in {"flipped": flipped, "cut": stream[:at]}.items():
            with pytest.raises(Misuse, match="cut short or corrupt"):
                unpacked(damaged, tmp_path / f"{name}-{at}")
    assert threading.active_count() == threads
