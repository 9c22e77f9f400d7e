"""Imitates a machine's sleep for the processes of one run, on Linux. `machine.py` joins the parts.

In a real sleep the wall clock and the boot clock keep running, and the monotonic clock stands still. A time namespace
cannot imitate that: it has no wall clock, and its offsets are fixed once a process has entered it. So every process of
the run loads a small library, `moved_clock.c`, which adds the time slept to the clocks that the process reads. The
library is shipped as source, and `moved_clock.py` compiles it for each run. `timers.py` makes the kernel's running
timers fire earlier, and `logind.py` announces the sleep.

A program can bypass the library, so `reach.py` checks that each process uses it. The harness itself never loads the
library, so the harness's own deadlines and timelines stay in real time.

The library cannot adjust a running POSIX timer, or a /proc/uptime that a program keeps open, so these make the run
UNKNOWN. It also does not adjust the start times of processes in /proc, or the times that io_uring or a socket reports,
and the harness does not notice when a program uses those.

The timestamps of files are stored in real time, with one exception. If a program sets a timestamp that falls within a
sleep or in the program's own future, the timestamp is stored unchanged, and so lies in the real future.
"""
