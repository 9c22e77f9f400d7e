"""Reads an RPM package: a lead, two headers of tagged values, then a compressed cpio archive. Its scripts never run."""

import bz2
import gzip
import hashlib
import lzma
import os
import stat
import struct
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from harness.gate.unpack import archives
from harness.gate.unpack.package import Package
from harness.gate.unpack.tree import Refused, Tree, blocks, next_blocks, plain_name

MAGIC = b"\xed\xab\xee\xdb"
_LEAD, _HEADER_MAGIC, _MOST_HEADER = 96, b"\x8e\xad\xe8\x01", 256 << 20
_NUMBERS, _TEXTS = {3: "H", 4: "I", 5: "Q"}, (6, 8, 9)
_NAME, _VERSION, _RELEASE, _ARCHITECTURE, _REQUIRES = 1000, 1001, 1002, 1022, 1049
_DIGESTS, _FLAGS, _FOLDER_INDEXES, _BASE_NAMES, _FOLDER_NAMES, _DIGEST_KIND = 1035, 1037, 1116, 1117, 1118, 5011
_HEADER_SHA256, _PAYLOAD_SHA256, _COMPRESSOR = 273, 5092, 1125
_GHOST = 64
"""A file that the package owns and does not hold."""
_SCRIPTS = {"%pre": (1023, 1085), "%post": (1024, 1086), "%preun": (1025, 1087), "%postun": (1026, 1088)}
_SCRIPTS |= {"%pretrans": (1151, 1153), "%posttrans": (1152, 1154)}
_ALGORITHMS = {1: "md5", 2: "sha1", 8: "sha256", 9: "sha384", 10: "sha512"}
_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "lzma": lzma.open,
    "zstd": archives.zstd.open,
}
_CPIO_HEADER, _LONGEST_NAME, _BLOCK = 110, 4096, 1 << 16
Header = dict[int, list[Any]]


def _exactly(file: IO[bytes], size: int) -> bytes:
    if len(content := file.read(size)) < size:
        raise EOFError("it ends too early")
    return content


def _read_header(file: IO[bytes]) -> tuple[Header, bytes]:
    """Its values, and its bytes."""
    magic, count, size = struct.unpack(">4s4xII", intro := _exactly(file, 16))
    if magic != _HEADER_MAGIC or 16 * count + size > _MOST_HEADER:
        raise ValueError("a header is damaged")
    index, store = _exactly(file, 16 * count), _exactly(file, size)
    header: Header = defaultdict(list)
    for tag, kind, offset, many in struct.iter_unpack(">4I", index):
        if kind in _NUMBERS:
            header[tag] = list(struct.unpack_from(f">{many}{_NUMBERS[kind]}", store, offset))
        elif kind in _TEXTS:
            header[tag] = list(map(os.fsdecode, store[offset:].split(b"\0", many)[:many]))
    return header, intro + index + store


def read_rpm(path: Path, tree: Tree) -> Package:
    with path.open("rb") as file:
        file.seek(_LEAD)
        signature, _ = _read_header(file)
        file.seek(-file.tell() % 8, os.SEEK_CUR)
        header, raw = _read_header(file)
        try:
            package = _describe(header)
        except (LookupError, TypeError, AttributeError):
            raise ValueError("its header is damaged") from None
        start = file.tell()
        sums = {"header": (signature[_HEADER_SHA256], hashlib.sha256(raw))}
        sums["payload"] = header[_PAYLOAD_SHA256], hashlib.sha256()
        for block in blocks(file):
            sums["payload"][1].update(block)
        wrong = [part for part, (stated, real) in sums.items() if stated and stated != [real.hexdigest()]]
        package.faults += [f"the SHA-256 of its {part} does not match" for part in wrong]
        file.seek(start)
        is_plain = file.read(4) == b"0707"
        file.seek(start)
        compressor = next(iter(header[_COMPRESSOR]), "gzip")
        if not is_plain and compressor not in _OPENERS:
            raise Refused(f"its payload is compressed with {compressor}, which cannot be read")
        _read_cpio(file if is_plain else _OPENERS[compressor](file), tree)
    return package


def _describe(header: Header) -> Package:
    folders = [header[_FOLDER_NAMES][index] for index in header[_FOLDER_INDEXES]]
    files = zip(folders, header[_BASE_NAMES], header[_DIGESTS], header[_FLAGS], strict=True)
    scripts = {name: (header[text], header[program] or ["/bin/sh"]) for name, (text, program) in _SCRIPTS.items()}
    return Package(
        kind="rpm",
        name=header[_NAME][0],
        version="-".join(header[_VERSION] + header[_RELEASE]),
        architecture=header[_ARCHITECTURE][0],
        requires=[[name] for name in header[_REQUIRES] if not name.startswith("rpmlib(")],
        algorithm=_ALGORITHMS[next(iter(header[_DIGEST_KIND]), 1)],
        checksums={
            (folder + name).lstrip("/"): digest
            for folder, name, digest, flags in files
            if digest and not flags & _GHOST
        },
        scripts={name: os.fsencode(f"#!{program[0]}\n{text[0]}") for name, (text, program) in scripts.items() if text},
    )


def _read_cpio(stream: IO[bytes], tree: Tree) -> None:
    waiting: dict[int, list[str]] = defaultdict(list)
    """Of hard links, only the last has the content."""
    while True:
        header = _exactly(stream, _CPIO_HEADER)
        if header.startswith(b"07070X"):
            raise Refused("its payload is in the format for files over 4 GiB and for RPM 6, which cannot be read")
        inode, mode, _, _, links, _, size, *_, length, _ = struct.unpack(">13I", bytes.fromhex(header[6:].decode()))
        if not header.startswith(b"07070") or max(length, size * stat.S_ISLNK(mode)) > _LONGEST_NAME:
            raise ValueError("an entry's header is damaged")
        name = os.fsdecode(_exactly(stream, length + -(_CPIO_HEADER + length) % 4).partition(b"\0")[0])
        if name == "TRAILER!!!":
            stream.read(_BLOCK)  # as far as the compressor's checksum
            return
        name = plain_name(name.lstrip("/"))
        if stat.S_ISDIR(mode):
            tree.add_folder(name, mode)
        elif stat.S_ISLNK(mode):
            tree.add_link(name, os.fsdecode(_exactly(stream, size)))
        elif stat.S_ISREG(mode):
            tree.add_file(name, size, mode, next_blocks(stream.read, size))
            if links > 1 and not size:
                waiting[inode].append(name)
            for twin in waiting.pop(inode, []) if size else []:
                tree.add_copy(twin, name)
        _exactly(stream, -size % 4)
