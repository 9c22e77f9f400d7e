"""Holds the gate's options, and opens a build: unpacks a private copy and finds its executable."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Misuse
from harness.gate.inspect import menu
from harness.gate.inspect.inspection import BuildInspection
from harness.gate.inspect.machine_copies import MachineCopies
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
    shows: str | None
    text: str | None
    scenarios: Sequence[Path]
    overrides: Mapping[str, str]
    allowed: Sequence[Path]
    allow_write: Sequence[str]
    settings: Sequence[str]
    not_data: Sequence[str]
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
    machine: MachineCopies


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
            layout = _find_layout(given, unpacked, _chosen_executable(request.executable, unpacked))
        keep = request.keep
        inspection = BuildInspection(layout, request.allowed, unpacked)
        yield Build(given, unpacked, layout, inspection, MachineCopies(unpacked, inspection))
    finally:
        if not keep:
            with shielded():
                remove_folder(folder)


def _find_previous_layout(successor: Build, unpacked: Unpacked, given: Path, *, is_chosen: bool) -> Layout:
    """Find the layout of the previous build, preferring the executable that the new build uses."""
    program = successor.layout.command
    try:
        if is_chosen and not unpacked.executable:
            return find_layout(unpacked.root, Path(successor.layout.show(program)))
        return _find_layout(given, unpacked, unpacked.executable, program.name)
    except Misuse as misuse:
        raise Misuse(f"--previous {given}: {misuse.message}") from None


def _find_layout(given: Path, unpacked: Unpacked, executable: Path | None, *preferred: str) -> Layout:
    """Find the layout, preferring a program that is named like the package, its menu entry's command or the file."""
    names, in_menu = list(preferred), []
    if unpacked.package:
        in_menu = list(dict.fromkeys(entry.program for entry in menu.own_entries(unpacked.root)))
        names += [unpacked.package.name, *(program.name for program in in_menu if len(in_menu) == 1)]
    names.append(re.split(r"[-_.]v?\d|\.tar|\.tgz|\.zip", given.resolve().name)[0])
    return find_layout(unpacked.root, executable, names, in_menu)


def _chosen_executable(given: Path | None, unpacked: Unpacked) -> Path | None:
    """Translate the path given with --exe into a path in the copy. Return None if no program was named."""
    if given is None:
        return unpacked.executable
    if unpacked.original and given.is_file() and given.resolve().is_relative_to(unpacked.original):
        # The user gave a path into the original build folder, which is what the shell's tab completion produces.
        return unpacked.root / given.resolve().relative_to(unpacked.original)
    return Path(str(given).lstrip("/"))
