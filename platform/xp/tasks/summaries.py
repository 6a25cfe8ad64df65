"""How predictions are kept: whole, unless their target summarises them.

A score for every entity of a graph is too large to keep. Such a target keeps a summary of each
row, and predicts the rows again when runs are blended. Defining the methods is enough to opt in.
With `is_elementwise = True` it also says that blenders are to treat all its scores alike.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from xp.core import Array, PredictFunction, Truth
from xp.evaluation.metrics import Metric
from xp.tasks.target import Rule, Target


@dataclass(frozen=True)
class Member:
    """One of the models that a blend, or the mean over seeds, combines.

    Parameters
    ----------
    kept : array
        What was kept of its predictions for some rows.
    predict : callable
        Gives its whole predictions for a frame of rows.
    """

    kept: Array
    predict: PredictFunction


@runtime_checkable
class Summarises(Protocol):
    def keep(self, predict: PredictFunction, rows: pd.DataFrame) -> Array:
        """Predict the rows, and give what is kept of each."""

    def mix(self, members: Sequence[Member], rule: Rule, ids: pd.Index) -> Array:
        """What is kept for the rows `ids` when `rule` combines the members' predictions."""

    def blend_inputs(
        self, members: Sequence[Member], truth: Truth, metric: Metric
    ) -> tuple[Array, Truth, Metric]:
        """The predictions that a blender learns from, with the truth and metric that score them."""


@runtime_checkable
class ComparesSummaries(Protocol):
    def likeness(self, kept: Array) -> Array:
        """The numbers whose correlation says how alike two runs predict."""

    def stable_part(self, kept: Array) -> Array:
        """The numbers that another machine's rounding changes only slightly."""


@runtime_checkable
class Exports(Protocol):
    def export(self, model: Any, folder: Path) -> None:
        """Write what else a fitted model has to give, such as embeddings, among a run's files."""


@dataclass(frozen=True)
class Elementwise:
    """Hands a rule every score as a row of its own, where rows have no columns in common."""

    rule: Rule

    def __call__(self, members: Array) -> Array:
        return self.rule(members.reshape(len(members), -1, 1)).reshape(members.shape[1:])


def for_any_width(target: Target, rule: Rule) -> Rule:
    """A blender's rule as it combines whole predictions, which are not what it learnt from."""
    return Elementwise(rule) if getattr(target, "is_elementwise", False) else rule


def keep(target: Target, predict: PredictFunction, rows: pd.DataFrame) -> Array:
    if isinstance(target, Summarises):
        return target.keep(predict, rows)
    if len(rows) == 1:  # a served row has no time for the rest
        return predict(rows)
    batches = target.batches(rows)
    predictions = np.concatenate([predict(rows.iloc[batch]) for batch in batches])
    return np.asarray(predictions[np.argsort(np.concatenate(batches))])


def mix(target: Target, members: Sequence[Member], rule: Rule, ids: pd.Index) -> Array:
    if isinstance(target, Summarises):
        return target.mix(members, rule, ids)
    return rule(np.stack([member.kept for member in members]))
