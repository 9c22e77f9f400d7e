"""Unpacks an RPM package, without running its scripts.

The file has four parts: a fixed-size lead, a signature header, the main header, and a compressed cpio archive called
the payload. The constants here come from RPM's description of its format and from `rpmtag.h`.

No existing library is suitable. rpmfile drops folders and hard links, and reads a zstd payload into memory with no
limit. libarchive does not give the header's values.
"""

import bz2
import gzip
import hashlib
import lzma
import os
import stat
import struct
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from harness.gate.unpack import archives
from harness.gate.unpack.package import Package
from harness.gate.unpack.writer import MAX_PATH_BYTES, BuildWriter, CannotUnpack, read_blocks

MAGIC = b"\xed\xab\xee\xdb"
_LEAD_BYTES, _HEADER_MAGIC, _MAX_HEADER_BYTES = 96, b"\x8e\xad\xe8\x01", 256 << 20
_INTEGER_FORMATS, _STRING_TYPES = {3: "H", 4: "I", 5: "Q"}, (6, 8, 9)
_GHOST_FLAG = 64
"""Marks a file that belongs to the package but is not in its payload, such as a log."""
_SCRIPT_TAGS = {
    "%pre": (1023, 1085),
    "%post": (1024, 1086),
    "%preun": (1025, 1087),
    "%postun": (1026, 1088),
    "%pretrans": (1151, 1153),
    "%posttrans": (1152, 1154),
}
"""Maps each script's name to two header tags: one for the script's text, and one for its interpreter."""
_ALGORITHMS = {1: "md5", 2: "sha1", 8: "sha256", 9: "sha384", 10: "sha512", 12: "sha3_256", 14: "sha3_512"}
_DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "lzma": lzma.open,
    "zstd": archives.zstd.open,
}
_CPIO_HEADER_BYTES = 110
_NAME, _VERSION, _RELEASE, _ARCHITECTURE, _REQUIRES = 1000, 1001, 1002, 1022, 1049
_FOLDER_INDEXES, _BASE_NAMES, _FOLDER_NAMES = 1116, 1117, 1118
_SIZES, _LONG_SIZES, _MODES, _FLAGS, _INODES, _DIGESTS, _DIGEST_ALGORITHM = 1028, 5008, 1030, 1037, 1096, 1035, 5011
_HEADER_SHA256, _PAYLOAD_SHA256, _COMPRESSOR = 273, 5092, 1125
_Tags = dict[int, list[Any]]


class _PayloadEntry(NamedTuple):
    name: str
    mode: int
    size: int
    inode: int
    link_count: int


def _read_exactly(file: IO[bytes], size: int) -> bytes:
    if len(content := file.read(size)) < size:
        raise EOFError("it ends too early")
    return content


def _read_header(file: IO[bytes]) -> tuple[_Tags, bytes]:
    """Read one header. Return its values by tag, and its raw bytes for the checksum."""
    magic, count, size = struct.unpack(">4s4xII", intro := _read_exactly(file, 16))
    if magic != _HEADER_MAGIC or 16 * count + size > _MAX_HEADER_BYTES:
        raise ValueError("a header is damaged")
    index, store = _read_exactly(file, 16 * count), _read_exactly(file, size)
    header: _Tags = defaultdict(list)
    for tag, kind, offset, length in struct.iter_unpack(">4I", index):
        if kind in _INTEGER_FORMATS:
            header[tag] = list(struct.unpack_from(f">{length}{_INTEGER_FORMATS[kind]}", store, offset))
        elif kind in _STRING_TYPES:
            header[tag] = list(map(os.fsdecode, store[offset:].split(b"\0", length)[:length]))
    return header, intro + index + store


def read_rpm(path: Path, writer: BuildWriter) -> Package:
    """Unpack the package's files, and return its metadata."""
    with path.open("rb") as file:
        file.seek(_LEAD_BYTES)
        signature, _ = _read_header(file)
        file.seek(-file.tell() % 8, os.SEEK_CUR)
        header, raw = _read_header(file)
        start = file.tell()
        checksums = {
            "header": (signature[_HEADER_SHA256], hashlib.sha256(raw)),
            "payload": (header[_PAYLOAD_SHA256], hashlib.file_digest(file, "sha256")),
        }
        wrong = [part for part, (stated, real) in checksums.items() if stated and stated != [real.hexdigest()]]
        file.seek(start)
        try:
            package = _describe(header, [f"the SHA-256 of its {part} does not match" for part in wrong])
            payload = file if file.peek().startswith(b"0707") else _decompress(file, header)
            _write_payload(payload, header, writer)
        except (LookupError, TypeError, AttributeError):  # A tag is missing, or has the wrong type or length.
            raise ValueError("its header is damaged") from None
    return package


