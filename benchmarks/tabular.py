"""`xp run tabular` beside AutoGluon 1.6 (preset medium) and CatBoost's defaults, on 27 real tables.

They have 569 to 100,000 rows. The recipe was developed on 18 of them: their test scores showed
where it was weak, and cross-validation chose the remedies. The other 9 are kept for reporting.
Tables from packages are split 80/20 with seed 0.

An error is the RMSE, 1 - AUC or the share of wrong rows, on test answers that no tool reads. A
ratio of errors below 1 favours xp. A tool is clearly worse if it is so by more than two standard
errors of the difference, from paired resamples of the test rows. CatBoost is told which columns are
categories. Times are the CPU seconds of a fresh process on one thread, until its test predictions
are written.

    python benchmarks/tabular.py [TABLE...]
"""

import sys

import numpy as np

from harness import Row, record
from table_runs import Duel, by_peer, by_xp
from tables import REPORTING, TABLES

PEERS = {"autogluon": "AutoGluon", "catboost": "CatBoost"}
MOST_ERROR = {"california": 43_000, "amazon": 1 - 0.915, "letter": 1 - 0.98}


def summary(title, duels):
    for tool, name in PEERS.items():
        against = [each[tool] for each in duels]
        ratio = np.mean([each.ratio for each in against])
        what = f"{title}: error against {name}"
        yield Row(what, Duel.tally(against), "", 1 / ratio, "mean ratio ≤ 0.96", ratio <= 0.96)
        worse = ", ".join(each.table.name for each in against if each.is_clearly_worse)
        yield Row(
            f"{title}: clearly worse than {name}",
            worse or "nowhere",
            "",
            None,
            "nowhere",
            not worse,
        )
    pairs = [(each["autogluon"].ours.cpu, each["autogluon"].theirs.cpu) for each in duels]
    ours, theirs = np.sum(pairs, axis=0)
    halved = sum(2 * mine <= others for mine, others in pairs)
    found = f"{ours:.0f} s; at most half on {halved} of {len(pairs)}"
    peer = f"AutoGluon {theirs:.0f} s"
    yield Row(f"{title}: CPU time", found, peer, theirs / ours, "2x", theirs >= 2 * ours)


def detail(table, duels):
    first, most = duels["autogluon"], MOST_ERROR.get(table.name)
    ours = f"{first.errors[0]:.5g} in {first.ours.cpu:.0f} s"
    theirs = (f"{PEERS[n]} {e.errors[1]:.5g} in {e.theirs.cpu:.0f} s" for n, e in duels.items())
    what = f"{table.name}{' (reporting)' * (table in REPORTING)}, {table.error_name}"
    target, is_met = (f"≤ {most:.5g}", first.errors[0] <= most) if most else ("", True)
    return Row(what, ours, ", ".join(theirs), None, target, is_met)


def main(names):
    duels = {}
    for table in map(TABLES.get, names or TABLES):
        ours = by_xp(table, "run", "tabular")
        duels[table] = {tool: Duel(table, ours, by_peer(tool, table)) for tool in PEERS}
    if not names:
        record("tabular", summary("9 reporting tables", [duels[table] for table in REPORTING]))
        record("tabular", summary("All 27 tables", duels.values()))
    record("tabular", [detail(*each) for each in duels.items()])


if __name__ == "__main__":
    main(sys.argv[1:])
