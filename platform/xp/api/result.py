"""A run as a notebook uses it, and `xp.load`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import pandas as pd

from xp.api.display import Tabulated
from xp.api.references import find_run, load_outcome
from xp.core import Array, InputError, Report, progress, using
from xp.io.frames import as_pandas
from xp.io.typed_files import INDEX
from xp.models.model import mean_importances
from xp.monitoring.drift import gross_drift
from xp.monitoring.profile import described
from xp.results.outcome import Outcome
from xp.results.predictor import Predictor
from xp.runner.publishing import RunResult
from xp.tracking.store import open_store


@dataclass(frozen=True)
class Result(RunResult, Tabulated):
    """A run's scores. Its predictions and its model are read from the store when first used."""

    @classmethod
    def of(cls, result: RunResult) -> Self:
        return cls(**{each.name: getattr(result, each.name) for each in fields(result)})

    @property
    def out_of_fold(self) -> pd.DataFrame:
        """The prediction for each scored training row, by id."""
        outcome = self._outcome
        return self._frame(outcome.decided, self._ids(outcome.truth.ids))

    @property
    def folds(self) -> pd.Series:
        """The fold that each row of `out_of_fold` was predicted in."""
        return pd.Series(self._outcome.folds, self._ids(self._outcome.truth.ids), name="fold")

    @property
    def test_predictions(self) -> pd.DataFrame:
        """The prediction for each test row, by id."""
        if (test := self._outcome.test) is None:
            raise InputError(f"{self.name} had no test rows. Use predict(frame).")
        return self._frame(self._outcome.submitted(), self._ids(test.layout.index))

    @property
    def importances(self) -> pd.DataFrame:
        """Each feature's share as the fold models see it, the greatest first.

        It has no rows for a model that reports none. A blend's is the mean of its members'.
        """
        models = [fold.model for fold in self._predictor.fold_models()]
        shares = pd.Series(mean_importances(models), dtype=float, name="importance")
        shares = (shares / shares.sum()).sort_values(ascending=False, kind="stable")
        return shares.rename_axis("feature").to_frame()

    def predict(self, frame: Any, *, tables: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Predict rows as a registered model would, and say if they hold what training hardly had.

        Parameters
        ----------
        frame : DataFrame
            Rows in the form of the test rows, from pandas or polars. The answer is indexed by
            their id column, or without one as they are.
        tables : dict, optional
            Newer side tables by name, as frames or files, in place of those that the model holds.
        """
        predictor, raw = self._predictor, as_pandas(frame)
        if tables:
            if not hasattr(predictor.task, "with_tables"):
                raise InputError(f"{type(predictor.task).__name__} has no side tables.")
            predictor = replace(predictor, task=predictor.task.with_tables(tables))
        index = frame.index if isinstance(frame, pd.DataFrame) else raw.index
        has_ids = predictor.id_column in raw.columns
        if predictor.id_column == INDEX and not has_ids:  # training took its ids from there too
            raw = raw.assign(**{INDEX: index})
        with using(report=(report := Report())):
            predictions = predictor.predict(rows := predictor.rows_of(raw))
        for note in [
            *report.notes,
            *gross_drift(predictor.profile, described(predictor.task, rows)),
        ]:
            progress.say(note)
        return self._frame(predictions, self._ids(rows.index) if has_ids else index)

    def to_frame(self) -> pd.DataFrame:
        scores = {self.metric: self.score, "standard error": self.standard_error}
        about = {"folds": self.fold_scores, "seconds": self.seconds, "submission": self.submission}
        return pd.DataFrame([{"run": self.name} | scores | about])

    @cached_property
    def _outcome(self) -> Outcome:
        with open_store() as store:
            return load_outcome(store, store.get(self.run_id))

    @cached_property
    def _predictor(self) -> Predictor:
        with open_store() as store:
            return load_outcome(store, store.get(self.run_id)).predictor

    def _frame(self, predictions: Array, index: pd.Index) -> pd.DataFrame:
        """The answers of a registered model. Labels come with the probabilities behind them."""
        task = self._outcome.task
        answers = task.present(predictions)
        if task.metric_.needs == "labels":
            answers = answers.join(
                pd.DataFrame(predictions, columns=task.target_.columns).add_prefix("predicted ")
            )
        return answers.set_axis(index)

    def _ids(self, ids: pd.Index) -> pd.Index:
        """Whole numbers as integers, so that they join with a frame that pandas has read."""
        name = getattr(self._outcome.task, "id_column_", None) or ids.name
        ids = ids.rename(None if name == INDEX else name)
        is_whole = ids.astype(str).str.fullmatch(r"0|-?[1-9][0-9]{0,17}").all()
        return ids.astype("int64") if is_whole else ids


def load(reference: str) -> Result:
    """Get the result of an earlier run or of a registered version.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.

    Examples
    --------
    >>> result = xp.load(xp.run("tabular-linear", folds=2).name)
    >>> result.out_of_fold.shape, result.test_predictions.shape
    ((456, 1), (113, 1))
    """
    with open_store() as store:
        run = find_run(store, reference)
        outcome = load_outcome(store, run)
        submission, results = (
            store.download_if_any(run.id, name) for name in ("submission.csv", "results.json")
        )
        extra = json.loads(results.read_bytes()) if results else {}
    result = Result(
        run.id,
        run.name,
        outcome.task.metric_.name,
        run.numbers["score"],
        run.numbers["standard_error"],
        outcome.fold_scores,
        submission if submission and submission.exists() else None,  # a download is gone by now
        run.numbers["seconds"],
        sample=run.is_sample,
        notes=run.notes,
        extra=extra,
    )
    vars(result)["_outcome"] = outcome
    return result
