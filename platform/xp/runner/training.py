"""Takes one model from its folds to test predictions and a predictor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xp.caching.digests import digest
from xp.config.recipe import Recipe
from xp.core import Array, Unlabelled, positions, progress, using
from xp.core.seeding import seed_globals
from xp.evaluation import plots
from xp.features import blocks, kinds
from xp.models.model import mean_importances
from xp.monitoring.profile import TrainingProfile
from xp.results.outcome import Outcome, TestPredictions
from xp.results.predictor import FittedFeatures, FoldEnsemble, FoldModel, Predictor
from xp.runner.budget import seconds_per_job
from xp.runner.likeness import likeness_to_test
from xp.runner.questions import question_block
from xp.runner.validation import FinishedFold, Validation
from xp.runner.workbench import Workbench
from xp.tasks.protocols import FormatsRequests
from xp.tasks.summaries import Exports, keep
from xp.usercode import sources
from xp.usercode.stored_code import with_code


def train(
    recipe: Recipe, bench: Workbench, deadline: float, on_fold: Callable[[FinishedFold], None]
) -> Outcome:
    code = sources.user_files(recipe.modules, built_in=False)
    validation = Validation(recipe, bench)
    # Now, so that a bad test row stops the run before any training.
    with bench.context(report=validation.report):
        described = _described_test(bench, validation)
    folds, refits = list(validation.jobs.values()), validation.refits
    with progress.bar(recipe.name):
        seconds = seconds_per_job(len(folds + refits), bench, deadline)
        jobs = [replace(job, seconds=seconds) for job in folds + refits]
        progress.show_progress(0, len(jobs))
        for done, finished in enumerate(validation.run(jobs), start=1):
            on_fold(finished)
            progress.show_progress(done, len(jobs))
    outcome, target = validation.outcome(), bench.task.target_
    outcome.digests, outcome.likeness = bench.digests, likeness_to_test(validation, *described)
    as_scored = FoldEnsemble(target, [validation.fold_model(job) for job in folds])
    with bench.context(report=outcome.report):
        final = [validation.fold_model(job) for job in refits]
        known: dict[str, FittedFeatures] = {}
        ensemble = FoldEnsemble(
            target, final or [_with_every_label(fold, bench, known) for fold in as_scored.folds]
        )
        if bench.data.test:
            stamps = [validation.steps[job.key].stamp for job in refits or folds]
            outcome.test = _predict_test(ensemble, stamps, bench.data.test, bench)
    rows = bench.data.test.rows if bench.data.test else bench.data.rows
    example = target.example(rows)
    if isinstance(bench.task, FormatsRequests):
        example = bench.task.raw_example(example).set_axis(example.index)
    models = with_code(as_scored, code), with_code(ensemble, code)
    parts = bench.task, *models, outcome.decision, example, sources.imports_of(code)
    profile = TrainingProfile.of(bench.task, bench.data, bench.scored, outcome.decided)
    outcome.load_predictor = partial(Predictor, *parts, profile=profile)
    if isinstance(target, Exports):
        outcome.export = partial(target.export, ensemble.folds[0].model)
    if shares := mean_importances([fold.model for fold in as_scored.folds]):
        picture = plots.bars("Importance", shares)
        outcome.report.files[plots.file_name("importances", picture)] = picture
    return outcome


def _described_test(bench: Workbench, validation: Validation) -> tuple[Array, dict[str, Any]]:
    """Give every test row its label-free features. Returns the first batch's rows and blocks."""
    if not (test := bench.data.test) or not (sets := validation.label_free.fitted):
        return np.arange(len(test.rows) if test else 0), {}
    first = None
    for chosen in bench.task.target_.batches(test.rows):
        batch = bench.unlabelled(test.rows.iloc[chosen])
        transform = partial(_transform_test, bench, bench.key_of(batch))
        described = {n: transform(n, fitted, batch) for n, fitted in sets.items()}
        first = first or (chosen, described)
    return first or (np.arange(0), {})


def _with_every_label(
    fold: FoldModel, bench: Workbench, known: dict[str, FittedFeatures]
) -> FoldModel:
    """New rows have no label to leak, so cross-fitted sets may describe them from all labels."""
    data, features = bench.data, dict(fold.features)
    for name, fitted in fold.features.items():
        if kinds.needs_cross_fitting(fitted.transformer):
            seed_globals(bench.options.seed)
            relearn = partial(kinds.relearn, fitted.transformer, blocks.own(data.rows), bench.y)
            with using(groups=data.groups, times=data.times):
                key = digest(fitted.stamp, "every label", bench.y)
                step = bench.cache.remember(key, f"features.{name}, every label", relearn)
            # Folds often relearn the very same, which then describes new rows only once.
            relearnt = FittedFeatures(step.value, step.stamp)
            features[name] = known.setdefault(digest(name, step.value), relearnt)
    return FoldModel(features, fold.model)


def _transform_test(
    bench: Workbench, rows_key: str, name: str, fitted: FittedFeatures, rows: pd.DataFrame
) -> Any:
    make = partial(blocks.transform, name, fitted.transformer, rows)
    if getattr(fitted.transformer, "is_instant", False):
        block = make()
    else:
        key = digest(fitted.stamp, rows_key)
        block = bench.cache.remember(key, f"features.{name}, test rows", make).value
    question_block(name, fitted.transformer, block, "test")
    return block


def _predict_test(
    ensemble: FoldEnsemble, stamps: list[str], test: Unlabelled, bench: Workbench
) -> TestPredictions:
    def scores(rows: pd.DataFrame) -> Array:
        rows = bench.unlabelled(rows)
        return ensemble(rows, partial(_transform_test, bench, bench.key_of(rows)))

    features = [fitted.stamp for fold in ensemble.folds for fitted in fold.features.values()]
    key = digest(stamps, features, bench.test_key)
    predict = partial(keep, ensemble.target, scores, test.rows)
    values = bench.cache.remember(key, "model, test rows", predict).value
    order = positions(test.layout.index, test.rows.index, "No test row has these ids")
    return TestPredictions(test.layout, values[order], str(bench.test_fingerprint))
