"""Finds the libraries that a Linux build links to, by imitating the dynamic loader of this machine.

The search uses the LD_LIBRARY_PATH that the app's programs were seen to have. The gate `libraries` is UNKNOWN if the
build contains a library outside the loader's search path, and the program that needs the library never ran.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.gate.inspect.files import BuildFile
from harness.gate.inspect.loader_paths import expand_machine_tokens, installed_folders, system_folders
from harness.gate.unpack.binaries import Target
from harness.runtime.sandbox.search_paths import is_system

_LIBRARY = re.compile(r"\.so(\.\d[\w.]*)?$")
_MODULE = re.compile(r"\.(node|(cpython-[\w-]+|abi3)\.so)$")
_ORIGIN = re.compile(r"\$(ORIGIN\b|\{ORIGIN\})")
_GLIBC = re.compile(r"GLIBC_(\d+(?:\.\d+)+)")


def may_be_native(file: BuildFile) -> bool:
    """Return whether the file's name or execute bit suggests native code. The file is not opened."""
    return file.is_executable or file.path.endswith(".node") or (".so" in file.name and is_library(file))


def is_library(file: BuildFile) -> bool:
    return _LIBRARY.search(file.name) is not None


def is_module(file: BuildFile) -> bool:
    """Return whether the file is named like a native extension module of Node or Python."""
    return _MODULE.search(file.name) is not None


def _is_program(file: BuildFile) -> bool:
    return file.is_executable and not (is_library(file) or is_module(file))


def _missing_versions(file: BuildFile, name: str, library: BuildFile) -> list[str]:
    """Return the symbol versions that `file` needs from the library `name` and that `library` does not define."""
    defined = library.linking.versions_defined if library.linking else None
    needed = file.linking.versions_needed.get(name, []) if file.linking else []
    return [each for each in needed if each not in defined] if defined else []


@dataclass(frozen=True)
class MissingLibrary:
    """Describes a library that a file needs and cannot load. `why` continues the sentence 'FILE needs LIBRARY, ...'."""

    file: BuildFile
    library: str
    why: str
    is_absent: bool = False
    """This is true if the library was found nowhere, so that one of the package's dependencies might install it."""
    is_caused_by_asar: bool = False
    """This is true if the library cannot be loaded only because a file is packed inside an asar archive."""
    is_unsure: bool = False
    """This is true if the build has the library, but it is unknown whether LD_LIBRARY_PATH leads to it."""


@dataclass
class StartedPrograms:
    """Holds what the gate has seen of the app's starts: the programs that ran, and their LD_LIBRARY_PATH."""

    programs: list[str] = field(default_factory=list)
    library_folders: list[str] = field(default_factory=list)


