"""Errors that a disk really gives, and stores through a mapping: each bad habit fails under its fault alone."""

import subprocess
from pathlib import Path

from support import program

FAILS_UNDER = {
    "none": {},
    "mapped": {},
    "ignores-write": {"io-error": "write db (9,000 bytes at 0) fails", "disk-full": "from write db"},
    "ignores-short": {"disk-full": "from 4,096 bytes into write db"},
    "ignores-close": {"io-error": "the close of db fails"},
    "ignores-fsync": {"io-error": "fsync db fails"},
    "retries-fsync": {"io-error": "fsync db fails"},
    "mapped-async": {"power": "store to mapped db"},
    "mapped-in-part": {"power": "store to mapped db"},
}


def test_each_habit_fails_under_its_own_faults_and_the_careful_writers_pass(harness):
    source = Path(__file__).with_name("careless.c")
    subprocess.run([program("cc"), "-w", source, "-o", harness.folder / "careless"], check=True)
    outcome = harness.run(rf"""
        matrix: {{habit: [{", ".join(FAILS_UNDER)}]}}
        setup: [write: db]
        steps:
          - {{run: $here/careless $habit, status: 0..1}}
          - crash
          - expect: {{acked: '^saved (\d+)', listed_by: [sh, -c, 'tr -cd k < db | wc -c']}}
        sweep: {{faults: [kill, power, io-error, disk-full]}}
    """)
    assert len(outcome.record["scenarios"]) == len(FAILS_UNDER)
    for row in outcome.record["scenarios"]:
        expected = FAILS_UNDER[row["row"]["habit"]]
        assert row["verdict"] == ("fail" if expected else "pass"), outcome.stdout
        failed = [(fault, moment) for _, fault, moment, verdict, *_ in row["sweep"]["tried"] if verdict == "fail"]
        assert {fault for fault, _ in failed} == expected.keys(), row["row"]
        assert all(any(fault == name and text in moment for fault, moment in failed) for name, text in expected.items())
        assert any("order of stores" in each for each in row["sweep"]["untried"]) == ("mapped" in row["row"]["habit"])
