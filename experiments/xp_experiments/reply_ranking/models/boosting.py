"""The boosting model."""

from typing import Any, Self

import numpy as np
from sklearn.base import clone

import xp
from xp_experiments.reply_ranking.task import GRADES


class GoodAndBad(xp.Model):
    """Two binary models, good or not and bad or not. The score is P(good) - P(bad).

    Parameters
    ----------
    booster : LightGBM
        The model that each of the two is a copy of.
    """

    booster: xp.LightGBM
    boosters_: dict[str, xp.LightGBM] = xp.learnt()

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        self.boosters_, report = {}, xp.current().report
        for grade in ("good", "bad"):
            earlier = {*report.curves, *report.numbers}
            is_grade = y == GRADES.index(grade)
            self.boosters_[grade] = clone(self.booster).fit(X, is_grade, sample_weight)
            for logged in (report.curves, report.numbers):
                _prefix_new(logged, earlier, grade)
        return self

    def predict(self, X: Any) -> xp.Array:
        good, bad = (each.predict_proba(X) @ each.classes_ for each in self.boosters_.values())
        return np.asarray(good - bad)

    def importances(self) -> dict[str, float]:
        return xp.mean_importances(self.boosters_.values())


def _prefix_new(logged: dict[str, Any], earlier: set[str], prefix: str) -> None:
    """Both boosters report under the same names."""
    for name in sorted(logged.keys() - earlier):
        logged[f"{prefix}_{name}"] = logged.pop(name)
