"""Features and one fit of both boosting models at the contest's 97,533 rows.

    python benchmarks/reply_ranking_scale.py [original [TREES]]

Only a fifth of the contest's rows is at hand, so the rows are lines of the dialogue corpus with
random labels: real text that seldom repeats, and no measure of quality. Early stopping would end
at once on such labels, so each model grows 2,000 trees, its most. One process is timed from its
start, with an empty cache: it reads the rows, pretrains on the corpus, computes the features and
fits. `original` is slow, so it may grow fewer TREES; their time is then scaled up to 2,000.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from harness import DATA, Row, measure, record

ROWS, REPLIES, TREES = 97_533, 6, 2000
CORPUS = DATA / "ru_dialogues/dialogues.txt"
MOST_SECONDS, MOST_MEGABYTES = 240, 4096


def write_rows(folder):
    rng = np.random.default_rng(0)
    lines = [line for line in CORPUS.read_text(encoding="utf-8").split("\n") if line]
    texts = iter(" ".join(lines[each].split()) for each in rng.permutation(len(lines)))
    with (folder / "train.tsv").open("w", encoding="utf-8") as file:
        for row, label in enumerate(rng.choice(["good", "neutral", "bad"], ROWS)):
            if row % REPLIES == 0:
                context = [row // REPLIES, next(texts), next(texts), next(texts)]
            print(*context, row % REPLIES, next(texts), label, 1, sep="\t", file=file)


def fit(preset, trees):
    import lightgbm

    from xp.config.recipe import Recipe
    from xp.executors.workers import Workers
    from xp.runner.validation import Validation
    from xp.runner.workbench import Workbench

    growing, train = [], lightgbm.train

    def timed_train(*arguments, **options):
        started, booster = time.perf_counter(), train(*arguments, **options)
        growing.append(time.perf_counter() - started)
        return booster

    lightgbm.train = timed_train
    settings = {"corpus": CORPUS, "n_estimators": trees, "early_stopping_rounds": 0}
    recipe = Recipe.of("reply-ranking-boosting", preset).with_settings(settings)
    validation, everything = (
        Validation(recipe, Workbench(recipe, Path(), Workers())),
        np.arange(ROWS),
    )
    list(validation.run([validation.job("all rows", everything, everything[:0], 0)]))
    print(json.dumps({"growing": sum(growing)}))


def main(preset="default", trees=TREES):
    with tempfile.TemporaryDirectory() as folder:
        write_rows(Path(folder))
        script = Path(__file__).resolve()
        measured = measure(sys.executable, script, "--fit", preset, trees, cwd=folder)
    seconds = measured.wall + measured.json["growing"] * (TREES / int(trees) - 1)
    scaled = "" if int(trees) == TREES else f", scaled from {trees} trees"
    row = Row(
        f"Reply ranking, {preset}: features and both boosters on {ROWS:,} rows",
        f"{seconds:,.0f} s{scaled}; {measured.megabytes / 1024:.1f} GB",
        f"{MOST_SECONDS} s; {MOST_MEGABYTES // 1024} GB",
        MOST_SECONDS / seconds,
        "within both limits",
        seconds < MOST_SECONDS and measured.megabytes < MOST_MEGABYTES,
    )
    print(measured)
    record("reply_ranking_scale", [row])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--fit"]:
        fit(None if sys.argv[2] == "default" else sys.argv[2], sys.argv[3])
    else:
        main(*sys.argv[1:])
