"""Reads what an app has stored, so that the same data can be found after a migration has changed its format.

`contents` and `formats` read a sandbox as items. For an upgrade, `migration` follows each item to its new place,
`origins` runs the experiments, `upgrades` gives the verdict, and `wanted` says what must survive a kill.
"""
