"""Where a run fails and why: the parts of `xp report` and `xp explain`."""
