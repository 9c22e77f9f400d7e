"""Makes the findings of the gate `data-kept`, from the data that was lost and from what each release displayed."""

import glob
import shlex
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec import structs

from harness.data.contents import by_place, describe, describe_record, is_of_a_page, show_place
from harness.data.formats import Item, ItemKind
from harness.data.migration import Migration
from harness.data.text import IN_A_ROW, Text, words
from harness.data.upgrades import UpgradeJudge
from harness.gate.run.observation import AppObservation
from harness.gate.upgrade.experiments import DataCopy
from harness.gate.upgrade.pair import ASK_THE_APP, DataFinding, ReleasePair
from harness.record.verdict import Verdict
from harness.wording import plural, some


def on_show(items: Iterable[Item], seen: AppObservation) -> list[Item]:
    """Return the stored entries that the app displayed or printed.

    A single word may be in a log line by chance, so it counts only if it is the whole line.
    """
    shown, lines = Text(seen.shown), {tuple(words(line)) for line in seen.shown}
    entries = [item for item in items if item.kind is ItemKind.ENTRY and shown.closeness(item.text) == IN_A_ROW]
    return [item for item in entries if words(item.text)[1:] or tuple(words(item.text)) in lines]


def hidden(items: Iterable[Item], seen: AppObservation) -> list[Item]:
    """Return the items that the app neither displayed nor printed."""
    shown = Text(seen.shown)
    return [item for item in items if not shown.closeness(item.text)]


def judge_data(pair: ReleasePair, first: Migration, seen: AppObservation, old_files: DataCopy) -> list[DataFinding]:
    """Return the findings on whether the upgrade kept the data that the previous release stored.

    `first` says where that data was after the new build's first start. `seen` is what was observed during the new
    build's last start. `old_files` is a copy of the files from before the upgrade.
    """
    typed = Text(pair.own.lines if pair.own else [])
    start_old, start_new = (partial(old_files.try_release, release) for release in (pair.old, pair.new))
    judge = UpgradeJudge(pair.migration, start_old, start_new, typed, Text(seen.shown))
    return findings_of(judge, first, pair.observations[0], seen)


def findings_of(
    judge: UpgradeJudge, first: Migration, before: AppObservation, seen: AppObservation
) -> list[DataFinding]:
    """Return the FAIL findings if there are any, or else the UNKNOWN ones, or else a summary of what was kept.

    `before` is what the previous build showed, and `seen` is what the new build showed.
    """
    found = [*_losses(judge, first), *_no_longer_shown(judge, before, seen), *_altered_again(judge.migration, first)]
    failed = [each for each in found if each.verdict is Verdict.FAIL]
    found = failed or found or [_summary(judge)]
    if not (before.profile and seen.profile) or before.profile == seen.profile:
        return found
    moved = f"the profile was ${before.profile}, and is now ${seen.profile}"
    # Data that exists only in the old profile folder counts as kept only if the new build displays or prints it.
    homes = judge.migration.homes.items()
    left = hidden([item for item, own in homes if all(name.startswith(f"{before.profile}/") for name in own)], seen)
    if left and not failed:
        doubt = f"{moved}, and {describe(left)} is only in the old one"
        return [DataFinding(Verdict.UNKNOWN, doubt, ASK_THE_APP, items=left), *found]
    if found[0].advisory:
        return [DataFinding(Verdict.UNKNOWN, f"{moved}, and no data was seen to move to the new one", found[0].hint)]
    return [structs.replace(each, observed=f"{moved}: {each.observed}") for each in found]


def _losses(judge: UpgradeJudge, first: Migration) -> Iterator[DataFinding]:
    lost_at_once, lost = by_place([*first.lost, *first.unattributed]), by_place(judge.migration.lost)
    for place, items, loss in judge.losses():
        text = f"started a second time, {loss.text}" if place in lost and place not in lost_at_once else loss.text
        if loss.is_proved:
            yield DataFinding(Verdict.FAIL, text)
        else:
            option = shlex.join(["--not-data", glob.escape(show_place(place))])
            condition = f"{ASK_THE_APP}; if users do not need it" if items else "if that is meant"
            yield DataFinding(Verdict.UNKNOWN, text, f"{condition}, give {option}", items=items)


def _no_longer_shown(judge: UpgradeJudge, before: AppObservation, seen: AppObservation) -> Iterator[DataFinding]:
    """Yield a finding if the old build displayed stored entries that the new build does not display.

    An app that has lost its data may still display the same sample entries as before. So the entries that came from the
    user's scenario or from a page's storage are also checked separately, for each file or table.
    """
    previous, may_go = judge.migration.previous, {*judge.derived, *judge.defaults}
    items = [item for item in previous.items if judge.is_typed(item) or item.place not in previous.logs]
    shown = on_show([item for item in items if item not in may_go], before)
    apart = by_place(item for item in shown if judge.is_typed(item) or is_of_a_page(item.place)).values()
    if group := next((group for group in (shown, *apart) if group and hidden(group, seen) == group), None):
        yield DataFinding(Verdict.FAIL, f"the previous build showed {describe(group)}; the new one shows none of it")
    elif 2 * len(unshown := hidden(shown, seen)) > len(shown):
        doubt = f"the previous build showed {describe(unshown)}, and the new one does not"
        yield DataFinding(Verdict.UNKNOWN, doubt, ASK_THE_APP, items=unshown)


def _altered_again(second: Migration, first: Migration) -> Iterator[DataFinding]:
    """Find a record whose numbers changed at the second start, as when a migration converts them twice."""
    texts = {item.text for item, homes in second.homes.items() if homes and item.kind is ItemKind.ENTRY}
    for figure in sorted(first.now.figures(texts) - second.now.figures(texts))[:1]:
        doubt = f"started a second time, it no longer has {describe_record(figure)}"
        yield DataFinding(Verdict.UNKNOWN, doubt, "if that is meant, give --not-data for its file or table")


def _summary(judge: UpgradeJudge) -> DataFinding:
    """Return the finding that summarises which data was kept, for an upgrade that lost nothing."""
    previous = judge.migration.previous
    if not previous.items:
        hint = "give a --scenario that makes some"
        return DataFinding(Verdict.UNKNOWN, "the previous build stored no data to look for", hint, advisory=True)
    kept = set(previous.items).difference(judge.derived, judge.defaults)
    where = f" in {some(sorted(map(show_place, by_place(kept))), 3)}" if kept else ""
    told = [f"found {plural(len(kept), 'value')} that the previous build had stored{where}"]
    told += [f"{len(previous.left_out):,} more are as they were"] if previous.left_out else []
    told += [f"gone or changed, but set by the app itself: {describe(judge.defaults)}"] if judge.defaults else []
    told += [f"gone, but made from its other data: {describe(judge.derived)}"] if judge.derived else []
    return DataFinding(Verdict.PASS, "; ".join(told))
