"""The kinds of feature set. The kind decides which labels the runner lets one see."""

from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.utils import TransformerTags, get_tags

from xp.core import Array, Component, InputError, current, folds, learnt, take
from xp.core.component import clone
from xp.features import blocks


class FeatureSet(Component):
    """Fitted on each fold's training rows, like any transformer that declares nothing.

    `transform` gives a frame, an array, a sparse matrix, anything else that an array of row
    positions can index, or None for no columns.
    """

    cross_fits_itself: ClassVar[bool] = False  # its `fit_transform` does so for the sets inside it

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        raise NotImplementedError

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        return self.fit(X, y).transform(X)

    def set_output(self, *, transform: str | None = None) -> Self:
        """A pipeline asks this of every step. A feature set's output stays as it is."""
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.transformer_tags, tags.requires_fit = TransformerTags(), False
        return tags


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
    # Sets of one lane are fitted in turn on one thread, as they may share work. Lanes run at once.
    lane: ClassVar[str | None] = None


class CrossFitted(FeatureSet):
    """Turns labels into values, so a training row's features come from other rows' labels only."""

    inner_folds: ClassVar[int] = 5

    @property
    def is_idle(self) -> bool:
        """Whether `fit` found nothing to describe, which saves the inner folds."""
        return False

    def fit_transform(self, X: pd.DataFrame, y: Any = None) -> Any:
        """Cross-fitted, so that the next step of a pipeline never sees a row's own label."""
        labels = np.asarray(y)
        if self.fit(X, labels).is_idle:
            return self.transform(X)
        return cross_fitted(type(self).__name__, self, X, labels)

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

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        return self.transformer_.get_feature_names_out(input_features)


def selects_columns(part: Any) -> bool:
    from sklearn.compose import ColumnTransformer  # slow to import, and predicting needs none

    return isinstance(part, ColumnTransformer | FeatureSet)


def nested(estimator: Any) -> list[Any]:
    """An estimator and all the estimators inside it, such as the steps of a pipeline."""
    parameters = estimator.get_params() if hasattr(estimator, "get_params") else {}
    inner = (value for value in parameters.values() if not isinstance(value, type))
    return [estimator, *(value for value in inner if hasattr(value, "get_params"))]


def picks_columns(estimator: Any) -> bool:
    """Whether it, or an estimator inside it, takes a frame with categories."""

    def picks(part: Any) -> bool:
        if selects_columns(part):
            return True
        if type(part).__module__.startswith("catboost"):  # it takes only those that it is told of
            return any(part.get_params().get(f"{kind}_features") for kind in ("cat", "text"))
        tags = get_tags(part).input_tags if hasattr(part, "__sklearn_tags__") else None
        return tags is not None and bool(tags.categorical or tags.string)

    return any(map(picks, nested(estimator)))


def needs_cross_fitting(transformer: Any) -> bool:
    if getattr(transformer, "cross_fits_itself", False):
        return False
    return any(isinstance(part, CrossFitted) for part in nested(transformer))


def relearn(transformer: Any, X: pd.DataFrame, y: Array) -> Any:
    if isinstance(transformer, CrossFitted):
        return transformer.relearn(X, y)
    return clone(transformer).fit(X, y)


def fit_block(
    name: str, transformer: Any, rows: pd.DataFrame, y: Any, extra: pd.DataFrame | None = None
) -> Any:
    """Fit a feature set as its kind demands, and give the block of its rows and any extra ones."""
    if needs_cross_fitting(transformer):
        transformer.fit(blocks.own(rows), y)
        is_idle = getattr(transformer, "is_idle", False)
        return None if is_idle else cross_fitted(name, transformer, rows, y, extra)
    try:
        output = fit_output(transformer, blocks.own(rows), y)
    except ValueError as error:
        if "could not convert string to float" not in str(error):
            raise
        advice = f"To give it numbers: xp.Chain(xp.Columns(), {type(transformer).__name__}(...))."
        raise InputError(f"The feature set {name} cannot take text: {error}. {advice}") from error
    block = blocks.checked(name, output, rows)
    if extra is None or not len(extra):
        return block
    return blocks.stack([block, blocks.transform(name, transformer, extra)])


def fit_output(transformer: Any, X: Any, y: Any) -> Any:
    y = None if isinstance(transformer, LabelFree) else y
    # Some transformers, such as scikit-learn's TargetEncoder, cross-fit in this method only.
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(X, y)
    transformer.fit(X.copy(), y)
    return transformer.transform(X)


def cross_fitted(
    name: str, fitted: Any, rows: pd.DataFrame, y: Array, extra: pd.DataFrame | None = None
) -> Any:
    """Each row is described by a copy that learnt from the other inner folds."""
    context, added = current(), 0 if extra is None else len(extra)
    count, groups = getattr(fitted, "inner_folds", CrossFitted.inner_folds), context.groups
    if groups is not None and (len(groups) != len(rows) or len(np.unique(groups)) < 2):
        groups = None  # a third party's search fits on rows that the context does not follow
    inner = folds.assign_folds(len(rows), count, context.seed, groups=groups)
    numbers = np.unique(inner)
    assignment = np.append(inner, numbers[folds.plain(added, len(numbers), context.seed)])
    everything, parts = pd.concat([rows, extra]) if added else rows, []
    for number in numbers:
        others = np.flatnonzero(inner != number)
        with context.on_rows(others):
            copy = relearn(fitted, rows.iloc[others], y[others])
        parts.append(blocks.transform(name, copy, everything[assignment == number]))
    check_same_columns(name, *parts)
    return take(blocks.stack(parts), np.argsort(np.argsort(assignment, kind="stable")))


def check_same_columns(name: str, first: Any, *others: Any) -> None:
    if any(_layout(block) != _layout(first) for block in others):
        raise InputError(
            f"The feature set {name} gives different columns for different rows. Choose the "
            "columns in `fit`, and if it is cross-fitted, keep them in `relearn`."
        )


def _layout(block: Any) -> Any:
    if isinstance(block, pd.DataFrame):
        return list(block.columns)
    return block.shape[1:] if hasattr(block, "shape") else None
