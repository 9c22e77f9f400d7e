"""Sweeps one command that has no scenario, in a copy of the user's folder.

`building` and `copying` set the sweep up, and `judging` is the judge that the sweep uses. `deriving` works out from
clean runs the `rules` that every state must meet, `again` works out how a second run must end, and `rulebook` applies
both to a state. `remarks` and `advice` word a PASS and an UNKNOWN, and `letter` writes a finding up for the program's
maintainer.
"""
