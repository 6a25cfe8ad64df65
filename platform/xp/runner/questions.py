"""What a run says about features and results that look wrong."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, Report, current, listed, positions
from xp.evaluation import bootstrap
from xp.results.outcome import Likeness, Outcome
from xp.tasks.summaries import Summarises
from xp.usercode import sources
from xp.usercode.inputs import states

# Not Parquet or Feather, which Arrow opens unseen by Python.
_TABLE = re.compile(r"(?i)\.(csv|tsv|txt|jsonl?|xlsx?|arff|zip|npy|npz)(\.(gz|bz2|xz|zst))?$")
_NOT_INPUT = re.compile(r"(?i)\.|answers|solution|readme|licen[sc]e|submission\.|.*description")
_ROWS_SCREENED = 50
_FEWEST_ROWS = 20
_SHUFFLES, _ROWS_SHUFFLED = 30, 5_000
_MOST_UNMATCHED = 0.4  # of the test rows
_FEWEST_EFFECTIVE_ROWS = 30
_RESAMPLES = 40
_LIMIT = "That cannot see whether like rows have other labels there."


class Remark(str):
    """A note on one run's result, which says nothing about a blend that has it as a member."""


def question_folder(folder: Path, report: Report) -> None:
    """Name the tables in the folder that neither the task nor a feature set opened."""
    opened = {path.resolve() for path in states.paths(report.reads, states.FILE)}
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    tables = (
        path for path in files if _TABLE.search(path.name) and not _NOT_INPUT.match(path.name)
    )
    if unread := [path.name for path in tables if path.resolve() not in opened]:
        report.note(Remark(f"Nothing read {listed(unread)} in {folder}."))


def question_block(name: str, transformer: Any, block: Any, rows: str) -> None:
    """Say which columns are all missing in these rows, or constant in the training rows."""
    is_dense = isinstance(block, pd.DataFrame | np.ndarray) and block.ndim == 2
    if (
        not is_dense
        or len(block) < _FEWEST_ROWS
        or sources.is_built_in(type(transformer).__module__)
    ):
        return
    frame = pd.DataFrame(block, copy=False)
    head = frame.iloc[:_ROWS_SCREENED]
    missing, constant = [], []
    for place in np.flatnonzero(head.isna().all()):
        if frame.iloc[:, place].isna().all():
            missing.append(frame.columns[place])
    if rows == "training" and not (frame.dtypes == np.dtype(object)).any():
        for place in np.flatnonzero((head == head.iloc[0]).all()):
            if (frame.iloc[:, place] == frame.iloc[0, place]).all():
                constant.append(frame.columns[place])
    if missing:
        said = f"In the feature set {name}, all {rows} rows lack {listed(map(repr, missing))}."
        current().report.note(f"{said} If it comes from a join, check the types of the keys.")
    # A transformer from a library often gives a few, such as the indicator of a rare category.
    is_library = type(transformer).__module__.startswith("sklearn.")
    if constant and (not is_library or len(constant) == frame.shape[1]):
        said = f"In the feature set {name}, {listed(map(repr, constant))} is constant in training."
        current().report.note(said)


def question_outcome(outcome: Outcome) -> None:
    """Add notes on a result that tells nothing, and the estimate for drifting test rows."""
    if isinstance(outcome.task.target_, Summarises) or np.isnan(outcome.score):
        return

    def note(text: str) -> None:
        outcome.report.note(Remark(text))

    predictions = outcome.out_of_fold
    by_fold = (predictions[outcome.folds == number] for number in np.unique(outcome.folds))
    if all(len(each) > 1 and _are_alike(each) for each in by_fold):
        note("Every prediction is the same within a fold: the model learnt nothing from the rows.")
    elif _is_at_chance(outcome):
        note("The score is at chance: predictions that are dealt to other rows score as well.")
    if outcome.test and len(outcome.test.values) > 1:
        if _are_alike(outcome.test.values):
            note("Every test row has the same prediction.")
        elif len(outcome.test.values) >= _FEWEST_ROWS and _has_one_label(outcome):
            note("Every test row is given the same label.")
    if outcome.likeness:
        _estimate_under_drift(outcome, outcome.likeness)


