# Mutants that no row can catch, and why they cannot turn a failure into a pass.
"files.File._judge_sameness: without or ours != theirs": a digest covers the length too
"sqlite.Sqlite._judge_rows: not all": every row of a query has the same number of columns
"files.judge_each: Inconclusive as a real no": "`not` turns round each file's own answer, and this is raised outside that"
"paints._TerminalTally.read_to: not any": it only makes more runs UNKNOWN
"base.judge_without_locking_files: no raise Unknown(f'{error.filename} is in use, or may not be read', final": the check is then judged again
"base.judge_without_locking_files: Unknown as a real no": it is raised outside any `not`, so it could only fail
"silence.Silence._judge: not all": it only changes the words of a failure
"silence.Silence._is_drawn_instead: Unknown as a real no": it is not raised but suppressed, while a failure is being worded
"sightings.Sightings.read_to: only the first of followed.values()": each of the others is refused at its first write
"media.Media.refute: never key in stretches.KINDS": the next line raises the same failure in other words
"window.HeapGrowth._worst_page: not any": the next lines raise UNKNOWN in other words
