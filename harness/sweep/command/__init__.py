"""Sweeps one command that has no scenario, in a copy of the user's folder.

`building` and `copying` set the sweep up, and `judging` connects it to the judge, which is in `harness.data`.
`deriving` works out from clean runs (runs with no crash) the rules that every state must meet; for that, `moves` and
`conversions` follow each file's content. `endings` works out how a second run must end, and `rulebook` hands each state
to the judge. `remarks` and `advice` write the messages for a PASS and an UNKNOWN, and `letter` writes a bug report for
the program's maintainer.
"""
