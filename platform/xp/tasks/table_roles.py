"""Which columns of a table are the target and the id, and what metric suits them."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from xp.core import InputError, listed
from xp.io import cells
from xp.io.dates import look_like_dates
from xp.io.names import match_name, match_names, name_key
from xp.io.numbers import Mark, is_missing

ID_NAME = re.compile(r"(?i:(.*[\s_.-])?id)|.*[a-z]I[Dd]|Unnamed: 0")

_TARGET_NAMES = ("target", "label", "class", "y")
_CLASS_NAME = re.compile(r"(?i)(.*[\s_-])?(class|label|category|type)([\s_-]?id)?")
_MOST_NUMBERED_CLASSES = 10
_MOST_NUMBERED_CLASSES_BY_NAME = 1000


def infer_targets(
    train: list[str], test: pd.DataFrame | None, sample: pd.DataFrame | None, source: Path
) -> list[str]:
    """What the test file lacks or leaves blank, helped by the sample submission and by names."""
    lacking = train
    if test is not None:
        shared = match_names(train, test.columns)
        lacking = [name for name in train if name not in shared] or [
            name for name in train if is_missing(cells.to_text(test[shared[name]])).all()
        ]
    if len(lacking) == 1:
        return lacking
    has_lacking = test is not None and bool(lacking)
    candidates = lacking or train
    if sample is not None:
        asked = list(match_names(candidates, sample.columns))
        asked = asked if has_lacking else [name for name in asked if not ID_NAME.fullmatch(name)]
        if len(asked) == 1 or (asked and has_lacking):
            return asked
    if len(named := list(match_names(candidates, _TARGET_NAMES))) == 1:
        return named
    if has_lacking and train[-1] in lacking:
        return train[-1:]
    raise InputError(
        f"Cannot tell which column of {source} is the target: {listed(candidates, 8)}. "
        "Name it with --set target=COLUMN."
    )


def infer_id(
    table: pd.DataFrame, sample: pd.DataFrame | None, not_these: Collection[str]
) -> str | None:
    """A column of the sample submission, or else one of unique values that is named like an id."""
    taken = match_names(not_these, table.columns).values()
    names = [name for name in table if name not in taken]
    if sample is not None and (shared := list(match_names(sample.columns, names).values())):
        unique = [name for name in shared if table[name].is_unique]
        is_only_key = sample.shape[1] == 2 or name_key(shared[0]) == "id"
        return (unique or shared)[0] if unique or is_only_key else None
    if name := next((name for name in names if name_key(name) == "id"), None):
        return str(name)
    return next((name for name in names if ID_NAME.fullmatch(name) and table[name].is_unique), None)


def holds_dates(column: pd.Series) -> bool:
    """An id of dates is worth learning from too."""
    return bool(look_like_dates(cells.to_text(column.head(100))).all())


def infer_metric(
    target: pd.Series, sample: pd.DataFrame | None, source: Path, decimal: Mark | None
) -> str:
    labels = target[target.str.strip() != ""].drop_duplicates()
    asked = None
    if sample is not None:
        others = [name for name in sample if not ID_NAME.fullmatch(name)] or list(sample)
        asked = cells.to_text(sample[match_name(str(target.name), others) or others[-1]])
    asks_for_labels = asked is not None and asked.str.strip().isin(labels.str.strip()).all()
    are_words = labels.str.contains(r"^\s*[^\W\d]|^\W+\d+[^\W\d]").mean() > 0.5
    values = np.full(1, np.nan) if are_words else cells.read_numbers(labels, source, decimal)[0]
    if len(labels) <= 2:
        # A sample of nothing but zeros stands for probabilities as often as for labels.
        is_sure = asked is not None and (np.isnan(values).any() or asked.nunique() > 1)
        return "accuracy" if asks_for_labels and is_sure else "roc_auc"
    if sample is not None and class_columns(list(sample), list(labels)):
        return "log_loss"
    is_named = _CLASS_NAME.fullmatch(str(target.name)) and len(target) >= 5 * len(labels)
    most = _MOST_NUMBERED_CLASSES_BY_NAME if is_named else _MOST_NUMBERED_CLASSES
    are_numbered = len(labels) <= most and (values[~np.isnan(values)] % 1 == 0).all()
    are_codes = labels.str.fullmatch(r"0\d+").any()
    if np.isnan(values).mean() > 0.5 or are_codes:
        return "accuracy"
    return "accuracy" if are_numbered and (sample is None or asks_for_labels) else "rmse"


def common_metric(metrics: Collection[str]) -> str:
    """One metric that can score every target column."""
    return next(name for name in ("rmse", "accuracy", "log_loss", "roc_auc") if name in metrics)


def class_columns(columns: list[str], classes: list[str]) -> list[str] | None:
    """The column for each class, where there is one: `cat`, or with a prefix, `class_cat`."""
    if len(classes) > len(columns):
        return None
    for words_dropped in range(4):
        prefix = re.compile(rf"^([^\s_]+[\s_]){{{words_dropped}}}")
        by_ending = {prefix.sub("", column): column for column in columns}
        found = match_names(classes, by_ending)
        if len(set(found.values())) == len(classes):
            return [by_ending[found[name]] for name in classes]
    return None
