"""The judge of the user's data. A command's sweep and the upgrade gate both call it.

Each answer is a `Loss` from `proof`: None means kept, a proved loss is a FAIL, and any other is UNKNOWN. `proof` also
says what proves that a file is damaged. `known` has the formats with a reader of their own, and `chromium_profile`
describes Chromium's profile.

Where a clean run shows what each file should hold, `rules` judges the `files` of a crash state, and `again` judges a
second run.

Where the format may change, `contents` and `formats` read the data as items. `migration` follows each item to its new
place, `fields` compares the values under each key, `origins` runs the experiments, `upgrades` gives the verdict, and
`wanted` says what must survive a kill.
"""
