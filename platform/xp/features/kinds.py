"""The kinds of feature set. The kind decides which labels the runner lets one see."""

from typing import Any, ClassVar, Self

import pandas as pd
from sklearn.base import clone

from xp.core import Array, Component, learnt


class FeatureSet(Component):
    """Fitted on each fold's training rows, like any transformer that declares nothing.

    `transform` gives a frame, an array, a sparse matrix, anything else that an array of row
    positions can index, or None for no columns.
    """

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        raise NotImplementedError

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        return self.fit(X, y).transform(X)


class LabelFree(FeatureSet):
    """Never shown a label, so it is fitted once, on training and test rows together.

    Under folds by time it is fitted on each fold's past instead.

    Examples
    --------
    >>> class Magnitude(xp.LabelFree):
    ...     def transform(self, X):
    ...         return X["x"].abs()
    >>> Magnitude().fit_transform(pd.DataFrame({"x": [-2, 3]})).tolist()
    [2, 3]
    """

    uses_seed: ClassVar[bool] = True  # False shares the cached result between seeds
    is_instant: ClassVar[bool] = False  # True: its block costs less to make again than to cache


class CrossFitted(FeatureSet):
    """Turns labels into values, so a training row's features come from other rows' labels only."""

    inner_folds: ClassVar[int] = 5

    @property
    def is_idle(self) -> bool:
        """Whether `fit` found nothing to describe, which saves the inner folds."""
        return False

    def relearn(self, X: pd.DataFrame, y: Array) -> Self:
        """A copy with the same columns, whose values come from these labels alone.

        Override it where labels also choose the columns.
        """
        fresh: Self = clone(self)
        return fresh.fit(X, y)


class Augmentation(FeatureSet):
    """Adds training rows instead of columns. It sees only the fold's training labels."""

    def extra_rows(self, X: pd.DataFrame, y: Array) -> tuple[pd.DataFrame, Array, Array]:
        """New rows with the columns of `X`, their `y`, and their weights."""
        raise NotImplementedError


class AssumedLabelFree(LabelFree):
    """Declares a third-party transformer label-free, so that it is fitted once.

    Parameters
    ----------
    transformer : object
        Any scikit-learn transformer. It is given no labels.
    """

    transformer: Any
    transformer_: Any = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.transformer_ = clone(self.transformer).fit(X)
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        return self.transformer_.transform(X)


def nested(estimator: Any) -> list[Any]:
    """An estimator and all the estimators inside it, such as the steps of a pipeline."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    inner = (value for value in parameters.values() if not isinstance(value, type))
    return [estimator, *(value for value in inner if hasattr(value, "get_params"))]


def needs_cross_fitting(transformer: Any) -> bool:
    return any(isinstance(part, CrossFitted) for part in nested(transformer))


def relearn(transformer: Any, X: pd.DataFrame, y: Array) -> Any:
    if isinstance(transformer, CrossFitted):
        return transformer.relearn(X, y)
    return clone(transformer).fit(X, y)
