"""What a model relies on, measured by changing held-out rows. It asks nothing of the model."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, PredictFunction, Truth, take
from xp.features import blocks
from xp.models.model import mean_importances
from xp.reports.conditions import Condition, is_ordered, written
from xp.reports.feature_blocks import FeatureBlocks
from xp.reports.held_out import Lineage
from xp.reports.inputs import Inputs
from xp.reports.losses import row_losses
from xp.reports.segments import Means
from xp.tasks import summaries

_FEWEST_ROWS, _MOST_ROWS = 200, 2000
_EFFECT_ROWS, _EFFECT_VALUES, _EFFECT_INPUTS, _EFFECT_OUTPUTS = 200, 9, 6, 3
_EFFECT_COLUMNS = ["input", "value", "output", "prediction"]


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
        names = self._features.names
        kept = [self._features.predict(self.rows, name, _shuffled) for name in names]
        return self._rises(names, kept)

    def feature_effects(self) -> pd.DataFrame:
        """Effects of the columns that feature sets make, for those that the model names first."""
        features, table = self._features, []
        shares = mean_importances([fold.model for fold in features.folds])
        columns = features.columns(self.rows) if shares and self._has_outputs else {}
        leading = sorted(columns.keys() & shares.keys(), key=lambda name: (-shares[name], name))
        for name in leading[:_EFFECT_INPUTS]:
            block, column = columns[name]
            places = _typical(column)
            changes = (partial(_filled, column.name, column.iloc[at]) for at in places)
            kept = [features.predict(self.rows, block, change) for change in changes]
            table += self._effect(name, column, places, kept)
        return pd.DataFrame(table, columns=_EFFECT_COLUMNS)

    def effects(self, leading: list[str], values: pd.DataFrame) -> pd.DataFrame:
        """Partial dependence: the mean prediction when every row is given the same value.

        Only inputs that are columns of `values` have values to try.
        """
        names = [n for n in leading if self.inputs.columns[n] == [n] and n in values]
        rows = _sample(self.truth, _EFFECT_ROWS, whole_groups=self.inputs.group is not None)
        tried = {n: _typical(self.rows[n]) for n in names[:_EFFECT_INPUTS] if self._has_outputs}
        frames = (
            self.inputs.mixed(self.rows, rows, {name: np.full_like(rows, at)})
            for name, places in tried.items()
            for at in places
        )
        kept, table = self.inputs.predict_each(self._predict, frames), []
        for name, places in tried.items():
            table += self._effect(name, self.rows[name], places, [next(kept) for _ in places])
        return pd.DataFrame(table, columns=_EFFECT_COLUMNS)

    def _effect(
        self, name: str, column: pd.Series, places: list[int], kept: list[Array]
    ) -> list[tuple[str, object, str, float]]:
        """For the outputs that move most. Only numbers stay numbers, to be drawn as a curve."""
        if not places:
            return []
        means = np.array([each.mean(axis=0) for each in kept])
        is_curve = is_ordered(column) and column.dtype.kind in "iuf"
        texts = [written(column.iloc[at]) for at in places]
        return [
            (name, float(text) if is_curve else text, self.task.target_.columns[output], mean)
            for output in np.argsort(-np.ptp(means, axis=0), kind="stable")[:_EFFECT_OUTPUTS]
            for text, mean in zip(texts, means[:, output].tolist(), strict=True)
        ]

    @property
    def _has_outputs(self) -> bool:
        """A summary, such as a graph's ten best answers, has no mean."""
        return not isinstance(self.task.target_, summaries.Summarises)

    @cached_property
    def _features(self) -> FeatureBlocks:
        return FeatureBlocks(self.lineage)

    @cached_property
    def _predict(self) -> PredictFunction:
        return partial(summaries.keep, self.task.target_, self.lineage.held_out())

    @cached_property
    def _usual_losses(self) -> Array:
        return row_losses(self.task, self.truth, self._predict(self.rows)).values

    def _rises(self, names: list[str], predictions: list[Array]) -> pd.DataFrame:
        table, every_row = [], np.ones(len(self.rows), dtype=bool)
        for name, kept in zip(names, predictions, strict=True):
            rises = row_losses(self.task, self.truth, kept).values - self._usual_losses
            rise = Means(rises, self.truth.groups).of(Condition(name, every_row))
            table.append((name, rise.mean, rise.low, rise.high))
        found = pd.DataFrame(table, columns=["input", "importance", "low", "high"])
        return found.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _shuffled(block: Any) -> Any:
    moved = take(block, np.random.default_rng(0).permutation(blocks.count_rows(block)))
    return moved.set_axis(block.index) if isinstance(block, pd.DataFrame) else moved


def _filled(column: object, value: object, block: pd.DataFrame) -> pd.DataFrame:
    block = blocks.own(block)
    if column in block:  # a fold may not have made it
        block[column] = pd.Series(value, block.index, block[column].dtype)
    return block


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
