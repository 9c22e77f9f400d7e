"""macOS cannot be run here, so the code is given that system's documented behaviour."""

import os
import struct
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from harness.process import macos
from harness.process.ledger import Ledger
from harness.process.posix.family import PortableFamily
from harness.runtime.sandbox import folders
from harness.screen.chromium import launching
from harness.screen.chromium.minidump import read_dump

AS_MACOS = """
import sys, click, psutil, subprocess, urllib.request
from harness.process import host
from harness.process import macos
host.host = macos.MacOS()
psutil.Process.status = lambda self, real=psutil.Process.status: "running" if (now := real(self)) == "sleeping" else now
from harness.cli import main
main()
"""


def test_a_stranger_that_ends_while_the_family_is_listed(monkeypatch):
    """There psutil asks the kernel for a time of creation each time, and raises for a process that has gone."""
    family = PortableFamily()
    stranger = subprocess.Popen(["sleep", "60"], start_new_session=True)

    class Uncached(psutil.Process):
        def create_time(self):
            if self.pid == stranger.pid and getattr(self, "is_made", False):
                raise psutil.NoSuchProcess(self.pid)
            return super().create_time()

        def __init__(self, pid):
            super().__init__(pid)
            self.is_made = True

    monkeypatch.setattr(psutil, "Process", Uncached)
    with closing(family._inherited_socket), stranger:
        pids = [member.pid for member in family.members()]
        stranger.kill()
    assert stranger.pid not in pids


def test_rest_is_told_by_processor_time_as_every_process_is_called_running():
    idle, busy = (subprocess.Popen(["sh", "-c", script]) for script in ("exec sleep 60", "while :; do :; done"))
    try:
        idle.send_signal(19)
        os.waitpid(idle.pid, os.WUNTRACED)
        assert macos.MacOS().are_at_rest([idle.pid])
        assert not all(macos.MacOS().are_at_rest([idle.pid, busy.pid]) for _ in range(200))
    finally:
        for each in (idle, busy):
            each.kill()
            each.wait()


def test_application_support_and_the_keychain_are_the_sandboxs(monkeypatch, tmp_path):
    for module in (folders, launching):
        monkeypatch.setattr(module, "host", macos.MacOS())
    sandbox = folders.Sandbox(tmp_path, tmp_path, Ledger())
    assert sandbox.environment["CFFIXED_USER_HOME"] == sandbox.environment["HOME"] == str(tmp_path / "home")
    assert "--use-mock-keychain" in launching.with_switches(["app"])


def test_an_app_with_a_debugging_port_gets_the_mock_keychain_and_advice_on_no_window(harness):
    scenario = """
        app: [sh, -c, 'echo "with $$*"; exec sleep 60', app, --remote-debugging-port=0]
        steps: [launch, wait: with .*--use-mock-keychain, crash, launch, {wait: {screen: green}, timeout: 200ms}]
    """
    harness.write("scenario.yaml", scenario)
    argv = [sys.executable, "-c", AS_MACOS, "run", "scenario.yaml"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    outcome = harness.finish(subprocess.Popen(argv, cwd=harness.folder, env=harness.env, **pipes))
    outcome.ends(3, "✓ crash", "ApplePersistenceIgnoreState")


def test_mapped_data_files_are_not_code(monkeypatch, tmp_path):
    (library := tmp_path / "lib.dylib").write_bytes(struct.pack("<I", 0xFEEDFACF))
    (cache := tmp_path / ".plist-cache.abc").write_bytes(b"bplist00")
    unlinked = "/Library/Preferences/Logging/.plist-cache.Ab12Cd34"
    listed = subprocess.CompletedProcess([], 0, f"p1\nftxt\nn{library}\nftxt\nn{cache}\nftxt\nn{unlinked}\n".encode())
    monkeypatch.setattr(macos.subprocess, "run", lambda *arguments, **options: listed)
    assert macos.MacOS().mapped_code([1]) == {str(library)}


@pytest.mark.parametrize(("parameters", "name"), [((10, 6 << 24), "SIGABRT"), ((0, 0), "exception 0x0")])
def test_an_abort_in_a_minidump(tmp_path, parameters, name):
    streams = {7: struct.pack("<H18xI32x", 12, 0x8101), 6: struct.pack("<32xI4xQQ112x", 3, *parameters)}
    directory = struct.pack("<III", 7, 56, 32) + struct.pack("<III", 6, 168, 88)
    content = struct.pack("<4s4xII16x", b"MDMP", 2, 256) + b"".join(streams.values()) + directory
    (tmp_path / "a.dmp").write_bytes(content)
    assert read_dump(tmp_path / "a.dmp").exception == name
