"""Everything that one scenario has while it runs.

Theory of operation
-------------------

The runner builds a `RunContext` (`context.py`) from a `Blueprint`, and hands that context to every step and check.
The context only points to the parts of the run. Each part owns one kind of state:

- `sandbox/` holds the folders in which the app works, and `snapshots.py` lists their files at named moments.
- `processes.py` knows each launch of the app, each command and each companion. Each runs under a supervisor process.
- `journal/` is the one file to which the supervisors append all output. A moment in the output is a position in that
  file, and `output.py` reads the lines between two positions.
- `clock.py` holds the current step's deadline, and `time_limit.py` enforces it on code that cannot check a clock.
- `evidence.py` collects the result, and `coverage.py` notes what has really been judged.

Steps run one after another on the main thread. A step that waits calls `Monitor.pause` in a loop. Each pause lets the
observers (`hooks.py`, `observers/`) do their background work, judges the running `watch` steps, and looks for a process
that died unexpectedly.

A step or a check that does not pass raises a `Problem`, which becomes a `Failure` and ends the run (`failures.py`).
Nothing here decides the run's verdict. The runner does that at the end, from the failures and doubts that were added.

Two mechanisms keep the user's real files safe. A sweep is confined, so that the kernel refuses writes outside the
sandbox (`confining.py`). In any other run, a process that has a real file open is asked to quit before it would be
killed (`safe_ending.py`).
"""
