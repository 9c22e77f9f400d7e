"""The gates that need only the build's files, and so judge a build for any system."""

import json
import os
import posixpath
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from harness.errors import Failed, Problem, Unknown
from harness.gate import binaries, natives
from harness.gate.asar import Asar
from harness.gate.fuses import read_fuses
from harness.gate.layout import Layout
from harness.record.gate import GateRow
from harness.record.verdict import Verdict
from harness.sandbox.search_paths import is_system
from harness.syntax.globs import walk
from harness.units import plural, some

_MOST_PACKAGE_JSON = 16 << 20
_MAIN_ENDINGS = ("", ".js", ".json", ".node", "/index.js", "/index.json", "/index.node")
"""What Node tries."""


def _cut_short(path: Path) -> bool:
    return (binaries.elf_end(binaries.head_of(path)) or 0) > path.stat().st_size


class Inspection:
    """Each gate returns its evidence or raises; None says that it does not apply to this build."""

    def __init__(self, layout: Layout, allowed: Sequence[Path] = ()) -> None:
        self.layout, self.target = layout, layout.target()
        self.fuses: dict[str, str] = {}
        self._allowed = allowed
        self._entries = sorted(Path(entry.path) for entry in walk(str(layout.root)))
        self._fuse_problem: Problem | None = None
        try:
            self.fuses = next(filter(None, map(read_fuses, layout.binaries())), {})
        except Problem as problem:
            self._fuse_problem = problem

    def rows(self) -> list[GateRow]:
        rows = []
        for name, gate in GATES.items():
            try:
                verdict, evidence = Verdict.PASS, gate(self)
            except Problem as problem:
                verdict, evidence = Verdict.FAIL if isinstance(problem, Failed) else Verdict.UNKNOWN, problem.message
            if evidence:
                advisory = name == "fuses" and verdict is Verdict.UNKNOWN
                rows.append(GateRow(name=name, verdict=verdict, evidence=evidence, advisory=advisory))
        return rows

    def executable(self) -> str:
        path, name = self.layout.executable, self.layout.show(self.layout.executable)
        if not path.is_file():
            raise Failed(f"{name} is missing")
        if _cut_short(path):
            raise Failed(f"{name} is cut short")
        if not binaries.is_program(path):
            raise Failed(f"{name} is neither native code nor a script")
        if self.target.system != binaries.WINDOWS and not path.stat().st_mode & 0o100:
            raise Failed(f"{name} has lost its permission to execute")
        return f"{name}, for {self.target}"

    def links(self) -> str | None:
        links = [path for path in self._entries if path.is_symlink()]
        stray = [f"{self.layout.show(path)} -> {os.readlink(path)}" for path in links if self._leads_away(path)]
        if stray:
            raise Failed(f"leading outside the build and the system: {some(stray)}")
        return f"{plural(len(links), 'link')}, none to the workspace" if links else None

    def _leads_away(self, link: Path) -> bool:
        real = Path(os.path.realpath(link))
        return not (is_system(str(real)) or any(map(real.is_relative_to, [self.layout.root, *self._allowed])))

    @cached_property
    def _archive_paths(self) -> list[Path]:
        resources = self.layout.resources
        return [path for path in sorted(resources.glob("*.asar")) if path.is_file()] if resources else []

    @cached_property
    def _archives(self) -> list[Asar]:
        """For the gates after `asar`, which has told what is wrong with one."""
        try:
            return [Asar(path) for path in self._archive_paths]
        except Problem:
            raise Unknown("not judged: the asar cannot be read") from None

    def asar(self) -> str | None:
        seen = []
        for archive in map(Asar, self._archive_paths):
            hashed = archive.verify()
            proof = f"{hashed:,} checked by SHA-256" if hashed else "no hashes to check"
            seen.append(f"{archive.path.name} is whole: {plural(len(archive.files), 'file')}, {proof}")
        return "; ".join(seen) or None

    def main(self) -> str | None:
        resources = self.layout.resources
        if not resources:
            if self.fuses:
                raise Failed("this is Electron, but it has neither resources/app.asar nor resources/app")
            return None
        if archive := next((each for each in self._archives if each.path.name == "app.asar"), None):
            return _main_in("app.asar", lambda name: _read_packed(archive, name))
        if not (resources / "app").is_dir():
            raise Failed(f"{self.layout.show(resources)} has neither app.asar nor app")
        if self.fuses.get("onlyLoadAppFromAsar") == "on":
            raise Failed("the fuse onlyLoadAppFromAsar is on, and there is no app.asar")
        return _main_in("app", lambda name: _read_plain(resources / "app", name))

    def unpacked(self) -> str | None:
        listed = {
            archive.unpacked / name: entry.size
            for archive in self._archives
            for name, entry in sorted(archive.files.items())
            if entry.start is None
        }
        if faults := [
            f"{self.layout.show(path)} {fault}" for path, size in listed.items() if (fault := _fault_of(path, size))
        ]:
            raise Failed(some(faults))
        return f"{len(listed):,} listed, none missing" if self._archives else None

    def native_modules(self) -> str | None:
        packed = [
            f"{archive.path.name}/{name}"
            for archive in self._archives
            for name, entry in sorted(archive.files.items())
            if entry.start is not None and natives.is_native(name, self.target)
        ]
        if packed:
            raise Failed(f"left inside the archive, where the system's loader cannot read: {some(packed)}")
        return "none left inside the archive" if self._archives else None

    def architecture(self) -> str | None:
        files = [path for path in self._entries if natives.is_native(path.name, self.target) and path.is_file()]
        modules = {self.layout.show(path): binaries.target_of(binaries.head_of(path)) for path in files}
        # A linker script is called .so too, and managed code makes a .dll for any processor look like x86.
        modules = {name: target for name, target in modules.items() if _tells_its_target(name, target)}
        if wrong := natives.misfits(modules, self.target):
            raise Failed(f"not built for {self.target}: {some(wrong)}")
        if cut := [self.layout.show(path) for path in files if _cut_short(path)]:
            raise Failed(f"cut short: {some(cut)}")
        if modules and not self.target.processors:
            raise Unknown("the executable does not tell which processor it is for")
        return f"{plural(len(modules), 'native file')} for {self.target}" if modules else None

    def report_fuses(self) -> str | None:
        if self._fuse_problem:
            raise self._fuse_problem
        if self.layout.resources and not self.fuses:
            raise Unknown("the executable has no fuses: it is not Electron 12 or later")
        states = {state: [name for name in self.fuses if self.fuses[name] == state] for state in self.fuses.values()}
        return "; ".join(f"{state}: {', '.join(names)}" for state, names in states.items()) or None


