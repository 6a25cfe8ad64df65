"""`kg-recurrence` on one thread. Run `python benchmarks/knowledge_graph_recurrence.py [PART]...`.

relations  The whole `xp run` on 8,000 random facts of 1,000 entities, by the number of relations.
forecast   ICEWS14 split by date: November validates, and December is left out. The same model is
           trained as a forecaster and with each fact hidden from its own query only.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import xp
from harness import DATA, ONE_THREAD, XP, Row, measure, record
from xp.core.context import using
from xp_experiments.knowledge_graph.evaluation.target import RANK
from xp_experiments.knowledge_graph.models.recurrence import Recurrence
from xp_experiments.knowledge_graph.task import KnowledgeGraph


def relations(folder):
    runs = {}
    for count in (200, 2000):
        facts = np.random.default_rng(0).integers([1000, count, 1000, 100], size=(8000, 4))
        (data := folder / str(count)).mkdir()
        table = pd.DataFrame(facts, columns=["head", "relation", "tail", "date"])
        table.to_csv(data / "facts.csv", index=False)
        command = [*XP, "run", "kg-recurrence", "--data", data, "--json"]
        runs[count] = measure(*command, cwd=folder, env=ONE_THREAD)
    few, many = (f"{run.cpu:.0f} s, {run.megabytes:.0f} MB" for run in runs.values())
    ratio = runs[200].cpu / runs[2000].cpu
    what = "kg-recurrence, 8,000 facts of 2,000 relations"
    yield Row(what, many, f"{few} (200 relations)", ratio, "at most twice the time", ratio >= 0.5)


def forecast(folder):
    files = (DATA / "icews14" / f"{split}.txt" for split in ("train", "valid", "test"))
    lines = [line for path in files for line in path.read_text("utf-8").splitlines(keepends=True)]
    for split, months in {"train": range(1, 11), "valid": [11], "test": [12]}.items():
        chosen = (line for line in lines if int(line[-6:-4]) in months)
        (folder / f"{split}.txt").write_text("".join(chosen), "utf-8")
    data = (task := KnowledgeGraph()).read(folder)
    train, valid = data.rows[data.folds < 0], data.rows[data.folds == 0]

    def mrr(resources):
        with using(resources=resources, threads=1):
            model = Recurrence().fit(xp.Blocks({"rows": train}), train["answer"].to_numpy())
        target = task.target_
        kept = target.keep(lambda rows: target.scores(model, xp.Blocks({"rows": rows})), valid)
        return (1 / kept[:, RANK]).mean()

    ours, hidden = mrr(data.resources), mrr(None)
    what = "kg-recurrence, ICEWS14 forecast a month ahead: validation MRR"
    yield Row(
        what, f"{ours:.3f}", f"{hidden:.3f} (trained to fill in)", None, "higher", ours > hidden
    )


if __name__ == "__main__":
    parts = {each.__name__: each for each in (relations, forecast)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            record("knowledge_graph_recurrence", parts[name](Path(scratch)))