class LibraryResolver:
    """Resolves the libraries that each program and native module of a build loads, and records those that are missing.

    A library of the build that no program or module links to is called a plugin. Plugins are resolved separately,
    because an app may never load them.
    """

    def __init__(
        self,
        natives: Sequence[BuildFile],
        *,
        executable: str,
        is_launched_by_script: bool,
        target: Target,
        root: Path,
        installs_at_root: bool,
        bundles: Sequence[str],
        allowed: Sequence[Path],
        show: Callable[[str], str],
        started: StartedPrograms,
    ) -> None:
        """Resolve the libraries of all the `natives`, which are the build's native files.

        A file in one of the `bundles` is loaded with that folder in LD_LIBRARY_PATH, as in a PyInstaller app. `allowed`
        lists the folders outside the build from which the user lets the app load code.
        """
        self._target, self._show = target, show
        self._root, self._installs_at_root, self._allowed = f"{root}/", installs_at_root, allowed
        self._bundles, self._executable = bundles, executable
        self._own = (self._root, *(f"{folder}/" for folder in bundles))
        self._by_default = [*(installed_folders(root) if installs_at_root else []), *system_folders()]
        self._started = started
        self._by_launcher = [folder for folder in started.library_folders if f"{folder}/".startswith(self._root)]
        self._awaits_launcher = is_launched_by_script and not started.programs
        self.depends_on_start = False
        """Whether the LD_LIBRARY_PATH that is seen when the app starts could change the result.

        That is so if the build contains a needed library in a folder that the loader would not otherwise search.
        """
        self._natives = natives
        self._known = {file.path: file for file in natives}
        self._by_name: dict[str, list[BuildFile]] = defaultdict(list)
        for file in natives:
            for name in {file.name, file.linking.soname if file.linking else None} - {None}:
                self._by_name[str(name)].append(file)
        self._found: dict[tuple[str, str], BuildFile | None] = {}
        self.reached: set[BuildFile] = set()
        self.from_system: dict[str, BuildFile] = {}
        """Maps each library that the system must supply to one file that needs it."""
        self._missing: dict[tuple[BuildFile, str], MissingLibrary] = {}
        self._in_executable: dict[str, BuildFile] = {}
        self._inherited_rpath: list[str] = []
        """Holds the main program's RPATH, which the loader also uses for the modules and plugins that it opens."""
        # If the executable is a script, assume that it starts a program in the same folder.
        beside = (file for file in natives if os.path.dirname(file.path) == os.path.dirname(executable))
        main = self._known.get(executable)
        for host in [main] if main else filter(_is_program, beside):
            self._in_executable |= self._follow(host)
            if host.linking and not host.linking.runpath:
                self._inherited_rpath += self._folders(host, host.linking.rpath)
        for file in natives:
            if is_module(file) or _is_program(file):
                self._follow(file)
        self.missing, self._missing = list(self._missing.values()), {}
        self.plugins = [file for file in natives if file not in self.reached]
        reached, from_system = set(self.reached), dict(self.from_system)
        for file in self.plugins:
            self._follow(file)
        self.missing_for_plugins = [each for each in self._missing.values() if each.file not in reached]
        self.for_plugins = {
            name: file for name, file in self.from_system.items() if not (name in from_system or name in self._by_name)
        }
        """Maps each system library that only plugins need to one plugin that needs it."""
        self.reached, self.from_system = reached, from_system

    def newest_glibc(self) -> tuple[str, BuildFile] | None:
        """Return the newest glibc version that any native file needs, together with that file."""
        needs = [
            (found[1], file)
            for file in self._natives
            for versions in (file.linking.versions_needed.values() if file.linking else ())
            for found in map(_GLIBC.fullmatch, versions)
            if found
        ]
        return max(needs, key=lambda need: ([*map(int, need[0].split("."))], need[1].path), default=None)

    def _follow(self, first: BuildFile) -> dict[str, BuildFile]:
        """Resolve all the libraries that `first` loads, directly or not, and return them by name.

        Like the loader, this goes breadth first, and does not search again for a name that is already loaded.
        """
        is_opened = is_module(first) or is_library(first)
        loaded = dict(self._in_executable) if is_opened else {}
        pending: deque[tuple[BuildFile, list[str]]] = deque([(first, self._inherited_rpath if is_opened else [])])
        shown = [each for each in self._bundles if first.path.startswith(f"{each}/") and first.path != self._executable]
        shown += self._by_launcher
        while pending:
            file, inherited = pending.popleft()
            self.reached.add(file)
            if not (linking := file.linking):
                continue
            if file is first and linking.interpreter and not is_library(file):
                self._require_interpreter(file, linking.interpreter)
            inherited = [*self._folders(file, linking.rpath), *inherited]
            folders = [*shown, *self._folders(file, linking.runpath)] if linking.runpath else [*inherited, *shown]
            for name in linking.needed:
                if name not in loaded and (library := self._find(name, folders, file, first)):
                    loaded[name] = library
                    if library.path.startswith(self._own):
                        pending.append((library, inherited))
                if library := loaded.get(name):
                    self._accept(file, name, library)
        return loaded

    def _require_interpreter(self, file: BuildFile, path: str) -> None:
        """Record a missing library if the dynamic loader that the program names will not be on a user's machine."""
        if not os.path.isabs(path) or (self._installs_at_root and os.path.exists(self._root + path)):
            return
        if not (os.path.exists(path) and self._users_will_have(path)):
            self._record_missing(MissingLibrary(file, path, "a loader that the system does not have"))

    def _accept(self, file: BuildFile, name: str, library: BuildFile) -> None:
        """Record that `file` loads `library`, and check that the library has the symbol versions that are needed."""
        if is_system(library.path) and not library.path.startswith(self._own):
            self.from_system.setdefault(name, file)
        if newer := _missing_versions(file, name, library):
            self._record_missing(
                MissingLibrary(file, name, f"in version {max(newer)}, which {self._show(library.path)} does not have")
            )

    def _record_missing(self, missing: MissingLibrary) -> None:
        self._missing.setdefault((missing.file, missing.library), missing)

    def _users_will_have(self, path: str) -> bool:
        """Return whether the path belongs to the system or to an allowed folder, so that users will have it too."""
        return is_system(path) or any(map(Path(path).is_relative_to, self._allowed))

    def _folders(self, file: BuildFile, entries: Sequence[str]) -> Iterator[str]:
        """Expand the entries of a file's RPATH or RUNPATH into absolute folders."""
        for entry in map(expand_machine_tokens, entries):
            if _ORIGIN.match(entry):
                if not file.is_packed:  # Electron loads a packed module from a temporary copy, so $ORIGIN is useless.
                    yield _ORIGIN.sub(lambda _: os.path.dirname(file.holder), entry)
            elif os.path.isabs(entry):
                yield from self._once_installed(entry)

    def _once_installed(self, folder: str) -> list[str]:
        """Return where to look for an absolute folder: first in the unpacked package, if any, then on this machine."""
        return [self._root + folder.lstrip("/"), folder] if self._installs_at_root else [folder]

    def _library_in(self, folder: str, name: str) -> BuildFile | None:
        """Return the library called `name` in the folder, if there is one for the build's processor."""
        if (folder, name) not in self._found:
            file = None
            if os.path.isfile(path := os.path.join(folder, name)) and os.access(path, os.R_OK):
                real = os.path.realpath(path)
                file = self._known.get(real) or self._known.setdefault(real, BuildFile.on_disk(real))
            # The loader skips a library for another processor.
            self._found[folder, name] = file if file and file.target == self._target else None
        return self._found[folder, name]

    def _find(self, name: str, folders: list[str], file: BuildFile, first: BuildFile) -> BuildFile | None:
        """Search for the library `name` that `file` needs while `first` is being loaded.

        If the loader would not find the library, record the reason and return None.
        """
        folders = list(self._folders(file, [os.path.dirname(name)])) if "/" in name else [*folders, *self._by_default]
        shipped, borrowed = self._by_name.get(name, []), None
        on_disk = next((each for each in shipped if not each.is_packed), None)
        for library in filter(None, (self._library_in(folder, os.path.basename(name)) for folder in folders)):
            if library.path.startswith(self._own):
                return library
            if self._users_will_have(library.path):
                # If the build has a copy too, LD_LIBRARY_PATH decides which of the two is loaded.
                self.depends_on_start |= on_disk is not None
                if not on_disk or self._knows_path_for(first) or _missing_versions(file, name, on_disk):
                    return library
                if not _missing_versions(file, name, library):
                    return on_disk if self._awaits_launcher else library
                break
            borrowed = borrowed or library
        if on_disk and is_library(first):
            return on_disk
        self.depends_on_start |= on_disk is not None
        if shipped and not on_disk:
            self._record_missing(MissingLibrary(file, name, "which is inside the archive", is_caused_by_asar=True))
        elif on_disk and not self._knows_path_for(first):
            where = self._show(on_disk.path)
            why = f"which is at {where}, where the loader looks only if LD_LIBRARY_PATH says so, and that was not seen"
            self._record_missing(MissingLibrary(file, name, why, is_unsure=True))
            return on_disk
        elif on_disk and file.is_packed:
            why = "which it cannot find from the copy that Electron loads; unpack the module too"
            self._record_missing(MissingLibrary(file, name, why, is_caused_by_asar=True))
        elif on_disk:
            self._record_missing(
                MissingLibrary(file, name, f"which is at {self._show(on_disk.path)}, where the loader does not look")
            )
        elif borrowed:
            self._record_missing(MissingLibrary(file, name, f"which is only outside the build, at {borrowed.path}"))
        else:
            self._record_missing(
                MissingLibrary(file, name, "which neither the build nor the system has", is_absent=True)
            )
        return None

    def _knows_path_for(self, first: BuildFile) -> bool:
        """Return whether the LD_LIBRARY_PATH under which `first` is loaded is known.

        Whatever starts a program may set that variable. A Node module is loaded into the app's main program.
        """
        if first.name.endswith(".node"):
            return not self._awaits_launcher
        return first.path == self._executable or first.path in self._started.programs
