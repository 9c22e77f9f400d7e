"""Describes how the gate starts a build, and how the gate can tell that the app is up.

The paths and arguments here go into scenarios, so they may use `$build`, and literal dollar signs are doubled.

An app based on Chromium gets `--remote-debugging-port`, and also `--no-sandbox` if it runs as root. An Electron build
on Linux chooses its own profile folder inside the private HOME. Any other Chromium app gets a private
`--user-data-dir`. Where user namespaces are restricted, Chromium needs its setuid helper `chrome-sandbox`, which works
neither in a copy of the build nor under a tracer.
"""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.gate.build import Build, GateRequest
from harness.gate.inspect import menu
from harness.gate.inspect.env_command import Command
from harness.gate.inspect.libraries import is_library
from harness.gate.inspect.loader_paths import installed_folders
from harness.process import display, session_bus
from harness.process.host import host
from harness.runtime.sandbox.search_paths import SYSTEM_PATH
from harness.screen.chromium import launching
from harness.syntax.variables import literal

SETTINGS_FILES = [f"$home/**/*.{suffix}" for suffix in ("json", "ini", "conf", "cfg", "toml", "yaml", "yml", "plist")]
"""The files that the gate `empty-settings` empties, unless `--settings` names others."""
StepKeys = str | Mapping[str, object]
"""One step as plain data, with the keys that a scenario file would give it."""
_GUI_LIBRARY = re.compile(r"lib(X11|xcb|wayland-client|gtk|gdk|Qt\dGui|SDL|glfw|tk\d|fltk)")


@dataclass(frozen=True, kw_only=True)
class AppUnderTest:
    """What the gate knows about starting one build, from its files, the command line and its first start."""

    program: str
    arguments: list[str]
    env: Mapping[str, str]
    cwd: str | None = None
    """The folder of the build in which the menu entry starts the app."""
    unset: Sequence[str] = ()
    """The environment variables that the menu entry removes with `env -u`."""
    inherits: bool = True
    """Whether the app inherits environment variables. This is false if its menu entry uses `env -i`."""
    folder: str | None
    """The value of `$build` in the output of `--print-scenario`. It is None if the build is an archive."""
    allowed: list[str]
    """The places outside `$build` from which the app may load code."""
    settings: list[str]
    ready: str | None
    ready_port: int | None
    screen: Mapping[str, str]
    """The options that the user gave for the check `screen`: any of `window`, `shows` and `text`."""
    is_electron: bool
    takes_switches: bool
    """The app is based on Chromium, or starts a program that is, so it accepts Chromium's command-line switches."""
    draws: bool
    """The app links to a GUI toolkit, so it may need a display even if no window is judged."""
    has_bootloader: bool
    """The app's first process only unpacks the real program and waits for it, as with PyInstaller's --onefile."""
    has_stand_ins: bool = False
    """The app could load files of this machine in place of the build's own, so every start must be traced."""
    is_tool: bool = False
    """The app prints the `--ready` line and then exits with status 0. This is known only after its first start."""
    has_real_home: bool = False
    """A user's scenario may use the real HOME, so the app's default profile might be the user's real profile."""
    withheld: str | None = None
    """A folder of empty files, named like system libraries, that keep the app from loading those libraries."""

    @property
    def has_window(self) -> bool:
        return self.is_electron or bool(self.screen) or not (self.ready or self.ready_port)

    @property
    def only_says_ready(self) -> bool:
        """Return whether the app has no window and no port, so that its output is the only sign that it is ready."""
        return not (self.has_window or self.ready_port)

    @property
    def up_word(self) -> str:
        """Return the word by which reports say that this app is up."""
        return "GREEN" if self.has_window else "ready"

    @property
    def all_arguments(self) -> list[str]:
        """Return the switches that the gate adds, followed by the user's arguments."""
        profile = [] if self.chooses_profile else [launching.PRIVATE_PROFILE]
        switches = launching.with_switches([], [launching.DEBUGGING_PORT, *profile, *launching.switches_for_root()])
        return [*(switches if self.takes_switches else []), *self.arguments]

    @property
    def chooses_profile(self) -> bool:
        """Return whether the app is left to choose its own profile folder, which then lies in the private HOME."""
        return self.is_electron and host.home_moves_profile and not self.has_real_home

    @property
    def app_keys(self) -> dict[str, object]:
        """Return the value of a scenario's `app` key."""
        is_native = not self.takes_switches and (self.has_window or self.draws)
        env = {**self.env, **(launching.ENVIRONMENT if is_native else {})}
        if self.withheld:
            env["LD_LIBRARY_PATH"] = ":".join(filter(None, [self.withheld, env.get("LD_LIBRARY_PATH")]))
        return {
            "command": [*self._removing_variables(env), self.program, *self.all_arguments],
            **({"cwd": self.cwd} if self.cwd else {}),
            **({"env": env} if env else {}),
            **({"native": True} if is_native else {}),
            **({"display": True} if is_native and _can_make_a_desktop() else {}),
            **({"watch_loads": True} if self.withheld or self.has_stand_ins else {}),
            "search_paths": "system",
        }

    def _removing_variables(self, env: Mapping[str, str]) -> list[str]:
        """Return the `env` command, if any, that removes what the menu entry removes, except the variables in `env`.

        HOME and TMPDIR always stay, because without them the app would write to the user's real folders.
        """
        kept = {"HOME": "$home", "TMPDIR": "$tmp", **env}
        if not self.inherits:
            return ["/usr/bin/env", "-i", *(f"{name}={value}" for name, value in kept.items())]
        options = [word for name in self.unset if name not in kept for word in ("-u", literal(name))]
        return ["/usr/bin/env", *options] if options else []

    @property
    def _green(self) -> list[Mapping[str, object]]:
        return [{"screen": "green", **self.screen}] if self.has_window else []

    @property
    def start_steps(self) -> list[StepKeys]:
        """Return the steps that launch the app and wait until it is up."""
        checks: list[object] = [{"output": self.ready}] if self.ready else []
        checks += [{"port": self.ready_port}] if self.ready_port else []
        checks += [{"exit": 0}] if self.is_tool else self._green
        return ["launch", *({"wait": check} for check in checks)]

    @property
    def still_up(self) -> object:
        """Return the check, or the list of checks, that holds for as long as the app is up."""
        checks = [*self._green, *([{"port": self.ready_port}] if self.ready_port else [])] or [{"processes": "1.."}]
        return checks if checks[1:] else checks[0]


