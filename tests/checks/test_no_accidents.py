"""Every check, plain and under `not`, on subjects that are sound, wrong, absent, empty and unreadable.

Each file of `subjects/` lists scenarios, whose `rows` are judged in one `expect` after their steps. A row names what
its subject is, and the check:

- `sound` passes, and fails under `not`; `wrong` is the reverse; `broken` fails both ways;
- `absent`, `empty` and `unreadable` pass neither way, unless the row says which way `passes`, and `because`;
- a bare name in place of the check says `because` it can have no such subject;
- `says` is a regex for the plain failure's message, `is` its verdict, and `under_not` the other one.

The table also has a column for each kind of accident in `ACCIDENTS`. A row fills a cell by naming its `accident`. So
does a whole scenario that says what it `gives`, for the `checks` that it lists.
`other_cells.yaml` accounts for each remaining cell: `because` the accident cannot happen there, or it is `tested_in`
another test.

mutants.py uses the same table.
"""

import itertools
import json
import re
from pathlib import Path

import inprocess
import pytest
import yaml

from harness.checks.base import CHECKS

FOLDER = Path(__file__).with_name("subjects")


def read_groups(folder):
    return {
        f"{file.relative_to(FOLDER).with_suffix('')}-{number}": group
        for file in sorted(folder.glob("*.yaml"))
        for number, group in enumerate(yaml.safe_load(file.read_text()), 1)
    }


GROUPS = read_groups(FOLDER)
LACKING = ("absent", "empty", "unreadable")
VERDICTS = {"sound": ("pass", "fail"), "wrong": ("fail", "pass"), "broken": ("fail", "fail")}
ACCIDENTS = {
    "idle-item": "One item of a list matches nothing, or is a dead link.",
    "empty-group": "A group of a regex is empty, or did not take part.",
    "late": "Something arrives after its deadline.",
    "earlier-line": "A script's earlier line fails.",
    "idle-option": "An option is accepted and has no effect.",
    "undecodable": "Text cannot be decoded, or a parser reaches its own limit.",
    "lenient-parser": "A parser takes more than its format allows.",
    "rotated-log": "A log is rotated while it is read.",
    "zero-tail": "An image ends in zeros.",
}
SHIPPED = [name for name, kind in CHECKS.kinds.items() if kind.__module__.startswith("harness.")]


def subject_of(row):
    (subject,) = row.keys() & {*VERDICTS, *LACKING}
    return subject


def kind_of(check):
    if isinstance(check, str):
        return check
    return next(key for key in check if key in CHECKS.kinds and check.keys() <= CHECKS.kinds[key].fields.keys())


def test_no_check_is_left_out():
    rows = [row for group in GROUPS.values() for row in group.get("rows", [])]
    covered = {(kind_of(row[subject_of(row)]), subject_of(row)) for row in rows}
    assert [(name, subject) for name in SHIPPED for subject in LACKING if (name, subject) not in covered] == []
    assert all(row.get("because") for row in rows if "passes" in row or isinstance(row[subject_of(row)], str))


def test_each_check_answers_for_each_kind_of_accident():
    cells = {(name, group["accident"]) for group in GROUPS.values() for name in group.get("checks", [])}
    rows = [row for group in GROUPS.values() for row in judged_rows(group) if "accident" in row]
    cells |= {(kind_of(row[subject_of(row)]), row["accident"]) for row in rows}
    for accident, entries in yaml.safe_load(FOLDER.with_name("other_cells.yaml").read_text()).items():
        for entry in entries:
            cells |= {(name, accident) for name in entry["checks"]}
            if not entry.get("because"):
                file, test = entry["tested_in"].split("::")
                assert f"def {test}(" in (FOLDER.parents[1] / file).read_text(), entry
    assert sorted(cells ^ set(itertools.product(SHIPPED, ACCIDENTS))) == []


def both_ways(row):
    return row[subject_of(row)], {"not": row[subject_of(row)]}


def flow(value):
    return yaml.safe_dump([value], default_flow_style=True, width=1 << 30, sort_keys=False).strip()[1:-1]


def outcomes(group, checks):
    """Each check's verdict and message."""
    lines = [f"{key}: {json.dumps(value)}" for key, value in group.items() if key not in ("rows", "steps")]
    lines += ["steps:", *(f"  - {json.dumps(step)}" for step in group.get("steps", [])), "  - expect:"]
    result = inprocess.run("\n".join([*lines, *(f"    - {flow(check)}" for check in checks)]), FOLDER)
    assert len(result.steps[-1].steps) == len(checks), result.failures
    messages = {each.line: each.message for each in result.failures}
    assert "itself broke" not in str(messages), result.notes
    return [(str(step.verdict), messages.get(step.line, "")) for step in result.steps[-1].steps]


def scenario_of(group):
    ours = ("rows", "gives", "patch", "accident", "checks")
    return json.dumps({key: value for key, value in group.items() if key not in ours})


def judged_rows(group):
    return [row for row in group.get("rows", []) if not isinstance(row[subject_of(row)], str)]


def is_as_stated(row, plain, message, negated):
    if subject_of(row) in VERDICTS:
        is_right = (plain, negated) == VERDICTS[subject_of(row)]
    else:
        is_right = (plain == "pass", negated == "pass") == (row.get("passes") == "plain", row.get("passes") == "not")
        is_right &= row.get("under_not", negated) == negated
    return bool(is_right and re.search(row.get("says", ""), message) and row.get("is", plain) == plain)


@pytest.mark.parametrize("name", [name for name, group in GROUPS.items() if judged_rows(group)])
def test_a_check_passes_only_on_what_it_saw(name):
    rows = judged_rows(GROUPS[name])
    found = outcomes(GROUPS[name], [each for row in rows for each in both_ways(row)])
    surprises = [
        f"{row}: {plain} ({message}), and under not: {negated}"
        for row, (plain, message), (negated, _) in zip(rows, found[::2], found[1::2], strict=True)
        if not is_as_stated(row, plain, message, negated)
    ]
    assert not surprises, "\n".join(surprises)


@pytest.mark.parametrize("name", [name for name, group in GROUPS.items() if "gives" in group])
def test_a_scenario_passes_only_on_what_it_saw(name):
    inprocess.gives(GROUPS[name]["gives"], scenario_of(GROUPS[name]), FOLDER)
