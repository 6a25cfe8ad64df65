"""The task of a table: `train.csv`, `test.csv` and optionally `sample_submission.csv`."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import (
    Array,
    Data,
    InputError,
    Truth,
    Unlabelled,
    current,
    learnt,
    limits,
    positions,
    unknown,
)
from xp.core.scheme import Clock
from xp.evaluation.metrics import Metric, find_metric
from xp.features.clocks import given_clock, later_clock
from xp.features.column_arrays import arrays_of, frame_of, labels_of
from xp.features.roles import DeclaredColumns
from xp.features.side_tables import SideTable
from xp.io import cells
from xp.io.cautions import Mismatch, caution, option
from xp.io.cells import FileStyle
from xp.io.frames import as_pandas
from xp.io.kinds import TextColumn
from xp.io.names import find_column, match_name, match_names
from xp.io.numbers import Mark, decimal_mark
from xp.io.paths import find_sample
from xp.io.schema import Schema, UnseenValues, learn_schema
from xp.io.tables import TableFile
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
from xp.tasks.table_files import FileToPredict, TrainingFiles
from xp.tasks.table_labels import LabelColumn
from xp.tasks.table_submission import WEIGHT, visible
from xp.tasks.target import Target
from xp.tasks.task import Task

_MOST_VALUES_OF_A_CODE = 10  # with more, new values in the test file are new things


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
        Of two labels, the one whose probability is predicted. By default the one that the sample
        names, or that means yes, or that sorts last.
    weight : str, optional
        A column of training weights. Rows of weight 0 are left out.
    score_weight : str, optional
        A column that weighs each row in the score, and in training unless `weight` names another.
    tables : list of str, optional
        The folder's other tables to join or sum up, as `orders` or with a key as `orders:customer`.
        By default, all that share a key with the rows.
    extra_train : path, optional
        A file of more labelled rows, which are trained on and never scored.
    ignore : list of str, optional
        Columns to leave out.
    text : list of str, optional
        Columns to read exactly as they are written.
    numbers : list of str, optional
        Columns to read as numbers, with any other cell missing.
    header : bool, optional
        Whether the files' first rows name the columns. If not, they are `0`, `1` and so on.
    encoding : str
        The files' encoding.
    decimal : {'.', ','}, optional
        The decimal mark, where nothing in the file settles `1,234`.
    day_first : bool, optional
        Whether `01/02/2024` is in February, where nothing in the file settles it.
    year_first : bool
        Whether `24-01-31` is in 2024.
    last_year : int, optional
        The last year that two digits may stand for. With 2030, `1/31/55` is in 1955.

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
    score_weight: str | None = None
    tables: list[str] | None = None
    extra_train: Path | None = None
    ignore: list[str] | None = None
    text: list[str] | None = None
    numbers: list[str] | None = None
    header: bool | None = None
    encoding: str = "utf-8-sig"
    decimal: Mark | None = None
    day_first: bool | None = None
    year_first: bool = False
    last_year: int | None = None
    columns_: list[str] = learnt()  # of the training file
    labels_: dict[str, LabelColumn] = learnt()
    id_column_: str | None = learnt()
    schema_: Schema = learnt()
    tables_: dict[str, SideTable] = learnt()

    @property
    def targets_(self) -> dict[str, Target]:
        return {name: column.target for name, column in self.labels_.items()}

    @property
    def resources_(self) -> DeclaredColumns:
        names = (name and match_name(name, self.schema_.kinds) for name in (self.group, self.time))
        group, time = names
        return DeclaredColumns(group or None, time or None, self.tables_)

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

    def read_labelled(self, path: Path) -> Data:
        """New rows with their labels, from a file or from a folder's training file."""
        files = self._training_files(path) if path.is_dir() else TrainingFiles(self._file(path))
        missing, parts = {name: each.missing for name, each in self.labels_.items()}, []

        def pieces() -> Iterator[pd.DataFrame]:
            for piece in table_rows.labelled(files.pieces(), missing, self._weight, files):
                targets = match_names(missing, piece.columns).values()
                parts.append(piece[list(dict.fromkeys([*targets, *self._with_roles(list(piece))]))])
                yield piece

        self._renew_tables(path)
        rows = pd.concat(
            self.schema_.apply(pieces(), files, self._style_of(files.head(), files.rows))
        )
        data = self._data(rows, pd.concat(parts), files)
        return replace(data, rows=table_sides.joined(data.rows, self.tables_.values()))

    def choose_metric(self) -> Metric:
        return self.metric_

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        path = folder if folder.is_file() else table_files.require_rows(folder, "test")
        file, sample = self._to_predict(path, self.labels_), self._sample(folder)
        head = next(file.pieces())
        style, names = self._style_of(head, file.rows), list(head)
        name = self.id_column_ if self.id_column_ != INDEX or INDEX in names else None
        name = name and find_column(name, names, file)
        shared = match_names([] if sample is None else sample.columns, names).values()
        keys = [name] if name else [each for each in shared if not match_name(each, self.labels_)]
        weights = list(match_names(filter(None, [self.score_weight]), names).values())
        file, table = file.settled(
            keys + weights, bool(name), None if sample is None else len(sample)
        )
        ids = table_rows.ids_of(table, name, file)
        self._renew_tables(folder)

        def pieces() -> Iterator[pd.DataFrame]:
            start = 0
            for piece in self.schema_.apply(file.pieces(), file, style):
                rows = table_rows.by_id(piece, ids[start:][: len(piece)])
                yield table_sides.joined(rows, self.tables_.values())
                start += len(piece)

        layout = table_submission.layout_of(table[keys].set_axis(ids), name, sample, file.pieces)
        answers = self.present(np.zeros((1, len(self.target_.columns))))
        if problem := table_submission.misfit(layout, answers, self.target_):
            caution(problem)
        if weights:
            layout[WEIGHT] = pd.Series(table_rows.weights_of(table[weights[0]], file, style), ids)
        return layout, pieces()

    def read_answers(self, path: Path, layout: pd.DataFrame) -> Truth:
        table, weights = TableFile(path, encoding=self.encoding).read(), None
        if self.score_weight and (name := match_name(self.score_weight, table.columns)):
            weights = table_rows.weights_of(table.pop(name), path, self.schema_.style)
        is_built = layout.index.name is None and table.columns[0] in layout
        has_ids = self.id_column_ and table.shape[1] > 1 and not is_built
        name = table_submission.id_column_of(table, str(self.id_column_)) if has_ids else None
        others = [each for each in table if each != name]
        if len(self.labels_) == 1 and others and not match_names(self.labels_, others):
            table = table.rename(columns={others[-1]: next(iter(self.labels_))})
        labels = self._all_labels(table, path)
        if labels.dtype.kind == "i" and (labels < 0).all():
            raise InputError(f"{path} holds none of the labels that training had.")
        if name is None:
            ids = table_submission.ids_by_keys(table, visible(layout), self.labels_, path)
        else:
            ids = cells.to_ids(table[name], path)
        if self.score_weight and weights is None:
            if WEIGHT not in layout:
                raise InputError(f"Neither {path} nor the test file has {self.score_weight!r}.")
            weights = layout[WEIGHT].to_numpy()[
                positions(ids, layout.index, "No test row has these ids")
            ]
        return Truth(ids, labels, weights=weights)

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

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        written = self.schema_.written(rows)
        return written.assign(**{name: rows.index}) if (name := self._id_as_key) else written

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        source = "The table to predict"
        if columns := self.schema_.quickly(arrays_of(raw), len(raw)):
            rows = frame_of(columns.items(), raw)
        else:
            (rows,) = self.schema_.apply([raw.set_axis(range(1, len(raw) + 1))], source)
            rows = rows.set_axis(raw.index)
        if not self.tables_:
            return rows
        if name := self._id_as_key:
            rows = rows.set_axis(cells.to_text(raw[find_column(name, raw.columns, source)]))
        return table_sides.joined(rows, self.tables_.values()).set_axis(raw.index)

    def present(self, predictions: Array) -> pd.DataFrame:
        target, answers = self.target_, {}
        spans = target.spans if isinstance(target, MultiTarget) else [slice(None)]
        for (name, column), span in zip(self.labels_.items(), spans, strict=True):
            answers[name] = column.answers(predictions[:, span], self.metric_)
        if all(each is not None for each in answers.values()):
            return pd.DataFrame(answers)
        names = list(self.labels_) if len(target.columns) == 1 else target.columns
        return pd.DataFrame(predictions, columns=labels_of(names))

    def with_tables(self, tables: Mapping[str, Any]) -> Self:
        """A copy in which these frames or files replace the other tables of the same names."""
        task = copy.copy(self)
        for name, table in tables.items():
            if (found := match_name(name, self.tables_)) is None:
                raise unknown("table", name, self.tables_)
            is_file = isinstance(table, str | Path)
            pieces = self._file(Path(table)).pieces() if is_file else iter([as_pandas(table)])
            renewed = table_sides.renewed(self.tables_[found], pieces, f"The table {name!r}")
            task.tables_ = task.tables_ | {found: renewed}
        return task

    @property
    def _weight(self) -> str | None:
        return self.weight or self.score_weight

    @property
    def _id_as_key(self) -> str | None:
        is_key = any(self.id_column_ in table.keys for table in self.tables_.values())
        return self.id_column_ if is_key and self.id_column_ not in self.schema_.kinds else None

    def _with_roles(self, among: list[str]) -> list[str]:
        names = (self.id_column_, self.group, self.time, self.weight, self.score_weight)
        return list(match_names(filter(None, names), among).values())

    def _file(self, path: Path) -> TableFile:
        return TableFile(path, header=self.header, encoding=self.encoding)

    def _to_predict(self, path: Path, targets: Iterable[str]) -> FileToPredict:
        return FileToPredict(self._file(path), [n for n in self.columns_ if n not in targets])

    def _training_files(self, folder: Path) -> TrainingFiles:
        labels = None if self.header is False else table_files.find_labels(folder)
        rows = self._file(table_files.require_rows(folder, "train"))
        return TrainingFiles(rows, self._file(labels) if labels else None)

    def _sample(self, folder: Path) -> pd.DataFrame | None:
        if folder.is_file() or (path := find_sample(folder)) is None:
            return None
        current().report.note(f"The submission follows {path.name}.")
        return TableFile(path, header=True, encoding=self.encoding).read()

    def _extra_path(self, folder: Path) -> Path | None:
        if not self.extra_train:
            return None
        path = Path(self.extra_train)
        return folder / path if not path.exists() and (folder / path).exists() else path

    def _style_of(self, head: pd.DataFrame, file: TableFile) -> FileStyle:
        """Another file may have been saved by another program."""
        shown = decimal_mark(head, expects_commas=file.may_have_decimal_commas)
        style = self.schema_.style
        return replace(style, decimal=self.decimal or shown or style.decimal)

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

    def _renew_tables(self, folder: Path) -> None:
        """From here on, a folder's own tables stand in for those that training had."""
        if self.tables_ and folder.is_dir():
            found = table_sides.side_files(folder, [], self.encoding)
            self.tables_ = self.tables_ | {
                name: table_sides.renewed(self.tables_[name], found[own].pieces(), found[own])
                for name, own in match_names(self.tables_, found).items()
            }

    def _data(self, rows: pd.DataFrame, raw: pd.DataFrame, source: object) -> Data:
        """`raw` has the cells of the labels, the id and the columns with a role."""
        style, names = self.schema_.style, (self.id_column_, self.group, self.time)
        id_, group, time = (name and match_name(name, raw.columns) for name in names)
        weight, score_weight = (
            table_rows.weights_of(raw[found], source, style)
            if name and (found := match_name(name, raw.columns))
            else None
            for name in (self._weight, self.score_weight)
        )
        return Data(
            rows=table_rows.by_id(rows, table_rows.ids_of(raw, id_, source)),
            labels=self._all_labels(raw, source),
            groups=cells.to_groups(rows.get(group, raw[group])) if group else None,
            times=table_rows.times_of(raw[time], rows.get(time), source, style) if time else None,
            weights=weight,
            score_weights=score_weight,
            resources=self.resources_,
        )

    def _all_labels(self, table: pd.DataFrame, source: object) -> Array:
        texts = (
            cells.to_text(table[find_column(n, table, source)]).rename(n) for n in self.labels_
        )
        columns = [self._labels(text, source) for text in texts]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def _labels(self, column: pd.Series, source: object) -> Array:
        return self.labels_[column.name].encode(column, source)
