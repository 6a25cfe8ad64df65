"""Question-pair features for one fold, at the contest's size and at ten times that.

The pairs are generated: 254,000 for training and 173,000 for testing, over 213,000 questions.
Each case is one process, timed from its start to its end. It reads the files, infers extra pairs
and computes every hand feature as a run does for one fold of five: label-free sets are fitted on
all pairs, the others are cross-fitted, and training, inferred, held-out and test pairs are all
described. The first case also trains and looks up the network's token vectors. Cases in CPU
seconds are meant for one thread: set LOKY_MAX_CPU_COUNT=1.

In the giant cases the pairs are drawn again, so that positive ones join nearly every question:
at random with Zipf-distributed degrees, or in one long chain.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import xp
from harness import Row, measure, record
from xp.core.context import using
from xp.runner.fold_features import FoldRows, describe
from xp_experiments.question_pairs import sample
from xp_experiments.question_pairs.recipes import HAND_FEATURES, QuestionPairsSiamese
from xp_experiments.question_pairs.task import QuestionPairs

TRAINING, TEST = 254_000, 173_000


def generate(folder, times=1, shape=None):
    sample.write(folder, TRAINING * times, TEST * times)
    if shape is None:
        return
    qids, rng = pd.read_csv(folder / "question.csv")["qid"].to_numpy(), np.random.default_rng(0)
    for name in ("train.csv", "test.csv"):
        pairs = pd.read_csv(folder / name)
        a, b = rng.integers(len(qids), size=(2, len(pairs)))
        if shape == "hubs":
            a = (len(qids) ** rng.random(len(pairs))).astype(int)
        elif "label" in pairs:  # each link several times, so that the chain survives the folds
            links = np.arange(len(pairs)) % (len(pairs) // 4)
            a, b = np.where(pairs["label"], [links, links + 1], [a, b])
        pairs.assign(q1=qids[a], q2=qids[b]).to_csv(folder / name, index=False)


def one_fold(folder, features):
    data = QuestionPairs().read(folder)
    held_out = np.arange(len(data.rows)) % 5 == 0
    training, y = data.rows[~held_out], data.labels[~held_out]
    extra = HAND_FEATURES["augmentation"].extra_rows(training, y)[0]
    rows = FoldRows(data.rows, np.flatnonzero(~held_out), y, np.flatnonzero(held_out), extra)
    kept, seconds = [], {}
    with using(resources=data.resources):
        for name, feature_set in features.items():
            started = time.process_time()
            if isinstance(feature_set, xp.LabelFree):
                fitted = feature_set.fit(pd.concat([data.rows, data.test.rows]))
                kept += [fitted.transform(data.rows), fitted.transform(extra)]
            elif isinstance(feature_set, xp.CrossFitted):
                kept.append(describe(name, feature_set, rows))
                fitted = kept[-1].transformer.relearn(data.rows, data.labels)
            else:
                continue
            test = data.test.rows
            kept += [fitted.transform(test.iloc[batch]) for batch in xp.Target([]).batches(test)]
            seconds[name] = round(time.process_time() - started, 1)
    return seconds


def timed(work, **shape):
    with tempfile.TemporaryDirectory() as folder:
        generate(Path(folder), **shape)
        measured = measure(sys.executable, __file__, "--child", work, folder)
    print(shape, measured.json, f"{measured.cpu:.0f} CPU seconds")
    return measured


def within_limits(what, measured, unit="CPU s"):
    seconds = measured.wall if unit == "s" else measured.cpu
    took = f"{seconds:.0f} {unit}, {measured.megabytes / 1024:.1f} GB"
    met = seconds < 60 and measured.megabytes < 2048
    return Row(f"Question pairs: {what}", took, "60 s, 2 GB", None, "within both", met)


def contest():
    return [within_limits("every feature of one fold at the contest's size", timed("all"), "s")]


def giants():
    return [
        within_limits(f"hand features, one giant component ({shape})", timed("hand", shape=shape))
        for shape in ("hubs", "chain")
    ]


def growth():
    small, large = timed("hand"), timed("hand", times=10)
    took = [f"{each.cpu:.0f} CPU s, {each.megabytes / 1024:.1f} GB" for each in (large, small)]
    what, ratio = "Question pairs: hand features at ten times the size", large.cpu / small.cpu
    return [Row(what, took[0], f"{took[1]} at 1x", None, "under 15 times as long", ratio < 15)]


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        work, folder = sys.argv[2], Path(sys.argv[3])
        features = QuestionPairsSiamese.features if work == "all" else HAND_FEATURES
        print(json.dumps(one_fold(folder, features)))
    else:
        cases = {case.__name__: case for case in (contest, giants, growth)}
        for name in sys.argv[1:] or cases:
            record("question_pairs_speed", cases[name]())
