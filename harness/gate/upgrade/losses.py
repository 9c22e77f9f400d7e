"""Judges whether an upgrade kept the data that the previous release had stored."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from harness.data.contents import LOCAL_STORAGE, StoredData, describe, describe_record
from harness.data.formats import DataPlace, Item, fields_of
from harness.data.text import IN_A_ROW, Text, words
from harness.gate.run.observation import AppObservation
from harness.record.verdict import Verdict
from harness.units import show_size
from harness.wording import plural, some

MOST_ITEMS = 5000
"""How many stored values are looked for. The limit bounds the time that the search takes, and the report states it."""
HINT = "a --scenario that launches twice, and checks the data, can tell"
_CODED = re.compile(r"(?i)(status|state|stage|type|kind|priority|level|mode|role)$")
_BETWEEN_PHRASES = re.compile(r"[,:;|•\t]")


class DataFinding(Struct, frozen=True):
    """The outcome of one comparison of the data before and after an upgrade."""

    verdict: Verdict
    observed: str
    hint: str = ""
    """The advice that tells the user how to settle an UNKNOWN."""
    advisory: bool = False

    @property
    def evidence(self) -> str:
        return f"{self.observed}; {self.hint}" if self.hint else self.observed


def on_show(items: Iterable[Item], seen: AppObservation) -> list[Item]:
    """Return the stored entries that the app displayed or printed.

    A single word may be in a log line by chance, so it counts only if it is the whole line.
    """
    shown = Text(seen.shown)
    entries = [item for item in items if item.kind == "entry" and shown.closeness(item.text) == IN_A_ROW]
    return [item for item in entries if words(item.text)[1:] or shown.has_value(item.text)]


def hidden(items: Iterable[Item], seen: AppObservation) -> list[Item]:
    """Return the items that the app neither displayed nor printed."""
    shown = Text(seen.shown)
    return [item for item in items if not shown.closeness(item.text)]


def _from_indexed_db(stored: StoredData, seen: AppObservation) -> list[Item]:
    """Return the phrases that the app displayed and that also occur in its IndexedDB files."""
    if not (content := stored.indexed_db):
        return []
    phrases = dict.fromkeys(each.strip() for line in seen.shown for each in _BETWEEN_PHRASES.split(line))
    return [Item("IndexedDB", each, "entry") for each in phrases if words(each)[1:] and each in content]


def _may_be_split(lost: Sequence[Item], now: StoredData) -> bool:
    """Return whether every lost item may only have been split up, as when a name is split into two columns.

    Only phrases qualify, because a number or a single word may occur anywhere by chance.
    """
    are_phrases = all(sum(not word.isdigit() for word in words(item.text)) > 1 for item in lost)
    return are_phrases and all(item.kind == "entry" and now.has_words(item.text) for item in lost)


def _rows_in_both(first: DataPlace, second: DataPlace) -> list[dict[str, str]]:
    earlier = {tuple(fields_of(row).items()) for row in first.rows[:MOST_ITEMS]}
    rows = [row for row in map(fields_of, second.rows[:MOST_ITEMS]) if tuple(row.items()) in earlier]
    return [{key: value for key, value in row.items() if value} for row in rows]


class PreviousData:
    """The data that an upgrade must keep: what the previous release stored, and still had after it started again.

    `first` and `second` are the data after those two starts, and `seen` is what the second start showed. `scenario`
    is the text of the user's scenario. Values that mention a folder in `builds` are ignored.
    """

    def __init__(
        self, first: StoredData, second: StoredData, seen: AppObservation, scenario: str, builds: Sequence[str]
    ) -> None:
        self._typed, self._old, self._fields, earlier = Text(scenario.splitlines()), second, second.items, first.items
        lasting = [
            item
            for item in self._fields
            if item in earlier or item.file == LOCAL_STORAGE or (item.kind == "file" and item.file in first.digests)
            if not any(folder in item.text for folder in builds)
        ]
        # A release may drop a setting, or change a default; but not what the user's scenario put there.
        items = [item for item in lasting if item.kind != "setting" or self._is_typed(item)]
        self.items, self._left_out = items[:MOST_ITEMS], len(items[MOST_ITEMS:])
        self._settings = [item for item in lasting if item.kind == "setting"][:MOST_ITEMS]
        self.digests, self.has_web_storage = second.digests, second.has_web_storage
        self._in_indexed_db = _from_indexed_db(second, seen)
        self.shown, self._profile = on_show(self.items, seen), seen.profile
        before = first.places
        self.sizes = {
            name: place.size
            for name, place in second.places.items()
            if place.is_list and place.size and name in before and before[name].size == place.size
        }
        """The number of entries in each table and list, if both starts left the same number."""
        self._rows = {
            name: _rows_in_both(before[name], place) for name, place in second.places.items() if name in before
        }
        self._indexes = {name for name, place in second.places.items() if place.is_search_index}

    def _is_typed(self, item: Item) -> bool:
        """Return whether the item's text occurs in the user's scenario, which then probably entered it."""
        return self._typed.closeness(item.text) == IN_A_ROW

    def lost_in(self, now: StoredData) -> list[Item]:
        """Return the items that `now` lacks. A copy in a search index counts only if it was the sole copy before."""
        if not self._indexes:
            return now.lacks(self.items)
        only_there = set(self._old.without(self._indexes).lacks(self.items))
        others = [item for item in self.items if item not in only_there]
        return [*now.lacks(sorted(only_there)), *now.without(self._indexes).lacks(others)]

    def moves(self, now: StoredData) -> tuple[list[Item], list[Item]]:
        """Find unchanged old files that new files seem to replace. Return their copied items, and those not copied."""
        kinds = defaultdict(list)
        for item in self.items:
            if item.file in self.digests and now.digests.get(item.file) == self.digests[item.file]:
                kinds[os.path.dirname(item.file), os.path.splitext(item.file)[1]].append(item)
        if not kinds or now.digests.keys() <= self.digests.keys():
            return [], []
        fresh, old_names = now.without({*self.digests, *now.pages}), Counter(map(os.path.basename, self.digests))
        namesakes = {name for name in map(os.path.basename, fresh.digests) if old_names[name] == 1}
        copied, left = list[Item](), list[Item]()
        for items in kinds.values():
            lacking = set(fresh.lacks(items))
            if 2 * len(lacking) >= len(items):
                items = [item for item in items if os.path.basename(item.file) in namesakes]
            for item in items:
                (left if item in lacking else copied).append(item)
        return copied, left

    def judge(self, now: StoredData, seen: AppObservation) -> DataFinding:
        """Judge the data that the new build left and showed, also if it uses another profile folder than the old."""
        found = self._judge_content(now, seen)
        if not (self._profile and seen.profile) or self._profile == seen.profile:
            return found
        moved = f"the profile was ${self._profile}, and is now ${seen.profile}"
        if found.verdict is Verdict.FAIL:
            return DataFinding(Verdict.FAIL, f"{moved}: {found.evidence}")
        # What lies only in the old folder is kept only if the new build shows that it reads it from there.
        old_files = [name for name in now.digests if name.startswith(f"{self._profile}/")]
        left = hidden(now.without(old_files).lacks([*self.items, *self._settings]), seen)
        if found.verdict is Verdict.PASS and not left:
            return DataFinding(Verdict.PASS, f"{moved}; {found.evidence}")
        doubt = f"{describe(left)} is only in the old one" if left else "no data was seen to move to the new one"
        return DataFinding(Verdict.UNKNOWN, f"{moved}, and {doubt}", HINT)

    def _judge_content(self, now: StoredData, seen: AppObservation) -> DataFinding:
        shown, lost = Text(seen.shown), self.lost_in(now)
        written = {name for name, digest in now.digests.items() if self.digests.get(name) != digest}
        new_blobs = {item.file for item in now.items if item.kind == "blob" and item not in self._fields}
        if unread := sorted(now.opaque & written | new_blobs):  # Otherwise, shown text may be only in memory.
            lost = [item for item in lost if item.kind == "file" or shown.closeness(item.text) < IN_A_ROW]
        dropped = now.lacks(self._settings)
        if not lost and not written and len(dropped) == len(self._settings):
            lost = dropped  # Every setting is gone, and nothing was written in their place.
        unshown = self._no_longer_shown(seen)
        if lost and not unshown and unread:
            where = some([f"${name}" for name in unread], 3)
            return DataFinding(Verdict.UNKNOWN, f"cannot find {describe(lost)}, nor read {where}", HINT)
        if lost and not unshown and self._may_be_recoded(lost):
            return DataFinding(Verdict.UNKNOWN, f"cannot find {describe(lost)}, which may be a field's old codes", HINT)
        if lost and not unshown and _may_be_split(lost, now.without(self._indexes)):
            return DataFinding(Verdict.UNKNOWN, f"finds the words of {describe(lost)}, but not together", HINT)
        if lost:
            aside = next(filter(None, map(now.set_aside, lost[:3])), None)
            return DataFinding(
                Verdict.FAIL, f"the new build lost {describe(lost)}" + f"; only ${aside} has it" * bool(aside)
            )
        if unshown:
            return DataFinding(
                Verdict.FAIL, f"the previous build showed {describe(unshown)}; the new one shows none of it"
            )
        rewritten = [item for item in self.items if item.kind == "file" and item.file in written]
        if doubt := self._doubt(now, seen, rewritten):
            return DataFinding(Verdict.UNKNOWN, doubt, HINT)
        unseen = [f"rewritten, and not looked into: {describe(rewritten)}"] if rewritten else []
        if not (count := len({*self.items, *self._settings, *self._in_indexed_db}) - len(dropped) - len(rewritten)):
            if unseen:
                return DataFinding(Verdict.UNKNOWN, unseen[0], HINT, advisory=True)
            hint = "give a --scenario that makes some"
            return DataFinding(Verdict.UNKNOWN, "the previous build stored no data to look for", hint, advisory=True)
        told = [f"found {plural(count, 'value')} that the previous build had stored", *unseen]
        told += [f"{self._left_out:,} more were not looked for"] if self._left_out else []
        told += [f"settings that have gone or changed: {describe(dropped)}"] if dropped else []
        return DataFinding(Verdict.PASS, "; ".join(told))

    def _no_longer_shown(self, seen: AppObservation) -> list[Item]:
        """Return a group of entries that the old build showed and of which the new build shows none, if there is one.

        An app with no data may show the same sample entries, so the entries that the scenario made are a group too.
        """
        shown = [*self.shown, *self._in_indexed_db]
        groups = (shown, list(filter(self._is_typed, shown)), self._in_indexed_db)
        return next((group for group in groups if group and hidden(group, seen) == group), [])

    def _may_be_recoded(self, lost: Sequence[Item]) -> bool:
        """Return whether only whole fields of codes are lost, from records that still exist.

        That happens in a sound migration too, as when "pending" and "completed" become a boolean.
        """
        fields, gone = {self._fields[item] for item in lost}, set(lost)
        is_prose = any(words(item.text)[1:] and not _CODED.search(self._fields[item]) for item in lost)
        if "" in fields or is_prose or any(item.kind != "entry" or self._is_typed(item) for item in lost):
            return False
        left = {self._fields[item] for item in self.items if item not in gone}
        places = {field.partition("\0")[0] for field in left}
        return fields.isdisjoint(left) and all(field.partition("\0")[0] in places for field in fields)

    def _doubt(self, now: StoredData, seen: AppObservation, rewritten: Sequence[Item]) -> str | None:
        """Return a reason to doubt that the data was kept although all its words were found, or None."""
        left = self.moves(now)[1]
        if left := [item for item in left if item.kind in ("file", "blob")] or hidden(left, seen):
            return f"{describe(left)} is only where the previous build left it, and not in the new one's own files"
        if 2 * len(unshown := hidden(self.shown, seen)) > len(self.shown):
            return f"the previous build showed {describe(unshown)}, and the new one does not"
        legible = self._old.legible
        for item in rewritten:
            was, length = self._old.lengths[item.file], now.lengths[item.file]
            wanted = [Item(item.file, word, "entry") for word in legible.get(item.file, ())]
            if 2 * len(now.lacks(wanted)) > len(wanted):
                return f"most of the text in {describe([item])} is no longer there"
            if 2 * length < was:
                return f"{describe([item])} has shrunk from {show_size(was)} to {show_size(length)}"
        return self._only_in_a_copy(now) or self._fewer_entries(now) or self._altered_row(now)

    def _only_in_a_copy(self, now: StoredData) -> str | None:
        """Describe data that is now only in an exact copy of an old file, which may be a backup. Else return None."""
        originals = {digest: name for name, digest in self.digests.items()}
        copies = {
            name: originals[digest]
            for name, digest in now.digests.items()
            if digest in originals and name not in self.digests
        }
        by_file, others = defaultdict(list), now.without(copies)
        for item in self.items:
            by_file[item.file].append(item)
        for name, original in copies.items():
            own = by_file[original]
            if (left := others.lacks(own)) and (original in now.digests or 2 * len(left) <= len(own)):
                return f"{describe(left)} is only in ${name}, which is a copy of the old file"
        return None

    def _altered_row(self, now: StoredData) -> str | None:
        """Describe a record whose values have changed although its fields kept their names. Else return None."""
        places = now.places
        for name, rows in self._rows.items():
            new = list(map(fields_of, places[name].rows)) if name in places else []
            keys, held = {key for row in new for key in row}, dict[tuple[str, ...], set[tuple[str | None, ...]]]()
            for row in rows:
                if not (common := tuple(key for key in row if key in keys)):
                    continue
                if common not in held:
                    held[common] = {tuple(map(each.get, common)) for each in new}
                if tuple(map(row.get, common)) not in held[common]:
                    return f"${name} no longer has {describe_record((key, row[key]) for key in common)}"
        return None

    def _fewer_entries(self, now: StoredData) -> str | None:
        """Describe a table or list that has lost entries, or return None.

        Only counting finds the loss of a row that holds just numbers, or that repeats the words of other rows.
        """
        old, new = self._old.places, now.places
        moved = sum(max(place.size - (old[name].size if name in old else 0), 0) for name, place in new.items())
        moved += sum(place.size == 0 for name, place in new.items() if name not in old and not place.table)
        for name, size in self.sizes.items():
            left = new[name].size if name in new else 0
            # A file that is gone or is no list any more has changed its format, and may count in another way.
            is_comparable = old[name].file in new if old[name].table else left
            rows = (" ".join(row.values()) for row in self._rows[name] if left < size)
            if is_comparable and (size - left > moved or not all(now.has_words(row) for row in rows if words(row))):
                return f"${name} had {plural(size, 'entry', 'entries')}, and has {left:,}"
        return None
