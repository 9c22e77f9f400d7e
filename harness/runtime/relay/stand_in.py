"""What the app runs in place of a server that speaks on standard input and output.

It hands both sides' pipes to the relay, and then becomes the server. So the server has the process, the parent, the
environment and the exit status that it would have had anyway.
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
        relay.recv(1)  # until it has them
    os.fchdir(began_in)
    os.dup2(server_input, 0)
    os.dup2(server_output, 1)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, which a program would inherit
        signal.signal(number, signal.SIG_DFL)
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"the relay cannot start {sys.argv[3]}: {error.strerror}")
