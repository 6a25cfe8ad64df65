"""Predicts scored rows again, each with the models of the fold that held it out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, InputError, PredictFunction, positions, using
from xp.core.data import without_labels
from xp.ensemble.readings import JoinedTasks
from xp.results.outcome import Outcome
from xp.results.predictor import FoldEnsemble, FoldModel

Alter = Callable[[FoldModel], FoldModel]


@dataclass(frozen=True)
class Lineage:
    """A run, and if it is a blend its members, whose folds may differ from its own."""

    outcome: Outcome
    members: list["Lineage"]

    def readers(self) -> dict[str, Outcome]:
        """One run for each way in which the data was read."""
        own = {self.outcome.fingerprint: self.outcome}
        return {key: run for each in self.members for key, run in each.readers().items()} | own

    def held_out(self, alter: Alter = lambda fold: fold) -> PredictFunction:
        """Rows go to their fold by id, and an id may repeat. Repeated folds give the first."""
        return self._as_in_a_run(self._routed(self.outcome.predictor.predict_held_out, alter))

    def new(self) -> PredictFunction:
        """The models of the submission."""
        return self._as_in_a_run(self.outcome.predictor.predict_new)

    def _as_in_a_run(self, predict: PredictFunction) -> PredictFunction:
        task = self.outcome.predictor.task
        if isinstance(task, JoinedTasks):
            raise InputError(
                f"The members of {self.outcome.name} read the data in different ways, so a column "
                "cannot be changed for all of them at once. Ask about each member."
            )

        def scores(rows: pd.DataFrame) -> Array:
            with using(resources=getattr(task, "resources_", None)):
                return predict(without_labels(rows, getattr(task, "label_columns", ())))

        return scores

    def _routed(self, predict: Any, alter: Alter) -> Any:
        if isinstance(predict, FoldEnsemble):
            seeds, count = len(self.outcome.seed_scores) or 1, len(np.unique(self.outcome.folds))
            folds = [alter(fold) for fold in predict.folds[: count * seeds]]
            parts = [replace(predict, folds=folds[n * seeds :][:seeds]) for n in range(count)]
            numbers = np.unique(self.outcome.folds, return_inverse=True)[1]
            return _ByFold(self.outcome.truth.ids, numbers, parts)
        if len(getattr(predict, "members", ())) == len(self.members) > 0:
            pairs = zip(self.members, predict.members, strict=True)
            return replace(predict, members=[p and each._routed(p, alter) for each, p in pairs])
        if hasattr(predict, "predict"):  # it puts the user's stored code in place
            return replace(predict, predict=self._routed(predict.predict, alter))
        raise InputError(f"The members of {self.outcome.name} are no longer in the store.")


@dataclass(frozen=True)
class _ByFold:
    ids: pd.Index
    numbers: Array
    parts: list[FoldEnsemble]

    def __call__(self, rows: pd.DataFrame) -> Array:
        numbers = self.numbers[positions(rows.index, self.ids, "These rows were not scored")]
        chosen = {number: np.flatnonzero(numbers == number) for number in np.unique(numbers)}
        scores = np.concatenate([self.parts[n](rows.iloc[each]) for n, each in chosen.items()])
        return np.asarray(scores[np.argsort(np.concatenate(list(chosen.values())))])
