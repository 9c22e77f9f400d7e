"""Judges an upgrade: which of the items that it did not keep are a proved loss, which a doubt, and which may go."""

import zlib
from collections.abc import Iterator
from functools import cache

from harness.data.contents import StoredData, by_place, describe, is_of_a_page, show_place
from harness.data.fields import FieldJudge, is_lower
from harness.data.formats import Item, ItemKind
from harness.data.known import LARGEST_FILE
from harness.data.migration import Migration, PlacedLoss
from harness.data.origins import Experiment, Origins, from_nothing
from harness.data.proof import Loss
from harness.data.text import IN_A_ROW, IN_ONE_RECORD, Text, words
from harness.wording import some

_INCOMPRESSIBLE = 0.9
"""Encrypted or compressed bytes keep more than this share of their size in zlib. Text keeps about a third."""
_LONGEST_DIGEST = 32
"""Bytes no longer than this, the size of a SHA-256 digest, are too few to hide converted data."""
_SHORTEST_LEGIBLE_WORD = 4
"""Shorter runs of letters occur in binary data by chance. `strings` draws the line at the same length."""


class UpgradeJudge:
    """Judges one finished upgrade.

    `start_old` and `start_new` run an experiment with each release. `typed` is the text of the user's scenario, and
    `shown` is what the new release displayed at its last start.
    """

    def __init__(
        self, migration: Migration, start_old: Experiment, start_new: Experiment, typed: Text, shown: Text
    ) -> None:
        self.migration, self._old, self._now = migration, migration.old, migration.now
        self._typed, self._shown = typed, shown
        sources = Origins(self._old, migration.unattributed, start_new)
        self._sources, self._repeat = sources, cache(lambda: start_new(lambda root: None))
        self._start_afresh = cache(lambda: from_nothing(self._old, start_new))
        self._starts = start_old, start_new
        self._unsettled = list(self._attribute(sources))
        self._unopened = dict.fromkeys(item for item in migration.unopened() if not self._is_shown(item))
        self._lost = [*migration.lost, *self._unopened]
        self._kept = [item for item, homes in migration.homes.items() if homes and item not in self._unopened]
        self._kept_files = {self._old.places[item.place].file for item in self._kept}
        dropped = self._old.places.keys() - self._now.places.keys()
        self._origins = Origins(self._old, self._lost, start_old, self._kept, dropped)
        self._unread = sorted(filter(self._is_unread, migration.written))
        self.derived: list[Item] = []
        """The items that have gone, but that the previous release makes from its other data."""
        self.defaults: list[Item] = []
        """The settings and version stamps that have gone or changed, and that the user had not set."""
        self.own_keys: list[str] = []
        """The keys whose values have changed, but which the releases set by themselves, worded for a message."""

    def _attribute(self, sources: Origins) -> Iterator[PlacedLoss]:
        """Find out which old place a new one was made from, where several old places held the same words.

        The new release is started without one of them. A new place that is no smaller then was not made from it, and
        stops counting as a home of its items. Yield a doubt if the release does not start without that place.
        """
        for place, items in by_place(self.migration.unattributed).items():
            if not (without := sources.without(place)):
                doubt = f"{describe(items)} may be in the new build's files only because another store had it too"
                yield PlacedLoss.doubt(place, items, doubt)
                continue
            for item, holders in without.find(items).items():
                others = holders & self.migration.homes[item]
                self.migration.homes[item] -= {
                    name for name in others if without.places[name].size >= self._now.places[name].size
                }

    def losses(self) -> Iterator[PlacedLoss]:
        """Run the experiments that are needed, and yield each loss with its place. Fill `derived` and `defaults`."""
        settled, found = set(), []
        for place, items in by_place(self._lost).items():
            # Where the new release's store cannot be read, what it shows after a restart is the evidence.
            may_be_unread = self._unread and self._are_whole_fields(place, items)
            lost = [item for item in items if not (may_be_unread and self._is_shown(item))]
            if lost and (loss := self._judge(place, lost)):
                found.append(PlacedLoss(place, [item for item in lost if item.kind is not ItemKind.RECORD], loss))
            else:
                settled.add(place)
        found += [each for each in [*self._unsettled, *self.migration.doubts()] if each.place not in settled]
        yield from found
        if not any(each.loss.is_proved for each in found):
            # A scenario may yet settle a doubt about some items, so the rest of their place is still compared.
            skipped = {*settled, *(each.place for each in found)} - self._now.places.keys()
            skipped |= {*by_place(self.derived), *(each.place for each in found if not each.items)}
            fields = FieldJudge(self.migration, *self._starts, set(self._lost).difference(self.defaults))
            yield from fields.doubts(skipped)
            self.own_keys = fields.own

    def is_typed(self, item: Item) -> bool:
        """Return whether the item's text occurs in the user's scenario, which then probably entered it."""
        return self._typed.closeness(item.text) == IN_A_ROW

    def _is_shown(self, item: Item) -> bool:
        return not item.is_binary and self._shown.closeness(item.text) == IN_A_ROW

    def _is_unread(self, name: str) -> bool:
        """Return whether a place that the upgrade wrote holds something encrypted, oddly compressed or too large."""
        place = self._now.places[name]
        if self.migration.copies[name] or len(sample := place.sample) <= _LONGEST_DIGEST:
            return False
        if place.table:
            return any(item.kind is ItemKind.BLOB and item not in self._old.items for item in place.items)
        is_too_large = self._now.outlines[name].shape.shortest > LARGEST_FILE
        return is_too_large or len(zlib.compress(sample)) > _INCOMPRESSIBLE * len(sample)

    def _judge(self, place: str, lost: list[Item]) -> Loss | None:
        """Judge the items that one place lost."""
        remade = self._origins.coming_back(lost)
        values = [item for item in lost if item.kind is not ItemKind.RECORD]
        if remade != lost:
            own = [item for item in values if item not in remade]
            return self._weigh(place, own or values or lost, is_first_contents=not own)
        has_remains = place in self._now.places or self._old.places[place].file in self._kept_files
        is_emptied = self._now.length(place) == 0
        if (all(item.kind is ItemKind.SETTING for item in lost) and has_remains and not is_emptied) or self._is_stamp(
            lost
        ):
            self.defaults += values or lost
            return None
        following = self._origins.following(values or lost)
        if following and 2 * len(following) >= len(values or lost):
            self.derived += values or lost
            return None
        if self._is_overwritten(place, values):
            self.defaults += values
            return None
        if following != []:
            doubt = "it comes back when it is taken away, but whether it follows the other data could not be settled"
            return Loss(f"cannot find {describe(values or lost)}; {doubt}", is_proved=False)
        return self._weigh(place, values or lost, is_first_contents=True)

    def _is_overwritten(self, place: str, values: list[Item]) -> bool:
        """Return whether the previous release replaces the place at each start, so that nobody can keep data in it."""
        left = self._origins.with_changed(values) if values else None
        return bool(left and place in left.places and left.places[place].digest == self._old.places[place].digest)

    def _doubt_from_experiments(self, place: str, lost: list[Item], *, is_first_contents: bool) -> str | None:
        """Doubt a loss if the items are made anew with other values, or if the new release converts them."""
        remade, count = self._origins.without(place), len(self._old.places[place].items)
        is_alike = remade and place in remade.places and len(remade.places[place].items) == count
        if is_alike and not is_first_contents and not any(map(self.is_typed, lost)):
            return "the previous build makes it again with other values, so it may be a cache"
        new = {each for each in _contents(self._now) if each[0] in self.migration.written} - _contents(self._old)
        changed = self._sources.with_changed(lost) if new and not is_of_a_page(place) else None
        gone = new - _contents(changed) if changed else set()
        if gone and (usual := self._repeat()) and (following := gone & _contents(usual)):
            return f"{show_place(min(following)[0])} depends on that data, so it may have been converted"
        return None

    def _is_stamp(self, lost: list[Item]) -> bool:
        """Return whether the lost value is a version stamp.

        It is one if only its numbers have changed, they have not gone down, and the new release writes the same new
        value when it begins with no data.
        """
        now = self._now.places.get(lost[0].place)
        if not now or len({item.kind for item in lost}) < len(lost) or any(item.is_binary for item in lost):
            return False
        added = {_without_numbers(item.text): item for item in now.items if item not in self._old.items}
        successors = [added.get(_without_numbers(item.text)) for item in lost]
        has_risen = all(new and not is_lower(new.text, old.text) for old, new in zip(lost, successors, strict=True))
        fresh = self._start_afresh() if has_risen else None
        return bool(fresh and all(item in fresh.items for item in successors))

    def _weigh(self, place: str, lost: list[Item], *, is_first_contents: bool) -> Loss:
        """Return the loss of items that were not made from other data. It is proved unless there is some doubt."""
        if lost[0] in self._unopened:
            home = show_place(min(self.migration.homes[lost[0]]))
            text = f"{describe(lost)} is only in {home}, which the new build was not seen to open"
            return Loss(text, is_proved=False)
        if lost[0].kind is ItemKind.RECORD:
            return Loss(f"the new build no longer has {describe(lost)}", is_proved=False)
        doubt = (
            self._doubt_about_bytes(place) if lost[0].kind is ItemKind.FILE else self._doubt_about_values(place, lost)
        )
        doubt = (
            doubt
            or self._doubt_about_place(place, lost)
            or (self._doubt_about_boilerplate(place) if is_first_contents else None)
            or self._doubt_from_experiments(place, lost, is_first_contents=is_first_contents)
        )
        if doubt:
            return Loss(f"cannot find {describe(lost)}; {doubt}", is_proved=False)
        aside = min(self._now.find(lost)[lost[0]] - {place}, default=None)
        where = (
            f"; {show_place(aside)} has the same words, but not because the upgrade moved them there" if aside else ""
        )
        return Loss(f"the new build lost {describe(lost)}{where}")

    def _doubt_about_place(self, place: str, lost: list[Item]) -> str | None:
        twin = self._old.places[place].digest
        if place in self.migration.previous.logs:
            return "the previous build adds to it at every start, as to a log"
        if logs := self._now.find(lost)[lost[0]] & self.migration.logs - self.migration.previous.holders[lost[0]]:
            return f"only {show_place(min(logs))} has it, to which every start adds, as to a log"
        if is_of_a_page(place) and not self._now.has_asked_pages:
            return "no page of the new build could be asked for its storage"
        # An unreadable file explains no value whose neighbours in the same field were kept where they can be read.
        unread = [show_place(name) for name in self._unread if name != place or not self._is_damaged(place)]
        if unread and (lost[0].kind is ItemKind.BLOB or self._are_whole_fields(place, lost)):
            return f"the new build wrote {some(unread, 3)}, which cannot be read"
        if twins := [name for name, each in self._now.places.items() if each.digest == twin]:
            return f"{show_place(twins[0])} has the same content, so the lost file may have been only a spare copy"
        return None

    def _is_damaged(self, file: str) -> bool:
        old = self._old.outlines.get(file)
        return bool(old and old.damage_to(self._now.outlines.get(file)))

    def _doubt_about_bytes(self, file: str) -> str | None:
        if not self._is_damaged(file):
            return "it was rewritten, and only the app can read it"
        text = self._old.places[file].sample.decode(errors="replace")
        legible = {word for word in words(text) if word.isalpha() and len(word) >= _SHORTEST_LEGIBLE_WORD}
        if file not in self._now.places and 2 * sum(map(self.migration.has_words, legible)) > len(legible):
            return "most of its words are in the new build's files, so it may have been converted"
        return None

    def _doubt_about_values(self, place: str, lost: list[Item]) -> str | None:
        if lost[0].kind is ItemKind.NUMBERS:
            return "numbers may have been converted"
        if self._may_be_recoded(place, lost):
            return "their records are still there, so they may be codes or ids that the new build writes in another way"
        if [item.text for item in lost] == [self._old.places[place].header] and self._is_converted(place):
            return "it is the first line of a table whose other lines were converted, so it may only name the columns"
        # Only phrases qualify, because a number or a single word may occur anywhere by chance.
        are_phrases = all(_without_numbers(item.text)[1:] and not item.is_binary for item in lost)
        is_apart = are_phrases and all(self._now.text.closeness(item.text) < IN_ONE_RECORD for item in lost)
        if is_apart and all(self.migration.has_words(item.text) for item in lost):
            return "the words are there, but not together"
        return None

    def _is_converted(self, place: str) -> bool:
        return any(self.migration.converted(item) - {place} for item in self._kept if item.place == place)

    def _may_be_recoded(self, place: str, lost: list[Item]) -> bool:
        """Return whether only whole fields of codes are lost, from records that still exist.

        That happens in a sound migration too, as when "pending" and "completed" become a boolean.
        """
        are_codes = 2 * len(lost) <= self._old.places[place].size or all(" " not in item.text for item in lost)
        are_fields = all(item.kind is ItemKind.ENTRY and self._old.items[item] for item in lost)
        has_records = any(item.place == place for item in self._kept) and self._are_whole_fields(place, lost)
        return are_codes and are_fields and has_records and not any(map(self.is_typed, lost))

    def _are_whole_fields(self, place: str, lost: list[Item]) -> bool:
        """Return whether the lost items are whole columns or keys: no other value under the same key was kept."""
        left = {self._old.items[item] for item in self._kept if item.place == place}
        return left.isdisjoint(self._old.items[item] for item in lost)

    def _doubt_about_boilerplate(self, place: str) -> str | None:
        """Doubt the loss of text that the previous release writes by itself, if the user's text in that file was kept.

        The lost text may then be a heading or some other part of the old format.
        """
        file = self._old.places[place].file
        own = [item for item in self._kept if self._old.places[item.place].file == file]
        doubt = "it may be boilerplate, since the previous build writes it unasked and the scenario's text was kept"
        return doubt if any(map(self.is_typed, own)) else None


def _contents(data: StoredData) -> set[tuple[str, str]]:
    """Return each item and each other text that the data holds, paired with the name of its place."""
    texts = {(name, text) for name, place in data.places.items() for record in place.records for text in record}
    return texts | {(item.place, item.text) for item in data.items}


def _without_numbers(text: str) -> tuple[str, ...]:
    return tuple(filter(str.isalpha, words(text)))
