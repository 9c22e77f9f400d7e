"""Takes a build as it comes, and makes a copy of its files away from the workspace."""

import hashlib
import lzma
import os
import struct
import tarfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path

import arpy

from harness.errors import Misuse
from harness.gate.unpack import appimage, archives, binaries, deb, layout, rpm
from harness.gate.unpack.package import Package
from harness.gate.unpack.writer import BuildWriter, CannotUnpack, file_digest
from harness.syntax.globs import walk

_COMPRESSED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", archives.ZSTD_MAGIC)
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, archives.zstd.ZstdError),
    *(arpy.ArchiveFormatError, EOFError, ValueError, OverflowError, NotImplementedError, struct.error),
)
_ACCEPTED = "a folder, a .app, an AppImage, a .deb, an .rpm, a .zip, a .tar.* or an executable"


@dataclass(frozen=True)
class Unpacked:
    root: Path
    sha256: str
    tree: BuildWriter
    """Holds the total size of the files, and the modes that the build gives them."""
    original: Path | None = None
    """The folder that `root` is a copy of, if there is one."""
    executable: Path | None = None
    """The copy of the program that was given as the build."""
    package: Package | None = None
    is_appimage: bool = False


def unpack(build: Path, root: Path, max_bytes: int, without: Path | None = None) -> Unpacked:
    """Makes the folder `root`. `without` is a part of a folder to leave out."""
    if not (build.is_dir() or build.is_file()):
        raise Misuse(f"there is no build at {build}: give {_ACCEPTED}")
    writer, source = BuildWriter(root, max_bytes), build.resolve()
    try:
        return _copy_folder(source, writer, without) if source.is_dir() else _unpack_file(source, writer, without)
    except CannotUnpack as refusal:
        reason = str(refusal)
    except _DAMAGE as error:
        reason = f"it is cut short or corrupt ({str(error).splitlines()[0].rstrip(':') if str(error) else 'no data'})"
    except OSError as error:  # gzip and bzip2 report damage so, without a number
        where = f": {str(error.filename).removeprefix(f'{root}/')}" if error.filename else ""
        reason = f"{error.strerror}{where}" if error.errno else f"it is cut short or corrupt ({error})"
    raise Misuse(f"cannot unpack {build}: {reason}")


def _copy_folder(folder: Path, writer: BuildWriter, without: Path | None, executable: Path | None = None) -> Unpacked:
    if Path.home().resolve().is_relative_to(folder) or writer.root.is_relative_to(folder):
        raise CannotUnpack("it holds the home or the temporary folder, so it is no build")
    under = folder.name if folder.suffix == ".app" else ""  # macOS knows a bundle by its name
    skipped = without.resolve() if without and folder in without.resolve().parents else None
    archives.read_folder(folder, writer, under=under, without=skipped)
    writer.finish()
    copy = writer.root / under
    return Unpacked(copy, folder_sha256(copy), writer, folder, executable and copy / executable.relative_to(folder))


def _unpack_file(file: Path, writer: BuildWriter, without: Path | None) -> Unpacked:
    head = binaries.head_of(file)
    is_appimage = appimage.is_appimage(file, head)
    if binaries.is_program(file) and not is_appimage:
        if folder := layout.app_around(file):
            return _copy_folder(folder, writer, without, file)
        archives.read_file(str(file), file.name, file.stat(), writer)
        return Unpacked(writer.root, file_digest(file), writer, file.parent, writer.root / file.name)
    package = _read_archive(file, head, writer)
    writer.finish(installs_at_root=package is not None)
    return Unpacked(writer.root, file_digest(file), writer, package=package, is_appimage=is_appimage)


def _read_archive(file: Path, head: bytes, writer: BuildWriter) -> Package | None:
    package = None
    if appimage.is_appimage(file, head):
        appimage.read_appimage(file, writer)
    elif head.startswith(deb.MAGIC):
        package = deb.read_deb(file, writer)
    elif head.startswith(rpm.MAGIC):
        package = rpm.read_rpm(file, writer)
    elif head[257:262] == b"ustar" or head.startswith(_COMPRESSED):
        with file.open("rb") as stream:
            archives.read_tar(stream, writer)
    elif head.startswith(b"PK"):
        archives.read_zip(file, writer)
    else:
        raise CannotUnpack(f"it is not {_ACCEPTED}")
    return package


def folder_sha256(folder: Path) -> str:
    """Of a listing that holds each file's and link's name, kind and content, and no time or owner."""
    digest, top = hashlib.sha256(), len(f"{folder}/")
    for entry in sorted(walk(str(folder)), key=lambda entry: os.fsencode(entry.path)):
        if entry.is_symlink():
            kind, content = "link", os.readlink(entry.path)
        elif entry.is_file():
            kind, content = "program" if entry.stat().st_mode & 0o100 else "file", file_digest(entry.path)
        else:
            continue
        digest.update(os.fsencode(f"{entry.path[top:]}\0{kind}\0{content}\0"))
    return digest.hexdigest()
