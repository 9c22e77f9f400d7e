"""Holds the gate's options, and opens a build: unpacks a private copy and finds its executable."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Misuse
from harness.gate.inspect import installing
from harness.gate.inspect.inspection import BuildInspection
from harness.gate.unpack.layout import Layout, find_layout
from harness.gate.unpack.unpacking import Unpacked, unpack
from harness.process.interrupts import shielded
from harness.process.ledger import Ledger, remove_folder


@dataclass(frozen=True, kw_only=True)
class GateRequest:
    """Holds the options of one `gate` command."""

    build: Path
    previous: Path | None
    arguments: Sequence[str]
    executable: Path | None
    ready: str | None
    ready_port: int | None
    window: str | None
    scenarios: Sequence[Path]
    overrides: Mapping[str, str]
    allowed: Sequence[Path]
    allow_write: Sequence[str]
    settings: Sequence[str]
    skipped: Sequence[str]
    strict: bool
    inspect_only: bool
    most_bytes: int
    keep: bool
    out: Path
    invocation: str


@dataclass(frozen=True)
class Build:
    """Holds an opened build. `given` is the path that the user gave, and the other fields describe the private copy."""

    given: Path
    unpacked: Unpacked
    layout: Layout
    inspection: BuildInspection


@contextmanager
def open_build(request: GateRequest, ledger: Ledger, successor: Build | None = None) -> Iterator[Build]:
    """Unpack a build into a temporary folder, which is removed afterwards unless --keep was given.

    To open the --previous build, pass the new build as `successor`.
    """
    given = request.previous if successor and request.previous else request.build
    folder, keep = ledger.make_folder(), False
    try:
        unpacked = unpack(given, folder / "build", request.most_bytes, request.out)
        if successor:
            layout = _find_previous_layout(successor, unpacked, given, is_chosen=request.executable is not None)
        else:
            executable = _chosen_executable(request.executable, unpacked)
            layout = find_layout(unpacked.root, executable, _likely_names(given, unpacked))
        keep = request.keep
        yield Build(given, unpacked, layout, BuildInspection(layout, request.allowed, unpacked))
    finally:
        if not keep:
            with shielded():
                remove_folder(folder)


def _find_previous_layout(successor: Build, unpacked: Unpacked, given: Path, *, is_chosen: bool) -> Layout:
    """Find the layout of the previous build, preferring the executable that the new build uses."""
    program = successor.layout.executable
    try:
        if is_chosen and not unpacked.executable:
            return find_layout(unpacked.root, Path(successor.layout.show(program)))
        return find_layout(unpacked.root, unpacked.executable, [program.name, *_likely_names(given, unpacked)])
    except Misuse as misuse:
        raise Misuse(f"--previous {given}: {misuse.message}") from None


def _likely_names(given: Path, unpacked: Unpacked) -> list[str]:
    """Return the likely names of the main program: the package's name, its menu entry's command, the file's name."""
    names = [re.split(r"[-_.]v?\d|\.tar|\.tgz|\.zip", given.resolve().name)[0]]
    if not unpacked.package:
        return names
    in_menu = {os.path.basename(program) for _, program in installing.desktop_commands(unpacked.root)}
    return [unpacked.package.name, *(in_menu if len(in_menu) == 1 else ()), *names]


def _chosen_executable(given: Path | None, unpacked: Unpacked) -> Path | None:
    """Translate the path given with --exe into a path in the copy. Return None if no program was named."""
    if given is None:
        return unpacked.executable
    if unpacked.original and given.is_file() and given.resolve().is_relative_to(unpacked.original):
        # The user gave a path into the original folder, as tab completion does.
        return unpacked.root / given.resolve().relative_to(unpacked.original)
    return Path(str(given).lstrip("/"))
