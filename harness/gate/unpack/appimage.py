"""Unpacks an AppImage. The image is never mounted, because killing its FUSE helper would leave a dead mount."""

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

# The AppImage specification puts one of these signatures at byte 8 of the ELF header.
_SIGNATURES = (b"AI\x01", b"AI\x02")
# This is a generous limit, which only stops an extraction that hangs.
_EXTRACT_TIMEOUT_SECONDS = 300.0


def is_appimage(path: Path, head: bytes) -> bool:
    """Return whether the file is an AppImage, judging by its first bytes (`head`) or its suffix."""
    return (head.startswith(binaries.ELF) and head[8:11] in _SIGNATURES) or path.suffix.lower() == ".appimage"


def read_appimage(path: Path, writer: BuildWriter) -> None:
    """Unpack the file system image that follows the AppImage's ELF runtime."""
    with path.open("rb") as file:
        start = binaries.expected_elf_size(file.read(64)) or 0
        file.seek(start)
        magic = file.read(4)
        if magic == squashfs.MAGIC:
            return squashfs.SquashImage(file, start).read_into(writer)
    if len(magic) < 4 or not binaries.is_program(path):
        raise CannotUnpack("it is cut short or corrupt: an AppImage must be a program followed by a file system image")
    return _run_self_extraction(path, writer)


def _run_self_extraction(path: Path, writer: BuildWriter) -> None:
    """Run the AppImage with --appimage-extract. Only its own runtime can read other file systems, such as DwarFS."""
    folder = writer.root.with_name(f"{writer.root.name}.extracting")
    folder.mkdir(mode=0o700)
    try:
        program, output = folder / "image", folder / "output"
        shutil.copyfile(path, program)  # A downloaded file is not executable, and the original must stay as it is.
        program.chmod(0o700)
        output.touch()
        command = Command([str(program), "--appimage-extract"], folder, dict(os.environ))
        extracted, deadline = folder / "squashfs-root", time.monotonic() + _EXTRACT_TIMEOUT_SECONDS
        with closing(Child(command, Sink(output, 1, 1 << 26))) as child:
            while child.status is None:
                if time.monotonic() > deadline:
                    raise CannotUnpack(
                        f"--appimage-extract did not end within {show_duration(_EXTRACT_TIMEOUT_SECONDS)}"
                    )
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
