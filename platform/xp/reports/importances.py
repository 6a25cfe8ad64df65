"""What a model relies on, measured by changing held-out rows. It asks nothing of the model."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, PredictFunction, Truth, take
from xp.features import blocks
from xp.reports.conditions import Condition, is_ordered, written
from xp.reports.held_out import Lineage
from xp.reports.inputs import Inputs
from xp.reports.losses import row_losses
from xp.reports.segments import Means
from xp.results.predictor import FoldModel
from xp.tasks import summaries

_FEWEST_ROWS, _MOST_ROWS = 200, 2000
_EFFECT_ROWS, _EFFECT_VALUES, _EFFECT_INPUTS, _EFFECT_OUTPUTS = 200, 9, 6, 3


@dataclass
class Probe:
    """Some scored rows, so few that changing every input predicts about as many as a run does."""

    lineage: Lineage
    scored: pd.DataFrame

    def __post_init__(self) -> None:
        self.task, truth = self.lineage.outcome.task, self.lineage.outcome.truth
        self.inputs = Inputs.of(self.task, self.scored)
        count = np.clip(len(truth) // max(1, len(self.inputs.columns)), _FEWEST_ROWS, _MOST_ROWS)
        chosen = _sample(truth, count, whole_groups=self.inputs.group is not None)
        self.rows, self.truth = self.scored.iloc[chosen], truth.take(chosen)

    def importances(self) -> pd.DataFrame:
        """The rise in the loss when an input is shuffled among the rows."""
        rng, rows = np.random.default_rng(0), np.arange(len(self.rows))
        names = list(self.inputs.columns)
        frames = (self.inputs.mixed(self.rows, rows, {n: rng.permutation(rows)}) for n in names)
        return self._rises(names, list(self.inputs.predict_each(self._predict, frames)))

    def feature_importances(self) -> pd.DataFrame:
        """The same for the whole output of each feature set."""
        shuffler = _Shuffler()
        predict = self._keeping(self.lineage.held_out(shuffler.alter))
        names, kept = list(shuffler.names), []
        for shuffler.shuffled in names:
            kept.append(predict(self.rows))
        return self._rises(names, kept)

    def effects(self, leading: list[str], values: pd.DataFrame) -> pd.DataFrame:
        """Partial dependence: the mean prediction when every row is given the same value.

        Only inputs that are columns of `values` have values to try.
        """
        names = [n for n in leading if self.inputs.columns[n] == [n] and n in values]
        if isinstance(self.task.target_, summaries.Summarises):
            names = []
        rows = _sample(self.truth, _EFFECT_ROWS, whole_groups=self.inputs.group is not None)
        tried = [(name, at) for name in names[:_EFFECT_INPUTS] for at in _typical(self.rows[name])]
        frames = (
            self.inputs.mixed(self.rows, rows, {n: np.full_like(rows, at)}) for n, at in tried
        )
        means = [each.mean(axis=0) for each in self.inputs.predict_each(self._predict, frames)]
        outputs, table = self.task.target_.columns, []
        for name in names[:_EFFECT_INPUTS]:
            own = [(at, mean) for (n, at), mean in zip(tried, means, strict=True) if n == name]
            column = self.rows[name]
            moved = np.ptp([mean for _, mean in own], axis=0) if own else np.empty(0)
            for output in np.argsort(-moved, kind="stable")[:_EFFECT_OUTPUTS]:
                for at, mean in own:
                    value = column.iloc[at]
                    is_number = is_ordered(column) and column.dtype.kind in "iuf"
                    value = float(written(value)) if is_number else written(value)
                    table.append((name, value, outputs[output], float(mean[output])))
        return pd.DataFrame(table, columns=["input", "value", "output", "prediction"])

    @cached_property
    def _predict(self) -> PredictFunction:
        return self._keeping(self.lineage.held_out())

    @cached_property
    def _usual_losses(self) -> Array:
        return row_losses(self.task, self.truth, self._predict(self.rows)).values

    def _keeping(self, predict: PredictFunction) -> PredictFunction:
        return partial(summaries.keep, self.task.target_, predict)

    def _rises(self, names: list[str], predictions: list[Array]) -> pd.DataFrame:
        table, every_row = [], np.ones(len(self.rows), dtype=bool)
        for name, kept in zip(names, predictions, strict=True):
            rises = row_losses(self.task, self.truth, kept).values - self._usual_losses
            rise = Means(rises, self.truth.groups).of(Condition(name, every_row))
            table.append((name, rise.mean, rise.low, rise.high))
        found = pd.DataFrame(table, columns=["input", "importance", "low", "high"])
        return found.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


@dataclass
class _Shuffler:
    """Stands in for fold models' feature sets: computes each block once, and shuffles one."""

    shuffled: str | None = None
    names: dict[str, None] = field(default_factory=dict)
    known: dict[Any, Any] = field(default_factory=dict)

    def alter(self, fold: FoldModel) -> FoldModel:
        self.names |= dict.fromkeys(fold.features)
        features = {
            name: replace(each, transformer=_StandIn(partial(self._block, name, each)))
            for name, each in fold.features.items()
        }
        return replace(fold, features=features)

    def _block(self, name: str, fitted: Any, rows: pd.DataFrame) -> Any:
        if (key := (fitted.stamp, tuple(rows.index))) not in self.known:
            self.known[key] = blocks.transform(name, fitted.transformer, rows)
        if name != self.shuffled:
            return self.known[key]
        block = take(self.known[key], np.random.default_rng(0).permutation(len(rows)))
        return block.set_axis(rows.index) if isinstance(block, pd.DataFrame) else block


@dataclass(frozen=True)
class _StandIn:
    transform: Any


def _sample(truth: Truth, count: int, *, whole_groups: bool) -> Array:
    units = np.arange(len(truth))
    if whole_groups and truth.groups is not None:
        units = pd.factorize(truth.groups)[0]
    turns = np.random.default_rng(0).permutation(units.max() + 1)[units]
    return np.flatnonzero(turns <= np.sort(turns)[:count][-1])


def _typical(column: pd.Series) -> list[int]:
    """The positions of values that span the column, or of its most frequent ones."""
    known = column.reset_index(drop=True).dropna()
    if is_ordered(known):
        known = known[np.isfinite(known)] if known.dtype.kind == "f" else known
        known = known.sort_values()
        for among in (known, known.drop_duplicates()):  # the second where most rows are alike
            places = np.linspace(0.02, 0.98, _EFFECT_VALUES) * (len(among) - 1)
            spanning = among.iloc[places.round().astype(int)].drop_duplicates()
            if len(spanning) > _EFFECT_VALUES // 2:
                break
        return list(spanning.index)
    codes = pd.factorize(known)[0]
    frequent = np.argsort(-np.bincount(codes), kind="stable")[:_EFFECT_VALUES]
    return [known.index[np.argmax(codes == code)] for code in frequent]
