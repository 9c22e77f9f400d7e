"""Tests the recovery at every crash point, from one recorded run of the work.

Start reading at `exploring.py`, which calls the five stages in `stages/`. The other packages are what the stages use:
`record` traces the work, `model` says what each operation leaves on the disk and what only in memory, `faults` turns
that into crash states, `disk` writes a state to the sandbox, `recover` runs the recovery on it, and `explain` finds
out why a state failed. `command` sweeps one command that has no scenario.
"""
