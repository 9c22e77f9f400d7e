"""The libraries and modules that PyInstaller's --onefile packs into its executable."""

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
"""It marks the folder that the bootloader puts in LD_LIBRARY_PATH."""
MAGIC = b"MEI\x0c\x0b\x0a\x0b\x0e"
_COOKIE = struct.Struct("!8sIII4x64x")
_ENTRY = struct.Struct("!IIII?c")
_BINARY, _LINK = b"b", b"n"


def unpack_binaries(program: BuildFile, folder: Path, max_bytes: int) -> list[BuildFile]:
    """Makes `folder`, and fills it as the bootloader would, but for the data files."""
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
    """The archive ends with a cookie, which tells where it begins and where its table of contents lies."""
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
