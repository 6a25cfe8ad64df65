"""Targets: what is predicted for a row, and how predictions are kept and combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd

from xp import plots
from xp.arrays import Array, as_columns
from xp.data import Truth
from xp.metrics import Metric

Scorer: TypeAlias = Callable[[pd.DataFrame], Array]
Rule: TypeAlias = Callable[[Array], Array]  # (sources, rows, columns) -> (rows, columns)


@dataclass(frozen=True)
class Source:
    """Predictions that were kept for some rows, and the model that can score them again."""

    kept: Array
    scorer: Scorer


class Target:
    """By default, a row's prediction is what the model's `predict` gives, and is kept whole.

    Where that would be too large, such as a score for every entity of a graph, a subclass
    overrides `keep`, `mix` and `blend_inputs` to keep a summary and to score rows again.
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
        return np.split(np.arange(len(rows)), range(self.batch_size, len(rows), self.batch_size))

    def example(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A few rows that are predicted alone as they are among the rest, to check a model by."""
        return rows.iloc[:8]

    def keep(self, scorer: Scorer, rows: pd.DataFrame) -> Array:
        batches = self.batches(rows)
        scores = np.concatenate([scorer(rows.iloc[batch]) for batch in batches])
        return np.asarray(scores[np.argsort(np.concatenate(batches))])

    def mix(self, sources: Sequence[Source], rule: Rule, ids: pd.Index) -> Array:
        """What is kept for the rows `ids` when `rule` combines the sources' scores."""
        return rule(np.stack([source.kept for source in sources]))

    def blend_inputs(
        self, sources: Sequence[Source], truth: Truth, metric: Metric
    ) -> tuple[Array, Truth, Metric]:
        """The scores that a blender learns from, with the truth and metric that judge them."""
        return np.stack([source.kept for source in sources]), truth, metric

    def likeness(self, kept: Array) -> Array:
        """The numbers whose correlation says how alike two runs predict."""
        return kept

    def decision(self, truth: Truth, predictions: Array, metric: Metric) -> Rule | None:
        """A last adjustment of predictions, learnt from held-out ones, such as a threshold."""
        return None

    def plots(self, truth: Truth, predictions: Array) -> dict[str, bytes]:
        return {}

    def export(self, model: Any, folder: Path) -> None:
        """Write what else a fitted model has to give, such as embeddings, among a run's files."""

    def agree(self, now: Array, before: Array) -> bool:
        """Whether two predictions of the same rows differ only by another machine's rounding."""
        return np.allclose(now, before, 1e-3, 1e-4, equal_nan=True)


class Values(Target):
    """Numbers. With `logarithmic`, models learn log(1 + value)."""

    def __init__(self, columns: Sequence[str], logarithmic: bool = False) -> None:
        super().__init__(columns)
        self.logarithmic = logarithmic

    def for_fitting(self, labels: Array) -> Array:
        values = labels.astype(np.float64)
        return np.log1p(values) if self.logarithmic else values

    def scores(self, model: Any, X: Any) -> Array:
        values = super().scores(model, X).astype(np.float64)
        return np.expm1(np.maximum(values, 0)) if self.logarithmic else values

    def plots(self, truth: Truth, predictions: Array) -> dict[str, bytes]:
        return {"residuals": plots.residuals(truth.labels.ravel(), predictions.ravel())}
