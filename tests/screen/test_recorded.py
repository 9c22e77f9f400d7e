"""What the probe observed of real apps, judged again. tests/real_apps/record.py writes the file."""

import json
from pathlib import Path

import msgspec
import pytest

from harness.screen.diagnose.diagnosis import diagnose
from harness.screen.diagnose.observations import AppSeen

RECORDS = [json.loads(line) for line in Path(__file__).with_name("recorded.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["case"])
def test_a_real_app_gets_the_right_answer(record):
    diagnosis = diagnose(msgspec.convert(record["seen"], AppSeen))
    assert record["right"].startswith(f"{diagnosis.colour} {diagnosis.cause}")
    assert diagnosis.warnings or "warning" not in record["right"]
