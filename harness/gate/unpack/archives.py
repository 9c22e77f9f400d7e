"""Folders, zip and tar archives and Debian packages, each read into a `Tree`."""

import os
import stat
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import IO

from harness.gate.unpack import binaries
from harness.gate.unpack.tree import Refused, Tree, blocks, next_blocks
from harness.syntax.globs import walk

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["ZSTD_MAGIC", "open_tar", "read_file", "read_folder", "read_tar", "read_zip", "zstd"]

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_LONGEST_LINK = 4096
_MADE_ON_UNIX = 3


def read_file(path: str, name: str, info: os.stat_result, tree: Tree) -> None:
    with open(path, "rb", buffering=0) as file:
        tree.add_file(name, info.st_size, info.st_mode, blocks(file))


def read_folder(folder: Path, tree: Tree, *, under: str = "", without: Path | None = None) -> None:
    found: dict[str, os.stat_result] = {}
    size, top, left_out = 0, len(f"{folder}/"), f"{without}/"
    for entry in walk(str(folder)):
        if not (without and f"{entry.path}/".startswith(left_out)):
            found[entry.path] = info = entry.stat(follow_symlinks=False)
            size += info.st_size if stat.S_ISREG(info.st_mode) else 0
            tree.foresee(size, len(found))
    for path, info in found.items():
        name = f"./{under}/{path[top:]}"
        if stat.S_ISLNK(info.st_mode):
            tree.add_link(name, os.readlink(path))
        elif stat.S_ISDIR(info.st_mode):
            tree.add_folder(name, info.st_mode)
        elif stat.S_ISREG(info.st_mode):
            read_file(path, name, info, tree)


def read_zip(path: Path, tree: Tree) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        tree.foresee(sum(member.file_size for member in members), len(members))
        for member in members:
            mode = member.external_attr >> 16 if member.create_system == _MADE_ON_UNIX else 0
            name = member.filename if mode else member.filename.replace("\\", "/")
            if name.startswith("__MACOSX/"):  # Finder's metadata, laid out like a second copy of the app
                continue
            if member.flag_bits & 1:
                raise Refused(f"{name} is encrypted")
            if name.endswith("/"):
                tree.add_folder(name, mode or 0o755)
                continue
            with archive.open(member) as content:
                if stat.S_ISLNK(mode):
                    tree.add_link(name, os.fsdecode(content.read(_LONGEST_LINK)))
                    continue
                file = Path(tree.add_file(name, member.file_size, mode or 0o644, blocks(content)))
            if not mode and binaries.is_program(file):  # this archive could not have said so
                file.chmod(0o755)


def open_tar(file: IO[bytes]) -> tarfile.TarFile:
    is_zstd = file.read(4) == ZSTD_MAGIC
    file.seek(0)
    return tarfile.open(fileobj=zstd.ZstdFile(file) if is_zstd else file)


def read_tar(file: IO[bytes], tree: Tree) -> None:
    with open_tar(file) as archive:
        for member in archive:
            if member.isdir():
                tree.add_folder(member.name, member.mode)
            elif member.issym():
                tree.add_link(member.name, member.linkname)
            elif member.islnk():
                tree.add_copy(member.name, member.linkname)
            elif member.isfile() and not member.issparse():  # extractfile's reader costs more than a small file
                assert archive.fileobj
                archive.fileobj.seek(member.offset_data)
                tree.add_file(member.name, member.size, member.mode, next_blocks(archive.fileobj.read, member.size))
            elif content := archive.extractfile(member):
                tree.add_file(member.name, member.size, member.mode, blocks(content))
        _require_end(archive)


def _require_end(archive: tarfile.TarFile) -> None:
    """tarfile takes a missing or damaged header for the end, and stops before the compressor's checksum."""
    stream = archive.fileobj
    assert stream
    if stream.tell() < archive.offset + tarfile.BLOCKSIZE or stream.read(1 << 20).strip(b"\0"):
        raise tarfile.ReadError("an entry's header is missing or damaged")
