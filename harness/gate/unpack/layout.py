"""Finds a build's executable, its app folder and its Electron resources."""

import os
import plistlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.parsers.expat import ExpatError

from harness.errors import Misuse
from harness.gate.unpack import binaries
from harness.gate.unpack.binaries import Target
from harness.syntax.globs import walk
from harness.wording import some

# A `resources` folder that holds one of these belongs to an Electron app.
_ELECTRON_MARKS = ("app.asar", "app/package.json", "app.asar.unpacked", "default_app.asar")
# These helpers and libraries often lie beside an app's executable.
_NOT_THE_APP = re.compile(
    r"chrome[-_](sandbox|crashpad_handler)(\.exe)?|crashpad_handler(\.exe)?|(uninstall.*|squirrel|update|elevate)\.exe"
    r"|.*\.(so(\.\d+)*|dylib|dll|node)",
    re.IGNORECASE,
)
COMMAND_FOLDERS = ("usr/bin", "bin", "usr/games", "games", "usr/sbin", "sbin", "usr/local/bin")
_VENDORED = re.compile(r"[/\\](node_modules|site-packages)[/\\]")
"""An app inside one of these folders is a helper of some dependency, and not the app under test."""
_FRAMEWORK = "Contents/Frameworks/Electron Framework.framework"


@dataclass(frozen=True)
class Layout:
    """Says where the parts of an unpacked build are."""

    root: Path
    """This folder holds everything that ships."""
    folder: Path
    """This is the app's own folder, whose content is the same in every package format. Scenarios call it `$build`."""
    executable: Path
    command: Path
    """This is the path by which a user starts the executable, such as its link in /usr/bin."""
    resources: Path | None
    """This is Electron's folder of app code, or None if the build is not an Electron app."""

    def show(self, path: Path) -> str:
        """Return the path as messages show it: relative to the app's folder, or else to the root."""
        return str(path.relative_to(self.folder if path.is_relative_to(self.folder) else self.root))

    def binaries(self) -> list[Path]:
        """Return the files that may hold Electron itself, since the executable can be a script that starts Electron."""
        framework = [self.folder / _FRAMEWORK / part / "Electron Framework" for part in (".", "Versions/A")]
        beside = _programs_in(self.resources.parent) if self.resources else []
        return [path for path in dict.fromkeys([*framework, self.executable, *beside]) if path.is_file()]

    def target(self) -> Target:
        """Return the system and processors that the build is for. A script is assumed to be for this machine."""
        for path in [self.executable, *self.binaries()]:
            if path.is_file() and (target := binaries.read_target(binaries.read_head(path))):
                return target
        if _is_bundle(self.folder):
            return Target(binaries.MACOS)
        is_for_windows = self.executable.suffix.lower() in (".exe", *binaries.BATCH_SUFFIXES)
        return Target(binaries.WINDOWS) if is_for_windows else binaries.this_machine()


def _is_bundle(folder: Path) -> bool:
    """Return whether the folder is a macOS application bundle."""
    return (folder / "Contents/Info.plist").is_file() or (folder.suffix == ".app" and (folder / "Contents").is_dir())


def _resources_of(folder: Path) -> Path | None:
    """Return the app's Electron resources folder, or None if it is not an Electron app."""
    resources = folder / ("Contents/Resources" if _is_bundle(folder) else "resources")
    is_electron = any(os.path.lexists(resources / mark) for mark in _ELECTRON_MARKS) or (folder / _FRAMEWORK).is_dir()
    return resources if is_electron else None


def app_around(program: Path) -> Path | None:
    """Return the macOS bundle, Electron folder or PyInstaller folder that the program is part of, if any."""
    if program.parent.name == "MacOS" and _is_bundle(program.parent.parent.parent):
        return program.parent.parent.parent
    is_pyinstallers = any((program.parent / each / "base_library.zip").is_file() for each in ("_internal", "."))
    return program.parent if is_pyinstallers or _resources_of(program.parent) else None


