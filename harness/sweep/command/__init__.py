"""Sweeps one command that has no scenario, in a copy of the user's folder.

`building` and `copying` set the sweep up, and `judging` is the judge that the sweep uses. `deriving` works out from
clean runs the `rules` that every state must meet; for that, `moves` and `conversions` follow each file's content.
`endings` works out how a second run must end, `again` holds it to that, and `rulebook` applies all this to a state.
`harness.data.proof` decides what is proof of a loss. `remarks` and `advice` word a PASS and an UNKNOWN, and `letter`
writes a finding up for the program's maintainer.
"""
