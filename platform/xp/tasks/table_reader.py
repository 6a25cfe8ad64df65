"""Reads files and requests as the columns of a table's training file were read."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import (
    Array,
    Data,
    InputError,
    Truth,
    current,
    learnt,
    positions,
    unknown,
)
from xp.features.column_arrays import arrays_of, frame_of, labels_of
from xp.features.roles import DeclaredColumns
from xp.features.side_tables import SideTable
from xp.io import cells
from xp.io.cautions import caution
from xp.io.cells import FileStyle
from xp.io.frames import as_pandas
from xp.io.names import find_column, match_name, match_names
from xp.io.numbers import Mark, decimal_mark
from xp.io.paths import find_sample
from xp.io.schema import Schema
from xp.io.tables import TableFile
from xp.io.typed_files import INDEX
from xp.tasks import (
    table_files,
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


class TableReader(Task):
    """A table's options, and what was learnt of its columns, by which all later rows are read.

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

    def _style_of(self, head: pd.DataFrame, file: TableFile) -> FileStyle:
        """Another file may have been saved by another program."""
        shown = decimal_mark(head, expects_commas=file.may_have_decimal_commas)
        style = self.schema_.style
        return replace(style, decimal=self.decimal or shown or style.decimal)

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
