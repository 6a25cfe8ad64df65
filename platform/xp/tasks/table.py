"""The task of a table: `train.csv`, `test.csv` and optionally `sample_submission.csv`."""

from collections.abc import Iterator
from dataclasses import KW_ONLY
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from xp.core import Array, Data, InputError, Truth, current, learnt, limits, listed
from xp.evaluation.metrics import Metric, find_metric
from xp.features.roles import DeclaredColumns
from xp.io import cells
from xp.io.cautions import caution
from xp.io.kinds import FileStyle, TextColumn
from xp.io.names import find_column, match_name, match_names
from xp.io.numbers import Mark, decimal_mark
from xp.io.paths import find_table, require_file, table_names
from xp.io.schema import Schema, learn_schema
from xp.io.tables import stream_table
from xp.tasks import table_roles, table_submission
from xp.tasks.classes import Classes
from xp.tasks.multi_target import MultiTarget
from xp.tasks.target import Target, Values
from xp.tasks.task import Task


class Table(Task):
    """Classification or regression on `train.csv` and `test.csv`. What is left as None is inferred.

    Parameters
    ----------
    target : str or list of str, optional
        The column or columns to predict. By default, what the test file lacks.
    id : str, optional
        The column that names each row, or an empty text for none.
    group : str, optional
        A column whose rows stay together in one fold. It is not a feature.
    time : str, optional
        A column of dates or numbers. Each fold then trains on earlier rows only.
    positive : str, optional
        Of two labels, the one whose probability is predicted. By default the one that sorts last.
    weight : str, optional
        A column of training weights.
    ignore : list of str, optional
        Columns to leave out.
    text : list of str, optional
        Columns to read exactly as they are written.
    encoding : str
        The files' encoding.
    decimal : {'.', ','}, optional
        The decimal mark, where nothing in the file settles `1,234`.
    day_first : bool, optional
        Whether `01/02/2024` is in February, where nothing in the file settles it.

    Examples
    --------
    >>> task = xp.Table(target="churned", group="customer", metric="roc_auc")
    """

    target: str | list[str] | None = None
    id: str | None = None
    group: str | None = None
    time: str | None = None
    positive: str | None = None
    _: KW_ONLY
    weight: str | None = None
    ignore: list[str] | None = None
    text: list[str] | None = None
    encoding: str = "utf-8-sig"
    decimal: Mark | None = None
    day_first: bool | None = None
    targets_: dict[str, Target] = learnt()
    label_spellings_: dict[str, TextColumn] = learnt()
    id_column_: str | None = learnt()
    schema_: Schema = learnt()

    def read(self, folder: Path) -> Data:
        path = require_file(folder, *table_names("train"))
        test_path, sample = find_table(folder, "test"), self._sample(folder)
        head, test = (next(self._pieces(each)) if each else None for each in (path, test_path))
        assert head is not None
        column = partial(find_column, among=list(head), source=path)
        ignored = {column(name) for name in self.ignore or ()}
        named = {"group": self.group, "time": self.time, "weight": self.weight}
        roles = {role: column(name) for role, name in named.items() if name}
        described = [name for name in head if name not in ignored and name != roles.get("weight")]
        targets = self._target_columns(described, test, sample, path)
        self.id_column_ = self._id_column(head, test, sample, [*targets, *roles.values()], path)
        id_here = self.id_column_ and match_name(self.id_column_, head.columns)
        only_id = id_here if id_here and not table_roles.holds_dates(head[id_here]) else None
        described = [name for name in described if name not in (*targets, only_id)]
        style = FileStyle(self.decimal or decimal_mark(head), self.day_first)
        as_text = {column(name) for name in self.text or ()}
        if test is not None:
            _mention_new_columns(test, [*head, self.id_column_ or ""], test_path)
        del head, test

        untouched = [*targets, *roles.values(), *filter(None, [id_here])]
        self.schema_, rows, raw = learn_schema(
            partial(self._pieces, path),
            path,
            style,
            typed=described,
            as_text=as_text,
            untouched=untouched,
        )
        self._learn_targets(raw[targets], as_text, sample, path)
        current().report.note(self._inferred())
        group, time, weight = (raw.get(roles.get(role)) for role in ("group", "time", "weight"))
        return Data(
            rows=_by_id(rows, _ids(raw, id_here, path)),
            labels=self._all_labels(raw, path),
            test=self.read_test(folder) if test_path else None,
            groups=None if group is None else cells.to_groups(rows.get(group.name, group)),
            times=None if time is None else cells.to_moments(time, path, day_first=self.day_first),
            weights=None if weight is None else _weights(weight, path, style),
            resources=DeclaredColumns(roles.get("group"), roles.get("time")),
        )

    def choose_metric(self) -> Metric:
        return self.metric_

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        path = folder if folder.is_file() else require_file(folder, *table_names("test"))
        stream = self._pieces(path)
        first = next(stream)
        style = self.schema_.style if self.decimal else self.schema_.style_of(first)
        name = self.id_column_ and find_column(self.id_column_, first.columns, path)
        sample = self._sample(folder) if folder.is_dir() else None
        shared = match_names([] if sample is None else sample.columns, first.columns).values()
        names = [name] if name else [each for each in shared if not match_name(each, self.targets_)]
        keys = pd.concat(piece[names] for piece in chain([first], stream))
        ids = _ids(keys, name, path)

        def pieces() -> Iterator[pd.DataFrame]:
            start = 0
            for piece in self._pieces(path):
                yield _by_id(self.schema_.apply(piece, path, style), ids[start:][: len(piece)])
                start += len(piece)

        layout = table_submission.layout_of(keys.set_axis(ids), name, sample)
        answers = self.present(np.zeros((1, len(self.target_.columns)))).columns
        if problem := table_submission.misfit(layout, answers, self.target_):
            caution(problem)
        return layout, pieces()

    def read_answers(self, path: Path, layout: pd.DataFrame) -> Truth:
        table = pd.concat(self._pieces(path))
        name = self.id_column_ and table_submission.id_column_of(table, self.id_column_)
        others = [each for each in table if each != name]
        if len(self.targets_) == 1 and others and not match_names(self.targets_, others):
            table = table.rename(columns={others[-1]: next(iter(self.targets_))})
        labels = self._all_labels(table, path)
        if labels.dtype.kind == "i" and (labels < 0).all():
            raise InputError(f"{path} holds none of the labels that training had.")
        if name is None:
            return Truth(table_submission.ids_by_keys(table, layout, self.targets_, path), labels)
        return Truth(_ids(table, name, path), labels)

    def write_submission(self, layout: pd.DataFrame, predictions: Array, path: Path) -> None:
        answers = self.present(predictions)
        submission = table_submission.filled(layout, answers, self.target_, predictions)
        submission.to_csv(path, index=False, lineterminator="\n", compression=None)

    def write_sample(self, folder: Path) -> None:
        from sklearn.datasets import load_breast_cancer, load_diabetes

        wants_values = self.metric is not None and find_metric(self.metric).needs == "values"
        table = (load_diabetes if wants_values else load_breast_cancer)(as_frame=True).frame
        name = self.target if isinstance(self.target, str) else "target"
        table = table.rename(columns={"target": name})
        table = table.sample(frac=1, random_state=0).rename_axis(self.id or "id")
        train, test = table.iloc[len(table) // 5 :], table.iloc[: len(table) // 5]
        train.to_csv(folder / "train.csv")
        test.iloc[:, :-1].to_csv(folder / "test.csv")
        test.iloc[:, -1].to_csv(folder / "answers.csv")

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        floats, dates = (rows.select_dtypes(kind).columns for kind in ("floating", "datetime"))
        return rows.astype(dict.fromkeys(floats, np.float64) | dict.fromkeys(dates, str))

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        numbered = raw.set_axis(range(1, len(raw) + 1))
        rows = self.schema_.apply(numbered, "The table to predict", self.schema_.style)
        return rows.set_axis(raw.index)

    def present(self, predictions: Array) -> pd.DataFrame:
        target = self.target_
        if self.metric_.needs != "labels":
            names = list(self.targets_) if len(target.columns) == 1 else target.columns
            return pd.DataFrame(predictions, columns=names)
        spans = target.spans if isinstance(target, MultiTarget) else [slice(None)]
        pairs = zip(self.targets_.items(), spans, strict=True)
        classes = [(name, part, span) for (name, part), span in pairs if isinstance(part, Classes)]
        return pd.DataFrame({name: part.decode(predictions[:, at]) for name, part, at in classes})

    def _pieces(self, path: Path) -> Iterator[pd.DataFrame]:
        return stream_table(path, encoding=self.encoding, exact=True)

    def _sample(self, folder: Path) -> pd.DataFrame | None:
        path = find_table(folder, "sample_submission", "sampleSubmission")
        return pd.concat(self._pieces(path)) if path else None

    def _target_columns(
        self, names: list[str], test: pd.DataFrame | None, sample: pd.DataFrame | None, path: Path
    ) -> list[str]:
        wanted = self.target or table_roles.infer_targets(names, test, sample, path)
        if isinstance(wanted, str):
            wanted = [wanted] if match_name(wanted, names) else wanted.split(",")
        limits.check(len(wanted), limits.TARGET_COLUMNS, "target columns", path)
        return list(dict.fromkeys(find_column(name, names, path) for name in wanted))

    def _id_column(
        self,
        train: pd.DataFrame,
        test: pd.DataFrame | None,
        sample: pd.DataFrame | None,
        taken: list[str],
        path: Path,
    ) -> str | None:
        """Some contests give ids to the test rows only."""
        if self.id == "":
            return None
        if self.id:
            in_test = None if test is None else match_name(self.id, test.columns)
            known = match_name(self.id, train.columns) or in_test
            return known or find_column(self.id, train, path)
        name = table_roles.infer_id(train, sample, taken)
        if name is None and test is not None:
            return table_roles.infer_id(test, sample, list(train))
        return name

    def _learn_targets(
        self, table: pd.DataFrame, as_text: set[str], sample: pd.DataFrame | None, path: Path
    ) -> None:
        def spellings(name: str) -> TextColumn:
            return TextColumn() if name in as_text else TextColumn.learn(table[name], path)

        metric = find_metric(self.metric) if self.metric else None
        is_values = metric is not None and metric.needs == "values"
        self.label_spellings_ = {n: TextColumn() if is_values else spellings(n) for n in table}
        texts = {name: each.respelt(table[name]) for name, each in self.label_spellings_.items()}
        if metric is None:
            decimal = self.schema_.style.decimal
            suited = {table_roles.infer_metric(t, sample, path, decimal) for t in texts.values()}
            metric = find_metric(table_roles.common_metric(suited))
        self.targets_ = {name: self._target(text, metric, path) for name, text in texts.items()}
        if len(self.targets_) == 1:
            self.target_, self.metric_ = next(iter(self.targets_.values())), metric
        else:
            several = MultiTarget(self.targets_)
            self.target_, self.metric_ = several, several.averaged(metric)

    def _target(self, text: pd.Series, metric: Metric, path: Path) -> Target:
        if metric.needs == "values":
            return Values([text.name], logarithmic=metric.name == "rmsle")
        names = text[text.str.strip() != ""].unique().tolist()
        advice = "If it holds quantities: --set metric=rmse."
        limits.check(len(names), limits.CLASSES, "classes", f"{path}, column {text.name!r}", advice)
        try:
            positive = self.positive and (match_name(self.positive, names) or self.positive)
            return Classes.of(names, positive)
        except InputError as error:
            raise InputError(f"{path}, column {text.name!r}. {error}") from error

    def _all_labels(self, table: pd.DataFrame, source: Path) -> Array:
        texts = (
            cells.to_text(table[find_column(n, table, source)]).rename(n) for n in self.targets_
        )
        columns = [self._labels(text, source) for text in texts]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def _labels(self, column: pd.Series, source: Path) -> Array:
        if isinstance(target := self.targets_[column.name], Classes):
            cells.refuse_first(column.str.strip() == "", column, source, "is not a label")
            return target.encode(self.label_spellings_[column.name].respelt(column))
        values = cells.to_numbers(column, source, required=True, decimal=self.schema_.style.decimal)
        if self.metric_.name == "rmsle":
            cells.refuse_first(values < 0, column, source, "is negative, which rmsle cannot score")
        return values

    def _inferred(self) -> str:
        kinds = (f"{name!r} ({_kind_of(target)})" for name, target in self.targets_.items())
        ids = f"id {self.id_column_!r}" if self.id_column_ else "no id column"
        return f"Target {listed(kinds)}; {ids}; metric {self.metric_.name}."


def _kind_of(target: Target) -> str:
    if not isinstance(target, Classes):
        return "regression"
    names = target.names
    return f"binary, positive {names[1]!r}" if len(names) == 2 else f"{len(names)} classes"


def _ids(table: pd.DataFrame, name: str | None, source: Path) -> pd.Index:
    return cells.to_ids(table[name], source) if name else pd.RangeIndex(len(table)).astype(str)


def _by_id(rows: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    return rows.set_axis(ids.rename(None) if ids.name in rows else ids)


def _weights(column: pd.Series, source: Path, style: FileStyle) -> Array:
    weights = cells.to_numbers(column, source, required=True, decimal=style.decimal)
    cells.refuse_first(weights < 0, column, source, "is negative, and a weight is not")
    return weights


def _mention_new_columns(test: pd.DataFrame, known: list[str], source: Path | None) -> None:
    shared = match_names(test.columns, known)
    if new := [name for name in test if name not in shared]:
        caution(f"Only {source} has the column {listed(map(repr, new))}, so it is not used.")
