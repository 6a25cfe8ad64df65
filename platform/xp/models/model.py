"""The base of models that take blocks, and the wrapper that lets any estimator take them."""

from collections import Counter
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import has_fit_parameter

from xp.core import Array, Component, InputError, current, is_classification, learnt
from xp.features.blocks import Blocks
from xp.features.kinds import FeatureSet, nested
from xp.features.matrices import FilledMatrix


class Model(Component):
    """An estimator that is handed `xp.Blocks`. Integer `y` means classes, float `y` values."""

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        raise NotImplementedError

    def importances(self) -> dict[str, float]:
        """How much each column mattered, by name."""
        return {}

    def suits(self, rows: int) -> bool:
        """Whether a blend should have it as a member, given so many training rows."""
        return True


def mean_importances(models: Collection[Model]) -> dict[str, float]:
    """Average several models' importances by column name.

    Parameters
    ----------
    models : list of Model
        Fitted models.
    """
    totals: Counter[str] = Counter()
    for model in models:
        totals.update(model.importances())
    return {name: total / len(models) for name, total in totals.items()}


def _estimator_has(method: str) -> Any:
    return available_if(lambda self: hasattr(self.estimator_, method))


class AnyEstimator(Model):
    """Gives a third-party estimator the input that it can take.

    One that picks or encodes columns itself gets a frame; any other gets finite numbers.
    """

    estimator: Any
    estimator_: Any = learnt()
    matrix_: FilledMatrix | None = learnt()

    def fit(self, X: Blocks, y: Array, sample_weight: Array | None = None) -> Self:
        self.estimator_ = clone(self.estimator, safe=False)
        is_sklearn = hasattr(self.estimator_, "__sklearn_tags__")
        if is_sklearn and is_classifier(self.estimator_) and not is_classification(y):
            raise InputError(f"The target has numbers, but {self.estimator} is a classifier.")
        if is_classification(y) and y.ndim == 1 and len(np.unique(y)) == 1:
            self.estimator_ = DummyClassifier()  # most classifiers refuse a single class
        takes_sparse = is_sklearn and get_tags(self.estimator_).input_tags.sparse
        wants_frame = any(map(_picks_columns, nested(self.estimator_)))
        self.matrix_ = None if wants_frame else FilledMatrix(X, keep_sparse=takes_sparse)
        self.estimator_.fit(self._input(X), y, **self._weighting(sample_weight))
        if hasattr(self.estimator_, "classes_"):
            self.classes_ = np.asarray(self.estimator_.classes_)
        return self

    def predict(self, X: Blocks) -> Any:
        return self.estimator_.predict(self._input(X))

    @_estimator_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Blocks) -> Any:
        return self.estimator_.predict_proba(self._input(X))

    @_estimator_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Blocks) -> Any:
        return self.estimator_.decision_function(self._input(X))

    def _input(self, X: Blocks) -> Any:
        return X.frame() if self.matrix_ is None else self.matrix_(X)

    def _weighting(self, weights: Array | None) -> dict[str, Array]:
        if weights is None:
            return {}
        last, prefix = self.estimator_, ""
        while isinstance(last, Pipeline):
            prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
        if has_fit_parameter(last, "sample_weight"):
            return {f"{prefix}sample_weight": weights}
        current().report.note(f"{type(last).__name__} takes no weights: every row counts alike.")
        return {}


def _picks_columns(estimator: Any) -> bool:
    if isinstance(estimator, ColumnTransformer | FeatureSet):
        return True
    tags = get_tags(estimator).input_tags if hasattr(estimator, "__sklearn_tags__") else None
    return tags is not None and bool(tags.categorical or tags.string)


def as_model(estimator: Any) -> Model:
    return estimator if isinstance(estimator, Model) else AnyEstimator(estimator)
