"""Writes a finding as a short Markdown file, ready to send to the program's maintainer."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence

from harness.errors import Problem
from harness.process import interpreters
from harness.record.sweep import Finding
from harness.sweep.command.clean_runs import CleanRuns
from harness.sweep.command.reproducing import Reproduction
from harness.wording import clip

_STRIKES = {
    "kill": "The process is killed",
    "power": "The power fails",
    "power-strict": "The power fails, on a file system that promises no more than POSIX does,",
    "disk-full": "The disk is full",
}


def version_of(run: Sequence[str], clean_runs: CleanRuns) -> str | None:
    """Return what the program prints for `--version` in the sandbox, or None.

    The user's own scripts are not asked, since they might ignore the option and do their work.
    """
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


def letter(
    finding: Finding, argv: Sequence[str], version: str | None, reproduction: Reproduction | None, invocation: str
) -> str:
    strikes = _STRIKES.get(finding.fault, f"The fault `{finding.fault}` strikes")
    operations = [*finding.before, f"-- {finding.fault} --", *finding.after]
    parts = [
        f"# {_text(os.path.basename(argv[0]))}: {_text(finding.title)}",
        _code("\n".join([version, f"$ {shlex.join(argv)}"] if version else [f"$ {shlex.join(argv)}"]), "console"),
        *([] if version else ["The program did not tell its version; add it here."]),
        "## What is lost",
        f"{strikes} {_text(finding.moment)}. Then:",
        _code("\n".join([finding.message, *finding.notes])),
        "## The operations",
        _code("\n".join(operations)),
    ]
    if finding.lost:
        parts += ["Of those made, these had not reached the disk:", _code("\n".join(finding.lost))]
    if finding.fix:
        parts += ["## The fix", f"{finding.fix[0].upper()}{finding.fix[1:]}."]
    parts.append("## To see it")
    if reproduction:
        parts += [f"Use a copy of the files. {reproduction.meaning}", _code(reproduction.line, "sh")]
    parts += ["It was found with crash-harness:", _code(invocation, "sh")]
    return "\n\n".join(parts) + "\n"


def _text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>&#@~|$])", r"\\\1", re.sub(r"[\x00-\x1f\x7f]", " ", text))


def _code(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
