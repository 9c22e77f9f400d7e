"""Implements the gates on an Electron app's files: `asar`, `main`, `unpacked`, `native-modules` and `fuses`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from harness.errors import Failed, Problem, Unknown
from harness.gate.inspect import natives
from harness.gate.inspect.asar import Asar
from harness.gate.inspect.files import BuildFile
from harness.gate.inspect.fuses import read_fuses
from harness.gate.inspect.linkage import LibraryGates
from harness.gate.inspect.main_script import name_and_main, read_packed, read_plain
from harness.gate.inspect.node_modules import NodeModules
from harness.gate.unpack.layout import Layout
from harness.wording import plural, some


class ElectronGates:
    """Reads a build's asar archives and fuses, and judges them. `native_modules` also judges a plain Node app."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.fuses: dict[str, str] = {}
        self.app_name: object = None
        """Holds the name in an Electron app's package.json, after the gate `main` has read that file."""
        self._fuse_problem: Problem | None = None
        try:
            self.fuses = next(filter(None, map(read_fuses, layout.binaries())), {})
        except Problem as problem:
            self._fuse_problem = problem

    @cached_property
    def _archive_paths(self) -> list[Path]:
        resources = self._layout.resources
        return [path for path in sorted(resources.glob("*.asar")) if path.is_file()] if resources else []

    @cached_property
    def archives(self) -> list[Asar]:
        """Open the asar archives. Raise `Unknown` for an unreadable one, since the gate `asar` reports the FAIL."""
        try:
            return [Asar(path) for path in self._archive_paths]
        except Problem:
            raise Unknown("not judged: the asar cannot be read") from None

    def asar(self) -> str | None:
        """Fail if an asar archive is cut short or does not match its own hashes."""
        seen = []
        for archive in map(Asar, self._archive_paths):
            hashed = archive.verify()
            proof = f"{hashed:,} checked by SHA-256" if hashed else "no hashes to check"
            seen.append(f"{archive.path.name} is whole: {plural(len(archive.files), 'file')}, {proof}")
        return "; ".join(seen) or None

    def main(self) -> str | None:
        """Fail unless the Electron app has the main script that its package.json names."""
        resources = self._layout.resources
        if not resources:
            if self.fuses:
                raise Failed("this is Electron, but it has neither resources/app.asar nor resources/app")
            return None
        if archive := next((each for each in self.archives if each.path.name == "app.asar"), None):
            self.app_name, script = name_and_main("app.asar", lambda name: read_packed(archive, name))
            return script
        if not (resources / "app").is_dir():
            raise Failed(f"{self._layout.show(resources)} has neither app.asar nor app")
        if self.fuses.get("onlyLoadAppFromAsar") == "on":
            raise Failed("the fuse onlyLoadAppFromAsar is on, and there is no app.asar")
        self.app_name, script = name_and_main("app", lambda name: read_plain(resources / "app", name))
        return script

    def unpacked(self) -> str | None:
        """Fail if a file that an asar lists as unpacked is missing or cut short."""
        listed = {
            archive.unpacked / name: entry.size
            for archive in self.archives
            for name, entry in sorted(archive.files.items())
            if entry.start is None
        }
        if faults := [
            f"{self._layout.show(path)} {fault}"
            for path, size in listed.items()
            if (fault := _check_unpacked_file(path, size))
        ]:
            raise Failed(some(faults))
        return f"{plural(len(listed), 'unpacked file')} listed, none missing" if self.archives else None

    def native_modules(
        self,
        files: Mapping[str, BuildFile],
        own_natives: Sequence[BuildFile],
        packages: NodeModules,
        platform: natives.Platform,
        linkage: LibraryGates | None,
        show: Callable[[str], str],
    ) -> str | None:
        """Fail if a native Node package has no binary, or if a library is packed inside an asar."""
        has_archives = bool(self.archives)
        packed = [file for file in own_natives if file.is_packed]
        missing = [each for each in linkage.links.missing if each.is_caused_by_asar] if linkage else []
        faults = [str(each) for each in packages.unloadable if not each.has_foreign_binaries]
        if libraries := [
            show(path)
            for path, file in files.items()
            if file.is_packed and natives.is_native(path, platform.target) and not path.endswith(".node")
            if platform.suits(file) and not platform.name_is_foreign(show(path))
        ]:
            faults.append(f"left inside the archive, where the system's loader cannot read them: {some(libraries)}")
        elif missing and linkage:
            faults.append(linkage.describe_missing(missing))
        if faults:
            raise Failed("; ".join(faults))
        parts = []
        if packages.loadable:
            parts.append(f"a binary for {platform.target} in {some([each.name for each in packages.loadable])}")
        if packages.dispensable:
            parts.append(f"no binary in {some([each.name for each in packages.dispensable])}, which is optional")
        if has_archives:
            copied = f", and {plural(len(packed), 'module')} that Electron extracts before loading" if packed else ""
            parts.append(f"no library inside the archive{copied}")
        return "; ".join(parts) or None

    def report_fuses(self) -> str | None:
        """List the state of Electron's fuses. Absent fuses, or an unknown version of them, are only advisory."""
        if self._fuse_problem:
            raise self._fuse_problem
        if self._layout.resources and not self.fuses:
            raise Unknown("the executable has no fuses: it is not Electron 12 or later")
        states = {state: [name for name in self.fuses if self.fuses[name] == state] for state in self.fuses.values()}
        return "; ".join(f"{state}: {', '.join(names)}" for state, names in states.items()) or None


def _check_unpacked_file(unpacked: Path, listed_size: int) -> str | None:
    """Return what is wrong with a file that an asar lists as unpacked, or None if the file is fine."""
    if not unpacked.is_file():
        return "is missing"
    file = BuildFile.on_disk(str(unpacked))
    # Native code may have become smaller for a good reason: it is signed or stripped after the archive is made.
    if file.size < listed_size and (file.is_cut_short or not file.target):
        return f"has {file.size:,} of its {plural(listed_size, 'byte')}"
    return None
