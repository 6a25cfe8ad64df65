"""Which files of a folder are a table's training rows, their labels and its test rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from xp.core import InputError, listed
from xp.features import traits
from xp.io import cells
from xp.io.cautions import NoHeader, caution
from xp.io.names import match_names
from xp.io.paths import find_table, tables_in
from xp.io.tables import OTHER_FORMATS, TableFile, are_empty

ROLES = {"train": {"train", "training"}, "test": {"test", "testing"}}
_OF_ROWS = {"set", "data", "dataset", "values", "features", "x", "df"}
_OF_LABELS = {"label", "labels", "target", "targets", "y", "answer", "answers", "solution"}
_OF_RESULTS = {"submission", "fold", "folds", "oof", "pred", "preds", "prediction", "predictions"}


def words_of(stem: str) -> set[str]:
    return set(traits.words_of(stem))


def holds_answers(stem: str) -> bool:
    """Whether a file is named like labels or predictions, which must never become features."""
    return bool(words_of(stem) & (_OF_LABELS | _OF_RESULTS | {"truth", "key", "gold"}))


def find_rows(folder: Path, role: str) -> Path | None:
    """`train.csv`, else the like of `X_train.csv`, else the one table that is named with it."""
    if plain := find_table(folder, role):
        return plain
    named = {
        path: words - ROLES[role]
        for path, stem in tables_in(folder).items()
        if (words := words_of(stem)) & ROLES[role] and not words & (_OF_LABELS | _OF_RESULTS)
    }
    found = [path for path, words in named.items() if words <= _OF_ROWS] or list(named)
    if len(found) > 1:
        names = listed(path.name for path in found)
        raise InputError(f"{folder} has several {role} files: {names}. Name one {role}.csv.")
    for path in [] if found else sorted(folder.iterdir()):
        if path.stem.casefold() == role and path.suffix.lower() in OTHER_FORMATS:
            return path  # which the reader refuses by its format's name
    return found[0] if found else None


def require_rows(folder: Path, role: str) -> Path:
    if (path := find_rows(folder, role)) is None:
        held = listed(sorted(path.name for path in folder.iterdir()), 8)
        raise InputError(f"{folder} has no {role}.csv, in any format. It holds: {held}.")
    return path


def find_labels(folder: Path) -> Path | None:
    """The like of `train_labels.csv`, `y_train.csv` or `labels.csv`."""
    for path, stem in tables_in(folder).items():
        words = words_of(stem)
        is_labels = words & _OF_LABELS and words <= _OF_LABELS | _OF_ROWS | ROLES["train"]
        if is_labels and (words & ROLES["train"] or words == {"labels"}):
            return path
    return None


def main_files(folder: Path) -> list[Path | None]:
    return [find_rows(folder, "train"), find_rows(folder, "test"), find_labels(folder)]


@dataclass(frozen=True)
class TrainingFiles:
    """The training rows, with the columns of a file of labels where there is one."""

    rows: TableFile
    labels: TableFile | None = None

    def __str__(self) -> str:
        return str(self.rows)

    def head(self) -> pd.DataFrame:
        try:
            return next(self.pieces())
        except NoHeader as error:
            raise InputError(
                f"{error} Or count the columns from 0, and name the target's: "
                f"--set header=false --set target={error.width - 1} "
                "or if the line is a header after all: --set header=true"
            ) from error

    @cached_property
    def label_columns(self) -> list[str]:
        """Empty where the other file adds nothing, or does not belong to these rows."""
        if self.labels is None:
            return []
        shared = match_names(self._labels, self.rows.head().columns)
        if not shared and not words_of(self.labels.path.name) & ROLES["train"]:
            return []  # `labels.csv` may as well list the classes
        is_keyed = not shared or self._labels[next(iter(shared))].is_unique
        return [name for name in self._labels if name not in shared] if is_keyed else []

    def pieces(self) -> Iterator[pd.DataFrame]:
        if not self.label_columns:
            yield from self.rows.pieces()
            return
        labels, done = self._labels[self.label_columns].apply(cells.to_text), 0
        key = next(iter(match_names(self._labels, self.rows.head().columns).items()), None)
        if key:
            labels.index = cells.to_text(self._labels[key[0]]).str.strip()
        for piece in self.rows.pieces(keep_empty=key is None):
            if key:
                found = labels.reindex(cells.to_text(piece[key[1]]).str.strip())
            else:
                found = labels.reset_index(drop=True).reindex(range(done, done + len(piece)))
            done += len(piece)
            yield pd.concat([piece, found.fillna("").set_axis(piece.index)], axis=1)
        if done != len(labels):
            problem = f"{self.labels} has {len(labels):,} rows and {self.rows} {done:,}."
            if key is None:
                raise InputError(f"{problem} They share no column to join them by.")
            caution(problem)

    @cached_property
    def _labels(self) -> pd.DataFrame:
        assert self.labels is not None
        table = self.labels.read(keep_empty=True)
        return self.labels.read() if table.shape[1] > 1 else table


@dataclass(frozen=True)
class FileToPredict:
    """Test rows. Without a header, `names` are their columns unless they hold the targets too."""

    rows: TableFile
    names: list[str]
    keep_empty: bool = True

    def __str__(self) -> str:
        return str(self.rows)

    def pieces(self) -> Iterator[pd.DataFrame]:
        has_header = self.rows.header is not False
        for piece in replace(self.rows, header=has_header).pieces(keep_empty=self.keep_empty):
            is_shifted = not has_header and piece.shape[1] == len(self.names)
            yield piece.set_axis(self.names, axis=1) if is_shifted else piece

    def settled(
        self, columns: list[str], has_ids: bool, expected: int | None
    ) -> tuple["FileToPredict", pd.DataFrame]:
        """The file with just the rows to predict, and these columns of them.

        Without ids, a row of bare separators is a row whose every cell is missing, unless the
        sample's length shows that it is none.
        """
        parts, blanks, width = [], [], 0
        for piece in self.pieces():
            parts.append(piece[columns])
            blanks.append(are_empty(piece))
            width = piece.shape[1]
        table, is_empty = pd.concat(parts), np.concatenate(blanks)
        if has_ids or expected == (~is_empty).sum():
            return replace(self, keep_empty=False), table[~is_empty]
        if is_empty.any():
            line = table.index[is_empty.argmax()]
            caution(f"{self}: {is_empty.sum():,} empty rows are predicted too, from line {line}.")
        if width == 1 and table.index[-1] - table.index[0] >= len(table):
            caution(f'{self}: blank lines are no rows. Write a missing cell as "" there.')
        return self, table
