"""Whether an upgrade kept what the previous release had stored."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence

from harness.gate.sight import Sight
from harness.gate.stored import LOCAL_STORAGE, MOST_ITEMS, Item, Stored, Text, describe
from harness.record.gate import GateRow
from harness.record.verdict import Verdict
from harness.units import plural, some

_HINT = "a --scenario that launches twice, and checks the data, can tell"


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
        self._legible = second.legible
        self.has_web_storage = second.has_web_storage

    def _on_show(self, seen: Sight) -> list[Item]:
        shown = Text(seen.shown)
        return [item for item in self.items if item.kind == "entry" and shown.closeness(item.text) == 3]

    def moves(self, now: Stored) -> tuple[list[Item], list[Item]]:
        """Of untouched files that new ones seem to replace: the items that were copied, and those left behind."""
        kinds = defaultdict(list)
        for item in self.items:
            if item.file in self._digests and now.digests.get(item.file) == self._digests[item.file]:
                kinds[os.path.dirname(item.file), os.path.splitext(item.file)[1]].append(item)
        if not kinds or now.digests.keys() <= self._digests.keys():
            return [], []
        fresh, old_names = now.without(self._digests), Counter(map(os.path.basename, self._digests))
        namesakes = {name for name in map(os.path.basename, fresh.digests) if old_names[name] == 1}
        copied, left = list[Item](), list[Item]()
        for items in kinds.values():
            lacking = set(fresh.lacks(items))
            if 2 * len(lacking) >= len(items):
                items = [item for item in items if os.path.basename(item.file) in namesakes]
            for item in items:
                (left if item in lacking else copied).append(item)
        return copied, left

    def _is_wiped(self, item: Item, now: Stored) -> bool:
        words = [Item(item.file, word, "entry") for word in self._legible.get(item.file, ())]
        return 2 * len(now.lacks(words)) > len(words)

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
            return _row(Verdict.UNKNOWN, f"cannot find {describe(lost)}, nor read {where}; {_HINT}")
        if lost:
            aside = next(filter(None, map(now.set_aside, lost[:3])), None)
            return _row(Verdict.FAIL, f"the new build lost {describe(lost)}" + f"; only ${aside} has it" * bool(aside))
        if is_hidden:
            return _row(
                Verdict.FAIL, f"the previous build showed {describe(self._shown)}; the new one shows none of it"
            )
        if left := [item for item in self.moves(now)[1] if item.kind == "file" or not shown.closeness(item.text)]:
            doubt = f"{describe(left)} is only where the previous build left it, and not in the new one's own files"
            return _row(Verdict.UNKNOWN, f"{doubt}; {_HINT}")
        rewritten = [item for item in self.items if item.kind == "file" and item.file in written]
        if wiped := [item for item in rewritten if self._is_wiped(item, now)]:
            return _row(Verdict.UNKNOWN, f"most of the text in {describe(wiped)} is no longer there; {_HINT}")
        unseen = [f"rewritten, and not looked into: {describe(rewritten)}"] if rewritten else []
        if not (count := len({*self.items, *self._settings}) - len(dropped) - len(rewritten)):
            if unseen:
                return _row(Verdict.UNKNOWN, f"{unseen[0]}; {_HINT}", advisory=True)
            hint = "give a --scenario that makes some"
            return _row(Verdict.UNKNOWN, f"the previous build stored no data to look for; {hint}", advisory=True)
        told = [f"found {plural(count, 'value')} that the previous build had stored", *unseen]
        told += [f"{self._left_out:,} more were not looked for"] if self._left_out else []
        told += [f"settings that have gone or changed: {describe(dropped)}"] if dropped else []
        return _row(Verdict.PASS, "; ".join(told))
