"""Tests the asar and fuse readers against the tools that write those formats."""

import base64
import json
import random
import struct

import pytest
from builds import node, pack, put

from harness.errors import Failed, Problem, Unknown
from harness.gate.inspect.asar import Asar
from harness.gate.inspect.fuses import NAMES, SENTINEL, read_fuses

LIST = """
const asar = require("@electron/asar"), archive = process.argv[1], found = {};
for (const name of asar.listPackage(archive).map((each) => each.slice(1))) {
  const node = asar.statFile(archive, name, false);
  if (node.link) found[name] = node.link;
  else if (!node.files) found[name] = [node.size, !!node.unpacked, asar.extractFile(archive, name).toString("base64")];
}
console.log(JSON.stringify(found));
"""
FLIP = """
const fuses = require("@electron/fuses");
(async () => {
  const wires = [];
  for (const [file, config] of JSON.parse(process.argv[1])) {
    await fuses.flipFuses(file, { version: "1", ...config });
    wires.push(await fuses.getCurrentFuseWire(file));
  }
  console.log(JSON.stringify({ wires, names: fuses.FuseV1Options }));
})();
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder, chance = tmp_path_factory.mktemp("asar"), random.Random(1)
    for number in range(40):
        parts = chance.choices(["lib", "a b", "ünï", "日本", "files"], k=chance.randrange(4))
        name = f"{number}.{chance.choice(['js', 'json', 'node'])}"
        put(folder.joinpath("app", *parts, name), chance.randbytes(chance.choice([0, 1, 7, 3000])))
    put(folder / "app/real/large.bin", chance.randbytes(5 << 20))  # more than one integrity block
    (folder / "app/to-folder").symlink_to("real")
    (folder / "app/to-file").symlink_to("real/large.bin")
    return pack(folder / "app", folder / "app.asar", "*.node")


def test_asar_agrees_with_the_tool_that_wrote_it(archive):
    asar = Asar(archive)
    ours = {
        name: [entry.size, entry.start is None, base64.b64encode(asar.read(name, 1 << 30)).decode()]
        for name, entry in asar.files.items()
    }
    assert ours | asar.links == json.loads(node(LIST, archive))
    assert 0 < asar.verify() == sum(not name.endswith(".node") for name in ours) < 41
    assert asar.find("to-folder/large.bin") == asar.find("./to-file") == "real/large.bin"
    assert asar.find("real") is None


@pytest.mark.parametrize("keep", [0, 9, 16, 500, -(5 << 20), -1])
def test_a_cut_asar_says_so(archive, tmp_path, keep):
    with pytest.raises(Failed, match=r"app\.asar is cut short: it has [\d,]+ bytes"):
        Asar(put(tmp_path / "app.asar", archive.read_bytes()[:keep])).verify()


def test_a_changed_byte_names_its_file(archive, tmp_path):
    content = bytearray(archive.read_bytes())
    content[Asar(archive).files["real/large.bin"].start + (9 << 19)] ^= 1
    with pytest.raises(Failed, match=r"corrupt.*real/large\.bin"):
        Asar(put(tmp_path / "app.asar", content)).verify()


@pytest.mark.parametrize(
    "header",
    [
        "{",
        "[]",
        "{}",
        '{"files": {"a": {}}}',
        '{"files": {"a": {"size": -1, "offset": "0"}}}',
        '{"files": {"a": {"size": 1, "offset": "-8"}}}',
        '{"files": {"..": {"size": 1, "unpacked": true}}}',
        pytest.param('{"files": {"a": ' * 5000 + "{}" + "}}" * 5000, id="deep"),
    ],
)
def test_a_corrupt_header_says_so(tmp_path, header):
    prefix = struct.pack("<4I", 4, len(header) + 8, len(header) + 4, len(header))
    with pytest.raises(Failed, match=r"app\.asar is corrupt"):
        Asar(put(tmp_path / "app.asar", prefix + header.encode()))


def test_no_damage_to_an_asar_raises_anything_else(stub, tmp_path):
    original, chance, noticed = (stub / "resources/app.asar").read_bytes(), random.Random(2), 0
    for _ in range(500):
        content = bytearray(original)
        content[chance.randrange(chance.choice([16, len(content)]))] ^= chance.randrange(1, 256)
        try:
            Asar(put(tmp_path / "app.asar", content)).verify()
        except Problem:
            noticed += 1
    assert noticed > 350


def test_fuses_agree_with_the_tool_that_flipped_them(tmp_path):
    chance, jobs = random.Random(3), []
    for number in range(12):
        wire = SENTINEL + b"\1\x08" + bytes(chance.choices(b"01r", k=8))
        slices = [chance.randbytes(999) + wire for _ in range(1 + number % 2)]
        flips = {index: chance.random() < 0.5 for index in chance.sample(range(8), 4)}
        jobs.append([str(put(tmp_path / str(number), b"".join(slices))), flips])
    told = json.loads(node(FLIP, json.dumps(jobs)))
    words = {48: "off", 49: "on", 114: "removed"}
    for number, wire in enumerate(told["wires"]):
        assert read_fuses(tmp_path / str(number)) == {NAMES[index]: words[wire[str(index)]] for index in range(8)}
    for index, word in enumerate(["AsNode", "Cookie", "Options", "Inspect", "Integrity", "OnlyLoad", "V8", "File"]):
        assert word in told["names"][str(index)] and word.lower() in NAMES[index].lower()


def test_fuses_that_differ_between_halves_or_are_new(tmp_path):
    binary = put(tmp_path / "electron", SENTINEL + b"\1\x0a0111111110" + SENTINEL + b"\1\x0a1111111110")
    assert read_fuses(binary) == dict.fromkeys(NAMES, "on") | {"runAsNode": "mixed", "fuse9": "off"}
    assert read_fuses(put(binary, b"")) is None
    assert read_fuses(put(binary, SENTINEL[:-1])) is None


@pytest.mark.parametrize(
    ("wire", "kind", "message"),
    [
        (b"", Failed, "cut short"),
        (b"\1\x08101", Failed, "cut short"),
        (b"\1\x021x", Failed, "corrupt: cookieEncryption is the byte 0x78"),
        (b"\2\x011", Unknown, "version 2"),
    ],
)
def test_damaged_fuses_say_so(tmp_path, wire, kind, message):
    with pytest.raises(kind, match=message):
        read_fuses(put(tmp_path / "electron", SENTINEL + wire))