GATES: dict[str, Callable[[Inspection], str | None]] = {
    "executable": Inspection.executable,
    "links": Inspection.links,
    "asar": Inspection.asar,
    "main": Inspection.main,
    "unpacked": Inspection.unpacked,
    "native-modules": Inspection.native_modules,
    "architecture": Inspection.architecture,
    "fuses": Inspection.report_fuses,
}


def _tells_its_target(name: str, target: binaries.Target | None) -> bool:
    may_be_managed = name.lower().endswith(".dll") and target and target.processors == {"x86"}
    return name.endswith(".node") or bool(target and not may_be_managed)


def _fault_of(unpacked: Path, listed_size: int) -> str | None:
    if not unpacked.is_file():
        return "is missing"
    size = unpacked.stat().st_size
    # Native code is signed or stripped after the archive is made.
    if size < listed_size and (_cut_short(unpacked) or not binaries.target_of(binaries.head_of(unpacked))):
        return f"has {size:,} of its {plural(listed_size, 'byte')}"
    return None


def _read_packed(archive: Asar, name: str) -> bytes | None:
    found = archive.find(name)
    if found and archive.files[found].start is None:
        return _read_plain(archive.unpacked, found)
    if found and len(content := archive.read(found, _MOST_PACKAGE_JSON)) < min(
        archive.files[found].size, _MOST_PACKAGE_JSON
    ):
        raise Unknown("not judged: the asar cannot be read")
    return content if found else None


def _read_plain(folder: Path, name: str) -> bytes | None:
    path = Path(os.path.normpath(folder / name))
    if not (path.is_relative_to(folder) and os.path.isfile(path)):
        return None
    with path.open("rb") as file:
        return file.read(_MOST_PACKAGE_JSON)


def _main_in(app: str, read: Callable[[str], bytes | None]) -> str:
    content = read("package.json")
    if content is None:
        raise Failed(f"{app} has no package.json")
    try:
        package = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Failed(f"{app}/package.json is not JSON: {error}") from None
    main = (package.get("main") or "index.js") if isinstance(package, dict) else None
    if not isinstance(main, str):
        raise Failed(f"{app}/package.json gives no path as its main")
    for ending in _MAIN_ENDINGS:
        if read(name := posixpath.normpath(main.replace("\\", "/") + ending).lstrip("/")) is not None:
            return f"{app}/{name}"
    raise Failed(f"package.json names {main} as its main, and {app} has no such file")
