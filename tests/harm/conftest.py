import os
import sys
from pathlib import Path

import pytest
import support
from support import program


@pytest.fixture
def machine(monkeypatch):
    """Call it to have the command run on a machine that lacks some features, and as a user who is not root."""
    command = support.COMMAND

    def become(lacks, *, is_root=True):
        denying = [sys.executable, "-IS", str(Path(__file__).with_name("denying.py")), lacks]
        as_user = [] if is_root or os.geteuid() else [program("unshare"), "--map-user=1000", "--map-group=1000"]
        monkeypatch.setattr(support, "COMMAND", [*as_user, *denying, *command])

    return become
