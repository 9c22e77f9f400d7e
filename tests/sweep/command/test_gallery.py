import pytest
from support import ROOT

GALLERY = ROOT / "scenarios/gallery"
# For each row of a scenario: what the failure that xfail expects says, or None if its checks hold.
FINDINGS = {
    "aria2-resume": [None],
    "chromium-storage": [None, "is null"],
    "ffmpeg-containers": ["moov atom not found", None, None],
    "git-commit-hook": [None],
    "gzip-synchronous": [None, "unexpected end of file", None],
    "sed-in-place": [None, "empty"],
    "sort-in-place": ["empty"],
    "sqlite-journal": [None, None, "is corrupt"],
    "tar-extract": ["missing", None],
}


@pytest.mark.parametrize("name", FINDINGS)
@pytest.mark.thorough
def test_the_finding_holds(harness, name):
    rows = harness("run", GALLERY / f"{name}.yaml").passes().record["scenarios"]
    for row, finding in zip(rows, FINDINGS[name], strict=True):
        assert finding in str(row["expected_failures"]) if finding else not row["expected_failures"]


def test_the_table_lists_every_scenario():
    table = (GALLERY / "README.md").read_text()
    assert [file.name for file in GALLERY.glob("*.yaml") if f"({file.name})" not in table] == []