def _can_make_a_desktop() -> bool:
    return display.is_installed() and shutil.which(session_bus.BUS_PROGRAM) is not None


def describe_app(request: GateRequest, build: Build) -> AppUnderTest:
    """Work out how to start the build, from its files and the command line. Nothing is run."""
    layout, original = build.layout, build.unpacked.original

    def place(path: Path) -> str:
        return "$build" if path == layout.folder else f"$build/{literal(os.path.relpath(path, layout.folder))}"

    natives, has_bootloader = build.inspection.own_natives, build.inspection.is_onefile
    draws = any(_GUI_LIBRARY.match(name) for file in natives if file.linking for name in file.linking.needed)
    allowed = [*request.allowed, *build.machine.installed_places]
    arguments, command = _from_menu(request, build)
    # The app never starts in a folder of this machine, because it might change the files there.
    cwd = Path(os.path.realpath(f"{build.unpacked.root}/{command.folder}"))
    is_own_cwd = command.folder.startswith("/") and os.path.isdir(cwd) and build.unpacked.root in cwd.parents
    search_paths = _search_paths(build, command.search_path(SYSTEM_PATH))
    paths = {name: ":".join([*map(place, own), *rest]) for name, (own, rest) in search_paths.items() if own}
    screen = {"window": request.window, "shows": literal(request.shows or ""), "text": literal(request.text or "")}
    return AppUnderTest(
        program=place(layout.command),
        arguments=list(map(literal, arguments)),
        env={name: value for name, _, value in (literal(each).partition("=") for each in command.variables)} | paths,
        cwd=place(cwd) if is_own_cwd else None,
        unset=command.unset,
        inherits=command.inherits,
        folder=str(original / layout.folder.relative_to(build.unpacked.root)) if original else None,
        allowed=[*map(place, {layout.root} - {layout.folder}), *map(literal, map(str, allowed))],
        settings=[f"$home/**/{literal(glob)}" for glob in request.settings] or SETTINGS_FILES,
        ready=request.ready,
        ready_port=request.ready_port,
        screen={name: value for name, value in screen.items() if value},
        is_electron=layout.resources is not None,
        takes_switches=_looks_like_chromium(build, says_when_ready=bool(request.ready or request.ready_port)),
        draws=draws or has_bootloader,
        has_bootloader=has_bootloader,
        has_stand_ins=bool(build.machine.stand_ins),
    )


def _from_menu(request: GateRequest, build: Build) -> tuple[Sequence[str], Command]:
    """Return the app's arguments, and the command that gives its folder and environment.

    They come from the command line or the package's menu entry. The menu entry is used only if the user gave no
    arguments. If several entries start the executable in different ways, none of them is chosen.
    """
    entries = menu.own_entries(build.unpacked.root) if build.unpacked.package and not request.arguments else []
    own = (each for each in entries if each.program.resolve() == build.layout.executable)
    ways = [(each.arguments, each.command._replace(words=[])) for each in own]
    return ways[0] if ways and all(way == ways[0] for way in ways) else (request.arguments, Command([], ()))


def _search_paths(build: Build, programs: str) -> dict[str, tuple[list[Path], list[str]]]:
    """Return the environment variables that let the build find its files although it is not installed or mounted.

    Each variable has the build's own folders, and then the system's folders that come after them. `programs` is the
    value that PATH has once the build is installed.
    """
    root = build.unpacked.root
    if build.unpacked.is_appimage or build.layout.command.name == "AppRun":
        return {"APPDIR": ([build.layout.root], [])}
    if not build.unpacked.package:
        return {}

    def own(*folders: str) -> list[Path]:
        return [path for folder in folders if (path := root / folder.lstrip("/")).is_dir()]

    return {
        "LD_LIBRARY_PATH": ([folder for folder in map(Path, installed_folders(root)) if any(folder.glob("*.so*"))], []),
        "PATH": (own(*programs.split(":")), [literal(programs)]),
        "XDG_DATA_DIRS": (own("/usr/share"), ["/usr/share"]),
    }


def _looks_like_chromium(build: Build, *, says_when_ready: bool) -> bool:
    """Return whether the build's files show that the app is based on Chromium.

    If they do not, the gate may still discover Chromium when it first starts the app.
    """
    main = build.inspection.on_disk.get(build.layout.executable.as_posix())
    if build.layout.resources or not main:
        return build.layout.resources is not None
    if says_when_ready:
        return False
    if not main.is_script:
        return launching.is_chromium(main.path)
    programs = [file for file in build.inspection.own_natives if not is_library(file)]
    return any(launching.is_chromium(file.path) for file in programs)
