"""What the gate was asked to do, and the copy of a build that it does it to."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Misuse
from harness.gate.inspect import installing
from harness.gate.inspect.inspection import Inspection
from harness.gate.unpack.layout import Layout, find_layout
from harness.gate.unpack.unpacking import Unpacked, unpack
from harness.process.interrupts import shielded
from harness.process.ledger import Ledger, remove_folder


@dataclass(frozen=True, kw_only=True)
class GateRequest:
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
    given: Path
    unpacked: Unpacked
    layout: Layout
    inspection: Inspection


@contextmanager
def open_build(request: GateRequest, ledger: Ledger, successor: Build | None = None) -> Iterator[Build]:
    """With a `successor`, it is the previous build that is opened."""
    given = request.previous if successor and request.previous else request.build
    folder, keep = ledger.make_folder(), False
    try:
        unpacked = unpack(given, folder / "build", request.most_bytes, request.out)
        if successor:
            layout = _layout_before(successor, unpacked, given, is_chosen=request.executable is not None)
        else:
            executable = _chosen_executable(request.executable, unpacked)
            layout = find_layout(unpacked.root, executable, _likely_names(given, unpacked))
        keep = request.keep
        yield Build(given, unpacked, layout, Inspection(layout, request.allowed, unpacked))
    finally:
        if not keep:
            with shielded():
                remove_folder(folder)


def _layout_before(successor: Build, unpacked: Unpacked, given: Path, *, is_chosen: bool) -> Layout:
    program = successor.layout.executable
    try:
        if is_chosen and not unpacked.executable:
            return find_layout(unpacked.root, Path(successor.layout.show(program)))
        return find_layout(unpacked.root, unpacked.executable, [program.name, *_likely_names(given, unpacked)])
    except Misuse as misuse:
        raise Misuse(f"--previous {given}: {misuse.message}") from None


def _likely_names(given: Path, unpacked: Unpacked) -> list[str]:
    """Of the app among several programs: the package's name, that in its menu entry, or the build's own."""
    names = [re.split(r"[-_.]v?\d|\.tar|\.tgz|\.zip", given.resolve().name)[0]]
    if not unpacked.package:
        return names
    in_menu = {os.path.basename(program) for _, program in installing.desktop_commands(unpacked.root)}
    return [unpacked.package.name, *(in_menu if len(in_menu) == 1 else ()), *names]


def _chosen_executable(given: Path | None, unpacked: Unpacked) -> Path | None:
    if given is None:
        return unpacked.executable
    if unpacked.original and given.is_file() and given.resolve().is_relative_to(unpacked.original):
        return unpacked.root / given.resolve().relative_to(unpacked.original)  # as the shell completed it
    return Path(str(given).lstrip("/"))
