"""Extracts the libraries and modules that PyInstaller's --onefile option packs into an executable."""

import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from harness.errors import Failed
from harness.gate.inspect.files import BuildFile
from harness.gate.unpack.writer import BuildWriter, CannotUnpack
from harness.syntax.globs import walk

BASE_LIBRARY = "base_library.zip"
"""This file marks the folder that PyInstaller's bootloader puts in LD_LIBRARY_PATH."""
# The magic, the two layouts and the type codes below are those of PyInstaller's CArchive format.
MAGIC = b"MEI\x0c\x0b\x0a\x0b\x0e"
_COOKIE = struct.Struct("!8sIII4x64x")
_ENTRY = struct.Struct("!IIII?c")
_BINARY, _LINK = b"b", b"n"


def unpack_binaries(program: BuildFile, folder: Path, max_bytes: int) -> list[BuildFile]:
    """Extract the program's packed binaries into the new `folder`, and return them. Data files are left out."""
    writer = BuildWriter(folder, max_bytes)
    try:
        with open(program.holder, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for kind, name, start, end, size, is_compressed in _entries(content):
                if kind in (_BINARY, _LINK):
                    writer.check_limits(writer.size + size, 0)
                    data = content[start:end]
                    data = zlib.decompressobj().decompress(data, size + 1) if is_compressed else data
                    if kind == _LINK:
                        writer.add_symlink(name, os.fsdecode(data.partition(b"\0")[0]))
                    else:
                        writer.add_file(name, size, 0o755, [data])
        writer.finish()
    except (struct.error, zlib.error, ValueError, CannotUnpack, OSError) as error:
        raise Failed(f"what PyInstaller packed into {program.name} cannot be read: {error}") from None
    paths = sorted(entry.path for entry in walk(str(folder)) if entry.is_file(follow_symlinks=False))
    return list(map(BuildFile.on_disk, paths))


def _entries(content: mmap.mmap) -> Iterator[tuple[bytes, str, int, int, int, bool]]:
    """Yield each entry's type, name, start, end, unpacked size, and whether it is compressed.

    The archive ends with a record called the cookie, which gives the offsets of the archive and its table of contents.
    """
    cookie = content.rfind(MAGIC, 0)
    _, length, table, table_length = _COOKIE.unpack_from(content, cookie)
    base = cookie + _COOKIE.size - length
    at = base + table
    while at < base + table + table_length:
        step, offset, stored, size, is_compressed, kind = _ENTRY.unpack_from(content, at)
        if base < 0 or step <= _ENTRY.size:
            raise ValueError("its table of contents is damaged")
        name = os.fsdecode(content[at + _ENTRY.size : at + step].partition(b"\0")[0])
        yield kind, name, base + offset, base + offset + stored, size, is_compressed
        at += step
