"""Changes what feature sets give a model, without computing them again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from xp.core import Array
from xp.features import blocks
from xp.reports.held_out import Lineage
from xp.results.predictor import FittedFeatures, FoldModel
from xp.tasks import summaries


class FeatureBlocks:
    """A run's held-out models, with stand-ins for their feature sets. Ask it about one frame."""

    def __init__(self, lineage: Lineage) -> None:
        self.folds: list[FoldModel] = []
        self._known: dict[tuple[str, str, tuple[Any, ...]], Any] = {}
        self._changes: dict[str, Callable[[Any], Any]] = {}
        held_out = lineage.held_out(self._with_stand_ins)
        self._predict = partial(summaries.keep, lineage.outcome.task.target_, held_out)

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for fold in self.folds for name in fold.features))

    def predict(self, rows: pd.DataFrame, name: str, change: Callable[[Any], Any]) -> Array:
        self._changes = {name: change}
        return self._predict(rows)

    def columns(self, rows: pd.DataFrame) -> dict[str, tuple[str, pd.Series]]:
        """Each numeric column with its block's name, under both names that a model may use."""
        self._changes, found = {}, {}
        self._predict(rows)
        for name in self.names:
            parts = [block for key, block in self._known.items() if key[0] == name]
            if parts and all(isinstance(each, pd.DataFrame) for each in parts):
                for label, column in pd.concat(parts).select_dtypes("number").items():
                    found[str(label)] = found[f"{name}.{label}"] = name, column
        return found

    def _with_stand_ins(self, fold: FoldModel) -> FoldModel:
        self.folds.append(fold)
        features = {
            name: replace(each, transformer=_StandIn(partial(self._block, name, each)))
            for name, each in fold.features.items()
        }
        return replace(fold, features=features)

    def _block(self, name: str, fitted: FittedFeatures, rows: pd.DataFrame) -> Any:
        if (key := (name, fitted.stamp, tuple(rows.index))) not in self._known:
            self._known[key] = blocks.transform(name, fitted.transformer, rows)
        block, change = self._known[key], self._changes.get(name)
        return block if change is None or block is None else change(block)


@dataclass(frozen=True)
class _StandIn:
    transform: Callable[[pd.DataFrame], Any]
