"""The task of a table: `train.csv`, `test.csv` and optionally `sample_submission.csv`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from xp.core import (
    Array,
    Data,
    InputError,
    Unlabelled,
    current,
    limits,
)
from xp.core.scheme import Clock
from xp.evaluation.metrics import Metric, find_metric
from xp.features.clocks import given_clock, later_clock
from xp.features.side_tables import SideTable
from xp.io.cautions import Mismatch, caution, option
from xp.io.cells import FileStyle
from xp.io.kinds import TextColumn
from xp.io.names import find_column, match_name, match_names
from xp.io.numbers import decimal_mark
from xp.io.schema import UnseenValues, learn_schema
from xp.io.typed_files import INDEX
from xp.tasks import (
    table_files,
    table_labels,
    table_roles,
    table_rows,
    table_sides,
    table_submission,
)
from xp.tasks.multi_target import MultiTarget
from xp.tasks.table_files import TrainingFiles
from xp.tasks.table_reader import TableReader
from xp.tasks.table_submission import visible

_MOST_VALUES_OF_A_CODE = 10  # with more, new values in the test file are new things


class Table(TableReader):
    """Classification or regression on `train.csv` and `test.csv`. What is left as None is inferred.

    Examples
    --------
    >>> task = xp.Table(target="churned", group="customer", metric="roc_auc")
    """

    def read(self, folder: Path) -> Data:
        train, test_path = self._training_files(folder), table_files.find_rows(folder, "test")
        self.tables_, sample = {}, self._sample(folder)
        targets, described, style, missing = self._find_columns(train, test_path, sample)
        column = partial(find_column, among=self.columns_, source=train)
        as_text, kept = set(map(column, self.text or ())), self._with_roles(self.columns_)
        schema, rows, raw = learn_schema(
            lambda: table_rows.labelled(train.pieces(), missing, self._weight, train),
            train,
            style,
            typed=described,
            as_text=as_text,
            as_numbers=set(map(column, self.numbers or ())),
            untouched=[*targets, *kept],
        )
        self.schema_ = schema.opened(kept)
        self.labels_, metric = table_labels.learn_labels(
            raw[targets], missing, self.metric, self.positive, sample, train, style.decimal, as_text
        )
        self.target_, self.metric_ = next(iter(self.targets_.values())), metric
        if len(targets) > 1:
            self.target_ = several = MultiTarget(self.targets_)
            self.metric_ = several.averaged(metric)
        ids = f"id {self.id_column_!r}" if self.id_column_ else "no id column"
        labels = table_labels.described(self.labels_)
        current().report.note(f"Target {labels}; {ids}; metric {self.metric_.name}.")
        data = self._data(rows, raw, train)
        test = self._agreeing_test(folder) if test_path else None
        self.tables_ = self._side_tables(folder, data, test)
        tables = self.tables_.values()
        test = test and replace(test, rows=table_sides.joined(test.rows, tables))
        rows = table_sides.joined(data.rows, tables)
        data = replace(data, rows=rows, test=test, resources=self.resources_)
        if (path := self._extra_path(folder)) is None:
            return data
        extra = self.read_labelled(path)
        return table_rows.with_unscored(data, extra, self.resources_.group, path)

    def choose_metric(self) -> Metric:
        return self.metric_

    def asked_columns(self, layout: pd.DataFrame) -> list[str] | None:
        return table_submission.asked_columns(visible(layout))

    def write_submission(self, layout: pd.DataFrame, predictions: Array, path: Path) -> None:
        answers = self.present(predictions)
        submission = table_submission.filled(visible(layout), answers, self.target_, predictions)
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

    def _extra_path(self, folder: Path) -> Path | None:
        if not self.extra_train:
            return None
        path = Path(self.extra_train)
        return folder / path if not path.exists() and (folder / path).exists() else path

    def _find_columns(
        self, train: TrainingFiles, test_path: Path | None, sample: pd.DataFrame | None
    ) -> tuple[list[str], list[str], FileStyle, dict[str, list[str]]]:
        """The targets, the columns to learn from, the file's style and the words for no label."""
        head = train.head()
        self.columns_, column = list(head), partial(find_column, among=list(head), source=train)
        weights = [column(name) for name in (self.weight, self.score_weight) if name]
        roles = [column(name) for name in (self.group, self.time) if name] + weights
        unused = {*map(column, self.ignore or ()), *weights}
        described = [name for name in head if name not in unused]
        if not self.target and self.header is False:
            advice = option("target", described[-1])
            raise InputError(f"Without a header, name the target, counted from 0: {advice}")
        targets = table_roles.named_targets(self.target or [], described, train)
        test = next(self._to_predict(test_path, targets).pieces()) if test_path else None
        candidates = head[[name for name in train.label_columns or head if name in described]]
        targets = targets or table_roles.infer_targets(candidates, test, sample, train)
        limits.check(len(targets), limits.TARGET_COLUMNS, "target columns", train)
        self.id_column_ = table_roles.id_column(self.id, head, test, sample, targets + roles, train)
        ids = match_names([self.id_column_ or INDEX, INDEX], head.columns).values()
        unused = {*targets, *(name for name in ids if not table_roles.holds_dates(head[name]))}
        unused |= {*train.label_columns} - {*roles}
        described = [name for name in described if name not in unused]
        if test is not None:
            known = [*head, self.id_column_ or INDEX, INDEX]
            described = table_roles.shared_columns(described, test, known, self.ignore, test_path)
        missing = {
            name: [""]
            if match_name(name, self.text or ())
            else table_roles.missing_labels(head[name])
            for name in targets
        }
        mark = self.decimal or decimal_mark(head, expects_commas=train.rows.may_have_decimal_commas)
        style = FileStyle(mark, self.day_first, self.year_first, self.last_year)
        return targets, described, style, missing

    def _agreeing_test(self, folder: Path) -> Unlabelled:
        while True:
            try:
                return self.read_test(folder)
            except Mismatch as error:
                kind, are_new = (
                    self.schema_.kinds[error.columns[0]],
                    isinstance(error, UnseenValues),
                )
                if (
                    are_new
                    and isinstance(kind, TextColumn)
                    and len(kind.spellings) > _MOST_VALUES_OF_A_CODE
                ):
                    caution(str(error))
                    self.schema_ = self.schema_.opened(error.columns)
                    continue
                ignored = option("ignore", [*(self.ignore or ()), *error.columns])
                advice = f"Mend the file, or leave the column out: {ignored}"
                if are_new and not self.group:
                    advice += f" or if these are new groups: {option('group', error.columns[0])}"
                raise Mismatch(f"{error} {advice}", error.columns) from error

    def _side_tables(
        self, folder: Path, data: Data, test: Unlabelled | None
    ) -> dict[str, SideTable]:
        def clock_of(parts: list[pd.DataFrame]) -> Clock | None:
            if data.times is not None:
                return given_clock(parts[0], data.times, self.resources_.time)
            return later_clock(parts[0], parts[1]) if test else None

        taken = [*table_files.main_files(folder), self._extra_path(folder)]
        candidates = table_sides.side_files(folder, taken, self.encoding)
        if not (candidates if self.tables is None else self.tables):
            return {}
        parts = [data.rows, test.rows] if test else [data.rows]
        main = table_sides.MainRows(parts, self.schema_, self.id_column_, list(self.labels_))
        return table_sides.learn_tables(self.tables, candidates, main, clock_of)
