"""Question pairs: log loss on real data, and what each part of the recipe contributes.

A score is one `xp run question-pairs` with default settings in an empty folder, timed from start
to end, and then `xp score` on the test answers. The shuffled case permutes the training labels.

`ablation` switches one part off at a time and prints the table of docs/question-pairs.md.
Name the cases to run as arguments; with none, all run.
"""

import contextlib
import shutil
import sys
import tempfile
from math import log
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import cpu_count

from harness import DATA, XP, Row, measure, record

ENCODER = "paraphrase-multilingual-MiniLM-L12-v2"
CASES = {  # the data, its settings, the target, and whether the eight minutes apply
    "bq": ("bq", [], 0.23, True),
    "lcqmc": ("lcqmc", [], 0.385, True),
    "encoder": ("lcqmc", [f"encoder={ENCODER}"], 0.35, False),
    "kor_pair": ("kor_pair", ["positive=0"], None, False),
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


def answers(data):
    return DATA / data / ("kor_Pair_test.csv" if data == "kor_pair" else "answers.csv")


def timing(ran):
    return f"{ran.wall:.0f} s" + (" on one core" if cpu_count() == 1 else "")


def run(folder, data, *options):
    return measure(*XP, "run", "question-pairs", "--data", data, *options, "--json", cwd=folder)


def scored(folder, data, settings, target, is_timed):
    ran = run(folder, DATA / data, *(f"--set={each}" for each in settings))
    scoring = ["score", ran.json["run_id"], "--answers", answers(data), "--json"]
    test, validated = measure(*XP, *scoring, cwd=folder).json["score"], ran.json["score"]
    print(ran.json["members"], f"test {test}, {ran.wall:.0f} s, {ran.cpu:.0f} CPU seconds")
    name = " ".join(["Question pairs:", data, *settings])
    if target:
        yield Row(f"{name}, test log loss", f"{test:.3f}", "", None, f"≤ {target}", test <= target)
    if is_timed:
        yield Row(f"{name}, time", timing(ran), "480 s", None, "≤ 8 min", ran.wall <= 480)
    both, is_honest = [f"{validated:.3f}", f"test {test:.3f}"], test - validated <= 0.02
    yield Row(f"{name}, cross-validated", *both, None, "flatters by ≤ 0.02", is_honest)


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
        "Question pairs: bq with shuffled labels, 3 folds",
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
    for case in sys.argv[1:] or [*CASES, "shuffled", "ablation"]:
        with tempfile.TemporaryDirectory() as scratch:
            if case == "ablation":
                ablation(scratch)
            else:
                rows = shuffled(scratch) if case == "shuffled" else scored(scratch, *CASES[case])
                record("question_pairs", list(rows))
