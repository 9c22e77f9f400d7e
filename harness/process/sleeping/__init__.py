"""Imitates a machine's sleep for the processes of one run, on Linux. `machine.py` joins the parts.

In a real sleep the wall clock and the boot clock run on, and the monotonic clock waits. A time namespace cannot
imitate that: it has no wall clock, and its offsets are fixed once a process has entered it. So every process of the
run loads a small library, `moved_clock.c`, which adds the time slept. It is shipped as source, and `moved_clock.py`
compiles it for each run. `timers.py` brings the kernel's running timers forward, and `logind.py` announces the sleep.

A program can avoid the library, so `reach.py` requires proof from each process. The harness itself never loads the
library, which keeps its deadlines and timelines right.

A running POSIX timer and a /proc/uptime that is kept open cannot be moved, so they make the run UNKNOWN. The start
times of processes in /proc, and the times that io_uring or a socket reports, stay real without our noticing.

Files keep real times on disk, with one exception. If a program sets a time that falls within a sleep or in its own
future, that time is stored as it is, and lies in the real future.
"""
