"""Writes a finding as a short Markdown file, ready to send to the program's maintainer."""

import os
import re
import shlex
import shutil
from typing import NamedTuple

from harness.errors import Problem
from harness.process import interpreters
from harness.record.sweep import Finding
from harness.runner.loading.command_settings import OneCommand
from harness.sweep.command.clean_runs import CleanRuns
from harness.sweep.command.reproducing import Reproduction
from harness.wording import clip, plural

_FAULTS = {
    "kill": "a kill",
    "power": "a power cut",
    "power-strict": "a power cut on a file system that promises no more than POSIX does",
    "disk-full": "a full disk",
    "io-error": "an I/O error",
}


def version_of(clean_runs: CleanRuns) -> str | None:
    """Return what the program prints for `--version` in the sandbox, or None.

    The user's own scripts are not asked, since they might ignore the option and do their work.
    """
    run = clean_runs.work.past.ran[-1].argv
    words = [word for word in run if "=" not in word][1:] if os.path.basename(run[0]) == "env" else list(run)
    data = clean_runs.recovery.blueprint.sandbox.data
    program = words and shutil.which(data / words[0] if "/" in words[0] else words[0])
    if not program or interpreters.is_shell(str(program)) or _is_a_script(str(program), str(data)):
        return None
    asked = [*words[: 3 if words[1:2] == ["-m"] else 1], "--version"]
    with clean_runs.looking_at(clean_runs.start) as files:
        try:
            done = files.context.capture(asked)
        except Problem:
            return None
    lines = [line.strip() for line in done.lines if re.search(r"\d\.\d", line)]
    shown = shlex.join([os.path.basename(asked[0]), *asked[1:]])
    return f"$ {shown}\n{clip(lines[0], 200)}" if lines and not done.status else None


def _is_a_script(program: str, data: str) -> bool:
    """Return whether the program is a shell script, or one in the user's folder that no package manager installed."""
    if program.startswith(data) and os.path.basename(os.path.dirname(program)) not in ("bin", ".bin"):
        return True
    try:
        with open(program, "rb") as file:
            return bool(re.match(rb"#!.*sh\b", file.readline(200)))
    except OSError:
        return True


class Letter(NamedTuple):
    finding: Finding
    lost: str
    """What is wrong with the files, or with the next run."""
    error: str | None
    command: OneCommand
    version: str | None
    reproduction: Reproduction
    invocation: str
    torn: int
    """How many bytes of the interrupted write reach the file, or 0 if the fault interrupts none."""

    def text(self) -> str:
        finding, program = self.finding, os.path.basename(self.command.argv[0])
        fault = _FAULTS.get(finding.fault, f"the fault {finding.fault}")
        partly = f", {plural(self.torn, 'byte')} into the next write" if self.torn else ""
        parts = [
            "# " + _text(f"{program}: after {fault}, {self.lost}"),
            _code(self.version, "console") if self.version else "Version: (add it here)",
            "## To see it",
            f"Run this in a copy of the files. {_text(self.reproduction.meaning)}",
            _code("\n".join(self.reproduction.lines), "sh"),
            "This is the result:" if self.reproduction.does_harm else f"After {fault}, this would be the result:",
            _code("\n".join(filter(None, [finding.message, self.error, *finding.notes]))),
            f"## Why: {_text(finding.title)}",
            "These are the command's calls just before and after the fault:",
            _code("\n".join([*finding.before, f"-- {fault}{partly} --", *finding.after])),
        ]
        if finding.lost:
            parts += [
                "The command had made these changes, but they had not reached the disk:",
                _code("\n".join(finding.lost)),
            ]
        if finding.fix:
            parts += ["## The fix", f"{finding.fix[0].upper()}{finding.fix[1:]}."]
        return "\n\n".join([*parts, "It was found with crash-harness:", _code(self.invocation, "sh")]) + "\n"


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&#@~|$])", r"\\\1", re.sub(r"[\x00-\x1f\x7f]", " ", text))


def _code(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
