"""Implements the gate `programs`, which checks that a Linux build's other programs could be run."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Failed
from harness.gate.inspect import installing
from harness.gate.inspect.advisory import Advisory
from harness.gate.inspect.env_command import look_through_env
from harness.gate.inspect.files import BuildFile
from harness.gate.inspect.libraries import is_library, is_module
from harness.gate.inspect.natives import Platform, names_a_platform, without_platform
from harness.gate.unpack import binaries
from harness.gate.unpack.layout import COMMAND_FOLDERS, Layout
from harness.gate.unpack.package import Package
from harness.record.verdict import Verdict
from harness.runtime.sandbox.search_paths import SYSTEM_PATH, is_system
from harness.wording import plural, some

_FOR_ANOTHER_SYSTEM = re.compile(r"(?i)\.(exe|dll|dylib|app/.*)$")


def interpreter_of(script: BuildFile) -> str | None:
    """Return the interpreter in a script's `#!` line, or None if there is none.

    For `#!/usr/bin/env NAME`, return the path of the system's program NAME, or just NAME if the system lacks it.
    """
    words = _words(os.fsdecode(script.read(2, 256).partition(b"\n")[0])) if script.is_script else []
    if (named := look_through_env(words, _words).words) != words:
        return (shutil.which(named[0], path=SYSTEM_PATH) or named[0]) if named else None
    return words[0] if words else None


def _words(text: str) -> list[str]:
    """Split a `#!` line as the kernel does, which keeps a carriage return as part of a word."""
    return [word for word in re.split("[ \t]", text) if word and "\0" not in word]


@dataclass(frozen=True)
class Programs:
    """Checks the programs of a build other than its main executable."""

    layout: Layout
    platform: Platform
    package: Package | None
    top: Path
    show: Callable[[str], str]

    def judge(self, files: Iterable[BuildFile]) -> str | None:
        """Fail if a program that users will run is broken, and return the evidence otherwise.

        Most faults outside the command folders, such as /usr/bin, are only advisory, because a file there may be a
        sample or be meant for another machine.
        """
        folders = {(self.top / each).as_posix() for each in COMMAND_FOLDERS}
        programs = [file for file in files if self._is_program(file, os.path.dirname(file.path) in folders)]
        suited = {without_platform(file.path) for file in programs if self.platform.suits(file)}
        counted, reported = list[str](), list[str]()
        for file in programs:
            is_command = os.path.dirname(file.path) in folders
            for fault, is_sure in self._faults(file, is_command, without_platform(file.path) in suited):
                (counted if is_sure else reported).append(f"{self.show(file.path)} {fault}")
        if counted:
            raise Failed(some(counted))
        if reported:
            raise Advisory(Verdict.FAIL, some(reported))
        count = sum(file.is_script or self.platform.suits(file) for file in programs)
        return f"{plural(count, 'other program')}, whole and executable" if count else None

    def _is_program(self, file: BuildFile, is_command: bool) -> bool:
        if file.is_packed or not (file.is_executable or is_command or "." not in file.name):
            return False
        if file.path == self.layout.executable.as_posix() or is_library(file) or is_module(file):
            return False
        return bool(file.target) or (is_command and self.package is not None and file.is_script)

    def _faults(self, file: BuildFile, is_command: bool, has_twin: bool) -> Iterator[tuple[str, bool]]:
        """Yield each fault of the program, with whether it fails the gate or is only advisory.

        `has_twin` says that the build also has a variant of the program for its own platform.
        """
        name = file.path.removeprefix(self.layout.root.as_posix())
        if file.is_script:
            yield from self._faults_of_script(file)
        elif not self.platform.suits(file):
            assert file.target
            is_emulated = file.target.system == binaries.LINUX and file.target.processors <= {"x86", "arm"}
            is_intended = has_twin or names_a_platform(name) or _FOR_ANOTHER_SYSTEM.search(name)
            if file.is_executable and not is_intended:
                # An npm package that downloads a program gets the one for the build machine, which may be wrong.
                is_download = "/node_modules/" in name and file.target.system == binaries.LINUX
                yield f"is for {file.target}", (is_command or is_download) and not is_emulated
        elif file.is_cut_short and (file.is_executable or is_command):
            yield "is cut short", True
        elif not file.is_executable and (is_command or (file.linking and file.linking.interpreter)):
            yield "has lost its permission to execute", is_command and self.package is not None

    def _faults_of_script(self, file: BuildFile) -> Iterator[tuple[str, bool]]:
        assert self.package
        path = interpreter_of(file)
        if not file.is_executable:  # The script may be meant to be sourced by another script.
            yield "has no permission to execute", False
        elif path and path.endswith("\r"):
            yield "has Windows line ends", True
        elif path and not self.package.install_script_mentions(path):
            paths = [path] if "/" in path else [f"{folder}/{path}" for folder in SYSTEM_PATH.split(":")]
            if not any(installing.once_installed(each, self.top) for each in paths):
                # A missing system interpreter is only advisory, because an optional package may supply it.
                yield f"is run by {path}, which neither the package nor the system has", not is_system(paths[0])
