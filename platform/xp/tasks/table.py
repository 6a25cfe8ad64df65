"""The task of a table: `train.csv`, `test.csv` and optionally `sample_submission.csv`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from xp.arrays import Array
from xp.component import learnt
from xp.context import current
from xp.data import Data, Truth, Unlabelled, positions
from xp.errors import InputError
from xp.metrics import Metric, find_metric
from xp.reading import cells
from xp.reading.tables import (
    find_column,
    find_file,
    match_name,
    read_table,
    require_file,
    stream_table,
)
from xp.tasks import table_roles
from xp.tasks.classes import Classes
from xp.tasks.target import Values
from xp.tasks.task import Task


def _spellings(stem: str) -> list[str]:
    return [f"{stem}.{ending}" for ending in ("csv", "parquet", "tsv")]


class Table(Task):
    """Classification or regression on rows and columns. What is left as None is inferred."""

    target: str | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    positive: str | None = None
    encoding: str = "utf-8-sig"
    target_column_: str = learnt()
    id_column_: str | None = learnt()
    is_numeric_: dict[str, bool] = learnt()

    def read(self, folder: Path) -> Data:
        path = require_file(folder, *_spellings("train"))
        table = read_table(path, encoding=self.encoding)
        test_path, sample = find_file(folder, *_spellings("test")), self._sample(folder)
        test = next(stream_table(test_path, encoding=self.encoding)) if test_path else None

        def named(name: str) -> pd.Series:
            return table[find_column(name, list(table), path)]

        target = named(self.target or table_roles.infer_target(table, test, sample, path))
        id_name = self.id or table_roles.infer_id(table.drop(columns=target.name), sample)
        self.target_column_, self.id_column_ = target.name, id_name and named(id_name).name
        self.metric_ = find_metric(self.metric or table_roles.infer_metric(target, sample))
        if self.metric_.needs == "values":
            self.target_ = Values([target.name], logarithmic=self.metric_.name == "rmsle")
        else:
            self.target_ = Classes.of(target[target.str.strip() != ""], self.positive)
        self.is_numeric_ = {
            name: cells.holds_numbers(table[name])
            for name in table
            if name not in (self.target_column_, self.id_column_)
        }
        current().report.note(self._inferred())
        return Data(
            rows=self._typed(table, path).set_axis(self._ids(table, path)),
            labels=self._labels(target, path),
            test=self.read_test(folder) if test_path else None,
            groups=cells.to_groups(named(self.group)) if self.group else None,
            times=cells.to_moments(named(self.time), path) if self.time else None,
            resources={"group_column": named(self.group).name} if self.group else {},
        )

    def choose_metric(self) -> Metric:
        return self.metric_

    def read_test(self, folder: Path) -> Unlabelled:
        layout, pieces = self.stream_test(folder)
        return Unlabelled(pd.concat(pieces), layout)

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        path = folder if folder.is_file() else require_file(folder, *_spellings("test"))

        def id_cells(piece: pd.DataFrame) -> pd.DataFrame:
            name = self.id_column_ and find_column(self.id_column_, list(piece), path)
            return piece[[name] if name else []]

        ids = self._ids(pd.concat(map(id_cells, stream_table(path, encoding=self.encoding))), path)

        def pieces() -> Iterator[pd.DataFrame]:
            start = 0
            for piece in stream_table(path, encoding=self.encoding):
                yield self._typed(piece, path).set_axis(ids[start : start + len(piece)])
                start += len(piece)

        return self._layout(ids, self._sample(path.parent) if folder.is_dir() else None), pieces()

    def read_answers(self, path: Path, layout: pd.DataFrame) -> Truth:
        table = read_table(path, encoding=self.encoding)
        column = match_name(self.target_column_, list(table)) or table.columns[-1]
        return Truth(self._ids(table, path), self._labels(table[column], path))

    def write_submission(self, layout: pd.DataFrame, predictions: Array, path: Path) -> None:
        submission, names = layout.copy(), self._prediction_columns(layout)
        target, answers = self.target_, self.present(predictions)
        if isinstance(target, Classes) and (classes := table_roles.class_columns(names, target)):
            submission[classes] = target.for_every_class(predictions)
        elif answers.shape[1] == 1:
            submission[names[-1]] = answers.iloc[:, 0].to_numpy()
        else:
            submission = submission.drop(columns=names)
            submission[list(answers)] = answers.to_numpy()
        submission.to_csv(path, index=False, lineterminator="\n")

    def write_sample(self, folder: Path) -> None:
        from sklearn.datasets import load_breast_cancer, load_diabetes

        wants_values = self.metric is not None and find_metric(self.metric).needs == "values"
        table = (load_diabetes if wants_values else load_breast_cancer)(as_frame=True).frame
        table = table.rename(columns={"target": self.target or "target"})
        table = table.sample(frac=1, random_state=0).rename_axis(self.id or "id")
        train, test = table.iloc[len(table) // 5 :], table.iloc[: len(table) // 5]
        train.to_csv(folder / "train.csv")
        test.iloc[:, :-1].to_csv(folder / "test.csv")
        test.iloc[:, -1].to_csv(folder / "answers.csv")

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        return self._typed(raw.astype(str).fillna(""), "the rows to predict")

    def present(self, predictions: Array) -> pd.DataFrame:
        answers = super().present(predictions)
        return answers.set_axis([self.target_column_], axis=1) if answers.shape[1] == 1 else answers

    def _sample(self, folder: Path) -> pd.DataFrame | None:
        path = find_file(folder, *_spellings("sample_submission"))
        return read_table(path, encoding=self.encoding) if path else None

    def _ids(self, table: pd.DataFrame, source: Path) -> pd.Index:
        if self.id_column_ is None:
            return pd.RangeIndex(len(table)).astype(str)
        return cells.to_ids(table[find_column(self.id_column_, list(table), source)], source)

    def _typed(self, table: pd.DataFrame, source: object) -> pd.DataFrame:
        columns = {}
        for name, is_numeric in self.is_numeric_.items():
            if (found := match_name(name, list(table))) is None:
                raise InputError(f"{source} lacks the column {name!r}, which training had.")
            text = table[found]
            columns[name] = cells.to_numbers(text, source) if is_numeric else text.where(text != "")
        return pd.DataFrame(columns, index=table.index)

    def _labels(self, column: pd.Series, source: Path) -> Array:
        if isinstance(self.target_, Classes):
            cells.refuse_first(column.str.strip() == "", column, source, "is not a label")
            return self.target_.encode(column)
        values = cells.to_numbers(column, source, required=True)
        if self.metric_.name == "rmsle":
            cells.refuse_first(
                pd.Series(values < 0), column, source, "is negative, and rmsle is not"
            )
        return values

    def _layout(self, ids: pd.Index, sample: pd.DataFrame | None) -> pd.DataFrame:
        """The sample submission indexed by id, or a stand-in for it."""
        if sample is None:
            id_column = {self.id_column_: ids} if self.id_column_ else {}
            return pd.DataFrame(id_column | {self.target_column_: ""}, index=ids)
        if self.id_column_ is None:
            if len(sample) != len(ids):
                sizes = f"{len(sample)} rows and the test file {len(ids)}"
                raise InputError(f"The sample submission has {sizes}, with no id to join them by.")
            return sample.set_axis(ids)
        name = match_name(self.id_column_, list(sample)) or sample.columns[0]
        order = cells.to_ids(sample[name], "the sample submission")
        positions(order, ids, "The test file lacks these ids of the sample submission")
        positions(ids, order, "The sample submission lacks these ids of the test file")
        return sample.set_axis(order)

    def _prediction_columns(self, layout: pd.DataFrame) -> list[str]:
        return [name for name in layout if not np.array_equal(layout[name], layout.index)]

    def _inferred(self) -> str:
        kind = "regression"
        if isinstance(self.target_, Classes):
            names = self.target_.names
            kind = f"binary, positive {names[1]!r}" if len(names) == 2 else f"{len(names)} classes"
        ids = f"id {self.id_column_!r}" if self.id_column_ else "no id column"
        return f"Target {self.target_column_!r} ({kind}); {ids}; metric {self.metric_.name}."
