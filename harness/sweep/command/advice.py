"""Tells the user how to sweep a command differently, when the sweep as it was asked for can prove nothing."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import FailureCause, Unknown
from harness.process.fence import OPEN_FOR_NEW_FILES
from harness.runner.loading.command_settings import OneCommand
from harness.runtime.confining import advice_to_allow, folders_of
from harness.runtime.sandbox.folders import Sandbox
from harness.sweep.command.changes import is_file_in
from harness.sweep.command.clean_runs import status_of
from harness.sweep.command.remarks import named
from harness.sweep.model.image import Image
from harness.sweep.record.recorder import Recording
from harness.sweep.stages.planning import NoCrashPoint
from harness.wording import some


@dataclass(frozen=True)
class CommandAdvice:
    command: OneCommand
    source: Path
    """The user's folder, of which the command gets a copy."""
    sandbox: Sandbox

    def command_line(self, *added: str, without: str = "") -> str:
        """Return the line that runs this sweep again, with some options added and one taken out."""
        words = list(self.command.options)
        kept = [word for at, word in enumerate(words) if not without or without not in words[max(at - 1, 0) : at + 1]]
        return shlex.join(["crash-harness", "sweep", *kept, *added, "--", *self.command.argv])

    def no_crash_point(self, facts: NoCrashPoint) -> Unknown:
        """Return the UNKNOWN for a command that changed none of the swept paths."""
        request = facts.recorded.workspace.request
        if facts.changed_sandbox and not (request.check or request.only or request.ignore):
            lead = "there is no crash point: the command changed nothing in the folder"
        else:
            lead = facts.describe()
        what_it_did = self._what_it_did(facts.recorded.work, facts.survey.end)
        return Unknown(f"{lead}; {what_it_did}", cause=FailureCause.NO_CRASH_POINT)

    def nothing_to_judge(self, work: Recording, end: Image) -> Unknown:
        """Return the UNKNOWN for a command that has crash points, but changed no file that the user already had."""
        return Unknown(f"this proves nothing: the command changed none of your files; {self._what_it_did(work, end)}")

    def _what_it_did(self, work: Recording, end: Image) -> str:
        """Say how the command ended, and which options would have its other changes judged."""
        changed = [path for path in sorted(work.history.start.changed(end)) if is_file_in(end, path)]
        parts = [f"it exited with status {status_of(work)}"]
        if made := [path for path in changed if path.startswith("data/") and not work.history.start.get(path)]:
            parts.append(f"it made {named(made, 5)}, which nothing judged (--again or --check would)")
        if at_home := [path.removeprefix("home/") for path in changed if path.startswith("home/")]:
            line = self.command_line("--home", without="--only")
            parts.append(
                f"in HOME, which starts empty, it wrote {some(at_home)}. "
                f"To judge that, have the folder hold it at the same path, and run: {line}"
            )
        return "; ".join(parts)

    def on_refusal(self, refused: Sequence[str], changed_sandbox: bool) -> str:
        """Say how to sweep the command so that it can change these paths, or copies of them.

        If the command changed nothing in the sandbox, --allow-write is not suggested: it would put real files at risk
        and still leave nothing to judge.
        """
        folder, *others = folders_of(refused)
        if all(Path(path).is_relative_to(self.source) for path in refused):
            lead = "That is the original folder, so have the command use a path relative to its working folder"
            return f"{lead}. {advice_to_allow(refused, self.command_line())}" if changed_sandbox else lead
        spelling = None if others else self._spelling_in_arguments(folder)
        if changed_sandbox and not spelling:
            return advice_to_allow(refused, self.command_line())
        is_shared = self.sandbox.fence.rule_for(folder) == OPEN_FOR_NEW_FILES
        if is_shared or Path.home().resolve().is_relative_to(folder):
            return "That folder is too large to copy. Put a copy of the file into a new folder, and sweep it there"
        if spelling:
            return f"To sweep a copy of that folder, run: {self.command_line('--from', spelling, without='--from')}"
        return f"A sweep judges a copy. Give {folder} to --from, and have the command use paths relative to that"

    def _spelling_in_arguments(self, folder: str) -> str | None:
        """Return the path of `folder` as it is spelled in the command's arguments, for use with --from.

        Return None if no argument names the folder, or if changing --from would break another argument.
        """
        given = [Path(path) for word in self.command.argv[1:] if (path := word.rpartition("=")[2])]
        if any(not path.is_absolute() and os.path.lexists(self.source / path) for path in given):
            return None  # With another --from, that relative path would no longer be found.
        spellings = (each for path in given if path.is_absolute() for each in (path, *path.parents))
        return next((str(each) for each in spellings if os.path.realpath(each) == folder), None)
