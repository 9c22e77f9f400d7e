import tomllib

from support import ROOT


def test_the_gallery_gives_each_programs_tested_answer():
    rows = (ROOT / "scenarios/gallery/README.md").read_text().partition("## One command each")[2].splitlines()
    programs = tomllib.loads((ROOT / "tests/sweep/command/programs.toml").read_text())
    assert len(programs) == sum("| FAIL" in row or "| PASS" in row for row in rows) >= 30
    for spec in programs.values():
        version = spec["from"].replace("@", "=").rpartition("=")[2]
        parts = [f" {version}", f"`{spec['command']}`", "| FAIL" if "finding" in spec else "| PASS"]
        assert any(all(part in row for part in parts) for row in rows), spec["command"]