def _decompress(file: IO[bytes], header: _Tags) -> Any:
    compressor = next(iter(header[_COMPRESSOR]), "gzip")
    if compressor not in _DECOMPRESSORS:
        raise CannotUnpack(f"its payload is compressed with {compressor}, which cannot be read")
    return _DECOMPRESSORS[compressor](file)


def _file_name(header: _Tags, index: int) -> str:
    name: str = header[_FOLDER_NAMES][header[_FOLDER_INDEXES][index]] + header[_BASE_NAMES][index]
    return name.lstrip("/")


def _describe(header: _Tags, faults: list[str]) -> Package:
    files = enumerate(zip(header[_BASE_NAMES], header[_DIGESTS], header[_FLAGS], strict=True))
    scripts = {name: (header[text], header[shell] or ["/bin/sh"]) for name, (text, shell) in _SCRIPT_TAGS.items()}
    return Package(
        kind="rpm",
        name=header[_NAME][0],
        version="-".join(header[_VERSION] + header[_RELEASE]),
        architecture=header[_ARCHITECTURE][0],
        requires=[[name] for name in header[_REQUIRES] if not name.startswith("rpmlib(")],
        algorithm=_ALGORITHMS[next(iter(header[_DIGEST_ALGORITHM]), 1)],
        checksums={
            _file_name(header, index): digest
            for index, (_, digest, flags) in files
            if digest and not flags & _GHOST_FLAG
        },
        scripts={name: os.fsencode(f"#!{shell[0]}\n{text[0]}") for name, (text, shell) in scripts.items() if text},
        faults=faults,
    )


def _read_entries(payload: IO[bytes], header: _Tags) -> Iterator[_PayloadEntry]:
    """Yield the header of each cpio entry. The caller must read the entry's content before it asks for the next."""
    files = zip(header[_INODES], header[_FLAGS], strict=False)
    link_counts = Counter(inode for inode, flags in files if not flags & _GHOST_FLAG)
    links_seen = Counter[int]()
    while (magic := _read_exactly(payload, 6)).startswith(b"07070"):
        if magic == b"07070X":
            # In RPM 6, and in any package with a file over 4 GiB, an entry has only an index into the main header's
            # list of files.
            index = int(_read_exactly(payload, 10)[:8], 16)
            mode, inode = header[_MODES][index], header[_INODES][index]
            links_seen[inode] += 1
            has_content = stat.S_ISLNK(mode) or (stat.S_ISREG(mode) and links_seen[inode] == link_counts[inode])
            size = (header[_LONG_SIZES] or header[_SIZES])[index] if has_content else 0
            yield _PayloadEntry(_file_name(header, index), mode, size, inode, link_counts[inode])
            continue
        fields = bytes.fromhex(_read_exactly(payload, _CPIO_HEADER_BYTES - len(magic)).decode())
        inode, mode, _, _, link_count, _, size, *_, length, _ = struct.unpack(">13I", fields)
        if length > MAX_PATH_BYTES:
            break
        padding = -(_CPIO_HEADER_BYTES + length) % 4
        name = os.fsdecode(_read_exactly(payload, length + padding).partition(b"\0")[0])
        if name == "TRAILER!!!":
            payload.read(1 << 16)  # Reading to the end makes the decompressor verify its checksum.
            return
        yield _PayloadEntry(name.lstrip("/"), mode, size, inode, link_count)
    raise ValueError("an entry's header is damaged")


def _write_payload(payload: IO[bytes], header: _Tags, writer: BuildWriter) -> None:
    # Of several hard links to one file, only the last has the content. The earlier ones wait here, by inode.
    waiting: dict[int, list[str]] = defaultdict(list)
    for name, mode, size, inode, link_count in _read_entries(payload, header):
        if stat.S_ISDIR(mode):
            writer.add_folder(name, mode)
        elif stat.S_ISLNK(mode):
            if size > MAX_PATH_BYTES:
                raise ValueError("an entry's header is damaged")
            writer.add_symlink(name, os.fsdecode(_read_exactly(payload, size)))
        elif stat.S_ISREG(mode):
            writer.add_file(name, size, mode, read_blocks(payload, size))
            if link_count > 1 and not size:
                waiting[inode].append(name)
            for link in waiting.pop(inode, []) if size else []:
                writer.add_hard_link(link, name)
        _read_exactly(payload, -size % 4)
