"""Targets: what is predicted for a row, and how predictions are kept and combined."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from xp.core import InputError, Truth, listed
from xp.core.arrays import Array, as_columns, batched
from xp.evaluation import plots
from xp.evaluation.metrics import Metric

Rule: TypeAlias = Callable[[Array], Array]  # adjusts predictions, or combines several sets of them


class Target:
    """Knows what is predicted for a row. By default, that is what the model's `predict` gives.

    Where predictions are too large to keep whole, a subclass also defines `keep`, `mix` and
    `blend_inputs`, which `xp.tasks.summaries` describes.

    Parameters
    ----------
    columns : list of str
        The names of the numbers that are kept for each row.
    """

    batch_size: ClassVar[int] = 100_000

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = list(columns)  # the names of what is kept for a row

    def for_fitting(self, labels: Array) -> Array:
        """The `y` that feature sets and models get. Integers are classes; floats are values."""
        return labels

    def strata(self, labels: Array) -> Array | None:
        """The classes that folds should balance."""
        return None

    def adapt(self, model: Any) -> Any:
        """The model to fit in place of the experiment's, which it may wrap."""
        return model

    def scores(self, model: Any, X: Any) -> Array:
        return as_columns(model.predict(X))

    def batches(self, rows: pd.DataFrame) -> list[Array]:
        """The positions of the rows that are scored together."""
        return batched(np.arange(len(rows)), self.batch_size)

    def example(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A few rows that are predicted alone as they are among the rest, to check a model by."""
        return rows.iloc[:8]

    def decision(self, truth: Truth, predictions: Array, metric: Metric) -> Rule | None:
        """A last adjustment of predictions, learnt from held-out ones, such as a threshold."""
        return None

    def answers(self, predictions: Array, metric: Metric) -> Array | None:
        """What is submitted for each row, such as a label, or None for the numbers themselves."""
        return None

    def plots(self, truth: Truth, predictions: Array) -> dict[str, bytes]:
        return {}


class Values(Target):
    """The target of regression.

    Parameters
    ----------
    columns : list of str
        The name of each value.
    logarithmic : bool
        Let models learn log(1 + value).
    """

    def __init__(self, columns: Sequence[str], logarithmic: bool = False) -> None:
        super().__init__(columns)
        self.logarithmic = logarithmic

    def for_fitting(self, labels: Array) -> Array:
        values = labels.astype(np.float64)
        return np.log1p(values) if self.logarithmic else values

    def scores(self, model: Any, X: Any) -> Array:
        values = super().scores(model, X).astype(np.float64)
        if values.shape[1:] != (len(self.columns),):
            wanted = f"{len(self.columns)} for {listed(self.columns)}"
            raise InputError(f"The model gives each row {values[0].size} values, not {wanted}.")
        return np.expm1(np.maximum(values, 0)) if self.logarithmic else values

    def plots(self, truth: Truth, predictions: Array) -> dict[str, bytes]:
        return {"residuals": plots.residuals(truth.labels.ravel(), predictions.ravel())}
