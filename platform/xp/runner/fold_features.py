"""Fits feature sets for one fold. Nothing here is ever given the held-out rows' labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from xp.core import Array, InputError, current, folds, take
from xp.core.data import without_labels
from xp.features import blocks, kinds


@dataclass(frozen=True)
class FoldRows:
    """A fold's rows, which are copied only if a feature set needs them."""

    table: pd.DataFrame
    training_positions: Array
    y: Array
    held_out_positions: Array
    extra: pd.DataFrame  # those that augmentations made from the training rows
    label_columns: tuple[str, ...] = ()

    @cached_property
    def training(self) -> pd.DataFrame:
        return self.table.iloc[self.training_positions]

    @cached_property
    def held_out(self) -> pd.DataFrame:
        return without_labels(self.table.iloc[self.held_out_positions], self.label_columns)

    @property
    def to_learn_from(self) -> pd.DataFrame:
        # Even no extra rows would turn an index of numbers into one of objects.
        return pd.concat([self.training, self.extra]) if len(self.extra) else self.training


@dataclass(frozen=True)
class TransformedFold:
    """A fitted feature set and its blocks: training rows, then extra ones, and held-out rows."""

    transformer: Any
    training: Any
    held_out: Any


def fit_transform_fold(name: str, template: Any, rows: FoldRows) -> TransformedFold:
    transformer = clone(template, safe=False)
    if kinds.needs_cross_fitting(transformer):
        transformer.fit(blocks.own(rows.training), rows.y)
        if getattr(transformer, "is_idle", False):
            return TransformedFold(transformer, None, None)
        training = _cross_fitted(name, transformer, rows)
    else:
        y = None if isinstance(transformer, kinds.LabelFree) else rows.y
        output = _fit_transform(transformer, rows.training, y)
        training = blocks.checked(name, output, rows.training)
        if len(rows.extra):
            training = blocks.stack([training, blocks.transform(name, transformer, rows.extra)])
    held_out = blocks.transform(name, transformer, rows.held_out) if len(rows.held_out) else None
    if _columns(held_out) not in (None, _columns(training)):
        raise _unsteady(name)
    return TransformedFold(transformer, training, held_out)


def _fit_transform(transformer: Any, rows: pd.DataFrame, y: Array | None) -> Any:
    # Some transformers, such as scikit-learn's TargetEncoder, cross-fit in this method only.
    if hasattr(transformer, "fit_transform"):
        return transformer.fit_transform(blocks.own(rows), y)
    transformer.fit(blocks.own(rows), y)
    return transformer.transform(blocks.own(rows))


def _cross_fitted(name: str, transformer: Any, rows: FoldRows) -> Any:
    """Each row is described by a copy that learnt from the other inner folds."""
    context, real = current(), len(rows.training)
    count = getattr(transformer, "inner_folds", kinds.CrossFitted.inner_folds)
    groups = context.groups
    if groups is not None and len(np.unique(groups)) < 2:
        groups = None
    inner = folds.assign_folds(real, count, context.seed, groups=groups)
    numbers = np.unique(inner)
    assignment = np.append(inner, numbers[folds.plain(len(rows.extra), len(numbers), context.seed)])
    everything, parts = rows.to_learn_from, []
    for number in numbers:
        others = np.flatnonzero(inner != number)
        with context.on_rows(others):
            copy = kinds.relearn(transformer, rows.training.iloc[others], rows.y[others])
        parts.append(blocks.transform(name, copy, everything[assignment == number]))
    if any(_columns(part) != _columns(parts[0]) for part in parts):
        raise _unsteady(name)
    return take(blocks.stack(parts), np.argsort(np.argsort(assignment, kind="stable")))


def _columns(block: Any) -> Any:
    if isinstance(block, pd.DataFrame):
        return list(block.columns)
    return block.shape[1:] if hasattr(block, "shape") else None


def _unsteady(name: str) -> InputError:
    return InputError(
        f"The feature set {name} gives different columns for different rows. Choose the columns "
        "in `fit`, and if it is cross-fitted, keep them in `relearn`."
    )
