"""A script that the app runs in place of a server that talks on standard input and output.

The script passes the app's pipes and the server's pipes to the relay, and then replaces itself with the real server.
The server therefore has the same pid, parent, environment and exit status as it would without a relay.
"""

import os
import signal
import socket
import sys


def main(folder: str, name: str, *command: str) -> None:
    server_input, to_server = os.pipe()
    from_server, server_output = os.pipe()
    began_in = os.open(".", os.O_RDONLY)
    os.chdir(folder)
    with socket.socket(socket.AF_UNIX) as relay:
        relay.connect(name)
        socket.send_fds(relay, [b"!"], [0, 1, from_server, to_server])
        relay.recv(1)  # Wait until the relay has received the descriptors.
    os.fchdir(began_in)
    os.dup2(server_input, 0)
    os.dup2(server_output, 1)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the server would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"the relay cannot start {sys.argv[3]}: {error.strerror}")
