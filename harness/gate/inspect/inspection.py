"""Runs the gates that need only the build's files. These can judge a build for any system."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from harness.errors import Failed, Problem, Unknown
from harness.gate.inspect import depends, installing, menu, natives, pyinstaller
from harness.gate.inspect.advisory import Advisory
from harness.gate.inspect.electron import ElectronGates
from harness.gate.inspect.files import BuildFile, expand_archives
from harness.gate.inspect.libraries import LibraryResolver, StartedPrograms, may_be_native
from harness.gate.inspect.linkage import LibraryGates
from harness.gate.inspect.node_modules import NodeModules
from harness.gate.inspect.programs import Programs, interpreter_of
from harness.gate.unpack import binaries
from harness.gate.unpack.layout import Layout
from harness.gate.unpack.unpacking import Unpacked
from harness.process.host import host
from harness.record.gate import GateRow
from harness.record.verdict import Verdict
from harness.runtime.sandbox.search_paths import is_system
from harness.syntax.globs import walk
from harness.wording import plural, some

_NEED_THE_SYSTEM = ("links", "desktop", "programs")
"""The gates that need a Linux machine, because they look in its system folders for files that the build uses."""


class BuildInspection:
    """Runs the static gates on one build.

    Each function in `GATES` returns its evidence if the gate passes, returns None if the gate does not apply to the
    build, and raises a `Problem` otherwise.
    """

    def __init__(self, layout: Layout, allowed: Sequence[Path] = (), unpacked: Unpacked | None = None) -> None:
        self.layout, self.target = layout, layout.target()
        self.electron = ElectronGates(layout)
        self._allowed = allowed
        self._unpacked, self._package = unpacked, unpacked.package if unpacked else None
        self._top = unpacked.root if unpacked and self._package else layout.root
        self._started = StartedPrograms()
        self._links: list[Path] = []
        self.on_disk: dict[str, BuildFile] = {}
        for entry in sorted(walk(str(layout.root)), key=lambda entry: entry.path):
            if entry.is_symlink():
                self._links.append(Path(entry.path))
            elif entry.is_file():
                file = BuildFile.on_disk(entry.path)
                self.on_disk[file.path] = file
        self._payload = (unpacked.root if unpacked else layout.root).with_name("packed")
        self._payload_problem: Problem | None = None

    def rows(self, skipped: Sequence[str] = (), *, strict: bool = False) -> list[GateRow]:
        """Run every static gate, and return a row for each one that applies to the build."""
        rows, is_for_linux = [], self._package or self.target.system == binaries.LINUX
        for name, gate in GATES.items():
            try:
                verdict, evidence, advisory = Verdict.PASS, gate(self), False
            except Advisory as finding:
                verdict, evidence = finding.verdict, finding.message
                advisory = not (strict and verdict is Verdict.FAIL)
            except Problem as problem:
                verdict, evidence = Verdict.FAIL if isinstance(problem, Failed) else Verdict.UNKNOWN, problem.message
                advisory = name == "fuses" and verdict is Verdict.UNKNOWN
            if (
                verdict is not Verdict.PASS
                and name in _NEED_THE_SYSTEM
                and is_for_linux
                and host.name != binaries.LINUX
            ):
                verdict, evidence, advisory = Verdict.UNKNOWN, f"only Linux can tell whether {evidence}", True
            if evidence and name in skipped:
                rows.append(GateRow(name=name, verdict=Verdict.UNKNOWN, evidence="skipped", advisory=True))
            elif evidence:
                rows.append(GateRow(name=name, verdict=verdict, evidence=evidence, advisory=advisory))
        return rows

    def show(self, path: str) -> str:
        """Return the path as messages show it. A file packed by PyInstaller is shown under its executable."""
        if path.startswith(f"{self._payload}/"):
            path = f"{self.layout.executable}{path.removeprefix(str(self._payload))}"
        return self.layout.show(Path(path)) if Path(path).is_relative_to(self.layout.root) else path

    @cached_property
    def files(self) -> dict[str, BuildFile]:
        """Return the files by the paths at which the app sees them. An unreadable asar stays a single file."""
        try:
            return expand_archives(self.on_disk, self.electron.archives)
        except Problem:
            return self.on_disk

    @cached_property
    def _platform(self) -> natives.Platform:
        main = self._main
        return natives.Platform(self.target, bool(main and main.linking and "musl" in (main.linking.interpreter or "")))

    @cached_property
    def own_natives(self) -> list[BuildFile]:
        """Return the programs, modules and libraries that are meant for the build's own platform."""
        platform, top = self._platform, len(str(self.layout.root))
        return [file for file in self._natives if platform.is_intended(file, file.path[top:])]

    @cached_property
    def _natives(self) -> list[BuildFile]:
        return [file for file in self.files.values() if may_be_native(file) and file.target]

    @cached_property
    def _main(self) -> BuildFile | None:
        return self.on_disk.get(self.layout.executable.as_posix())

    @cached_property
    def _bundles(self) -> list[str]:
        """Return the folders that PyInstaller's bootloader puts in LD_LIBRARY_PATH."""
        return [os.path.dirname(path) for path, file in self.on_disk.items() if file.name == pyinstaller.BASE_LIBRARY]

    @cached_property
    def is_onefile(self) -> bool:
        """Return whether PyInstaller packed the whole app into the executable, with --onefile."""
        is_candidate = self._main and self._main.target and not (self.layout.resources or self._bundles)
        return bool(is_candidate and self._main and self._main.contains(pyinstaller.MAGIC))

    @cached_property
    def _packed(self) -> list[BuildFile]:
        """Return the native files that PyInstaller's --onefile packed into the executable, if it did."""
        if self.is_onefile and self._main and self._unpacked:
            try:
                packed = pyinstaller.unpack_binaries(self._main, self._payload, self._unpacked.tree.max_bytes)
                return list(filter(self._platform.suits, packed))
            except Problem as problem:
                self._payload_problem = problem
        return []

    @property
    def depends_on_start(self) -> bool:
        """Return whether starting the app could change the result of the library checks.

        That is so if the build contains a library that the loader would find only through LD_LIBRARY_PATH.
        """
        return bool(self.linkage and self.linkage.links.depends_on_start)

    def learn(self, started: StartedPrograms) -> None:
        """Store the programs that the app started and their LD_LIBRARY_PATH, for use in the next call of `rows`."""
        self._started = started
        del self.linkage

    @cached_property
    def linkage(self) -> LibraryGates | None:
        """Resolve the build's libraries. Return None unless it is a Linux build that this machine could run."""
        if self.target.system != binaries.LINUX or not self.target.runs_on(binaries.this_machine()):
            return None
        own = [*self.own_natives, *self._packed]
        bundles = [str(self._payload)] if self.is_onefile else self._bundles
        follow = partial(
            LibraryResolver,
            is_launched_by_script=bool(self._main and self._main.is_script),
            started=self._started,
            executable=str(self.layout.executable),
            target=self.target,
            root=self._top,
            installs_at_root=self._package is not None,
            bundles=bundles,
            allowed=self._allowed,
            show=self.show,
        )
        links = follow(own)
        lacking = dict.fromkeys(each.file for each in links.missing)
        if spare := [file for file in lacking if set(self._node_modules.variants_of(file)).difference(lacking)]:
            links = follow([file for file in own if file not in spare])
        program = interpreter_of(self._main) if self._main else None
        is_system_program = program and is_system(program) and os.path.exists(program)
        is_needed = is_system_program and not os.path.lexists(f"{self._top}{program}")
        interpreter = (program, self._main) if program and self._main and is_needed else None
        return LibraryGates(links, self._package, self.show, spare, interpreter)

    @cached_property
    def _node_modules(self) -> NodeModules:
        return NodeModules(self.files, self._platform)

    def executable(self) -> str:
        """Fail unless the executable exists, is complete, is a program, and may be executed."""
        path, name = self.layout.executable, self.layout.show(self.layout.executable)
        if not path.is_file():
            raise Failed(f"{name} is missing")
        if BuildFile.on_disk(str(path)).is_cut_short:
            raise Failed(f"{name} is cut short")
        if not (binaries.is_program(path) or path.suffix.lower() in binaries.BATCH_SUFFIXES):
            raise Failed(f"{name} is neither native code nor a script")
        if self.target.system != binaries.WINDOWS and host.has_execute_bits and not path.stat().st_mode & 0o100:
            raise Failed(f"{name} has lost its permission to execute")
        return f"{name}, for {self.target}"

    def links(self) -> str | None:
        """Fail if a symlink leads outside the build and the system, or will be broken after installation."""

        def named(links: list[Path]) -> str:
            return some([f"{self.layout.show(path)} -> {os.readlink(path)}" for path in links])

        if stray := list(filter(self._leads_outside, self._links)):
            raise Failed(f"these links lead outside the build and the system: {named(stray)}")
        if self._package and (dead := installing.dead_links(self._links, self._top, self._package)):
            message = f"these links lead nowhere once it is installed: {named(dead)}"
            # A link into a system folder may point to a file that another package installs.
            goals = (os.path.dirname(os.path.realpath(link)).removeprefix(str(self._top)) for link in dead)
            is_foreign = all(is_system(folder) and os.path.isdir(folder) for folder in goals)
            if is_foreign and (extras := depends.absent_extras(self._package)):
                raise Advisory(Verdict.UNKNOWN, f"{message}. It suggests {some(extras)}, which may supply that")
            raise depends.unless_brought(self._package, message)
        return (
            f"{plural(len(self._links), 'link')}, none leading outside the build and the system"
            if self._links
            else None
        )

    def _leads_outside(self, link: Path) -> bool:
        real = Path(os.path.realpath(link))
        if self._package and installing.is_made_later(str(real)):
            return False
        return not (is_system(str(real)) or any(map(real.is_relative_to, [self._top, *self._allowed])))

    def permissions(self) -> str | None:
        if not self._unpacked or self.target.system == binaries.WINDOWS:
            return None
        return installing.judge_permissions(self._unpacked)

    def package(self) -> str | None:
        if not self._package:
            return None
        main = self._main
        return installing.judge_package(self._package, self._top, [main] if main and main.target else self._natives)

    def desktop(self) -> str | None:
        return menu.judge_desktop_entries(self._package, self._top) if self._package else None

    def programs(self) -> str | None:
        if self.target.system != binaries.LINUX or not self.target.processors:
            return None
        return Programs(self.layout, self._platform, self._package, self._top, self.show).judge(self.files.values())

    def libraries(self) -> str | None:
        if not self.linkage and self.target.system == binaries.LINUX:
            raise Advisory(Verdict.UNKNOWN, f"not judged: this machine has no libraries for {self.target}")
        if self._payload_problem:
            raise self._payload_problem
        return self.linkage.libraries() if self.linkage else None

    def plugins(self) -> None:
        if self.linkage:
            self.linkage.plugins()

    def depends(self) -> str | None:
        return self.linkage.depends() if self.linkage else None

    def native_modules(self) -> str | None:
        return self.electron.native_modules(
            self.files, self.own_natives, self._node_modules, self._platform, self.linkage, self.show
        )

    def architecture(self) -> str | None:
        """Fail if a native module or library is cut short, or was built for another system or processor."""
        files = [file for file in self.files.values() if natives.is_native(file.name, self.target)]
        # Files in Node packages are left to NodeModules, which knows which variant each package would load.
        modules = {self.show(file.path): file.target for file in files if not self._node_modules.holds(file)}
        modules = {name: target for name, target in modules.items() if _has_reliable_header(name, target)}
        if wrong := natives.misfits(modules, self.target):
            raise Failed(f"not built for {self.target}: {some(wrong)}")
        if foreign := [str(each) for each in self._node_modules.unloadable if each.has_foreign_binaries]:
            raise Failed("; ".join(foreign))
        if cut := [self.show(file.path) for file in files if file.is_cut_short]:
            raise Failed(f"these native files are cut short: {some(cut)}")
        if modules and not self.target.processors:
            raise Unknown("the executable has no header that says which processor it is for")
        count = sum(map(self._platform.suits, files))
        return f"{plural(count, 'native file')} for {self.target}" if count else None


GATES: dict[str, Callable[[BuildInspection], str | None]] = {
    "executable": BuildInspection.executable,
    "links": BuildInspection.links,
    "permissions": BuildInspection.permissions,
    "package": BuildInspection.package,
    "desktop": BuildInspection.desktop,
    "asar": lambda build: build.electron.asar(),
    "main": lambda build: build.electron.main(),
    "unpacked": lambda build: build.electron.unpacked(),
    "native-modules": BuildInspection.native_modules,
    "architecture": BuildInspection.architecture,
    "programs": BuildInspection.programs,
    "libraries": BuildInspection.libraries,
    "depends": BuildInspection.depends,
    "plugins": BuildInspection.plugins,
    "fuses": lambda build: build.electron.report_fuses(),
}


def _has_reliable_header(name: str, target: binaries.Target | None) -> bool:
    """Return whether the file's header can be trusted to say which platform the file is for.

    A linker script is also named .so, and a .NET library for any processor has an x86 header.
    """
    may_be_managed = name.lower().endswith(".dll") and target and target.processors == {"x86"}
    return name.endswith(".node") or bool(target and not may_be_managed)
