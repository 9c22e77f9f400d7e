"""Selects the processes that the steps `crash`, `freeze` and `thaw` act on."""

from collections.abc import Sequence
from typing import ClassVar

from harness.errors import Unknown
from harness.process import table
from harness.runtime.context import RunContext
from harness.runtime.observers.windows import DISPLAY, Windows
from harness.runtime.processes import Role, Started
from harness.steps.base import Step
from harness.steps.sequence import wait_until
from harness.syntax.forms import option
from harness.syntax.ignored import Ignored
from harness.syntax.readers import NAME, REGEX
from harness.syntax.reading import choice
from harness.syntax.variables import Variables

PART = choice("all", "main", "renderer", "gpu")
CHROMIUM_PARTS = ("renderer", "gpu")
Targets = dict[Started, list[int] | None]
"""The pids to act on in each launch or companion. None means all the processes that it has at that moment."""


class Targeted(Step):
    gives_time = False
    urgent = True

    matching = option(REGEX, "Act only on the processes whose command line matches.")
    from_ = option(NAME, "Act on this companion instead of the app.")
    window = option(REGEX, "With `renderer`, act only on the windows whose URL or title matches. Default: all.")

    ignores: ClassVar[Sequence[Ignored]] = (
        Ignored("window", when=lambda step: step.part != "renderer", why="`window` goes with `renderer` only"),
        Ignored("from", when=lambda step: step.part in CHROMIUM_PARTS, why="`renderer` and `gpu` are always the app's"),
    )

    @property
    def part(self) -> str:
        part: str = getattr(self, self.kind)
        return part

    def validate(self) -> None:
        if self.matching and self.part != "all":
            raise ValueError(f"`{self.kind}: {self.part}` and `matching` both pick processes; keep one")

    def rehearse(self, variables: Variables) -> None:
        variables.require_name(self.from_)
        if self.part in CHROMIUM_PARTS:
            variables.needs.add(DISPLAY)

    def targets(self, context: RunContext) -> Targets:
        owners = [context.processes.named(self.from_)] if self.from_ else context.processes.living(Role.APP)
        if pattern := self.matching:
            return {
                each: [pid for pid in each.child.members() if pattern.search(table.command_line(pid))]
                for each in owners
            }
        if self.part == "main":
            for each in owners:
                each.child.refresh()
                each.follow_main()
            return {each: [each.main_pid] for each in [each for each in owners if not each.main_ended][-1:]}
        if self.part in CHROMIUM_PARTS and owners:
            pids = self._chromium_pids(context)
            # Chromium's list of pids is not trusted: only processes that this run started may be signalled.
            return {each: [pid for pid in each.child.members() if pid in pids] for each in owners}
        return dict.fromkeys(owners)

    def _chromium_pids(self, context: RunContext) -> list[int]:
        windows = context.observers.of(Windows)
        browser = windows.endpoints.wait_for_browser(context.clock.deadline)
        if self.part == "renderer" and self.window:
            return [each.renderer_pid() for each in windows.drivers(self.window) if not each.window.crashed]
        if self.part == "renderer":
            windows.drivers(None)
        listed = browser.list_processes()
        wait_until(context, lambda: listed.done)
        # With an in-process GPU, the main process is listed in that role too.
        return [pid for pid in browser.pids(self.part) if pid not in browser.pids("browser")]

    def nothing_there(self) -> Unknown:
        """Return the problem to raise when the step finds no process to act on."""
        owner = f"the companion {self.from_}" if self.from_ else "the app"
        if self.matching:
            return Unknown(f"nothing to {self.kind}: no process of {owner} matches /{self.matching.pattern}/")
        if self.part == "main":
            return Unknown(f"nothing to {self.kind}: {owner}'s main process is not alive; app.main can name a daemon")
        if self.part in CHROMIUM_PARTS:
            return Unknown(f"nothing to {self.kind}: the app has no living {self.part} process")
        return Unknown(f"nothing to {self.kind}: no process of {owner} was alive")
