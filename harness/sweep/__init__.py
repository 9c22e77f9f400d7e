"""Every crash point, from one run of the work.

`record` traces the work. `model` says what each operation leaves on the disk and what only in memory. `faults` turns
that into states, `recover` runs the recovery on each, and `explain` names the causes of those that fail.
`exploring.py` takes a sweep through these stages.
"""
