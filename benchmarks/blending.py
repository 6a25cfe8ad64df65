"""Greedy blending against AutoGluon's ensemble selection, and how often `xp compare` errs.

Both blenders take 25 steps over 50 generated members of 250,000 rows, on one thread, and are timed
in CPU seconds. The same score means within 0.0001. xp's whole blend also fits five more times, to
score itself on rows that it has not seen; AutoGluon's selection has no such step.

The comparisons are of equally good models, so every winner is a false one. The simulated pairs
share half their error. The reseeded pairs are 400 LightGBM runs on ames that differ in `--seed`
alone, which also changes the folds.
"""

import json
import os
import sys
import tempfile
import time

import numpy as np

from harness import DATA, ONE_THREAD, PEERS_PYTHON, Row, measure, record


def members(count=50, rows=250_000):
    """Probabilities from five families, whose members share a part of their error."""
    rng = np.random.default_rng(0)
    logits, shared = rng.normal(size=rows) * 1.5, rng.normal(size=(5, rows))
    labels = (rng.random(rows) < 1 / (1 + np.exp(-logits))).astype(np.int64)
    own = rng.normal(size=(count, rows)) * rng.uniform(0.3, 1.2, (count, 1))
    return labels, 1 / (1 + np.exp(-(logits + 0.6 * shared[np.arange(count) % 5] + own)))


def outcome(labels, predictions, metric):
    import pandas as pd

    import xp
    from xp.results.outcome import Outcome

    task, rows = xp.Task(), np.arange(len(labels))
    task.target_, task.metric_ = xp.Classes(["0", "1"]), xp.find_metric(metric)
    return Outcome("", task, "", xp.Truth(pd.Index(rows), labels), rows % 5, predictions[:, None])


def select(who, metric):
    from sklearn import metrics

    labels, predictions = members()
    if who == "autogluon":
        from autogluon.core.metrics import get_metric
        from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection

        selection = EnsembleSelection(25, "binary", get_metric(metric, "binary"))
        started = time.process_time()
        weights = selection.fit(list(predictions), labels).weights_
        seconds = whole = time.process_time() - started
    else:
        import xp
        from xp.ensemble.blend import blend_outcomes

        outcomes, greedy = [outcome(labels, each, metric) for each in predictions], xp.Greedy(25)
        objective = xp.Objective(
            outcomes[0].truth, xp.find_metric(metric), outcomes[0].task.target_
        )
        started = time.process_time()
        weights = greedy.fit(predictions[..., None], objective).weights_
        seconds = time.process_time() - started
        blend_outcomes(outcomes, greedy)
        whole = time.process_time() - started - seconds
    judge = metrics.roc_auc_score if metric == "roc_auc" else metrics.log_loss
    print(json.dumps([seconds, whole, judge(labels, weights @ predictions)]))


def greedy():
    for metric, sign in [("roc_auc", 1), ("log_loss", -1)]:
        ours, whole, score = measure(sys.executable, __file__, "xp", metric, env=ONE_THREAD).json
        theirs, _, rival = measure(PEERS_PYTHON, __file__, "autogluon", metric, env=ONE_THREAD).json
        yield Row(
            f"Greedy selection, 50 members x 250,000 rows, {metric}",
            f"{ours:.1f} s, {score:.5f} ({whole:.1f} s with cross-fitting)",
            f"AutoGluon {theirs:.1f} s, {rival:.5f}",
            theirs / ours,
            "2x at the same score",
            theirs >= 2 * ours and sign * (score - rival) > -1e-4,
        )


def simulated_pairs():
    for rng in map(np.random.default_rng, range(200)):
        labels = rng.integers(2, size=1000)
        shared = labels + rng.normal(size=1000)
        yield [outcome(labels, shared + rng.normal(size=1000), "roc_auc") for _ in range(2)]


def reseeded_pairs():
    from xp.config.recipe import Recipe
    from xp.executors.workers import Workers
    from xp.runner.validation import Validation
    from xp.runner.workbench import Workbench
    from xp.splitting.plan import plan_folds

    quick = {"n_estimators": 30, "learning_rate": 0.2, "early_stopping_rounds": 0, "max_bin": 63}
    recipe = Recipe.of("tabular-lightgbm").with_settings(quick | {"folds": 3})
    bench = Workbench(recipe, DATA / "ames", Workers())

    def fitted(seed):
        bench.options.seed = seed
        bench.splits = plan_folds(bench.data, bench.task, bench.options).splits
        validation = Validation(recipe, bench)
        list(validation.run(list(validation.jobs.values()), store=False))
        return validation.outcome()

    for seed in range(0, 400, 2):
        yield fitted(seed), fitted(seed + 1)


def false_winners():
    from xp.results.comparison import difference

    for name, pairs in [("simulated", simulated_pairs), ("reseeded", reseeded_pairs)]:
        calls = sum(difference(*pair).verdict != "cannot tell" for pair in pairs())
        what = f"`xp compare` calls a winner among 200 equal pairs, {name}"
        # A true rate of 5% gives 15 or fewer 19 times in 20.
        yield Row(what, f"{calls} ({calls / 200:.1%})", "", None, "about 5% or less", calls <= 15)


if __name__ == "__main__":
    if sys.argv[1:2] in (["xp"], ["autogluon"]):
        select(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for part in sys.argv[1:] or ["greedy", "false_winners"]:
                record("blending", list(globals()[part]()))
