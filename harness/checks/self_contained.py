"""The `self_contained` check tests where the code that an app loads comes from."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from harness.checks.base import Check, turn_round
from harness.checks.sourced_files import find_sourced
from harness.errors import Failed, Unknown
from harness.runtime.context import Context
from harness.runtime.observers.loaded_files import LOADED_CODE, Loads
from harness.runtime.processes import Role
from harness.runtime.sandbox.search_paths import is_system
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import PATH, REGEX
from harness.syntax.reading import list_of
from harness.wording import plural, some

_SCRIPT = re.compile(
    r"\.([cm]?[jt]s|jsx|tsx|jsc|wasm|asar|html?|py[cz]?|(ba|z)?sh|rb|p[lm]|lua|php|tcl|qml|jar|class)$"
)
_NATIVE = re.compile(r"\.(node|so(\.\d+)*|dylib|dll)$")
_LIST_MODULES = """
import sys
for module in list(sys.modules.values()):
    print(getattr(module, "__file__", ""), getattr(module, "__cached__", ""), sep="\\n")
"""


class SelfContained(Check):
    """Passes if no launch of the app loaded code from outside this folder and the system's folders.

    Code means the files that the app ran or mapped into memory, and on Linux also every script that it read. Files that
    the app wrote into the sandbox count as its own. `/usr/local` and `/opt` do not count as the system's.

    The system is `/usr`, `/bin`, `/sbin`, `/lib*`, `/etc`, `/snap`, `/nix/store` and `/System`, without `/usr/src`. If
    the scenario launches `$python`, that interpreter is accepted too, but not its installed packages.

    On Linux the app runs under ptrace for this check. That switches setuid off, and keeps a crash handler from writing
    a minidump. Where ptrace is refused, the check can fail on a mapped library, and is otherwise UNKNOWN.
    """

    needs = (LOADED_CODE,)

    self_contained = argument(PATH)
    loaded = option(REGEX, "The path of at least one file of code that the app loaded must match this.")
    allow = option(list_of(PATH), "Other folders or files that code may come from.", [])

    def judge(self, context: Context) -> str:
        seen, required = self._examine(context)
        return "; ".join([seen, *required(), *sorted(context.observers.of(Loads).caveats)])

    def refute(self, context: Context, title: str) -> str:
        if not self.loaded:
            return super().refute(context, title)
        return turn_round(self._examine(context)[1], f"{title} holds")

    def _examine(self, context: Context) -> tuple[str, Callable[[], list[str]]]:
        """Fail if the app loaded code from a folder that is not allowed.

        Return a summary, and a function that judges the `loaded` option.
        """
        context.processes.latest()
        folder, *allowed = (Path(os.path.realpath(context.path(each))) for each in [self.self_contained, *self.allow])
        if not folder.is_dir():
            raise Unknown(f"there is no folder {context.sandbox.show(folder)}")
        loads = context.observers.of(Loads)
        loads.gather()
        # A library that was only opened does not count as loaded code. It still fails the check if it lies outside the
        # allowed folders, because the app depends on it.
        code = loads.executed | set(filter(_is_script, loads.read))
        outside = [path for path in code | loads.read if not _is_allowed(path, [folder, *allowed], loads)]
        commands = [" ".join(each.child.command.argv) for each in context.processes.all if each.role is Role.APP]
        unmarked, doubtful = find_sourced(
            set(outside) - code, (path for path in loads.read if not is_system(path)), commands
        )
        code |= unmarked
        if borrowed := sorted(context.sandbox.show(path) for path in outside if path in code or _is_native(path)):
            raise Failed(
                f"the app loaded code from outside itself and the system: {some(borrowed)}",
                expected=f"only code from {context.sandbox.show(folder)}",
                final=True,
            )
        if loads.blind:
            raise Unknown(f"cannot tell what code the app loaded: {loads.blind}")
        if doubtful:
            names = some(sorted(map(context.sandbox.show, doubtful)))
            raise Unknown(
                f"the app read {names}, which may be code, because a script has a line like `. $file`; "
                "if what the app read is data and not code, list those files under `allow`"
            )
        if not code:
            raise Unknown("the app was not seen to load any code; put this check where the app is running")
        own = sorted(os.path.relpath(path, folder) for path in code if Path(path).is_relative_to(folder))
        seen = f"{plural(len(code), 'file')} of code, {len(own):,} from its folder, none borrowed"
        return seen, partial(self._required, code, own, folder)

    def _required(self, code: set[str], own: list[str], folder: Path) -> list[str]:
        if not self.loaded:
            return []
        if not (matching := sorted(filter(self.loaded.search, code))):
            raise Failed(f"the app loaded no code that matches /{self.loaded.pattern}/", actual=some(own, 10) or None)
        return [f"loaded {some([path.removeprefix(f'{folder}/') for path in matching], 2)}"]


def _is_allowed(path: str, folders: list[Path], loads: Loads) -> bool:
    return (
        is_system(path)
        or any(map(Path(path).is_relative_to, folders))
        or loads.made_by_app(path)
        or (loads.ran_our_python and _is_our_python(path))
    )


def _is_script(path: str) -> bool:
    return bool(_SCRIPT.search(path)) or _begins_with(path, b"#!")


def _is_native(path: str) -> bool:
    return bool(_NATIVE.search(path)) or _begins_with(path, b"\x7fELF")


def _begins_with(path: str, mark: bytes) -> bool:
    if path.startswith("/sys/") or not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return file.read(len(mark)) == mark
    except OSError:
        return False


def _is_our_python(path: str) -> bool:
    """Return whether the file belongs to `$python`, which the scenario chose. Installed packages do not count."""
    if f"-packages{os.sep}" in path:
        return path in _start_up_hooks()
    return Path(path).is_relative_to(os.path.realpath(sys.base_prefix)) or path == os.path.realpath(sys.executable)


@cache
def _start_up_hooks() -> set[str]:
    """Return the files that this Python imports before it runs any script, such as a virtual environment's hooks."""
    listed = subprocess.run([sys.executable, "-I", "-c", _LIST_MODULES], capture_output=True, timeout=60).stdout
    return {os.path.realpath(os.fsdecode(line)) for line in listed.splitlines()}
