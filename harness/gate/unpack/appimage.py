"""An AppImage is extracted, never mounted: killing its FUSE helper would leave a dead mount."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path

from harness.gate.unpack import archives, binaries, squashfs
from harness.gate.unpack.tree import Refused, Tree, blocks
from harness.process import ledger
from harness.process.child import Child, Command, Sink, await_news
from harness.signals import show_status
from harness.syntax.globs import walk
from harness.units import show_duration

_MARKS = (b"AI\x01", b"AI\x02")
_EXTRACT_LIMIT = 300.0


def is_appimage(path: Path, head: bytes) -> bool:
    return (head.startswith(binaries.ELF) and head[8:11] in _MARKS) or path.suffix.lower() == ".appimage"


def read_appimage(path: Path, tree: Tree) -> None:
    with path.open("rb") as file:
        start = binaries.elf_end(file.read(64))
        file.seek(start or 0)
        magic = file.read(4)
        if magic == squashfs.MAGIC:
            return squashfs.SquashImage(file, start or 0).read_into(tree)
    if len(magic) < 4 or not binaries.is_program(path):
        raise Refused("it is cut short or corrupt: it is no program with an image after it")
    return _ask_to_extract(path, tree)


def _ask_to_extract(path: Path, tree: Tree) -> None:
    """For the other file systems that AppImages use, such as DwarFS, only its own runtime will do."""
    folder = tree.root.with_name(f"{tree.root.name}.extracting")
    folder.mkdir(mode=0o700)
    try:
        program, output = folder / "image", folder / "output"
        with path.open("rb") as original, program.open("wb") as copy:  # a download is not executable
            copy.writelines(blocks(original))
        program.chmod(0o700)
        output.touch()
        command = Command([str(program), "--appimage-extract"], folder, dict(os.environ))
        extracted, deadline = folder / "squashfs-root", time.monotonic() + _EXTRACT_LIMIT
        with closing(Child(command, Sink(output, 1, 1 << 26))) as child:
            while child.status is None:
                if time.monotonic() > deadline:
                    raise Refused(f"--appimage-extract did not end within {show_duration(_EXTRACT_LIMIT)}")
                with suppress(FileNotFoundError):
                    sizes = [entry.stat(follow_symlinks=False).st_size for entry in walk(str(extracted))]
                    tree.foresee(sum(sizes), len(sizes))
                await_news([child], 0.1, output=False)
        if child.status or not extracted.is_dir():
            raise Refused(f"it holds no SquashFS image, and --appimage-extract {show_status(child.status)} with none")
        archives.read_folder(extracted, tree)
    finally:
        ledger.remove_folder(folder)
