"""The target of classification."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax

from xp.core import Array, InputError, Truth, limits, unknown
from xp.evaluation import plots
from xp.evaluation.class_metrics import best_classes
from xp.evaluation.metrics import Metric, predicted_class
from xp.models.own_classifier import as_classifier
from xp.tasks import decisions
from xp.tasks.target import Rule, Target


class Classes(Target):
    """Labels are positions in `names`, and predictions one probability for each name.

    Two classes share one column: the probability of the second, the positive one.

    Parameters
    ----------
    names : list of str
        The classes. `Classes.of(labels)` finds and sorts them.

    Examples
    --------
    >>> xp.Classes.of(["yes", "no", "yes"]).encode(["no", "yes"])
    array([0, 1])
    """

    weighs = False  # a stored run that chose the likeliest of many classes goes on doing so

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names[1:] if len(names) == 2 else names)
        self.names = list(names)
        self.weighs = True

    @classmethod
    def of(cls, texts: Iterable[str], positive: str | None = None) -> Self:
        """The classes in sorted order, as numbers if they all are, with `positive` last."""
        names = sorted(set(texts))
        if len(names) < 2:
            raise InputError(f"Every label is {''.join(names)!r}: there is nothing to learn.")
        limits.check(len(names), limits.CLASSES, "classes", "The target")
        if not pd.to_numeric(pd.Series(names), errors="coerce").isna().any():
            names.sort(key=float)
        if positive is not None:
            if positive not in names:
                raise unknown("positive label", positive, names)
            if len(names) > 2:
                raise InputError(f"`positive` needs two classes, and there are {len(names)}.")
            names.sort(key=lambda name: name == positive)
        return cls(names)

    def encode(self, texts: Iterable[str]) -> Array:
        """Positions in `names`; -1 for a class that training never saw."""
        return np.asarray(pd.Index(self.names).get_indexer(pd.Index(texts)), dtype=np.int64)

    def decode(self, probabilities: Array) -> Array:
        return np.asarray(np.array(self.names, dtype=object)[predicted_class(probabilities)])

    def for_every_class(self, probabilities: Array) -> Array:
        return np.c_[1 - probabilities, probabilities] if len(self.names) == 2 else probabilities

    def strata(self, labels: Array) -> Array:
        return labels

    def adapt(self, model: Any) -> Any:
        return as_classifier(model)

    def scores(self, model: Any, X: Any) -> Array:
        """Probabilities in the columns of `names`, whichever classes the model was shown."""
        if not hasattr(model, "classes_"):
            raise InputError(f"The target has classes, but the model is no classifier: {model}.")
        if hasattr(model, "predict_proba"):
            known = model.predict_proba(X)
        elif hasattr(model, "decision_function"):
            margins = model.decision_function(X)
            known = softmax(np.c_[0 * margins, margins] if margins.ndim == 1 else margins, axis=1)
        else:
            known = model.predict(X)[:, None] == model.classes_
        aligned = np.zeros((len(known), len(self.names)))
        aligned[:, model.classes_] = known
        return aligned[:, -len(self.columns) :]

    def decision(self, truth: Truth, predictions: Array, metric: Metric) -> Rule | None:
        if not decisions.gains_by_a_rule(metric):
            return None
        if len(self.names) == 2:
            return decisions.best_threshold(truth, predictions, metric)
        return decisions.best_class_weights(truth, predictions, metric) if self.weighs else None

    def answers(self, predictions: Array, metric: Metric) -> Array | None:
        if not metric.top:
            return self.decode(predictions) if metric.needs == "labels" else None
        best = np.array(self.names, dtype=object)[best_classes(predictions, metric.top)]
        return np.array([" ".join(names) for names in best], dtype=object)

    def plots(self, truth: Truth, predictions: Array) -> dict[str, bytes]:
        chosen, binary = predicted_class(predictions), len(self.names) == 2
        happened = truth.labels == (1 if binary else chosen)
        return {
            "confusion": plots.confusion(truth.labels, chosen, self.names),
            "calibration": plots.calibration(happened, predictions.max(axis=1)),
        }
