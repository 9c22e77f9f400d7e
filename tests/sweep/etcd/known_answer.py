"""etcd 3.4.16 loses what it has acknowledged, and Debian's 3.4.23 does not. `./dev etcd` provides both."""

import os
import subprocess
from pathlib import Path


def sweep(harness, variable, version):
    etcd = os.environ[variable]
    assert f"etcd Version: {version}\n" in subprocess.check_output([etcd, "--version"], text=True)
    scenario = Path(__file__).with_name("acknowledged.yaml")
    return harness.finish(harness.start("run", scenario, "--var", f"etcd={etcd}"), timeout=900)


def test_the_release_with_the_bug_fails(harness):
    sweep(harness, "ETCD_WITH_BUG", "3.4.16").fails("acknowledged item").ends(1, "acknowledged before durable")


def test_the_release_with_the_fix_passes(harness):
    sweep(harness, "ETCD_WITH_FIX", "3.4.23").passes()
