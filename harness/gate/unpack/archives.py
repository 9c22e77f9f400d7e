"""Copies folders, zip archives and tar archives into a `BuildWriter`."""

import os
import stat
import sys
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from harness.gate.unpack import binaries, xz
from harness.gate.unpack.writer import BLOCK_BYTES, MAX_PATH_BYTES, BuildWriter, CannotUnpack, read_blocks
from harness.syntax.globs import walk

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["ZSTD_MAGIC", "open_tar", "read_file", "read_folder", "read_tar", "read_zip", "zstd"]

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# In the zip format, this value of `create_system` means that the entry carries Unix permissions.
_MADE_ON_UNIX = 3
# In the zip format, this flag says that the entry's name is UTF-8.
_HAS_UTF8_NAME = 1 << 11


def read_file(path: str, name: str, info: os.stat_result, writer: BuildWriter) -> None:
    """Copy one file into the build as `name`. One byte more is read, to notice a file that is still growing."""
    with open(path, "rb", buffering=0) as file:
        writer.add_file(name, info.st_size, info.st_mode, read_blocks(file, info.st_size + 1))


def read_folder(folder: Path, writer: BuildWriter, *, under: str = "", without: Path | None = None) -> None:
    """Copy the folder's content into the build's subfolder `under`, leaving out the path `without`.

    The sizes are added up first, so that nothing is copied from a folder that is too large.
    """
    found: dict[str, os.stat_result] = {}
    size, top, left_out = 0, len(f"{folder}/"), f"{without}{os.sep}"
    for entry in walk(str(folder)):
        if not (without and f"{entry.path}{os.sep}".startswith(left_out)):
            found[entry.path] = info = entry.stat(follow_symlinks=False)
            size += info.st_size if stat.S_ISREG(info.st_mode) else 0
            writer.check_limits(size, len(found))
    for path, info in found.items():
        name = f"./{under}/{path[top:]}"
        if stat.S_ISLNK(info.st_mode):
            writer.add_symlink(name, os.readlink(path))
        elif stat.S_ISDIR(info.st_mode):
            writer.add_folder(name, info.st_mode)
        elif stat.S_ISREG(info.st_mode):
            read_file(path, name, info, writer)


def read_zip(path: Path, writer: BuildWriter) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        writer.check_limits(sum(member.file_size for member in members), len(members))
        for member in members:
            mode = member.external_attr >> 16 if member.create_system == _MADE_ON_UNIX else 0
            name = member.filename if mode else member.filename.replace("\\", "/")
            if mode and not member.flag_bits & _HAS_UTF8_NAME:
                # Unix tools store a name's own bytes, which zipfile has decoded as if they came from DOS.
                name = member.orig_filename.encode("cp437").decode(errors="surrogateescape")
            if name.startswith("__MACOSX/"):  # This is Finder's metadata, which looks like a second copy of the app.
                continue
            if member.flag_bits & 1:
                raise CannotUnpack(f"{name} is encrypted")
            if name.endswith("/"):
                writer.add_folder(name, mode or 0o755)
                continue
            with archive.open(member) as content:
                if stat.S_ISLNK(mode):
                    writer.add_symlink(name, os.fsdecode(content.read(MAX_PATH_BYTES)))
                    continue
                # Asking for one byte more makes zipfile verify the checksum of an empty file too.
                blocks = read_blocks(content, member.file_size + 1)
                file = Path(writer.add_file(name, member.file_size, mode or 0o644, blocks))
            if not mode and binaries.is_program(file):  # A zip made on Windows has no execute bits.
                file.chmod(0o755)


@contextmanager
def open_tar(file: IO[bytes]) -> Iterator[tarfile.TarFile]:
    """Open a tar archive that is uncompressed, or compressed with gzip, bzip2, xz or zstd. Read it in order."""
    is_zstd = file.read(4) == ZSTD_MAGIC
    file.seek(0)
    if len(blocks := xz.independent_blocks(file)) > 1:
        with (
            xz.ParallelReader(file, blocks) as stream,
            tarfile.open(fileobj=cast("IO[bytes]", stream), mode="r|", bufsize=BLOCK_BYTES) as archive,
        ):
            yield archive
    else:
        with tarfile.open(fileobj=zstd.ZstdFile(file) if is_zstd else file) as archive:
            yield archive


def read_tar(file: IO[bytes], writer: BuildWriter) -> None:
    with open_tar(file) as archive:
        for member in archive:
            if member.isdir():
                writer.add_folder(member.name, member.mode)
            elif member.issym():
                writer.add_symlink(member.name, member.linkname)
            elif member.islnk():
                writer.add_hard_link(member.name, member.linkname)
            elif content := archive.extractfile(member):
                writer.add_file(member.name, member.size, member.mode, read_blocks(content, member.size))
        _require_end(archive)


def _require_end(archive: tarfile.TarFile) -> None:
    """Raise an error unless the archive ends with its proper end marker.

    On its own, tarfile treats a missing or damaged header as the end, and never reaches the compressor's checksum.
    """
    stream = archive.fileobj
    assert stream
    if stream.tell() < archive.offset + tarfile.BLOCKSIZE or stream.read(1 << 20).strip(b"\0"):
        raise tarfile.ReadError("an entry's header is missing or damaged")
