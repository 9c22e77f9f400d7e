"""The `acked` check requires that everything which the app reported as saved is really stored."""

import re
from collections import Counter

from harness.checks.base import Check, fail_for
from harness.errors import Aspect, Failed, Inconclusive, SawNothing, Unknown
from harness.runtime.context import Context
from harness.runtime.decoding import require_decoded
from harness.signals import show_status
from harness.syntax.forms import option, required
from harness.syntax.kinds import argument
from harness.syntax.readers import COMMAND, FLAG, GROUP_REGEX
from harness.syntax.variables import Variables
from harness.wording import clip, plural, some


def _no_item(found: re.Match[str]) -> Unknown:
    return Unknown(f"group 1 of /{clip(found.re.pattern, 120)}/ matched nothing in: {clip(found.string, 120)}")


def _item(found: re.Match[str]) -> str:
    if not (item := (found[1] or "").strip()):
        raise _no_item(found)
    return item


class Acked(Check):
    """Passes if a command lists every item that the app has acknowledged (reported as stored) since `setup`.

    The regex matches a complete line that acknowledges an item, and its group 1 is the item.
    """

    keeps_nothing = True

    acked = argument(GROUP_REGEX)
    listed_by = required(COMMAND, "The command that prints the stored items, one on each line.")
    attempted = option(
        GROUP_REGEX,
        "Matches a line that announces an attempt to store an item. Every listed item must then be acknowledged or "
        "attempted.",
    )
    once = option(FLAG, "Also requires that no item is listed twice.", False)

    def rehearse(self, variables: Variables) -> None:
        variables.require_program(self.listed_by[0])

    def judge(self, context: Context) -> str:
        # Read the acknowledgements first, because an item that is acknowledged during the listing need not be in it.
        acked = {
            _item(found): None
            for printed in context.output.printed()
            for line in printed.lines
            for found in self.acked.finditer(line)
        }
        listing = context.capture(self.listed_by)
        if listing.status and acked:
            raise Inconclusive(
                f"{plural(len(acked), 'item was', 'items were')} acknowledged, but the command "
                f"that lists them {show_status(listing.status)}",
                actual=listing.last_words,
            )
        listed = Counter(filter(None, map(str.strip, [] if listing.status else listing.lines)))
        faults = []
        if lost := [item for item in acked if item not in listed]:
            require_decoded("the list of stored items", [listing.stdout], "".join(lost))
            faults.append(
                Failed(
                    f"{len(lost):,} of {plural(len(acked), 'acknowledged item')} lost: {some(lost)}",
                    expected="every acknowledged item listed",
                    actual=f"{plural(listed.total(), 'line')} listed",
                )
            )
        if self.attempted:
            # Read the attempts after the listing, and include unfinished lines, because any attempt may have been
            # stored.
            attempted = {
                (found[1] or "").strip(): found
                for printed in context.output.printed(unfinished=True)
                for line in printed.lines
                for found in self.attempted.finditer(line)
            }
            invented = [item for item in listed if item not in attempted and item not in acked]
            # An item may only seem never to have been attempted: its line may be in output that we could not read, or
            # the regex may have captured no item from that line.
            if invented and not lost:
                context.output.require_all_read(context.processes.all, self.attempted.pattern + "".join(invented))
                if "" in attempted:
                    raise _no_item(attempted[""])
            if invented:
                message = f"listed but never attempted: {some(invented)}"
                faults.append(Failed(message, parts=[Aspect("attempted", message)]))
        if self.once and (twice := [item for item, times in listed.items() if times > 1]):
            message = f"listed more than once: {some(twice)}"
            faults.append(Failed(message, parts=[Aspect("once", message)]))
        fail_for(faults)
        context.output.require_all_read(context.processes.all, self.acked.pattern)
        if garbled := [item for item in acked if "\N{REPLACEMENT CHARACTER}" in item]:
            raise Unknown(f"these acknowledged items are not UTF-8, so they cannot be told apart: {some(garbled)}")
        if not acked:
            raise SawNothing(f"nothing was acknowledged: no whole line matched /{clip(self.acked.pattern, 120)}/")
        return f"all {len(acked):,} listed"
