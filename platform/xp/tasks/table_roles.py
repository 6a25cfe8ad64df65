"""Which column of a table is the target, which the id, and what metric suits them."""

import re
from pathlib import Path

import pandas as pd

from xp.errors import InputError, listed
from xp.reading.tables import match_name, name_key
from xp.tasks.classes import Classes

_TARGET_NAMES = ("target", "label", "class", "y")
_ID_NAME = re.compile(r"(?i:(.*[\s_-])?id)|.*[a-z]I[Dd]")
_MOST_NUMBERED_CLASSES = 10


def infer_target(
    train: pd.DataFrame, test: pd.DataFrame | None, sample: pd.DataFrame | None, source: Path
) -> str:
    """The one column that the test file lacks, helped by the sample submission and by names."""
    candidates: list[str] = list(train)
    if test is not None:
        candidates = [name for name in train if not match_name(name, list(test))] or candidates
    asked_for = [] if sample is None else list(sample)[1:] or list(sample)
    for hints in (candidates, asked_for, _TARGET_NAMES):
        if len(found := [name for name in candidates if match_name(name, hints)]) == 1:
            return found[0]
    raise InputError(
        f"Cannot tell which column of {source} is the target: {listed(candidates, 8)}. "
        "Name it with --set target=COLUMN."
    )


def infer_id(train: pd.DataFrame, sample: pd.DataFrame | None) -> str | None:
    """The sample submission's first column, or else a column of unique values named like one."""
    if sample is not None and (name := match_name(sample.columns[0], list(train))):
        return name
    if name := next((name for name in train if name_key(name) == "id"), None):
        return str(name)
    return next(
        (name for name in train if _ID_NAME.fullmatch(name) and train[name].is_unique), None
    )


def infer_metric(target: pd.Series, sample: pd.DataFrame | None) -> str:
    names = pd.Series(target[target.str.strip() != ""].unique())
    numbers = pd.to_numeric(names, errors="coerce")
    asked = pd.Series([], dtype=str) if sample is None else sample.iloc[:, -1]
    asks_for_labels = sample is not None and asked.isin(names).all()
    if len(names) <= 2:
        # A sample of nothing but zeros stands for probabilities as often as for labels.
        is_sure = asks_for_labels and (numbers.isna().any() or asked.nunique() > 1)
        return "accuracy" if is_sure else "roc_auc"
    if sample is not None and class_columns(list(sample), Classes.of(names)):
        return "log_loss"
    few_integers = len(names) <= _MOST_NUMBERED_CLASSES and (numbers % 1 == 0).all()
    if numbers.isna().mean() > 0.5 or (few_integers and (sample is None or asks_for_labels)):
        return "accuracy"
    return "rmse"


def class_columns(columns: list[str], target: Classes) -> list[str] | None:
    """The column for each class, where there is one: `cat`, or with a prefix, `class_cat`."""
    endings = [re.split(r"[\s_]", column, maxsplit=1)[-1] for column in columns]
    for spelt in (columns, endings):
        found = [match_name(name, spelt) for name in target.names]
        if None not in found:
            return [columns[spelt.index(name)] for name in found if name is not None]
    return None
