"""Checks that a .deb's Depends field installs the libraries that the app needs, by asking this machine's dpkg."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from harness.errors import Failed, Problem, Unknown
from harness.gate.inspect.advisory import Advisory
from harness.gate.unpack.deb import parse_dependencies
from harness.gate.unpack.package import Package
from harness.record.verdict import Verdict
from harness.wording import plural, some

_FIELDS = "${db:Status-Status}\\t${Package}\\t${Essential}\\t${Provides}\\t${Pre-Depends},${Depends}\\n"


def _ask_dpkg(*arguments: str) -> list[str]:
    done = subprocess.run(["dpkg-query", *arguments], capture_output=True, text=True, errors="replace", check=False)
    return done.stdout.splitlines()


class _InstalledPackages:
    """Holds the Debian packages installed on this machine. The object is false if there are none, or no dpkg."""

    def __init__(self) -> None:
        self._requires: dict[str, list[list[str]]] = {}
        self._providers: dict[str, str] = {}
        self._essential: list[list[str]] = []
        for line in _ask_dpkg("--show", f"--showformat={_FIELDS}") if shutil.which("dpkg-query") else []:
            status, name, essential, provides, depends = line.split("\t")
            if status == "installed":
                self._requires[name] = parse_dependencies(depends)
                self._providers |= {virtual: name for virtual, *_ in parse_dependencies(provides)}
                self._essential += [[name]] if essential == "yes" else []
        self._providers |= {name: name for name in self._requires}

    def __bool__(self) -> bool:
        return bool(self._requires)

    def _choose(self, choices: Sequence[str]) -> str | None:
        """Return the installed package that satisfies the earliest of a dependency's alternatives."""
        return next(filter(None, map(self._providers.get, choices)), None)

    def absent(self, dependencies: Sequence[Sequence[str]]) -> list[str]:
        """Return those of the dependencies that are not installed on this machine."""
        return [" | ".join(choices) for choices in dependencies if not self._choose(choices)]

    def brought_by(self, package: Package) -> set[str]:
        """Return the names of the packages that a user is sure to have after installing this package.

        These are its direct and indirect dependencies, and the essential packages of every Debian system.
        """
        brought: set[str] = set()
        pending = [*package.requires, *self._essential]
        while pending:
            # Skip the package itself: an earlier release may be installed here, with other dependencies.
            if (name := self._choose(pending.pop())) and name not in brought and name != package.name:
                brought.add(name)
                pending += self._requires[name]
        return brought


_installed = cache(_InstalledPackages)


def installed_files(package: Package) -> list[str]:
    """Return the file paths of the package of the same name that is installed on this machine, if there is one."""
    command = ["dpkg-query", "--listfiles"] if package.kind == "deb" else ["rpm", "--query", "--list"]
    # On a machine that has no RPM database, a query would create one.
    if not (shutil.which(command[0]) and os.path.isdir(f"/var/lib/{'dpkg' if package.kind == 'deb' else 'rpm'}")):
        return []
    listed = subprocess.run([*command, "--", package.name], capture_output=True, check=False).stdout
    return [line for line in os.fsdecode(listed).splitlines() if line.startswith("/")]


def absent_dependencies(package: Package) -> list[str]:
    """Return the packages that a .deb depends on, and that are not installed on this machine."""
    return _installed().absent(package.requires) if package.kind == "deb" else []


def absent_extras(package: Package) -> list[str]:
    """Return the packages that `package` only recommends or suggests, and that are not installed on this machine."""
    return _installed().absent(package.optional) if package.optional else []


def unless_brought(package: Package, message: str, libraries: Sequence[str] = ()) -> Problem:
    """Return the problem to raise for a file that the package needs and that is missing.

    The problem is `Unknown` if a dependency that is not installed here could supply the file, and `Failed` otherwise.
    """
    absent = absent_dependencies(package)
    if package.kind != "deb":
        required = [name for name, *_ in package.requires]
        absent = [each for each in required if each.partition("(")[0] in libraries] if libraries else []
        absent = absent or [each for each in required if "(" not in each and not each.startswith("/")]
    if absent:
        return Unknown(
            f"{message}. It depends on {some(absent)}, which may supply that; install it here and gate again"
        )
    return Failed(message)


def _owners(names: Iterable[str]) -> dict[str, set[str]]:
    """Map each library name, or absolute path of a program, to the installed packages that contain it."""
    patterns = {name: _paths_of(name) if "/" in name else ["*.so*" if ".so" in name else f"*/{name}"] for name in names}
    owners: dict[str, set[str]] = {name: set() for name in patterns}
    # dpkg-query matches every installed file against each pattern, so one wide pattern is much faster than many.
    asked = {pattern for each in patterns.values() for pattern in each}
    for line in _ask_dpkg("--search", "--", *asked) if asked else []:
        packages, _, path = line.partition(": /")
        folder, _, library = path.rpartition("/")
        # A library in a deeper folder is some program's private copy, which the loader would not find.
        held = [library] if folder.removeprefix("usr/").count("/") < 2 else []
        for name in [*held, *(name for name in patterns if f"/{path}" in patterns[name])]:
            if name in owners and "diversion " not in packages:
                owners[name] |= {package.partition(":")[0] for package in packages.split(", ")}
    return owners


def _paths_of(program: str) -> list[str]:
    """Return every path under which dpkg may list the program.

    dpkg treats /bin and /usr/bin as different folders, and does not list the links that update-alternatives makes.
    """
    paths = (program, os.path.realpath(program))
    return [prefix + path.removeprefix("/usr") for path in paths for prefix in ("", "/usr")]


def uncovered(package: Package, users: Mapping[str, str]) -> dict[str, str]:
    """Return the libraries and programs that Depends does not install, each with a description for the user.

    `users` maps each library or program that the system must supply to one file that needs it.
    """
    if not (installed := _installed()):
        return {}
    owners, brought = _owners(users), installed.brought_by(package)
    return {
        name: f"{name} (in {' or '.join(sorted(owners[name])) or 'no package'}, for {users[name]})"
        for name in sorted(users)
        if brought.isdisjoint(owners[name]) and not package.depends_on_library(name)
    }


def judge(package: Package, users: Mapping[str, str]) -> str:
    """Return the evidence that Depends installs every library and program in `users`, or raise the problem."""
    if not _installed():
        raise Advisory(Verdict.UNKNOWN, "not judged: this machine has no dpkg to say which package holds a library")
    if absent := uncovered(package, users):
        raise unless_brought(package, f"Depends does not bring {some(list(absent.values()))}")
    programs = [name for name in users if "/" in name]
    libraries = f"the {plural(len(users) - len(programs), 'library', 'libraries')} that it needs from the system"
    return (
        f"Depends covers {' and '.join(programs if programs and programs == list(users) else [*programs, libraries])}"
    )
