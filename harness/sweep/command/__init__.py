"""A sweep with no scenario: one command, in a copy of a folder.

`building` and `copying` set it up. With no check to go by, `deriving` works out from the clean run what every state
must hold, as `rules`; `again` adds how a second run must end; and `judge` applies both. `remarks` says what a PASS
rests on, and `letter` writes a finding up for the program's maintainer. `sweeping` ties these to the sweep's stages.
"""
