"""The task of a table: `train.csv`, `test.csv` and optionally `sample_submission.csv`."""

from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from xp.core import Array, Data, InputError, Truth, Unlabelled, current, learnt, limits, listed
from xp.evaluation.metrics import Metric, find_metric
from xp.features.roles import DeclaredColumns
from xp.io import cells
from xp.io.cautions import Mismatch, NoHeader, caution, option
from xp.io.cells import FileStyle
from xp.io.kinds import TextColumn
from xp.io.names import find_column, match_name, match_names
from xp.io.numbers import Mark, decimal_mark
from xp.io.paths import find_sample
from xp.io.schema import Schema, UnseenValues, learn_schema
from xp.io.tables import TableFile, are_empty
from xp.io.typed_files import INDEX
from xp.tasks import table_files, table_roles, table_submission
from xp.tasks.classes import Classes
from xp.tasks.multi_target import MultiTarget
from xp.tasks.table_files import TrainingFiles
from xp.tasks.target import Target, Values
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
        Of two labels, the one whose probability is predicted. By default the one that sorts last.
    weight : str, optional
        A column of training weights. Rows of weight 0 are left out.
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
    targets_: dict[str, Target] = learnt()
    label_spellings_: dict[str, TextColumn] = learnt()
    missing_labels_: dict[str, list[str]] = learnt()
    sample_labels_: dict[str, dict[str, str]] = learnt()  # where the sample spells them otherwise
    id_column_: str | None = learnt()
    schema_: Schema = learnt()

    def read(self, folder: Path) -> Data:
        train, test_path = self._training_files(folder), table_files.find_rows(folder, "test")
        head, sample = self._head(train), self._sample(folder)
        column = partial(find_column, among=list(head), source=train)
        self.columns_, self.targets_ = list(head), {}
        ignored = {column(name) for name in self.ignore or ()}
        roles = [column(name) for name in (self.group, self.time, self.weight) if name]
        unused = ignored | set(map(column, filter(None, [self.weight])))
        described = [name for name in head if name not in unused]
        targets = self._named_targets(described, train)
        test = next(self._pieces(self._file(test_path), targets)) if test_path else None
        candidates = head[train.label_columns or described]
        targets = targets or table_roles.infer_targets(candidates, test, sample, train)
        limits.check(len(targets), limits.TARGET_COLUMNS, "target columns", train)
        self.id_column_ = self._id_column(head, test, sample, [*targets, *roles], train)
        id_here = self.id_column_ and match_name(self.id_column_, head.columns)
        keys = [name for name in (id_here, INDEX) if name in head]
        unused |= {*targets, *train.label_columns} - set(roles)
        unused |= {*targets, *(name for name in keys if not table_roles.holds_dates(head[name]))}
        described = [name for name in described if name not in unused]
        if test is not None:
            described = self._shared(described, test, [*head, self.id_column_ or ""], test_path)
        as_text = {column(name) for name in self.text or ()}
        self.missing_labels_ = {
            name: [""] if name in as_text else table_roles.missing_labels(head[name])
            for name in targets
        }
        mark = self.decimal or decimal_mark(head, expects_commas=train.rows.may_have_decimal_commas)
        del head, test, candidates

        self.schema_, rows, raw = learn_schema(
            lambda: self._labelled(train.pieces(), train),
            train,
            FileStyle(mark, self.day_first, self.year_first, self.last_year),
            typed=described,
            as_text=as_text,
            as_numbers={column(name) for name in self.numbers or ()},
            untouched=[*targets, *roles, *filter(None, [id_here])],
        )
        self.schema_ = self.schema_.opened([*roles, id_here])
        self._learn_targets(raw[targets], as_text, sample, train)
        current().report.note(self._inferred())
        data = self._data(rows, raw, train)
        return replace(data, test=self._agreeing_test(folder)) if test_path else data

    def read_labelled(self, path: Path) -> Data:
        """New rows with their labels, from a file or from a folder's training file."""
        files = self._training_files(path) if path.is_dir() else TrainingFiles(self._file(path))
        others = [*self.targets_, self.id_column_, self.group, self.time, self.weight]
        parts = []

        def pieces() -> Iterator[pd.DataFrame]:
            for piece in self._labelled(files.pieces(), files):
                found = match_names(filter(None, others), piece.columns)
                parts.append(piece[list(dict.fromkeys(found.values()))])
                yield piece

        rows = pd.concat(self.schema_.apply(pieces(), files, self._style_of(files.rows)))
        return self._data(rows, pd.concat(parts), files)

    def choose_metric(self) -> Metric:
        return self.metric_

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        file = self._file(folder if folder.is_file() else table_files.require_rows(folder, "test"))
        sample = self._sample(folder) if folder.is_dir() else None
        names = list(next(self._pieces(file, list(self.targets_), keep_empty=True)))
        name = self.id_column_ if self.id_column_ != INDEX or INDEX in names else None
        name = name and find_column(name, names, file)
        # Without ids, a row of bare separators is a row whose every cell is missing.
        stored = partial(self._pieces, file, list(self.targets_), keep_empty=name is None)
        shared = match_names([] if sample is None else sample.columns, names).values()
        wanted = (
            [name] if name else [each for each in shared if not match_name(each, self.targets_)]
        )
        parts, are_blank = zip(*((p[wanted], are_empty(p)) for p in stored()), strict=True)
        keys, is_empty = pd.concat(parts), np.concatenate(are_blank)
        if sample is not None and len(sample) == (~is_empty).sum():
            keys, stored = keys[~is_empty], partial(stored, keep_empty=False)
        elif is_empty.any():
            line = keys.index[is_empty.argmax()]
            caution(f"{file}: {is_empty.sum():,} empty rows are predicted too, from line {line}.")
        elif len(names) == 1 and not name and keys.index[-1] - keys.index[0] >= len(keys):
            caution(f'{file}: blank lines are no rows. Write a missing cell as "" there.')
        ids = _ids(keys, name, file)

        def pieces() -> Iterator[pd.DataFrame]:
            start = 0
            for piece in self.schema_.apply(stored(), file, self._style_of(file)):
                yield _by_id(piece, ids[start:][: len(piece)])
                start += len(piece)

        layout = table_submission.layout_of(keys.set_axis(ids), name, sample, stored)
        answers = self.present(np.zeros((1, len(self.target_.columns))))
        if problem := table_submission.misfit(layout, answers, self.target_):
            caution(problem)
        return layout, pieces()

    def read_answers(self, path: Path, layout: pd.DataFrame) -> Truth:
        table = TableFile(path, encoding=self.encoding).read()
        is_built = self.id_column_ and layout.index.name is None and table.columns[0] in layout
        has_ids = self.id_column_ and table.shape[1] > 1 and not is_built
        name = table_submission.id_column_of(table, str(self.id_column_)) if has_ids else None
        others = [each for each in table if each != name]
        if len(self.targets_) == 1 and others and not match_names(self.targets_, others):
            table = table.rename(columns={others[-1]: next(iter(self.targets_))})
        labels = self._all_labels(table, path)
        if labels.dtype.kind == "i" and (labels < 0).all():
            raise InputError(f"{path} holds none of the labels that training had.")
        if name is None:
            return Truth(table_submission.ids_by_keys(table, layout, self.targets_, path), labels)
        return Truth(_ids(table, name, path), labels)

    def asked_columns(self, layout: pd.DataFrame) -> list[str] | None:
        return table_submission.asked_columns(layout)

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
        return self.schema_.written(rows)

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        return self.schema_.parse(raw, "The table to predict")

    def present(self, predictions: Array) -> pd.DataFrame:
        target = self.target_
        if self.metric_.needs != "labels":
            names = list(self.targets_) if len(target.columns) == 1 else target.columns
            return pd.DataFrame(predictions, columns=names)
        spans = target.spans if isinstance(target, MultiTarget) else [slice(None)]
        pairs = zip(self.targets_.items(), spans, strict=True)
        classes = [(name, part, span) for (name, part), span in pairs if isinstance(part, Classes)]
        labels = pd.DataFrame({name: part.decode(predictions[:, at]) for name, part, at in classes})
        return labels.replace(self.sample_labels_) if self.sample_labels_ else labels

    def _file(self, path: Path) -> TableFile:
        return TableFile(path, header=self.header, encoding=self.encoding)

    def _training_files(self, folder: Path) -> TrainingFiles:
        labels = None if self.header is False else table_files.find_labels(folder)
        rows = self._file(table_files.require_rows(folder, "train"))
        return TrainingFiles(rows, self._file(labels) if labels else None)

    def _head(self, train: TrainingFiles) -> pd.DataFrame:
        try:
            return next(train.pieces())
        except NoHeader as error:
            raise InputError(
                f"{error} Or count the columns from 0, and name the target's: "
                f"--set header=false --set target={error.width - 1} "
                "or if the line is a header after all: --set header=true"
            ) from error

    def _pieces(
        self, file: TableFile, targets: list[str], *, keep_empty: bool = False
    ) -> Iterator[pd.DataFrame]:
        """Of test rows. Without a header, their columns are training's less the targets."""
        names = [name for name in self.columns_ if name not in targets]
        file = file if self.header is False else replace(file, header=True)
        for piece in file.pieces(keep_empty=keep_empty):
            is_shifted = self.header is False and piece.shape[1] == len(names)
            yield piece.set_axis(names, axis=1) if is_shifted else piece

    def _style_of(self, file: TableFile) -> FileStyle:
        """Another file may have been saved by another program."""
        head = next(self._pieces(file, [], keep_empty=True))
        shown = decimal_mark(head, expects_commas=file.may_have_decimal_commas)
        return replace(
            self.schema_.style, decimal=self.decimal or shown or self.schema_.style.decimal
        )

    def _sample(self, folder: Path) -> pd.DataFrame | None:
        if (path := find_sample(folder)) is None:
            return None
        current().report.note(f"The submission follows {path.name}.")
        return TableFile(path, header=True, encoding=self.encoding).read()

    def _named_targets(self, names: list[str], source: object) -> list[str]:
        if not (wanted := self.target or []) and self.header is False:
            advice = option("target", names[-1])
            raise InputError(
                f"Without a header, name the target's column, counted from 0: {advice}"
            )
        if isinstance(wanted, str):
            wanted = [wanted] if match_name(wanted, names) else wanted.split(",")
        return list(dict.fromkeys(find_column(name, names, source) for name in wanted))

    def _shared(
        self, names: list[str], test: pd.DataFrame, known: list[str], source: object
    ) -> list[str]:
        """The columns that the test rows have too. If each has others, one may be renamed."""
        lacking = table_roles.lacking_columns(names, test)
        new = [
            n
            for n in table_roles.lacking_columns(list(test), pd.DataFrame(columns=known))
            if n != INDEX
        ]
        if lacking and (new or lacking == names):
            advice = option("ignore", [*(self.ignore or ()), *lacking])
            raise Mismatch(
                f"{source} lacks the column {listed(map(repr, lacking))}, and alone has "
                f"{listed(map(repr, new))}. Rename it, or leave it out: {advice}",
                lacking,
            )
        if lacking:
            caution(f"{source} lacks the column {listed(map(repr, lacking))}, so it is not used.")
        if new:
            caution(f"Only {source} has the column {listed(map(repr, new))}, so it is not used.")
        return [name for name in names if name not in lacking]

    def _agreeing_test(self, folder: Path) -> Unlabelled:
        while True:
            try:
                return self.read_test(folder)
            except Mismatch as error:
                kind = self.schema_.kinds[error.columns[0]]
                spellings = kind.spellings if isinstance(kind, TextColumn) else {}
                if isinstance(error, UnseenValues) and len(spellings) > _MOST_VALUES_OF_A_CODE:
                    caution(str(error))
                    self.schema_ = self.schema_.opened(error.columns)
                    continue
                ignored = option("ignore", [*(self.ignore or ()), *error.columns])
                advice = f"Mend the file, or leave the column out: {ignored}"
                if isinstance(error, UnseenValues) and not self.group:
                    advice += (
                        f" (if the rows are of new groups: {option('group', error.columns[0])})"
                    )
                raise Mismatch(f"{error} {advice}", error.columns) from error

    def _labelled(self, pieces: Iterable[pd.DataFrame], source: object) -> Iterator[pd.DataFrame]:
        """Without the rows that have no label or a weight of 0."""
        counts, kept = {"without a label": 0, "of weight 0": 0}, 0
        for piece in pieces:
            is_labelled = np.ones(len(piece), dtype=bool)
            for name, words in self.missing_labels_.items():
                text = cells.to_text(piece[find_column(name, piece.columns, source)])
                is_labelled &= ~text.str.strip().str.lower().isin(words).to_numpy()
            counts["without a label"] += (~is_labelled).sum()
            piece = piece if is_labelled.all() else piece[is_labelled]
            if self.weight and (name := match_name(self.weight, piece.columns)):
                is_zero = cells.to_text(piece[name]).str.fullmatch(r"\s*-?0*[.,]?0+(\.|[eE].*)?\s*")
                counts["of weight 0"] += is_zero.sum()
                piece = piece[~is_zero] if is_zero.any() else piece
            if len(piece):
                kept += len(piece)
                yield piece
        left_out = " and ".join(f"{count:,} rows {why}" for why, count in counts.items() if count)
        if not kept:
            raise InputError(f"{source} has nothing but {left_out}.")
        if left_out:
            current().report.note(f"{source}: left out {left_out}.")

    def _data(self, rows: pd.DataFrame, raw: pd.DataFrame, source: object) -> Data:
        """`raw` has the cells of the labels, the id and the columns with a role."""
        style, names = self.schema_.style, (self.id_column_, self.group, self.time, self.weight)
        id_, group, time, weight = (name and match_name(name, raw.columns) for name in names)
        order = {name: getattr(style, name) for name in ("day_first", "year_first", "last_year")}
        is_typed = time in rows and rows[time].dtype != "str" and rows[time].notna().all()
        times = (rows[time] if is_typed else raw[time]) if time else None
        return Data(
            rows=_by_id(rows, _ids(raw, id_, source)),
            labels=self._all_labels(raw, source),
            groups=cells.to_groups(rows.get(group, raw[group])) if group else None,
            times=None if times is None else cells.to_moments(times, source, **order),
            weights=_weights(raw[weight], source, style) if weight else None,
            resources=DeclaredColumns(group or None, time or None),
        )

    def _id_column(
        self,
        train: pd.DataFrame,
        test: pd.DataFrame | None,
        sample: pd.DataFrame | None,
        taken: list[str],
        path: object,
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
        self, table: pd.DataFrame, as_text: set[str], sample: pd.DataFrame | None, path: object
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
        self.targets_ = {
            name: self._target(text, metric, sample, path) for name, text in texts.items()
        }
        spelt = {
            name: table_submission.label_spellings(
                part.names, table_roles.asked_column(sample, name)
            )
            for name, part in self.targets_.items()
            if isinstance(part, Classes)
        }
        self.sample_labels_ = {name: spellings for name, spellings in spelt.items() if spellings}
        if len(self.targets_) == 1:
            self.target_, self.metric_ = next(iter(self.targets_.values())), metric
        else:
            several = MultiTarget(self.targets_)
            self.target_, self.metric_ = several, several.averaged(metric)

    def _target(
        self, text: pd.Series, metric: Metric, sample: pd.DataFrame | None, path: object
    ) -> Target:
        if metric.needs == "values":
            return Values([text.name], logarithmic=metric.name == "rmsle")
        names = text.unique().tolist()
        advice = "If it holds quantities: --set metric=rmse"
        limits.check(len(names), limits.CLASSES, "classes", f"{path}, column {text.name!r}", advice)
        try:
            positive = self.positive and (match_name(self.positive, names) or self.positive)
            return Classes.of(
                names, positive or table_roles.positive_label(names, sample, text.name)
            )
        except InputError as error:
            raise InputError(f"{path}, column {text.name!r}. {error}") from error

    def _all_labels(self, table: pd.DataFrame, source: object) -> Array:
        texts = (
            cells.to_text(table[find_column(n, table, source)]).rename(n) for n in self.targets_
        )
        columns = [self._labels(text, source) for text in texts]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    def _labels(self, column: pd.Series, source: object) -> Array:
        if isinstance(target := self.targets_[column.name], Classes):
            is_missing = column.str.strip().str.lower().isin(self.missing_labels_[column.name])
            cells.refuse_first(is_missing, column, source, "is not a label")
            own = {spelt: name for name, spelt in self.sample_labels_.get(column.name, {}).items()}
            return target.encode(self.label_spellings_[column.name].respelt(column).replace(own))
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


def _ids(table: pd.DataFrame, name: str | None, source: object) -> pd.Index:
    if not name:
        return pd.RangeIndex(len(table)).astype(str)
    try:
        return cells.to_ids(table[name], source)
    except InputError as error:
        raise InputError(f"{error} If the column names no rows: --set id=") from error


def _by_id(rows: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    return rows.set_axis(ids.rename(None) if ids.name in rows else ids)


def _weights(column: pd.Series, source: object, style: FileStyle) -> Array:
    weights = cells.to_numbers(column, source, required=True, decimal=style.decimal)
    cells.refuse_first(weights < 0, column, source, "is negative, and a weight is not")
    return weights
