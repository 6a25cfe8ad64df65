"""`xp score`."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from xp.api.arguments import Location, Rows, path_of
from xp.api.references import find_run, load_outcome, load_predictor
from xp.core import Array, Data, InputError, Report, Truth, as_columns, positions, progress, using
from xp.monitoring.reading import read_labelled
from xp.serving.scoring import ScoredRows
from xp.tracking.store import Store, StoredRun, open_store


@dataclass(frozen=True)
class ScoreResult:
    run_id: str
    name: str
    metric: str
    score: float
    standard_error: float
    rows: int
    cross_validated: float
    seen_rows: int = 0  # how many of the rows match one that the model trained on
    notes: list[str] = field(default_factory=list)


def score(
    reference: str, answers: Location | None = None, *, data: Rows | None = None
) -> ScoreResult:
    """Score a run's test predictions against their answers, or its model on labelled rows.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.
    answers : path, optional
        A file of the test rows' true labels, which are joined by id.
    data : path or DataFrame, optional
        In place of `answers`, rows to predict, with their labels as in training.

    Examples
    --------
    >>> result = xp.run("tabular-linear", folds=2)
    >>> (train,) = Path(".xp/samples").glob("*/train.csv")
    >>> scored = xp.score(result.name, data=train)
    >>> scored.seen_rows == scored.rows
    True
    """
    if (answers is None) == (data is None):
        raise InputError("Give either --answers FILE for the run's test rows, or --data FILE.")
    with open_store() as store, using(report=Report()) as context:
        run = find_run(store, reference)
        if answers is not None:
            scored = _test_rows(store, run, Path(answers))
            store.reopen(run).log(numbers={"test_score": scored.score})
        elif data is not None:
            scored = score_rows(store, reference, path_of(data))
    metric, notes = scored.metric.name, context.report.notes
    if data is not None and math.isnan(scored.score):
        raise InputError(f"These rows do not define {metric}: too few classes.")
    if seen := int(scored.is_seen.sum()):
        new = scored.without(scored.is_seen)
        rest = f" On the other {len(new.truth):,}, {metric} is {new.score:.5g}."
        said = f"{seen:,} rows match rows that the model trained on, which flatters the score."
        notes.append(said + rest * math.isfinite(new.score))
    figures = scored.score, scored.standard_error, len(scored.truth), run.numbers["score"]
    return ScoreResult(run.id, run.name, metric, *figures, seen, notes)


def score_rows(
    store: Store, reference: str, path: Path, *, only_new: bool = False, last_fold: bool = False
) -> ScoredRows:
    predictor = load_predictor(store, reference)
    predictor = predictor.as_last_fold() if last_fold else predictor
    with progress.bar("predicting"):
        data = read_labelled(predictor.task, path)
        profile = predictor.profile
        is_seen = profile.seen.among(predictor.task, data.rows) if profile else None
        if is_seen is None:
            is_seen = _among_scored(load_outcome(store, find_run(store, reference)).truth, data)
        return ScoredRows.of(predictor, data, is_seen, only_new=only_new)


def _among_scored(scored: Truth, data: Data) -> Array:
    """What is left where a model has no hashes: a row has the id and label of one it scored."""
    found = pd.Index(scored.ids.astype(str)).get_indexer(data.rows.index.astype(str))
    is_alike = (as_columns(scored.labels)[found] == as_columns(data.labels)).all(axis=1)
    return np.asarray((found >= 0) & is_alike)


def _test_rows(store: Store, run: StoredRun, answers: Path) -> ScoredRows:
    outcome = load_outcome(store, run)
    if outcome.test is None:
        raise InputError(f"{run.name} has no test predictions. Score labelled rows with --data.")
    ids = outcome.test.layout.index
    truth = outcome.task.read_answers(answers, outcome.test.layout)
    predictions = outcome.submitted()[positions(truth.ids, ids, "No test row has these ids")]
    positions(ids, truth.ids, f"{answers} has no answer for these ids")
    return ScoredRows(outcome.task.metric_, truth, predictions, np.zeros(len(truth), bool))
