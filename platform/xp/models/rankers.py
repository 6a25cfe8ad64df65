"""Models of graded labels: any regressor as it is, any classifier, and LightGBM's rankers."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier

from xp.core import Array, InputError, current, learnt, take, using
from xp.features.blocks import Blocks
from xp.models.boosting import LightGBM
from xp.models.model import AnyEstimator, Model

_RANKING_OBJECTIVES = ("lambdarank", "rank_xendcg")


class LambdaRank(LightGBM):
    """LightGBM trained on the order inside each group, with the labels themselves as gains."""

    objective = "lambdarank"
    gains_: Array = learnt()

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        context = current()
        if context.groups is None or context.augmented is not None:
            raise InputError(f"{self.objective} needs a group for every training row.")
        together = np.argsort(context.groups, kind="stable")  # LightGBM takes groups as runs
        self.gains_, grades = np.unique(y, return_inverse=True)
        with using(groups=context.groups[together], times=take(context.times, together)):
            X, weights = Blocks.of(X)[together], take(sample_weight, together)
            return super().fit(X, grades[together].astype(np.float64), weights)

    def settings(self) -> dict[str, Any]:
        longest = int(_group_sizes().max())
        return {"label_gain": self.gains_.tolist(), "eval_at": [longest]} | super().settings()

    def dataset_fields(self, y: Array, weights: Array | None) -> dict[str, Any]:
        return super().dataset_fields(y, weights) | {"group": _group_sizes()}

    def _watched(self, objective: Any, loss: str, held_out: int) -> list[str]:
        return []  # its scores are on no scale that a loss of values could judge


class ExpectedGain(Model):
    """A classifier of grades, whose score is the gain that it expects."""

    classifier: AnyEstimator
    gains_: Array = learnt()

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        self.gains_, grades = np.unique(y, return_inverse=True)
        self.classifier.fit(X, grades, sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        if hasattr(self.classifier, "predict_proba"):
            return np.asarray(self.classifier.predict_proba(X) @ self.gains_)
        return np.asarray(self.gains_[self.classifier.predict(X)])


def as_ranker(model: Any) -> Any:
    if type(model) is LightGBM and model.objective in _RANKING_OBJECTIVES:
        return LambdaRank(**model.get_params())
    estimator = model.estimator if isinstance(model, AnyEstimator) else None
    if hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator):
        return ExpectedGain(model)
    return model


def _group_sizes() -> Array:
    return np.unique(np.asarray(current().groups), return_counts=True)[1]
