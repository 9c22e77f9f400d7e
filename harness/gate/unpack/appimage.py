"""An AppImage is extracted, never mounted: killing its FUSE helper would leave a dead mount."""

import os
import shutil
import time
from contextlib import closing, suppress
from pathlib import Path

from harness.gate.unpack import archives, binaries, squashfs
from harness.gate.unpack.writer import BuildWriter, CannotUnpack
from harness.process import ledger
from harness.process.child import Child, Command, Sink, await_news
from harness.signals import show_status
from harness.syntax.globs import walk
from harness.units import show_duration

_MARKS = (b"AI\x01", b"AI\x02")
_EXTRACT_LIMIT = 300.0


def is_appimage(path: Path, head: bytes) -> bool:
    return (head.startswith(binaries.ELF) and head[8:11] in _MARKS) or path.suffix.lower() == ".appimage"


def read_appimage(path: Path, writer: BuildWriter) -> None:
    with path.open("rb") as file:
        start = binaries.elf_end(file.read(64)) or 0
        file.seek(start)
        magic = file.read(4)
    if magic == squashfs.MAGIC:
        return squashfs.read_squashfs(path, start, writer)
    if len(magic) < 4 or not binaries.is_program(path):
        raise CannotUnpack("it is cut short or corrupt: it is no program with an image after it")
    return _ask_to_extract(path, writer)


def _ask_to_extract(path: Path, writer: BuildWriter) -> None:
    """For the other file systems that AppImages use, such as DwarFS, only its own runtime will do."""
    folder = writer.root.with_name(f"{writer.root.name}.extracting")
    folder.mkdir(mode=0o700)
    try:
        program, output = folder / "image", folder / "output"
        shutil.copyfile(path, program)  # A downloaded file is not executable, and the original must stay as it is.
        program.chmod(0o700)
        output.touch()
        command = Command([str(program), "--appimage-extract"], folder, dict(os.environ))
        extracted, deadline = folder / "squashfs-root", time.monotonic() + _EXTRACT_LIMIT
        with closing(Child(command, Sink(output, 1, 1 << 26))) as child:
            while child.status is None:
                if time.monotonic() > deadline:
                    raise CannotUnpack(f"--appimage-extract did not end within {show_duration(_EXTRACT_LIMIT)}")
                with suppress(FileNotFoundError):
                    sizes = [entry.stat(follow_symlinks=False).st_size for entry in walk(str(extracted))]
                    writer.check_limits(sum(sizes), len(sizes))
                await_news([child], 0.1, output=False)
        if child.status or not extracted.is_dir():
            ending = show_status(child.status)
            raise CannotUnpack(f"it holds no SquashFS image, and --appimage-extract {ending} and gave no build")
        archives.read_folder(extracted, writer)
    finally:
        ledger.remove_folder(folder)
