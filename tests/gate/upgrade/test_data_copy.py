"""Tests the copy of the sandbox's data that the upgrade gates put back after an experiment."""

import os
import subprocess
import sys

from builds import put
from support import program

COPY = """import pathlib, sys
from harness.gate.upgrade.experiments import _copy_data
_copy_data(*map(pathlib.Path, sys.argv[1:]))"""


def test_a_folder_that_its_owner_cannot_list_is_copied_with_its_mode(tmp_path):
    put(tmp_path / "old/data/days", "")
    inner = put(tmp_path / "old/home/spool/locked/letter", "dear").parent
    inner.chmod(0)
    inner.parent.chmod(0o300)
    # Without these two capabilities, root obeys the modes of files as any user does.
    ordinary = [] if os.geteuid() else [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"]
    subprocess.run([*ordinary, sys.executable, "-c", COPY, tmp_path / "old", tmp_path / "new"], check=True)
    for side in ("old", "new"):
        for name, mode in [("spool", 0o300), ("spool/locked", 0)]:
            folder = tmp_path / side / "home" / name
            assert folder.stat().st_mode & 0o777 == mode
            folder.chmod(0o700)
        assert (folder / "letter").read_text() == "dear"
