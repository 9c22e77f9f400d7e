"""Reads the SquashFS image inside an AppImage with `unsquashfs`, without running or mounting the AppImage.

`unsquashfs -pf` prints the image in its "pseudo file" format: one line for each entry, and then the bytes of the
files, in the same order. The tool writes nothing to the disk, so every entry passes the checks of `BuildWriter`.
"""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import IO

from harness.gate.unpack.writer import BuildWriter, CannotUnpack, read_blocks
from harness.wording import clip

MAGIC = b"hsqs"
_START_OF_DATA = [b"#\n", b"# START OF DATA - DO NOT MODIFY\n", b"#\n"]
_ENTRY = re.compile(r"((?:\\[\s\S]|[^\\ ])+) ([A-Z]) (.*)\n")
"""Matches an entry's name with backslash escapes, the letter for its type, and its other fields."""
_FOLDER, _FILE, _SYMLINK, _HARD_LINK = "DRSL"
_INSTALL_ADVICE = "install squashfs-tools 4.5 or later, or gate the folder that --appimage-extract makes"


def read_squashfs(path: Path, offset: int, writer: BuildWriter) -> None:
    """Unpack the SquashFS image that starts `offset` bytes into the file."""
    if not shutil.which("unsquashfs"):
        raise CannotUnpack(f"reading an AppImage needs unsquashfs; {_INSTALL_ADVICE}")
    options = ["-quiet", "-no-progress", "-no-xattrs", "-offset", str(offset), "-pf", "/dev/stdout"]
    with tempfile.TemporaryFile() as errors:
        with subprocess.Popen(["unsquashfs", *options, path], stdout=subprocess.PIPE, stderr=errors) as tool:
            assert tool.stdout
            _write_entries(_read_listing(tool.stdout, writer), tool.stdout, writer)
        if tool.returncode:
            errors.seek(0)
            said = clip(" ".join(errors.read().decode(errors="replace").split()))
            raise CannotUnpack(f"it is cut short or corrupt, or unsquashfs is older than 4.5 (unsquashfs: {said})")


def _read_listing(stream: IO[bytes], writer: BuildWriter) -> str:
    """Read the lines before the files' bytes. Return an empty text if the stream ends first."""
    lines = []
    for line in stream:
        lines.append(line)
        if lines[-len(_START_OF_DATA) :] == _START_OF_DATA:
            return os.fsdecode(b"".join(lines[: -len(_START_OF_DATA)]))
        writer.check_limits(0, len(lines) - len(_START_OF_DATA))
    return ""


def _write_entries(listing: str, data: IO[bytes], writer: BuildWriter) -> None:
    entries: dict[str, tuple[str, str]] = {}
    for escaped, kind, fields in _ENTRY.findall(listing):
        name = _unescape(escaped).removeprefix("/")
        if kind == _HARD_LINK:
            original = _unescape(fields)
            kind, fields = entries.get(original, (_FILE, ""))
            if kind == _FILE:
                writer.add_hard_link(name, original)
                continue
        entries[name] = kind, fields
        _time, mode, _user, _group, *rest = fields.split(" ")
        if kind == _FOLDER:
            writer.add_folder(name, int(mode, 8))
        elif kind == _FILE:
            size, *_ = map(int, rest)
            writer.add_file(name, size, int(mode, 8), read_blocks(data, size))
        elif kind == _SYMLINK:
            writer.add_symlink(name, " ".join(rest))


def _unescape(name: str) -> str:
    return re.sub(r"\\(.)", r"\1", name, flags=re.DOTALL)
