"""`xp run tabular --preset best` beside AutoGluon's `best`, which gets twice the time.

The budgets are 60 s and 120 s on one thread, on the eight smallest tables that are kept for
reporting. AutoGluon fits its folds one after another, without Ray. Errors are as for `tabular`.
"""

import numpy as np

from harness import Row, record
from table_runs import Duel, by_peer, by_xp
from tables import REPORTING

BUDGET = 60


def rows():
    duels = []
    for table in REPORTING[:8]:
        ours = by_xp(table, "run", "tabular", "--preset", "best", "--set", f"budget={BUDGET}")
        duels.append(Duel(table, ours, by_peer(f"autogluon-best-{2 * BUDGET}", table)))
    ratio = np.mean([each.ratio for each in duels])
    yield Row("8 tables: error", Duel.tally(duels), "", 1 / ratio, "mean ratio < 1", ratio < 1)
    for each in duels:
        ours = f"{each.errors[0]:.5g} in {each.ours.cpu:.0f} s"
        theirs = f"AutoGluon {each.errors[1]:.5g} in {each.theirs.cpu:.0f} s"
        yield Row(f"{each.table.name}, {each.table.error_name}", ours, theirs, None, "", True)


if __name__ == "__main__":
    record("tabular_best", rows())
