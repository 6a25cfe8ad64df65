"""These are measured as bq is above. The shuffled case permutes the training labels.

`python benchmarks/question_pairs_sets.py ablation` switches one part off at a time, and prints the
table of the [family's page](question-pairs.md#what-each-part-contributes).
"""

import contextlib
import shutil
import sys
import tempfile
from math import log
from pathlib import Path

import numpy as np
import pandas as pd

from harness import DATA, Row, record
from question_pairs import answers, honesty, run, tested

ENCODER = "paraphrase-multilingual-MiniLM-L12-v2"
CASES = {  # the data, its settings, and the target
    "lcqmc": ("lcqmc", [], 0.385),
    "encoder": ("lcqmc", [f"encoder={ENCODER}"], 0.35),
    "kor_pair": ("kor_pair", ["positive=0"], None),
}
PARTS = [
    "text_overlap",
    "powerful_tokens",
    "token_weights",
    "co_occurrence",
    "label_graph",
    "label_graph.text",
    "label_graph.links",
    "augmentation",
    "post_processing",
]


def scored(folder, data, settings, target):
    ours = tested(folder, data, *(f"--set={each}" for each in settings))
    name, test = " ".join([data, *settings]), ours["test"]
    if target:
        yield Row(f"{name}, test log loss", f"{test:.3f}", "", None, f"≤ {target}", test <= target)
    yield honesty(name, ours)


def shuffled(folder):
    data = Path(folder, "data")
    data.mkdir()
    for name in ("question.csv", "test.csv"):
        shutil.copyfile(DATA / "bq" / name, data / name)
    train = pd.read_csv(DATA / "bq/train.csv")
    train["label"] = np.random.default_rng(0).permutation(train["label"])
    train.to_csv(data / "train.csv", index=False)
    score = run(folder, data, "--folds", 3).json["score"]
    what, at_chance = (
        "bq with shuffled labels, 3 folds",
        abs(score - log(2)) < 0.005,
    )
    yield Row(what, f"{score:.3f}", f"{log(2):.3f}", None, "at chance", at_chance)


def ablation(folder):
    import xp

    def losses(data, part):
        settings = {part: False} if part else {}
        result = xp.run("question-pairs-lightgbm", DATA / data, settings=settings)
        return f"{result.score:.4f} | {xp.score(result.run_id, answers(data)).score:.4f}"

    with contextlib.chdir(folder):
        for part in [None, *PARTS]:
            cells = [losses(data, part) for data in ("bq", "lcqmc")]
            print(f"| {part or 'nothing'} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or [*CASES, "shuffled"]:
        with tempfile.TemporaryDirectory() as scratch:
            if case == "ablation":
                ablation(scratch)
            else:
                rows = shuffled(scratch) if case == "shuffled" else scored(scratch, *CASES[case])
                record("question_pairs_sets", list(rows))
