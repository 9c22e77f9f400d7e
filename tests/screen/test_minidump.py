"""Real dumps from this machine's Chromium; built ones for the systems and processors that it is not."""

import random
import re
import struct
import subprocess

import psutil
import pytest
from desktop import get
from support import program, until

from harness.screen.chromium.minidump import UnreadableDump, read_dump


def build(*, system, processor, code, padded):
    name = "/Apps/Notes.app/Électron Framework".encode("utf-16-le")
    context = bytearray(912)
    struct.pack_into("<Q", context, {9: 248, 12: 264}[processor], 0x7000_1234)
    extras = bytes(context) + struct.pack("<I", len(name)) + name
    modules = struct.pack("<I", 2) + bytes(4 if padded else 0)
    modules += b"".join(struct.pack("<QI8xI84x", base, 0x10000, 32 + len(context)) for base in (0x1000, 0x7000_0000))
    streams = {
        7: struct.pack("<H18xI32x", processor, system),
        6: struct.pack("<8xI12xQ128xII", code, 0x18, len(context), 32),
        4: modules,
    }
    body, directory = extras, b""
    for kind, content in streams.items():
        directory += struct.pack("<III", kind, len(content), 32 + len(body))
        body += content
    return struct.pack("<4s4xII16x", b"MDMP", len(streams), 32 + len(body)) + body + directory


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(("processor", "architecture"), [(9, "x64"), (12, "ARM64")])
@pytest.mark.parametrize(("system", "code", "exception"), [(0x8101, 1, "EXC_BAD_ACCESS"), (0x8201, 7, "SIGBUS")])
def test_other_systems(tmp_path, system, code, exception, processor, architecture, padded):
    (path := tmp_path / "a.dmp").write_bytes(build(system=system, processor=processor, code=code, padded=padded))
    dump = read_dump(path)
    assert (dump.exception, dump.architecture, dump.address) == (exception, architecture, 0x18)
    assert (dump.module, dump.offset) == ("Électron Framework", 0x1234)
    assert dump.details() == []


def test_a_real_dump_whole_cut_and_garbled(own_desktop, tmp_path):
    target = own_desktop.open("healthy")
    renderers = own_desktop.pids("renderer")
    own_desktop.crash(target)
    (real,) = until(lambda: list(tmp_path.rglob("pending/*.dmp")))
    dump = read_dump(real)
    assert (dump.exception, dump.role, dump.out_of_memory) == ("SIGTRAP", "renderer", False)
    assert dump.pid in renderers
    assert "chrom" in dump.module
    notes = subprocess.check_output([program("readelf"), "-n", psutil.Process(own_desktop.pids("browser")[0]).exe()])
    build_id = bytes.fromhex(re.search(rb"Build ID: (\w+)", notes)[1].decode()).ljust(16, b"\0")
    assert (
        dump.module_id == (build_id[3::-1] + build_id[5:3:-1] + build_id[7:5:-1] + build_id[8:16]).hex().upper() + "0"
    )
    assert dump.product.endswith(get(own_desktop.port, "/json/version")["Browser"].partition("/")[2])
    assert dump.symbols is None

    content, path, dice = real.read_bytes(), tmp_path / "damaged.dmp", random.Random(1)
    for length in (4, 20, 1000, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(UnreadableDump, match="truncated"):
            read_dump(path)
    refused = 0
    for _ in range(200):
        garbled = bytearray(content)
        for _ in range(20):
            garbled[dice.randrange(4, 600)] = dice.randrange(256)
        path.write_bytes(garbled)
        try:
            read_dump(path)
        except UnreadableDump:  # and nothing else
            refused += 1
    assert refused


def test_foreign_files_in_a_scenario(harness):
    harness.folder.joinpath("windows.dmp").write_bytes(build(system=2, processor=9, code=5, padded=False))
    harness.run("""
        steps:
          - {write: text.dmp, text: not a dump}
          - {write: empty.dmp, text: ''}
          - expect: [{minidump: text.dmp}, {minidump: empty.dmp}, {minidump: $here/windows.dmp}]
    """).fails("text.dmp is not a minidump", "empty.dmp is empty", "is from Windows")
