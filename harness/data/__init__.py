"""Reads what an app has stored, and judges whether some of it was lost. The sweep and the upgrade gate share this.

`proof` defines the result, a `Loss` that is proved or not, and says what proves that a file is damaged. `sqlite` and
`chromium_profile` describe known formats.

`contents` and `formats` read a sandbox as items. For an upgrade, `migration` follows each item to its new place,
`origins` runs the experiments, `upgrades` gives the verdict, and `wanted` says what must survive a kill.
"""
