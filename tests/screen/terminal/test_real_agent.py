"""A real terminal agent, pi, timed from a mock provider to its screen. `./dev terminals` installs it and runs this."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.terminals


def test_one_scenario_times_every_token_at_each_size_of_history_and_the_report_plots_it(harness):
    outcome = harness("run", Path(__file__).with_name("real_agent") / "long-history.yaml").passes()
    rows = {each["row"]["history"]: each["measurements"][0] for each in outcome.record["scenarios"]}
    assert list(rows) == ["1000", "10000", "100000"]
    assert [(each["count"], each["unclosed"]) for each in rows.values()] == [(60, 0)] * 3
    assert all(each["p50"] > 0 for each in rows.values())
    _, plot = (outcome.run_folder / "report.html").read_text().split("p50 and p95 of each row", 1)
    assert all(f"history={size}<" in plot.partition("</svg>")[0] for size in rows)
