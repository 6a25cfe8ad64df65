"""Fits feature sets for one fold. Nothing here is ever given the held-out rows' labels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd
from sklearn.base import clone

from xp.core import Array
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
    training = kinds.fit_block(name, transformer, rows.training, rows.y, rows.extra)
    if not len(rows.held_out) or getattr(transformer, "is_idle", False):
        return TransformedFold(transformer, training, None)
    if (held_out := blocks.transform(name, transformer, rows.held_out)) is not None:
        kinds.check_same_columns(name, training, held_out)
    return TransformedFold(transformer, training, held_out)
