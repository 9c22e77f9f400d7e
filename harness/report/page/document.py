"""Assembles the whole page: the run's verdict, and then the scenarios with the worst first."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from harness.record.run import Compared, Run, ScenarioResult
from harness.record.store import write_whole
from harness.record.verdict import Verdict
from harness.report import text
from harness.report.cases import cases, worst_first
from harness.report.page import failures, figures, gate, scenario
from harness.report.page.embedding import Embedder
from harness.report.page.frame import NAME, whole_page
from harness.report.page.markup import Content, badge, more, section, table, tag
from harness.units import show_duration
from harness.wording import clip, plural

_MOST_IN_FULL = 60
"""How many scenarios are shown with their evidence. This and the next limit keep the page small."""
_MOST_CARDS = 500
_MOST_UNFOLDED = 5


def write(run: Run, folder: Path) -> None:
    write_whole(folder / NAME, render(run, folder).encode())


def render(run: Run, folder: Path) -> str:
    results = [case.scenario for case in worst_first(cases(run)) if case.scenario]
    headline, embedder = _headline(run), Embedder(folder)
    comparisons = tag("div.card", map(figures.recorded_table, run.tables), figures.across_matrices(run.scenarios))
    compared = comparisons if len(comparisons) else None
    cards = _cards(results, embedder, headed=not _is_one_scenario(run))
    is_about_rows = any(each.across_rows for result in results for each in result.failures)
    main = tag(
        "main",
        failures.listed(run.failures, ""),
        _baseline(run.baseline) if run.baseline else None,
        gate.card(run.gate, run.scenarios, embedder) if run.gate else None,
        None if run.gate else _index(results, least=1 if is_about_rows else 2),
        [compared, cards] if is_about_rows else [cards, compared],
    )
    header = tag(f"header.{run.verdict}", tag("h1", badge(run.verdict), headline), _facts(run))
    footer = tag("footer.aside", f"crash-harness {run.version} · run {run.id}")
    return whole_page(f"{run.verdict.name}: {headline}", header, main, footer)


def _is_one_scenario(run: Run) -> bool:
    """Return whether the run is just one finished scenario, so that the page needs only one heading."""
    return len(run.scenarios) == 1 and run.finished and not run.failures and not run.gate


def _headline(run: Run) -> str:
    if run.gate:
        return f"Release gate for {Path(run.gate.build).name}"
    if _is_one_scenario(run):
        return run.scenarios[0].label
    tally = text.tally(run)
    overall = f"; {plural(len(run.failures), 'problem')} with the run as a whole" if run.failures else ""
    return tally[0].upper() + tally[1:] + overall


def _facts(run: Run) -> Element:
    seeds = {result.seed - result.attempt + 1 for result in run.scenarios}
    facts = [
        run.scenarios[0].file if _is_one_scenario(run) else "",
        run.started.replace("T", " ").replace("+00:00", " UTC"),
        f"took {show_duration(run.seconds)}",
        *run.machines,
        f"seed {run.seed}" if len(seeds) <= 1 else "",
        f"shard {run.shard.index} of {run.shard.count}" if run.shard else "",
        f"merged from {plural(len(run.merged), 'run')}" if run.merged else "",
        "" if run.finished else "it did not finish, so what is missing here was not tested",
    ]
    return tag("p.aside", " · ".join(filter(None, facts)))


def _baseline(compared: Compared) -> Element:
    listed = text.comparison(compared)
    rows: list[list[Content]] = [
        [tag(f"b.badge.{status}", status), tag("code", id_), test, title] for status, id_, test, title in listed.rows
    ]
    return tag("nav.card", section(listed.title, tag("div", table(["", "Id", "Test", "Finding"], rows))))


def _index(results: Sequence[ScenarioResult], least: int) -> Element | None:
    """Return a table with the first line of each scenario's failure, or None if fewer than `least` have failures."""
    rows: list[list[Content]] = [
        [
            badge(result.verdict),
            tag("a", result.label, href=f"#scenario-{number}"),
            clip(result.failures[0].message.partition("\n")[0], 200),
        ]
        for number, result in enumerate(results, 1)
        if result.failures
    ]
    return tag("nav.card", table(["Verdict", "Scenario", "Why"], rows)) if len(rows) >= least else None


def _cards(results: Sequence[ScenarioResult], embedder: Embedder, *, headed: bool) -> Iterator[Content]:
    for number, result in enumerate(results[:_MOST_CARDS], 1):
        anchor = f"scenario-{number}"
        brief = tag("p.aside", "Its steps and evidence are in run.json and the run's folder.")
        evidence = scenario.evidence(result, embedder) if number <= _MOST_IN_FULL else brief
        body = tag("div", scenario.outcome(result, anchor), evidence, id=anchor)
        unfolded = len(results) == 1 or (result.verdict is not Verdict.PASS and number <= _MOST_UNFOLDED)
        yield tag("details.card", scenario.heading(result), body, open=unfolded) if headed else tag("div.card", body)
    yield more(len(results) - _MOST_CARDS, "scenario")
