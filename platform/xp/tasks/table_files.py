"""Which files of a folder are a table's training rows, their labels and its test rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from xp.core import InputError, listed
from xp.io import cells
from xp.io.cautions import caution
from xp.io.names import match_names
from xp.io.paths import find_table, tables_in
from xp.io.tables import OTHER_FORMATS, TableFile

_ROLES = {"train": {"train", "training"}, "test": {"test", "testing"}}
_OF_ROWS = {"set", "data", "dataset", "values", "features", "x", "df"}
_OF_LABELS = {"label", "labels", "target", "targets", "y", "answer", "answers", "solution"}
_OF_RESULTS = {"submission", "fold", "folds", "oof", "pred", "preds", "prediction", "predictions"}


def words_of(stem: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", stem).casefold()))


def holds_answers(stem: str) -> bool:
    """Whether a file is named like labels or predictions, which must never become features."""
    return bool(words_of(stem) & (_OF_LABELS | _OF_RESULTS | {"truth", "key", "gold"}))


def find_rows(folder: Path, role: str) -> Path | None:
    """`train.csv`, else the like of `X_train.csv`, else the one table that is named with it."""
    if plain := find_table(folder, role):
        return plain
    named = {
        path: words - _ROLES[role]
        for path, stem in tables_in(folder).items()
        if (words := words_of(stem)) & _ROLES[role] and not words & (_OF_LABELS | _OF_RESULTS)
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
        is_labels = words & _OF_LABELS and words <= _OF_LABELS | _OF_ROWS | _ROLES["train"]
        if is_labels and (words & _ROLES["train"] or words == {"labels"}):
            return path
    return None


@dataclass(frozen=True)
class TrainingFiles:
    """The training rows, with the columns of a file of labels where there is one."""

    rows: TableFile
    labels: TableFile | None = None

    def __str__(self) -> str:
        return str(self.rows)

    @cached_property
    def label_columns(self) -> list[str]:
        """Empty where the other file adds nothing, or does not belong to these rows."""
        if self.labels is None:
            return []
        shared = match_names(self._labels, self.rows.head().columns)
        if not shared and not words_of(self.labels.path.name) & _ROLES["train"]:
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
