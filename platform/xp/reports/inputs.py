"""The user's own columns, and rows in which some of them are taken from other rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from xp.core import Array, PredictFunction
from xp.tasks.task import Task

_CELLS_AT_ONCE = 2_000_000


def own_columns(task: Task, rows: pd.DataFrame) -> list[str]:
    """All but those that hold the label by design."""
    return [name for name in rows if name not in getattr(task, "label_columns", ())]


@dataclass(frozen=True)
class Inputs:
    """`columns` lists for each input the columns of the rows that change together."""

    columns: dict[str, list[str]]
    group: str | None  # rows that share its value are predicted together, as in a ranking

    @classmethod
    def of(cls, task: Task, rows: pd.DataFrame) -> "Inputs":
        group = getattr(task.target_, "group", None)
        alone = {str(name): [name] for name in own_columns(task, rows) if name != group}
        declared = getattr(task, "input_groups", None) or alone
        present = {name: [c for c in each if c in rows] for name, each in declared.items()}
        return cls({name: each for name, each in present.items() if each}, group)

    def mixed(self, pool: pd.DataFrame, rows: Array, donors: Mapping[str, Array]) -> pd.DataFrame:
        """The pool's `rows` under their own ids, with each named input from its `donors`."""
        taken = {c: each for name, each in donors.items() for c in self.columns[name]}
        changed = pool.iloc[rows]
        for column, others in taken.items():
            changed[column] = pool[column].array.take(others)
        return changed

    def predict_each(
        self, predict: PredictFunction, frames: Iterable[pd.DataFrame]
    ) -> Iterator[Array]:
        """Several frames in one call where they cannot affect each other: a call costs much."""
        frames = iter(frames)
        for first in frames:
            more = 0 if self.group else _CELLS_AT_ONCE // first.size
            batch = [first, *islice(frames, more)]
            yield from np.split(predict(pd.concat(batch)), np.cumsum(list(map(len, batch)))[:-1])
