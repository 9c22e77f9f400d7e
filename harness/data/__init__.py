"""Decides whether the user's data was lost. A command's sweep and the upgrade gate both call this package.

Each answer is a `Loss` from `proof`: None means kept, a proved loss is a FAIL, and any other is UNKNOWN. `proof` also
says what proves that a file is damaged. `known` has the formats with a reader of their own, and `chromium_profile`
describes Chromium's profile.

Where a clean run shows what each file should hold, `rules` judges the `files` of a crash state, and `again` judges a
second run.

`formats` reads what a file holds as items, and `contents` does that for a whole sandbox. An upgrade may change the
format, so there `migration` follows each item to its new place, `experiments` starts a release on changed data,
`upgrades` gives the verdict, and `wanted` says what must survive a kill.
"""
