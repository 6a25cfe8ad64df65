"""Ranking: rows come in groups, labels are grades, and only the order inside a group counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, Count, Data, InputError, Truth, listed, positions
from xp.evaluation.metrics import Metric, find_metric, ndcg
from xp.io import cells
from xp.io.names import find_column
from xp.models.rankers import as_ranker
from xp.tasks.table import Table
from xp.tasks.table_submission import GROUP
from xp.tasks.target import Target


class Grades(Target):
    """Labels are gains, and a prediction is one score: the higher, the earlier.

    Parameters
    ----------
    group : str, optional
        A column of the rows. Those that share its value are always predicted in one batch, so that
        a feature set may compare them.
    """

    def __init__(self, group: str | None = None) -> None:
        super().__init__(["score"])
        self.group = group

    @staticmethod
    def gains(column: pd.Series, grades: Sequence[str], source: object) -> Array:
        """Each label's position in `grades`, whatever its letter case."""
        gain_of = {name.casefold(): gain for gain, name in enumerate(grades)}
        gains = column.str.strip().str.casefold().map(gain_of)
        cells.refuse_first(gains.isna(), column, source, f"is not one of {listed(grades, 10)}")
        return np.asarray(gains, dtype=np.float64)

    @staticmethod
    def whole_groups(pieces: Iterator[pd.DataFrame], groups: pd.Series) -> Iterator[pd.DataFrame]:
        """The same rows, with each group held back until its last row has come.

        `groups` numbers the group of every row from 0, by id.
        """
        sizes = np.bincount(groups)
        waiting: list[pd.DataFrame] = []
        for piece in pieces:
            rows = pd.concat([*waiting, piece])
            codes = groups.loc[rows.index].to_numpy()
            is_whole = np.bincount(codes)[codes] == sizes[codes]
            waiting = [rows[~is_whole]]
            if is_whole.any():
                yield rows[is_whole]

    def for_fitting(self, labels: Array) -> Array:
        return labels.astype(np.float64)

    def adapt(self, model: Any) -> Any:
        return as_ranker(model)

    def example(self, rows: pd.DataFrame) -> pd.DataFrame:
        first = super().example(rows)
        return first if self.group is None else rows[rows[self.group].isin(first[self.group])]

    def batches(self, rows: pd.DataFrame) -> list[Array]:
        if self.group is None:
            return super().batches(rows)
        groups = pd.factorize(rows[self.group], use_na_sentinel=False)[0]
        sizes = np.bincount(groups)
        batch_of_row = ((np.cumsum(sizes) - sizes) // self.batch_size)[groups]
        return [np.flatnonzero(batch_of_row == batch) for batch in np.unique(batch_of_row)]


class Ranking(Table):
    """Orders the rows of each `group` of a table. The submission gives each row a score.

    Parameters
    ----------
    grades : list of str, optional
        The labels' names, from the worst (gain 0) upwards. By default, labels are gains of at least
        0.
    cutoff : int, optional
        Score only so many first places of a group.
    """

    grades: list[str] | None = None
    cutoff: Count | None = None
    metric = "ndcg"

    def read(self, folder: Path) -> Data:
        if self.group is None:
            raise InputError("Ranking needs to know which rows compete: --set group=COLUMN.")
        if self.metric and find_metric(self.metric).needs != "values":
            raise InputError(f"A ranking gives scores, which {self.metric} cannot judge.")
        data = super().read(folder)
        if data.labels.ndim > 1:
            raise InputError(f"A ranking has one target, not {listed(self.targets_)}.")
        self.target_ = Grades(data.resources.group)
        return data

    def choose_metric(self) -> Metric:
        return ndcg(self.cutoff) if self.metric == "ndcg" else self.metric_

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        layout, pieces = super().stream_test(folder)
        names = pd.concat(p[find_column(str(self.group), list(p), folder)] for p in pieces)
        groups = pd.Series(cells.to_groups(names.astype(str).fillna("")), index=names.index)
        pieces = Grades.whole_groups(super().stream_test(folder)[1], groups)
        return layout.assign(**{GROUP: groups}), pieces

    def read_answers(self, path: Path, layout: pd.DataFrame) -> Truth:
        truth = super().read_answers(path, layout)
        found = positions(truth.ids, layout.index, "No test row has these ids")
        return replace(truth, groups=layout[GROUP].to_numpy()[found])

    def write_sample(self, folder: Path) -> None:
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.normal(size=(800, 3)).round(3), columns=["match", "age", "noise"])
        table.insert(0, self.group or "group", np.arange(len(table)) // 8)
        merit = table["match"] - table["age"] / 2 + rng.normal(size=len(table)) / 2
        grades = self.grades or ["0", "1", "2"]
        table[self.target if isinstance(self.target, str) else "target"] = pd.qcut(
            merit, len(grades), labels=grades
        )
        table = table.rename_axis(self.id or "id")
        table.iloc[160:].to_csv(folder / "train.csv")
        table.iloc[:160, :-1].to_csv(folder / "test.csv")
        table.iloc[:160, -1].to_csv(folder / "answers.csv")

    def _labels(self, column: pd.Series, source: object) -> Array:
        if self.grades:
            return Grades.gains(column, self.grades, source)
        gains = super()._labels(column, source)
        cells.refuse_first(gains < 0, column, source, "is negative, and a gain is not")
        return gains
