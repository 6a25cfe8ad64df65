"""Takes one model from its folds to test predictions and a predictor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xp import plots, progress, sources
from xp.arrays import Array
from xp.caching.digests import digest
from xp.context import using
from xp.data import Unlabelled, positions
from xp.experiments.recipe import Recipe
from xp.features import blocks, kinds
from xp.models.model import mean_importances
from xp.running.budget import seconds_per_job
from xp.running.fold_job import seed_globals
from xp.running.outcome import Outcome, TestPredictions
from xp.running.scorers import Ensemble, FittedFeatures, FoldModel, Predictor
from xp.running.stored_code import with_code
from xp.running.validation import FinishedFold, Validation
from xp.running.workbench import Workbench


def train(recipe: Recipe, bench: Workbench, on_fold: Callable[[FinishedFold], None]) -> Outcome:
    code = sources.user_files(recipe.modules, built_in=False)
    validation = Validation(recipe, bench)
    # Now, so that a bad test row stops the run before any training.
    if bench.data.test and validation.fitted_once:
        with using(report=validation.report, seed=recipe.run.seed, resources=bench.data.resources):
            for chosen in bench.task.target_.batches(bench.data.test.rows):
                batch = bench.data.test.rows.iloc[chosen]
                rows_key = bench.key_of(batch)
                for name, fitted in validation.fitted_once.items():
                    _describe_test(bench, rows_key, name, fitted, batch)
    folds, refits = list(validation.jobs.values()), []
    if bench.splits[0].withholds_rows if recipe.run.refit is None else recipe.run.refit:
        everything = np.arange(len(bench.y))
        refits = [
            validation.job("refit", everything, everything[:0], seed)
            for seed in range(recipe.run.seeds)
        ]
    with progress.bar(recipe.name) as advance:
        seconds = seconds_per_job(len(folds + refits), bench)
        jobs = [replace(job, seconds=seconds) for job in folds + refits]
        advance(0, len(jobs))
        for done, finished in enumerate(validation.run(jobs), start=1):
            on_fold(finished)
            advance(done, len(jobs))
    outcome, target = validation.outcome(), bench.task.target_
    as_scored = Ensemble(target, [validation.fold_model(job) for job in folds])
    with using(report=outcome.report, seed=recipe.run.seed, resources=bench.data.resources):
        final = [validation.fold_model(job) for job in refits]
        scorer = Ensemble(
            target, final or [_with_every_label(fold, bench) for fold in as_scored.folds]
        )
        if bench.data.test:
            stamps = [validation.steps[job.key].stamp for job in refits or folds]
            outcome.test = _predict_test(scorer, stamps, bench.data.test, bench)
    rows = bench.data.test.rows if bench.data.test else bench.data.rows
    example = target.example(rows)
    raw = bench.task.raw_example(example).set_axis(example.index)
    scorers = with_code(as_scored, code), with_code(scorer, code)
    imports = frozenset(name for text in code.values() for name in sources.imports_in(text, ""))
    outcome.load_predictor = partial(
        Predictor, bench.task, *scorers, outcome.decision, raw, imports
    )
    outcome.export = partial(target.export, scorer.folds[0].model)
    if shares := mean_importances([fold.model for fold in as_scored.folds]):
        outcome.report.files["plots/importances.png"] = plots.bars("Importance", shares)
    return outcome


def _with_every_label(fold: FoldModel, bench: Workbench) -> FoldModel:
    """New rows have no label to leak, so cross-fitted sets may describe them from all labels."""
    data, features = bench.data, dict(fold.features)
    for name, fitted in fold.features.items():
        if kinds.needs_cross_fitting(fitted.transformer):
            seed_globals(bench.options.seed)
            relearn = partial(kinds.relearn, fitted.transformer, blocks.own(data.rows), bench.y)
            with using(groups=data.groups, times=data.times):
                key = digest(fitted.stamp, "every label", bench.y)
                step = bench.cache.remember(key, f"features.{name}, every label", relearn)
            features[name] = FittedFeatures(step.value, step.stamp)
    return FoldModel(features, fold.model)


def _describe_test(
    bench: Workbench, rows_key: str, name: str, fitted: FittedFeatures, rows: pd.DataFrame
) -> Any:
    make = partial(blocks.transform, name, fitted.transformer, rows)
    if getattr(fitted.transformer, "is_instant", False):
        return make()
    key = digest(fitted.stamp, rows_key)
    return bench.cache.remember(key, f"features.{name}, test rows", make).value


def _predict_test(
    scorer: Ensemble, stamps: list[str], test: Unlabelled, bench: Workbench
) -> TestPredictions:
    def scores(rows: pd.DataFrame) -> Array:
        return scorer(rows, partial(_describe_test, bench, bench.key_of(rows)))

    features = [fitted.stamp for fold in scorer.folds for fitted in fold.features.values()]
    key = digest(stamps, features, bench.test_key)
    predict = partial(scorer.target.keep, scores, test.rows)
    values = bench.cache.remember(key, "model, test rows", predict).value
    order = positions(test.layout.index, test.rows.index, "No test row has these ids")
    return TestPredictions(test.layout, values[order], str(bench.test_fingerprint))
