"""`xp report` on adult, after `tabular-lightgbm` with its defaults.

In a planted segment every label is a coin's toss, and 2% of the other labels are flipped. Times are
of whole commands on one thread, with an empty cache, while the other core was busy.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from harness import DATA, ONE_THREAD, XP, Row, measure, record

PLANTED = {
    "occupation = Craft-repair and hours-per-week > 40": lambda table: (
        (table["occupation"] == "Craft-repair") & (table["hours-per-week"] > 40)
    ),
    "workclass = State-gov": lambda table: table["workclass"] == "State-gov",
}
FLIPPED = 0.02


def lay_out(table, labels, folder):
    folder.mkdir()
    incomes = np.where(labels, ">50K", "<=50K")
    table.assign(income=incomes).to_csv(folder / "train.csv", index=False)
    shutil.copy(DATA / "adult/test.csv", folder)
    return folder


def run_and_report(folder):
    """In a project of its own, so that nothing comes from a cache."""
    project = Path(tempfile.mkdtemp(dir=folder.parent))
    here = {"cwd": project, "env": ONE_THREAD}
    measure(*XP, "runs", **here)  # creating the store is not part of a run
    run = measure(*XP, "run", "tabular-lightgbm", "--data", folder, "--json", **here)
    return run, measure(*XP, "report", run.json["name"], "--json", **here)


def rows(root):
    table, rng = pd.read_csv(DATA / "adult/train.csv"), np.random.default_rng(0)
    true = (table["income"] == ">50K").to_numpy()
    for number, (text, choose) in enumerate(PLANTED.items()):
        inside, is_flipped = choose(table).to_numpy(), rng.random(len(table)) < FLIPPED
        labels = np.where(inside, rng.random(len(table)) < 0.5, true ^ is_flipped)
        report = run_and_report(lay_out(table, labels, root / f"planted{number}"))[1].json
        first = report["segments"][0]["segment"]
        is_found = set(first.split(" and ")) == set(text.split(" and "))
        yield Row(
            f"adult with random labels where {text}: first segment",
            first,
            "",
            None,
            "that one",
            is_found,
        )
        flipped = set(table["id"][is_flipped & ~inside].astype(str))
        hits = sum(row["id"] in flipped for row in report["worst_rows"][:50])
        what = (
            f"adult with 2% flipped labels, case {number + 1}: flipped among the first 50 suspects"
        )
        yield Row(what, str(hits), "1 by chance", None, "over 25", hits > 25)
    report = run_and_report(lay_out(table, rng.permutation(true), root / "noise"))[1].json
    found = len(report["segments"])
    yield Row("adult with shuffled labels: segments found", str(found), "", None, "0", found == 0)
    run, report = run_and_report(DATA / "adult")
    assert not report.json["not_shown"]
    seconds = f"{report.wall:.1f} s", f"its run {run.wall:.1f} s"
    ratio = run.wall / report.wall
    yield Row("adult, tabular-lightgbm: wall time of the report", *seconds, ratio, "1x", ratio > 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        record("reports", list(rows(Path(root))))
