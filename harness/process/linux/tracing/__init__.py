"""The tracer, which runs inside the supervisor and watches a command's system calls with ptrace.

What it does. Before the command's exec, seccomp filters are installed that stop a thread only at the calls that we need
(`seccomp.py`). At each stop, `tracer.py` passes the call to up to three readers: `loads.py` lists the files that are
loaded, `guard.py` refuses changes outside the fence, and `calls.py` records changes to the sandbox in the trace. Writes
through memory mappings make no call, so `mappings.py` finds them by comparing each file with a copy.

Why the trace has one order. A run can have several commands, each with its own tracer. A tracer takes the lock on the
trace file, lets one call finish, records the effect, and only then releases the lock. So the order of the records is
the order in which the changes really happened. The exception is `splice`, which may block for ever, and so runs without
the lock and is recorded when it ends.

How output fits into that order. A thread that prints stays stopped until its output is in the journal, and each record
notes how long the journal was. So if a thread prints "saved" and then writes, the trace shows that the print came
first. `output_first.py` also delays changes, to find the same mistake when two processes share it.
"""
