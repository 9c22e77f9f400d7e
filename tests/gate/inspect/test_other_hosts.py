"""On macOS and Windows, nothing that only Linux could tell fails a Linux build."""

import pytest
from builds import faults, inspect, make_deb, put

from harness.process.host import host


@pytest.mark.parametrize("system", ["macOS", "Windows"])
def test_what_a_package_leaves_to_the_system_is_not_judged(monkeypatch, tmp_path, system):
    root = put(tmp_path / "root/usr/bin/tally", "#!/bin/sh\n", 0o755).parents[2]
    put(root / "usr/share/applications/tally.desktop", "[Desktop Entry]\nExec=only-on-linux\n")
    (root / "usr/bin/helper").symlink_to("/usr/bin/only-on-linux")
    package = make_deb(root, tmp_path / "tally.deb", {"postinst": "#!/usr/bin/linux-shell\n"})
    assert faults(package).keys() == {"links", "desktop", "package"}
    monkeypatch.setattr(host, "name", system)
    assert not faults(package)
    assert inspect(package)["links"].startswith("aside unknown: only Linux can tell")


def test_a_system_without_execute_bits_does_not_miss_them(monkeypatch, build):
    (build / "storyteller").chmod(0o644)
    assert "permission to execute" in faults(build)["executable"]
    monkeypatch.setattr(host, "has_execute_bits", False)
    assert not faults(build)
