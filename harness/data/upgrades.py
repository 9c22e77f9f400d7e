"""Judges each item that an upgrade did not keep: it is a proved loss, a doubt, or harmless to drop.

An item may go only if an experiment shows one of four things:

1. It is derived. Taken away, it comes back, and it changes when the other data is changed.
2. It is overwritten. The previous release replaces any other value at its start, so nobody can keep data there.
3. It is a default or a version stamp. Each release arrives at its own value from nothing, and the new release does not
   replace a third value, which a user could have chosen.
4. It is a converted number. Its key is gone, and what the new release writes changes with it.

Any other item whose words are nowhere is a proved loss, unless there is a reason to think that it may be in a form
that cannot be recognised. Any other value that has only changed is a doubt.

The items are the values that survive a second start of the previous release.

Four more cases are doubts: a removed file that the previous release makes again with other values; a table or list with
fewer rows; data that is left only in a copy of the old file; and a file that the new release renames but, judging by
its access time, never opens.
"""

import json
import re
from collections.abc import Iterable, Iterator

from harness.data.contents import StoredData, by_field, by_place, describe, is_of_a_page, show_place
from harness.data.experiments import Experiments, Start, later
from harness.data.formats import Item, ItemKind
from harness.data.migration import Migration, PlacedLoss
from harness.data.proof import Loss
from harness.data.text import IN_A_ROW, Text
from harness.wording import some

_MOST_FIELDS_TRIED = 10
"""How many keys get experiments of their own, at up to three starts each. It is a chosen bound on the time."""
_CIPHERTEXT = re.compile(r"[A-Za-z\d+/]{22}")
"""A text that may be encrypted. One block of AES takes 22 characters in base64, and more in hexadecimal."""