def find_layout(root: Path, executable: Path | None, names: Sequence[str] = (), in_menu: Sequence[Path] = ()) -> Layout:
    """Find the executable and the app's folder in an unpacked build.

    If `executable` is given, it is the program's path from the top of the build or from the app's folder. Otherwise the
    program is searched for, and among several the earliest match in `names` is chosen. `in_menu` lists the programs
    that a package's menu entries start.
    """
    root = _skip_wrapping_folders(root)
    marked = (entry.path for entry in walk(str(root)) if entry.name in ("Contents", "resources"))
    folders = sorted({Path(path).parent for path in marked if not _VENDORED.search(path, len(str(root)))})
    found = [folder for folder in folders if _is_bundle(folder) or _resources_of(folder)]
    apps = [app for app in found if not any(outer in app.parents for outer in found)]
    command = (
        _find_named_program(executable, [*apps, root, *root.parents], root)
        if executable
        else _choose_program(root, apps, names, in_menu)
    )
    program = _inside(command, root)
    app = next((app for app in apps if program.is_relative_to(app)), apps[0] if len(apps) == 1 else None)
    folder = Path(os.path.commonpath([app, program])) if app else root
    return Layout(root, folder, program, command, _resources_of(app) if app else None)


def _skip_wrapping_folders(folder: Path) -> Path:
    """Descend through the single wrapping folders that archives put around their content."""
    while not _is_bundle(folder) and len(inside := list(folder.iterdir())) == 1:
        if inside[0].is_symlink() or not inside[0].is_dir() or inside[0].name in ("bin", "resources"):
            break
        folder = inside[0]
    return folder


def _find_named_program(name: Path, bases: list[Path], root: Path) -> Path:
    """Find the file that --exe names, trying each folder in `bases`. The file must lie inside `root`."""
    for base in bases:
        command = Path(os.path.realpath((base / name).parent), name.name)
        if command.is_relative_to(root) and command.is_file() and command.resolve().is_relative_to(root):
            return command
    raise Misuse(f"--exe {name} names no file in the build")


def _inside(command: Path, root: Path) -> Path:
    """Return the command's path with symlinks resolved, or unchanged if the resolved path lies outside `root`."""
    return command.resolve() if command.resolve().is_relative_to(root) else command


def _programs_in(folder: Path) -> list[Path]:
    """Return the programs directly inside the folder. If some have the execute bit, return only those."""
    files = [path for path in sorted(folder.glob("*")) if path.is_file() and not _NOT_THE_APP.fullmatch(path.name)]
    programs = [path for path in files if binaries.is_program(path) or path.suffix.lower() == ".exe"]
    return [path for path in programs if path.stat().st_mode & 0o100] or programs


def _bundle_programs(bundle: Path) -> list[Path]:
    """Return, in a list, the executable that a macOS bundle's Info.plist names."""
    plist = bundle / "Contents/Info.plist"
    try:
        name = plistlib.loads(plist.read_bytes())["CFBundleExecutable"]
    except (OSError, ValueError, ExpatError, LookupError, TypeError):
        name = None
    if not isinstance(name, str) or Path(name).name != name:
        raise Misuse(f"{bundle.name}/Contents/Info.plist is unreadable or has no CFBundleExecutable; give --exe")
    return [bundle / "Contents/MacOS" / name]


def _choose_program(root: Path, apps: list[Path], names: Sequence[str], in_menu: Sequence[Path]) -> Path:
    """Return the path by which a user starts the main program. Raise `Misuse` if there is none, or more than one."""
    if (root / "AppRun").is_file():
        return root / "AppRun"
    commands = [path for folder in COMMAND_FOLDERS for path in _programs_in(root / folder)] or list(in_menu)
    if apps:
        candidates = [path for app in apps for path in (_bundle_programs if _is_bundle(app) else _programs_in)(app)]
    else:
        candidates = (
            _programs_in(root) or commands or [path for app in root.glob("opt/*") for path in _programs_in(app)]
        )
    real = sorted({_inside(path, root) for path in candidates})
    # A system package shows which program is the app by linking it from /usr/bin.
    chosen = [path for path in real if path in {command.resolve() for command in commands}] or real
    if not chosen:
        raise Misuse("found no executable in the build; name it with --exe")
    ways = [path for path in [*commands, *candidates] if _inside(path, root) in chosen]
    if named := [path for name in names for path in ways if path.name == name]:
        links = [path for path in commands if path.resolve() == named[0].resolve()]
        return named[0] if named[0] in links or not links else links[0]
    if len(chosen) > 1:
        listed = some([str(path.relative_to(root)) for path in chosen], 10)
        raise Misuse(f"the build has several executables: {listed}; choose one with --exe")
    return chosen[0] if chosen[0] in commands else ways[0]
