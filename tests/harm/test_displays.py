"""A virtual display leaves the user's own displays alone."""

import socket
import subprocess

from support import COMMAND, program


def test_a_container_that_shares_the_desktops_sockets_does_not_replace_them(harness):
    """In a network namespace, as in a container, Xvfb cannot tell that the display behind a socket is in use."""
    sockets = harness.folder / "sockets"
    sockets.mkdir()
    harness.write("s.yaml", "app: {command: xcalc, display: true}\nsteps: [launch, wait: {screen: green}]")
    with socket.socket(socket.AF_UNIX) as desktop:
        desktop.bind(str(sockets / "X0"))
        before = (sockets / "X0").stat()
        container = [program("bwrap"), "--dev-bind", "/", "/", "--unshare-net", "--bind", sockets, "/tmp/.X11-unix"]
        subprocess.run([*container, *COMMAND, "run", "s.yaml"], cwd=harness.folder, env=harness.env, check=True)
        assert [each.stat().st_ctime_ns for each in sockets.iterdir()] == [before.st_ctime_ns]
