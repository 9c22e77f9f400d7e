"""Writes files in other encodings, files past the limits of Python's parsers, and files that those parsers let by."""

import random
import zipfile
from pathlib import Path

LOG = "ERROR: échec total\r\n"
FILES = {
    "bom.log": LOG.encode("utf-8-sig"),
    "latin.log": LOG.encode("cp1252"),
    "wide.log": LOG.encode("utf-16"),
    "mixed.log": b"started\n" + LOG.encode("utf-16-le"),
    "stray.log": b"started \xff\nsaved\n",
    "growing.log": "été à".encode()[:-1],
    "odd-end.log": "café".encode("cp1252"),
    "zeros": bytes(999),
    "garbage": random.Random(1).randbytes(999),
    "wide.json": '{"a": 1}'.encode("utf-16"),
    "latin.json": '{"a": "échec", "n": 1}'.encode("cp1252"),
    "cut.json": '{"a": "é'.encode()[:-1],
    "torn.json": '{"a": "é'.encode()[:-1] + bytes(99),
    "deep.json": b"[" * 50_000 + b"]" * 50_000,
    "long.json": b"7" * 5000,
    "long.toml": b"n = " + b"7" * 5000,
    "nan.json": b'{"n": NaN}',
    "infinite.json": b"[-Infinity]",
    "cr.toml": b"a = 1\rb = 2\r",
    "twice.yaml": b"a: 1\na: 2\n",
    "merged.yaml": b"a: &a {n: 1}\nb: {<<: *a, n: 2}\n",
    "list-key.yaml": b"? [a]\n: b\n",
    "wide.yaml": "a: é".encode("utf-16"),
    "latin.yaml": "a: été\n".encode("cp1252"),
    "shift-jis.xml": '<?xml version="1.0" encoding="Shift_JIS"?><a>日本</a>'.encode("shift_jis"),
    "latin.xml": "<a>été</a>".encode("cp1252"),
    "wide-cut.xml": "<a>some text".encode("utf-16"),
}
for name, content in FILES.items():
    Path(name).write_bytes(content)
with zipfile.ZipFile("deflate64.zip", "w") as archive:
    archive.writestr("a", "text")
    archive.getinfo("a").compress_type = 9
