"""Whether an upgrade kept what the previous release had stored."""

from collections.abc import Sequence

from harness.gate.sight import Sight
from harness.gate.stored import LOCAL_STORAGE, MOST_ITEMS, Item, Stored, Text, describe
from harness.record.gate import GateRow
from harness.record.verdict import Verdict
from harness.units import plural, some


def _row(verdict: Verdict, evidence: str, *, advisory: bool = False) -> GateRow:
    return GateRow(name="data-kept", verdict=verdict, evidence=evidence, advisory=advisory)


class Baseline:
    """The previous release's data: what it stored, and still had after another start of its own."""

    def __init__(self, first: Stored, second: Stored, seen: Sight, scenario: str, builds: Sequence[str]) -> None:
        typed = Text(scenario.splitlines())
        lasting = [item for item in second.items if item in first.items or item.file == LOCAL_STORAGE]
        lasting = [item for item in lasting if not any(folder in item.text for folder in builds)]
        # A release may drop a setting, or change a default; but not what the user's scenario put there.
        items = [item for item in lasting if item.kind != "setting" or typed.closeness(item.text) == 3]
        self.items, self._left_out = items[:MOST_ITEMS], len(items[MOST_ITEMS:])
        self._settings = [item for item in lasting if item.kind == "setting"][:MOST_ITEMS]
        self._digests, self._shown = second.digests, self._on_show(seen)
        self.has_web_storage = second.has_web_storage

    def _on_show(self, seen: Sight) -> list[Item]:
        shown = Text(seen.shown)
        return [item for item in self.items if item.kind == "entry" and shown.closeness(item.text) == 3]

    def judge(self, now: Stored, seen: Sight) -> GateRow:
        shown = Text(seen.shown)
        lost = now.lacks(self.items)
        written = {name for name, digest in now.digests.items() if self._digests.get(name) != digest}
        if now.opaque & written:  # else what it shows may be in its memory alone
            lost = [item for item in lost if item.kind == "file" or shown.closeness(item.text) < 3]
        dropped = now.lacks(self._settings)
        if not lost and not written and len(dropped) == len(self._settings):
            lost = dropped  # all gone, and nothing in their place
        is_hidden = bool(self._shown) and not any(shown.closeness(item.text) for item in self._shown)
        if lost and not is_hidden and (unread := sorted(now.opaque & written)):
            where = some([f"${name}" for name in unread], 3)
            hint = "a --scenario that launches twice, and checks the data, can tell"
            return _row(Verdict.UNKNOWN, f"cannot find {describe(lost)}, nor read {where}; {hint}")
        if lost:
            aside = next(filter(None, map(now.set_aside, lost[:3])), None)
            return _row(Verdict.FAIL, f"the new build lost {describe(lost)}" + f"; only ${aside} has it" * bool(aside))
        if is_hidden:
            return _row(
                Verdict.FAIL, f"the previous build showed {describe(self._shown)}; the new one shows none of it"
            )
        if not (count := len({*self.items, *self._settings}) - len(dropped)):
            hint = "give a --scenario that makes some"
            return _row(Verdict.UNKNOWN, f"the previous build stored no data to look for; {hint}", advisory=True)
        told = [f"found {plural(count, 'value')} that the previous build had stored"]
        told += [f"{self._left_out:,} more were not looked for"] if self._left_out else []
        told += [f"settings that have gone or changed: {describe(dropped)}"] if dropped else []
        return _row(Verdict.PASS, "; ".join(told))
