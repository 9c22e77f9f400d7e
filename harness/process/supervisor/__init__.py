"""The supervisor: a process between the harness and a command, which owns every process that the command starts.

Why it exists. The harness can be killed at any moment, and must leave no process behind. The supervisor leads its own
session, so signals for the harness do not reach it. When the harness dies, the request pipe closes, and the supervisor
kills the command's processes and exits.

How it works. The supervisor has one thread, which waits in `server.py` for a request, for output, or for SIGCHLD. It
starts the command (`spawning.py`), copies the output to the journal (`draining.py`), finds the command's processes
(`family.py`), and stops and kills them (`killing.py`). On Linux it can also confine itself, and be the command's
tracer. It serves one command at a time, and takes the next only when every process of the last one has ended.

What the harness can rely on. Each reply carries the command's state, and is sent only after all the output so far is in
the journal. So whoever learns of an exit can already read all that was printed before it. The supervisor never sends a
message unasked. It only writes a byte to a third pipe, the bell, which means that there is news to ask for.
"""
