"""Tests that withholding a library changes nothing outside the gate's own folder."""

import os
from unittest.mock import Mock

from builds import put

from harness.gate.run import withholding
from harness.record.gate import GateRow
from harness.record.verdict import Verdict


def test_a_library_that_is_needed_by_its_absolute_path_is_not_touched(tmp_path, monkeypatch):
    library = put(tmp_path / "lib/libplain.so", "code")
    os.utime(library, (1, 1))
    session = Mock(**{"build.unpacked.root": tmp_path / "build", "run.return_value.failures": []})
    monkeypatch.setattr(withholding, "replace", Mock())
    row = GateRow(name="depends", verdict=Verdict.PASS, evidence="covered")
    withholding.start_without({str(library): "libplain.so"}, row, session, Mock())
    assert library.stat().st_mtime == 1
    assert os.listdir(tmp_path / "withheld") == ["libplain.so"]
