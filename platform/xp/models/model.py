"""The base of models that take blocks, and the wrapper that lets any estimator take them."""

import inspect
from collections import Counter
from collections.abc import Callable, Collection
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags
from sklearn.utils.metaestimators import available_if

from xp.core import Array, Component, InputError, current, is_classification, learnt
from xp.core.component import clone
from xp.features.blocks import Blocks
from xp.features.kinds import picks_columns
from xp.features.matrices import FilledMatrix
from xp.models import libraries

T = TypeVar("T")


class Model(Component):
    """An estimator that is handed `xp.Blocks`. Integer `y` means classes, float `y` values.

    A subclass supplies `fit` and `predict`. For classes, `predict` gives labels, or a probability
    or a logit for each class in order, which `predict_proba` may give instead. Two classes may
    share one number. With several targets, a copy is fitted to each.
    """

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        raise NotImplementedError

    def importances(self) -> dict[str, float]:
        """How much each column mattered, by name."""
        return {}

    def suits(self, rows: int) -> bool:
        """Whether a blend should have it as a member, given so many training rows."""
        return True


def fit_on_weighty_rows(fit: Callable[..., T], X: Blocks, y: Array, weights: Array | None) -> T:
    """Rows of weight 0 would still move bins and scales, fill leaves and be stopped on."""
    if weights is not None and not np.all(weights):
        if not len(kept := np.flatnonzero(weights)):
            raise InputError("Every training row has the weight 0.")
        with current().on_rows(kept):
            return fit_on_weighty_rows(fit, X[kept], y[kept], np.asarray(weights)[kept])
    parameters = inspect.signature(fit).parameters.values()
    if any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in parameters):
        return fit(X, y, sample_weight=weights)
    if weights is not None:
        current().report.note("The model's `fit` takes no weights: every row counts alike.")
    return fit(X, y)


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
    texts_ = cast(list[str] | None, None)  # the columns that CatBoost gets as text
    is_recoded_ = False  # the estimator knows the classes by their place in `classes_`

    def fit(self, X: Blocks, y: Array, sample_weight: Array | None = None) -> Self:
        self.estimator_ = clone(self.estimator, safe=False)
        is_sklearn = hasattr(self.estimator_, "__sklearn_tags__")
        if is_sklearn and is_classifier(self.estimator_) and not is_classification(y):
            raise InputError(f"The target has numbers, but {self.estimator} is a classifier.")
        if is_classification(y) and y.ndim == 1 and len(np.unique(y)) == 1:
            self.estimator_ = DummyClassifier()  # most classifiers refuse a single class
        takes_sparse = is_sklearn and get_tags(self.estimator_).input_tags.sparse
        wants_frame = picks_columns(self.estimator_)
        if libraries.library_of(self.estimator_) == "catboost":
            wants_frame = wants_frame or not X.sparse_names
            if wants_frame:
                self.texts_ = libraries.declare_categories(self.estimator_, X.frame())
        self.matrix_ = None if wants_frame else FilledMatrix(X, keep_sparse=takes_sparse)
        last = libraries.last_step(self.estimator_)
        # XGBoost refuses a gap among the classes, which a fold that lacks a rare one has.
        self.is_recoded_ = libraries.library_of(last) == "xgboost" and is_classifier(last)
        if self.is_recoded_:
            self.classes_, y = np.unique(y, return_inverse=True)
        libraries.fit_estimator(self.estimator_, self._input(X), y, sample_weight)
        classes = getattr(self.estimator_, "classes_", None)
        if classes is not None and np.size(classes) and not self.is_recoded_:
            self.classes_ = np.asarray(classes)
        return self

    def predict(self, X: Blocks) -> Any:
        predicted = self.estimator_.predict(self._input(X))
        return self.classes_[predicted] if self.is_recoded_ else predicted

    @_estimator_has("predict_proba")  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Blocks) -> Any:
        return self.estimator_.predict_proba(self._input(X))

    @_estimator_has("decision_function")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Blocks) -> Any:
        return self.estimator_.decision_function(self._input(X))

    def _input(self, X: Blocks) -> Any:
        if self.matrix_ is not None:
            return self.matrix_(X)
        return X.frame() if self.texts_ is None else libraries.with_text(X.frame(), self.texts_)


def as_model(estimator: Any) -> Model:
    return estimator if isinstance(estimator, Model) else AnyEstimator(estimator)