def _are_alike(predictions: Array) -> bool:
    return bool((predictions == predictions[0]).all())


def _has_one_label(outcome: Outcome) -> bool:
    decode = getattr(outcome.task.target_, "decode", None)
    if decode is None or outcome.task.metric_.needs != "labels":
        return False
    return len(pd.unique(np.ravel(decode(outcome.submitted())))) == 1


def _is_at_chance(outcome: Outcome) -> bool:
    """A permutation test within each fold. Groups that share a label count as one row."""
    rng, metric = np.random.default_rng(0), outcome.task.metric_
    rows = np.arange(len(outcome.truth))
    if len(rows) > _ROWS_SHUFFLED:  # a clear gain shows in a few rows already
        groups = rows if outcome.truth.groups is None else outcome.truth.groups
        share = pd.util.hash_array(groups) / 2.0**64
        if _gain_in_spreads(outcome, rows[share < _ROWS_SHUFFLED / len(rows)], rng)[0] > 10:
            return False
    spreads, gain = _gain_in_spreads(outcome, rows, rng)
    is_mean_of_errors = metric.needs == "values" or metric.name == "log_loss"
    # The standard error of a loss is mostly the labels' own spread, which chance has too.
    is_within_error = not is_mean_of_errors and gain < 2 * outcome.standard_error
    return bool(spreads < 2.5 or is_within_error)


def _gain_in_spreads(
    outcome: Outcome, rows: Array, rng: np.random.Generator
) -> tuple[float, float]:
    """How far the score lies above those of shuffled predictions, in their spreads and as is."""
    metric, rows = outcome.task.metric_, rows[np.argsort(outcome.folds[rows], kind="stable")]
    if len(rows) < 2:
        return 0.0, 0.0
    truth, predictions, folds = outcome.truth.take(rows), outcome.decided[rows], outcome.folds[rows]
    count = _SHUFFLES if len(rows) < 20 * _ROWS_SHUFFLED else 8
    shuffles = (np.argsort(folds + rng.random(len(rows))) for _ in range(count))
    scores = [metric(truth, predictions[order]) for order in shuffles]
    gain = metric.sign * (metric(truth, predictions) - np.mean(scores))
    return float(gain / max(float(np.std(scores)), 1e-12)), float(gain)


def _estimate_under_drift(outcome: Outcome, likeness: Likeness) -> None:
    metric, weights = outcome.task.metric_, likeness.weights.to_numpy()
    causes = listed(map(repr, likeness.causes))
    said = (
        f"The test rows drift in a way that no folds mirror (AUC {likeness.auc:.2f}, by {causes})."
    )
    outcome.extra["drift"] = {"auc": likeness.auc}
    effective = weights.sum() ** 2 / np.square(weights).sum()
    estimate = error = np.nan
    if likeness.unmatched <= _MOST_UNMATCHED and effective >= _FEWEST_EFFECTIVE_ROWS:
        rows = positions(likeness.weights.index, outcome.truth.ids, "No scored row has these ids")
        truth, rng = outcome.truth.take(rows), np.random.default_rng(0)
        score = metric.resampled(truth, outcome.decided[rows])

        def weighted(counts: Array) -> float:  # any metric can take whole numbers of rows
            edges = np.cumsum(counts * weights) * (4 * len(rows) / (counts @ weights))
            return score(np.diff(np.floor(edges + rng.random()), prepend=0).astype(np.int64))

        every = np.ones(len(rows), dtype=np.int64)
        estimate = outcome.score + weighted(every) - score(every)
        error = float(np.nanstd([weighted(each) for each in bootstrap.draws(truth, _RESAMPLES)]))
    if np.isnan(estimate):
        cause = "Too few scored rows resemble them, so there can be no estimate of their score"
        outcome.report.note(Remark(f"{said} {cause}, and it may be far from this one."))
    else:
        error = max(error, outcome.standard_error)
        outcome.extra["drift"] |= {"weighted_score": estimate, "standard_error": error}
        weighted_score = f"{metric.name} is {estimate:.4g} ± {error:.2g}"
        outcome.report.note(Remark(f"{said} Weighted towards them, {weighted_score}. {_LIMIT}"))