class UpgradeJudge:
    """Judges one finished upgrade.

    `start_old` and `start_new` start each release for an experiment. `typed` is the text of the user's scenario, and
    `shown` is what the new release displayed at its last start.
    """

    def __init__(self, migration: Migration, start_old: Start, start_new: Start, typed: Text, shown: Text) -> None:
        self.migration, self._old, self._now = migration, migration.old, migration.now
        self._typed, self._shown, self._tried = typed, shown, 0
        self._new_release = Experiments(self._old, start_new, migration.unattributed)
        self._unsettled = list(self._attribute())
        self._unopened = dict.fromkeys(item for item in migration.unopened() if not self._is_shown(item))
        self._lost, self._changed = [*migration.lost, *self._unopened], migration.changed()
        self._kept = [item for item, homes in migration.homes.items() if homes and item not in self._unopened]
        self._unread = {item.place for item in migration.gained if item.is_binary and not migration.copies[item.place]}
        dropped = self._old.places.keys() - self._now.places.keys()
        self._missing = by_place([item for item in self._changed if item.place in dropped]) | by_place(self._lost)
        """The places that experiments will take away, each with its lost items.

        A place that the upgrade removed without losing any text is listed with its changed values, such as numbers.
        """
        self._old_release = Experiments(self._old, start_old, (own[0] for own in self._missing.values()), dropped)
        self.derived: list[Item] = []
        """The items that have gone, but that the previous release makes from its other data."""
        self.defaults: list[Item] = []
        """The items that have gone or changed, but that the releases set by themselves."""

    def _attribute(self) -> Iterator[PlacedLoss]:
        """Find out which old place a new one was made from, where several old places held the same words.

        For each such old place, the new release is started without it. If a new place still has the words and is no
        smaller, it was not made from that old place, and no longer counts as keeping the old place's items. Yield a
        doubt if the release does not start without the old place.
        """
        for place, items in by_place(self.migration.unattributed).items():
            if not (without := self._new_release.without(place)):
                doubt = f"{describe(items)} may be in the new build's files only because another store had it too"
                yield PlacedLoss.doubt(place, items, doubt)
                continue
            for item, holders in without.find(items).items():
                others = holders & self.migration.homes[item]
                self.migration.homes[item] -= {
                    name for name in others if without.places[name].size >= self._now.places[name].size
                }

    def losses(self) -> list[PlacedLoss]:
        """Run the experiments that are needed, and return the losses. Fill `derived` and `defaults`."""
        self.derived = [item for items in self._missing.values() if self._is_derived(items) for item in items]
        derived, lost = by_place(self.derived), by_place(self._lost)
        # If we cannot read the new release's store, an item counts as kept when the app displays it after a restart.
        unseen = [item for items in lost.values() for item in self._not_seen(items) if item.place not in derived]
        unexplained = by_place(self._unexplained(unseen))
        found = [PlacedLoss(place, items, self._weigh(place, items)) for place, items in unexplained.items()]
        if any(each.loss.is_proved for each in found):
            return found
        # The user's scenario may later rule out a doubt about some texts, so the other values in the same place must
        # still be compared.
        settled = {*derived, *(lost.keys() - unexplained.keys() - self._now.places.keys())}
        changed = by_field(self._unexplained(item for item in self._changed if item.place not in settled))
        doubts = [*self.migration.altered_records([*self._lost, *self.defaults]), *self._unsettled]
        doubts += [*self.migration.doubts(), *map(self._describe_change, changed.values())]
        return found + [each for each in doubts if each.place not in settled]

    def is_typed(self, item: Item) -> bool:
        """Return whether the item's text occurs in the user's scenario, which then probably entered it."""
        return self._typed.closeness(item.text) == IN_A_ROW

    def _is_shown(self, item: Item) -> bool:
        return not item.is_binary and self._shown.closeness(item.text) == IN_A_ROW

    def _not_seen(self, lost: list[Item]) -> list[Item]:
        may_be_unread = self._unread and self._are_whole_fields(lost)
        return [item for item in lost if not (may_be_unread and self._is_shown(item))]

    def _are_whole_fields(self, lost: list[Item]) -> bool:
        """Return whether the lost items are whole columns or keys: no other value under the same key was kept."""
        return by_field(self._kept).keys().isdisjoint(by_field(lost))

    def _come_back(self, items: list[Item]) -> bool:
        """Return whether the previous release writes these items of one place again when the place is taken away."""
        remade = self._old_release.without(items[0].place)
        return bool(remade and all(item in remade.items for item in items))

    def _other_data(self) -> list[Item]:
        """Return the kept items that an experiment changes, to see whether a missing item is derived from them.

        Phrases are preferred, because a single word may be an internal code.
        """
        entries = [item for item in self._kept if item.kind is ItemKind.ENTRY]
        files = [item for item in self._kept if item.kind is ItemKind.FILE]
        return ([item for item in entries if " " in item.text] or entries) + files

    def _is_derived(self, items: list[Item]) -> bool:
        remade = self._come_back(items) and self._old_release.without(items[0].place, self._other_data())
        # Only texts are compared, because changed data may give the file another name without changing its content.
        texts = {item.text for item in remade.items} if remade else set()
        return bool(remade) and 2 * sum(item.text not in texts for item in items) >= len(items)

    def _unexplained(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items whose loss or change no experiment shows to be harmless. Each key is tested as a whole."""
        for own in by_field(items).values():
            is_lost = own[0] in self._lost
            if is_lost and not self._come_back(own):
                yield from own
            elif is_lost and self._is_dropped_default(own):
                self.defaults += own
            elif self._tried >= _MOST_FIELDS_TRIED or own[0] in self.migration.previous.left_out:
                yield from own
            else:
                self._tried += 1
                yield from [] if self._may_change(own) else own

    def _is_dropped_default(self, own: list[Item]) -> bool:
        """Return whether the items are one-word settings that were dropped from a file which is otherwise kept.

        The caller has already checked that the previous release writes the items again when they are taken away.
        """
        place, key = self._old.places[own[0].place], own[0].key
        has_remains = place.name in self._now.places or any(item.place == place.name for item in self._kept)
        is_replaced = (key and (place.name, key) in self._now.fields) or self._now.length(place.name) == 0
        return has_remains and not is_replaced and all(item.kind is ItemKind.SETTING for item in own)

    def _may_change(self, own: list[Item]) -> bool:
        place, key = own[0].place, own[0].key
        is_dropped_number = own[0].kind is ItemKind.NUMBERS and (place, key) not in self._now.fields
        if is_dropped_number and self._made_from(own)[0] - self.migration.logs:
            return True
        is_own = not own[0].is_binary and (self._is_overwritten(own) or self._is_stamp_or_default(own))
        self.defaults += own if is_own else []
        return is_own

    def _is_overwritten(self, own: list[Item]) -> bool:
        planted, left = self._old_release.with_others(own)
        return bool(planted and left and (own[0].place, own[0].key) in left.fields and planted.isdisjoint(left.items))

    def _is_stamp_or_default(self, own: list[Item]) -> bool:
        successors = self._successors(own[0])
        starts = ((successors, self._new_release), (own, self._old_release))
        if (len(own), len(successors)) != (1, 1) or not all(
            release.from_nothing and items[0] in release.from_nothing.items for items, release in starts
        ):
            return False
        planted, left = self._new_release.with_others(own, later)
        # A release that fails to start (`left` is None) is taken to refuse data from a later version. That also counts
        # as leaving the planted value alone.
        return bool(planted) and planted.isdisjoint(successors) and (not left or planted <= left.items.keys())

    def _successors(self, item: Item) -> list[Item]:
        """Return the values that the upgrade has put under the item's key."""
        return [each for each in self._now.fields.get((item.place, item.key), []) if each in self.migration.gained]

    def _made_from(self, items: list[Item]) -> tuple[set[str], set[tuple[str, str]]]:
        """Start the new release with other values for `items`, to find which of its writes depend on them.

        Return two sets: the places whose content depends on the items, and the (place, text) pairs that the upgrade
        wrote and that were not shown to be independent of the items.
        """
        written = _contents(self._now) - _contents(self._old)
        planted, left = self._new_release.with_others(items) if written else (set(), None)
        if not (planted and left):
            return set(), written
        # A time or a random id differs in any case, so a text counts only if an unchanged start writes it again.
        usual = self._new_release.unchanged if (absent := written - _contents(left)) else None
        following = absent & _contents(usual) if usual else set()
        return {place for place, _ in following}, absent

    def _weigh(self, place: str, lost: list[Item]) -> Loss:
        """Return the `Loss` for items that should have been kept. It is proved unless there is a reason for doubt."""
        if lost[0] in self._unopened:
            home = show_place(min(self.migration.homes[lost[0]]))
            return Loss(
                f"{describe(lost)} is only in {home}, which the new build was not seen to open", is_proved=False
            )
        lost = [item for item in lost if not self._come_back([item])] or lost
        if doubt := next(self._doubts_about(place, lost), None):
            return Loss(f"cannot find {describe(lost)}; {doubt}", is_proved=False)
        aside = min(self._now.find(lost)[lost[0]] - {place}, default=None)
        where = (
            f"; {show_place(aside)} has the same words, but not because the upgrade moved them there" if aside else ""
        )
        return Loss(f"the new build lost {describe(lost)}{where}")

    def _doubts_about(self, place: str, lost: list[Item]) -> Iterator[str]:
        """Yield each reason why the missing items may not be a real loss. Reasons that need an experiment come last."""
        old, is_typed, comes_back = self._old.places[place], any(map(self.is_typed, lost)), self._come_back(lost)
        damage, is_whole = self._old.damage_to(place, self._now), self._are_whole_fields(lost)
        kept = [item for item in self._kept if self._old.places[item.place].file == old.file]
        if lost[0].kind is ItemKind.FILE and not damage:
            yield "it was rewritten, and only the app can read it"
        if place in self.migration.previous.logs:
            yield "the previous build adds to it at every start, as to a log"
        if is_of_a_page(place) and not self._now.has_asked_pages:
            yield "no page of the new build could be asked for its storage"
        for twin in (name for name, each in self._now.places.items() if each.digest == old.digest):
            yield f"{show_place(twin)} has the same content, so the lost file may have been only a spare copy"
        if [item.text for item in lost] == [old.header] and any(
            self.migration.converted(each) - {place} for each in kept
        ):
            yield "it is the first line of a table whose other lines were converted, so it may only name the columns"
        # A correct migration may drop a whole field of codes, as when "pending" and "completed" become a flag.
        are_codes = 2 * len(lost) <= old.size or all(" " not in item.text for item in lost)
        are_fields = is_whole and all(item.kind is ItemKind.ENTRY and item.key for item in lost)
        if are_codes and are_fields and place in by_place(kept) and not is_typed:
            yield "their records are still there, so they may be codes or ids that the new build writes in another way"
        if comes_back and any(map(self.is_typed, kept)):
            yield "it may be boilerplate, since the previous build writes it unasked and the scenario's text was kept"
        if comes_back and not self._old_release.without(place, self._other_data()):
            yield "it comes back when it is taken away, but whether it follows the other data could not be settled"
        remade = self._old_release.without(place)
        is_alike = remade and place in remade.places and len(remade.places[place].items) == len(old.items)
        if is_alike and not comes_back and not is_typed:
            yield "the previous build makes it again with other values, so it may be a cache"
        following, uncertain = self._made_from(lost)
        if following:
            yield f"{show_place(min(following))} depends on that data, so it may have been converted"
        # A lost value may have moved into an unreadable file. That is not accepted as a reason if other values of the
        # same field were kept in a readable place.
        illegible = {name for name, text in uncertain if name in self._unread or _CIPHERTEXT.search(text)}
        unread = {
            show_place(name) for name in illegible if not (self.migration.copies[name] or (name == place and damage))
        }
        if unread and (is_whole or lost[0].is_binary):
            yield f"the new build wrote {some(sorted(unread), 3)}, which cannot be read"

    def _describe_change(self, own: list[Item]) -> PlacedLoss:
        place, key = own[0].place, own[0].key
        if own[0].kind is ItemKind.LABEL and not key:
            return PlacedLoss.doubt(place, own, f"the empty file or link {show_place(place)} is gone or has changed")
        had = f"{show_place(place)} had {_quoted(own)}" + (f" under {key}" if key else "")
        successors = [item for item in self._successors(own[0]) if key or item.kind is own[0].kind]
        now = f"and now has {_quoted(successors)}" if successors else "which the new build was not seen to keep"
        return PlacedLoss.doubt(place, own, f"{had}, {now}")


def _contents(data: StoredData) -> set[tuple[str, str]]:
    """Return each item and each other text that the data holds, paired with the name of its place."""
    texts = {(name, text) for name, place in data.places.items() for record in place.records for text in record}
    return texts | {(item.place, f"{item.key}: {item.text}") for item in data.items}


def _quoted(items: list[Item]) -> str:
    return some(sorted(json.dumps(item.text[:60], ensure_ascii=False) for item in items), 3)
