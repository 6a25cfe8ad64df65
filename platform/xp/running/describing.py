"""Fits feature sets for one fold. Nothing here is ever given the held-out rows' labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from xp import folds
from xp.arrays import Array, take
from xp.context import current
from xp.errors import InputError
from xp.features import blocks, kinds


@dataclass(frozen=True)
class FoldRows:
    """A fold's rows. `extra` are those that augmentations made from the training rows."""

    training: pd.DataFrame
    y: Array
    held_out: pd.DataFrame
    extra: pd.DataFrame


@dataclass(frozen=True)
class Described:
    """A fitted feature set and its blocks: training rows, then extra ones, and held-out rows."""

    transformer: Any
    training: Any
    held_out: Any


def describe(name: str, template: Any, rows: FoldRows) -> Described:
    transformer = clone(template, safe=False)
    if kinds.needs_cross_fitting(transformer):
        transformer.fit(blocks.own(rows.training), rows.y)
        if getattr(transformer, "is_idle", False):
            return Described(transformer, None, None)
        training = _cross_fitted(name, transformer, rows)
    else:
        y = None if isinstance(transformer, kinds.LabelFree) else rows.y
        training = blocks.checked(
            name, _fit_transform(transformer, rows.training, y), rows.training
        )
        if len(rows.extra):
            training = blocks.stack([training, blocks.transform(name, transformer, rows.extra)])
    held_out = blocks.transform(name, transformer, rows.held_out) if len(rows.held_out) else None
    if _columns(held_out) not in (None, _columns(training)):
        raise _unsteady(name)
    return Described(transformer, training, held_out)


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
    inner = folds.deal(real, count, context.seed, groups=groups)
    numbers = np.unique(inner)
    assignment = np.append(inner, numbers[folds.plain(len(rows.extra), len(numbers), context.seed)])
    everything = pd.concat([rows.training, rows.extra]) if len(rows.extra) else rows.training
    parts = []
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
