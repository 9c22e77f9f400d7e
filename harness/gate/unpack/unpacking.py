"""Recognises a build's format, and copies its files into a private folder, away from the developer's workspace."""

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

# Streams of gzip, bzip2, xz and zstd start with these bytes.
_COMPRESSION_MAGICS = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", archives.ZSTD_MAGIC)
# The readers raise these errors for an archive that is cut short or corrupt.
_DAMAGE_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, archives.zstd.ZstdError),
    *(arpy.ArchiveFormatError, EOFError, ValueError, OverflowError, NotImplementedError, struct.error),
)
_ACCEPTED_FORMATS = "a folder, a .app, an AppImage, a .deb, an .rpm, a .zip, a .tar.* or an executable"


@dataclass(frozen=True)
class Unpacked:
    """Describes the private copy of a build."""

    root: Path
    sha256: str
    tree: BuildWriter
    """Holds the total size of the files, and the modes that the build gives them."""
    original: Path | None = None
    """If the build was copied from a folder, and not from an archive, this is that folder."""
    executable: Path | None = None
    """If the user gave a program as the build, this is the copy of that program."""
    package: Package | None = None
    is_appimage: bool = False


def unpack(build: Path, root: Path, max_bytes: int, without: Path | None = None) -> Unpacked:
    """Copy or extract the build into the new folder `root`. Raise `Misuse` if that cannot be done.

    If the build is a folder, the path `without` inside it is left out.
    """
    if not (build.is_dir() or build.is_file()):
        raise Misuse(f"there is no build at {build}: give {_ACCEPTED_FORMATS}")
    writer, source = BuildWriter(root, max_bytes), build.resolve()
    try:
        return _copy_folder(source, writer, without) if source.is_dir() else _unpack_file(source, writer, without)
    except CannotUnpack as refusal:
        reason = str(refusal)
    except _DAMAGE_ERRORS as error:
        reason = f"it is cut short or corrupt ({str(error).splitlines()[0].rstrip(':') if str(error) else 'no data'})"
    except OSError as error:  # gzip and bzip2 report damage as an OSError that has no errno.
        where = f": {str(error.filename).removeprefix(f'{root}/')}" if error.filename else ""
        reason = f"{error.strerror}{where}" if error.errno else f"it is cut short or corrupt ({error})"
    raise Misuse(f"cannot unpack {build}: {reason}")


def _copy_folder(folder: Path, writer: BuildWriter, without: Path | None, executable: Path | None = None) -> Unpacked:
    if Path.home().resolve().is_relative_to(folder) or writer.root.is_relative_to(folder):
        raise CannotUnpack("it contains the home folder or the temporary folder, so it cannot be a build")
    under = folder.name if folder.suffix == ".app" else ""  # macOS recognises a bundle by this suffix.
    skipped = without.resolve() if without and folder in without.resolve().parents else None
    archives.read_folder(folder, writer, under=under, without=skipped)
    writer.finish()
    copy = writer.root / under
    return Unpacked(copy, folder_sha256(copy), writer, folder, executable and copy / executable.relative_to(folder))


def _unpack_file(file: Path, writer: BuildWriter, without: Path | None) -> Unpacked:
    head = binaries.read_head(file)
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
    elif head[257:262] == b"ustar" or head.startswith(_COMPRESSION_MAGICS):
        with file.open("rb") as stream:
            archives.read_tar(stream, writer)
    elif head.startswith(b"PK"):
        archives.read_zip(file, writer)
    else:
        raise CannotUnpack(f"it is not {_ACCEPTED_FORMATS}")
    return package


def folder_sha256(folder: Path) -> str:
    """Hash the names, types and contents of the folder's files and symlinks. Times and owners do not count."""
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
