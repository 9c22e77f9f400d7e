"""Windows cannot be run here, but what it lacks can be taken away."""

import subprocess
import sys

from support import Outcome

LIKE_WINDOWS = """
import click, os, psutil, shutil, signal, subprocess, sys
sys.modules.update(dict.fromkeys(["fcntl", "termios", "pty", "resource", "grp", "pwd"]))
for name in "SIGKILL SIGSTOP SIGCONT SIGHUP SIGCHLD SIGPIPE SIGALRM setitimer pthread_sigmask".split():
    delattr(signal, name)
for name in "geteuid getuid killpg fork O_NONBLOCK O_NOFOLLOW sysconf".split():
    delattr(os, name)
sys.platform = "win32"
import harness.process.host
sys.platform = "linux"
from harness.cli import main
main()
"""


def test_probe_and_report_work_and_the_rest_says_why_not(harness):
    def command(*arguments):
        argv = [sys.executable, "-c", LIKE_WINDOWS, *arguments]
        done = subprocess.run(argv, cwd=harness.folder, env=harness.env, capture_output=True, text=True)
        return Outcome(done.returncode, done.stdout, done.stderr, harness.folder)

    harness.run("steps: [expect: {file: absent}]").fails()
    command("report").fails("absent")
    command("probe", "1").ends(3, "nothing listens")
    for arguments in (["run", "scenario.yaml"], ["probe", "--", "app"], ["gate", "."], ["clean"]):
        command(*arguments).is_refused("needs Linux or macOS")
