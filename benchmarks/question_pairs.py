"""A score is one `xp run question-pairs` in an empty folder, timed from start to end, and then
`xp score` on the test answers. On bq the script also runs the preset `original`, for which no
figure is recorded yet. The shuffled case permutes the training labels.

`python benchmarks/question_pairs.py ablation` switches one part off at a time, and prints the table
of the [family's page](question-pairs.md#what-each-part-contributes).
"""

import contextlib
import shutil
import sys
import tempfile
from math import log
from pathlib import Path

import numpy as np
import pandas as pd

from harness import DATA, XP, Row, measure, record, stored

ENCODER = "paraphrase-multilingual-MiniLM-L12-v2"
CASES = {  # the data, its settings, and the target
    "bq": ("bq", [], 0.23),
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


def answers(data):
    return DATA / data / ("kor_Pair_test.csv" if data == "kor_pair" else "answers.csv")


def run(folder, data, *options):
    return measure(*XP, "run", "question-pairs", "--data", data, *options, "--json", cwd=folder)


def tested(folder, data, *options):
    ran = run(folder, DATA / data, *options)
    scoring = ["score", ran.json["run_id"], "--answers", answers(data), "--json"]
    test = measure(*XP, *scoring, cwd=folder).json["score"]
    print(ran.json["members"], f"test {test}, {ran.wall:.0f} s, {ran.cpu:.0f} CPU seconds")
    return {"validated": ran.json["score"], "test": test, "cpu": ran.cpu}


def by_original(data):
    with tempfile.TemporaryDirectory() as folder:
        return tested(folder, data, "--preset", "original")


def scored(folder, data, settings, target):
    ours = tested(folder, data, *(f"--set={each}" for each in settings))
    name, test, peer = " ".join([data, *settings]), ours["test"], ""
    if data == "bq":
        theirs = stored("question-pairs-original", lambda: by_original(data))
        peer, speed = f"original {theirs['test']:.3f}", theirs["cpu"] / ours["cpu"]
        times = f"{ours['cpu']:.0f} s", f"original {theirs['cpu']:,.0f} s"
        yield Row(f"{name}, CPU time", *times, speed, "2x", speed >= 2)
    if target:
        yield Row(
            f"{name}, test log loss", f"{test:.3f}", peer, None, f"≤ {target}", test <= target
        )
    both, is_honest = (
        [f"{ours['validated']:.3f}", f"test {test:.3f}"],
        test - ours["validated"] <= 0.02,
    )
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
                record("question_pairs", list(rows))
