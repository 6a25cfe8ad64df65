"""scikit-learn's scorers by name. Their sign is kept, so more is always better."""

import inspect
import warnings
from typing import Any, Self

import numpy as np

from xp.core import Array, InputError, Truth
from xp.evaluation.base import Metric, Needs, predicted_class, weights_for

_LEAST_VALUES = {  # a model may predict less than these scorers take
    "neg_mean_squared_log_error": 0.0,
    "neg_root_mean_squared_log_error": 0.0,
    "neg_mean_poisson_deviance": 1e-9,
    "neg_mean_gamma_deviance": 1e-9,
}


def scorer_names() -> list[str]:
    from sklearn.metrics import get_scorer_names

    return list(get_scorer_names())


class SklearnScorer(Metric):
    """It holds only the name, so that a task with it is stored without a pickle."""

    @classmethod
    def named(cls, name: str) -> Self:
        scorer = _sklearn_scorer(name)
        is_of_values = scorer._score_func.__module__.endswith("regression")
        needs: Needs = "values" if is_of_values else "labels"
        return cls(name, True, needs if scorer._response_method == "predict" else "probabilities")

    def __call__(self, truth: Truth, predictions: Array) -> float:
        scorer, classes = _sklearn_scorer(self.name), np.arange(max(2, predictions.shape[1]))
        options = scorer._kwargs | weights_for(scorer._score_func, self.name, truth)
        is_of_probabilities = self.needs == "probabilities"
        if is_of_probabilities and "labels" in inspect.signature(scorer._score_func).parameters:
            options["labels"] = classes
        try:
            with warnings.catch_warnings(action="ignore"):  # of classes that these rows lack
                score = scorer._score_func(truth.labels, self._given(truth, predictions), **options)
        except ValueError as error:
            if self.needs != "values" and not np.array_equal(np.unique(truth.labels), classes):
                return np.nan
            raise InputError(f"The metric {self.name} cannot score this: {error}") from error
        return float(scorer._sign * score)

    def _given(self, truth: Truth, predictions: Array) -> Array:
        if self.needs == "labels":
            return predictions > 0.5 if truth.labels.ndim > 1 else predicted_class(predictions)
        predictions = np.maximum(predictions, _LEAST_VALUES.get(self.name, -np.inf))
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions


def scores_label_sets(metric: Metric) -> bool:
    """Whether, as `f1_micro`, it takes several columns of two classes as one set for each row."""
    kind, _, average = metric.name.partition("_")
    is_averaged = average in ("micro", "macro", "weighted", "samples")
    return is_averaged and kind in ("f1", "jaccard", "precision", "recall")


def _sklearn_scorer(name: str) -> Any:
    from sklearn.metrics import get_scorer

    return get_scorer(name)
