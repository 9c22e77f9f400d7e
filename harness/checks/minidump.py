"""The `minidump` check tests the crash dumps that Chromium writes."""

import shutil
from functools import partial
from pathlib import Path

from harness.checks.base import Check, turn_round
from harness.checks.files import is_dead_link
from harness.errors import Failed, Inconclusive
from harness.runtime.context import Context
from harness.screen.chromium.minidump import Dump, UnreadableDump, read_dump
from harness.syntax.forms import option
from harness.syntax.kinds import argument
from harness.syntax.readers import GLOB, NAME, REGEX


class Minidump(Check):
    """Passes if at least one minidump matches the glob, and all that match can be read.

    Chromium writes a dump a moment after the crash, so use this check with `wait`.
    """

    only_reads_files = True

    minidump = argument(GLOB)
    exception = option(
        NAME, "One of the dumps must show this exception, such as `SIGSEGV` on Linux or `EXC_BAD_ACCESS` on macOS."
    )
    module = option(REGEX, "In the same dump, the file name of the module that was running must match this.")

    def judge(self, context: Context) -> str:
        return self._pick(self._read(context), context)

    def refute(self, context: Context, title: str) -> str:
        if not (self.exception or self.module):
            return super().refute(context, title)
        return turn_round(partial(self._pick, self._read(context), context), f"{title} holds")

    def _read(self, context: Context) -> dict[Path, Dump]:
        dumps: dict[Path, Dump] = {}
        for path in self.minidump.find(context.sandbox.data):
            if is_dead_link(path):
                raise Inconclusive(f"{context.sandbox.show(path)} is a link to nothing")
            try:
                dumps |= {path: read_dump(path)} if path.is_file() else {}
            except UnreadableDump as error:
                raise Inconclusive(f"{context.sandbox.show(path)} {error}") from None
        if not dumps:
            raise Failed(f"no minidump matches {context.sandbox.show(str(self.minidump))}")
        return dumps

    def _pick(self, dumps: dict[Path, Dump], context: Context) -> str:
        """Attach to the report the first dump that has the wanted exception and module, or fail if none has."""
        name = (self.exception or "").upper()
        for path, dump in dumps.items():
            is_module = not self.module or self.module.search(dump.module or "")
            if is_module and (not name or dump.exception in (name, f"SIG{name}")):
                shutil.copyfile(
                    path,
                    context.evidence.attach("dump", "; ".join([str(dump), *dump.details()]), path.name, private=True),
                )
                return str(dump)
        wanted = " ".join(filter(None, [self.exception, self.module and f"in /{self.module.pattern}/"]))
        raise Failed(f"no minidump shows {wanted}", expected=wanted, actual="\n".join(map(str, dumps.values())))
